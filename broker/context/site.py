"""A telescope, as far as a target list needs to know it."""

from pydantic import BaseModel, Field


class Site(BaseModel, extra="forbid", frozen=True, allow_inf_nan=False):
    latitude: float = Field(ge=-90, le=90)  # degrees north
    longitude: float = Field(ge=-180, le=360)  # degrees east
    limiting_magnitude: float = Field(20.0, ge=5, le=30)  # for a spectrum in about an hour
    max_airmass: float = Field(2.0, gt=1, le=10)
