"""Which objects someone wants. The command line, the API and the stream's filters all use this."""

import math
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from broker.base.arrays import Array
from broker.base.errors import FluxbrokerError
from broker.photometry.units import parse_time

MAX_RADIUS_ARCSEC = 5 * 3600.0
MAX_POSITIONS = 100_000
MAX_PAGE_SIZE = 10_000


def _time(value: object, *, end_of_day: bool = False) -> float | None:
    try:
        return None if value is None else parse_time(str(value), end_of_day=end_of_day)
    except FluxbrokerError as error:
        raise ValueError(str(error)) from None


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _names(value: object) -> object:
    items = [value] if isinstance(value, str) else value
    if isinstance(items, list | tuple) and all(isinstance(item, str) for item in items):
        return [name.strip() for item in items for name in item.split(",") if name.strip()]
    return value


Text = Annotated[str, StringConstraints(max_length=100, pattern=r"^[^\x00-\x1f]*$")]
Ra = Annotated[float, Field(ge=0, le=360)]
Dec = Annotated[float, Field(ge=-90, le=90)]
Sort = Literal["newest", "youngest", "brightest", "probability"]


class Selection(BaseModel):
    """An object must meet all that is given."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    classes: Annotated[
        list[Text], BeforeValidator(_names), Field(max_length=20, description="Its top class.")
    ] = []
    min_probability: float | None = Field(None, ge=0, le=1, description="Of the top class.")
    max_age_days: float | None = Field(
        None, ge=0, description="From its first detection to the newest alert stored."
    )
    max_magnitude: float | None = Field(None, description="Of its latest detection, AB.")
    trend: Annotated[Literal["rising", "fading"] | None, BeforeValidator(_lower)] = None
    survey: Annotated[Text | None, BeforeValidator(_lower)] = None
    since: Annotated[float | None, BeforeValidator(_time)] = Field(
        None, description="Detected last at or after this MJD or date."
    )
    until: Annotated[float | None, BeforeValidator(lambda v: _time(v, end_of_day=True))] = Field(
        None, description="Detected last at or before this MJD or date."
    )
    ra: Ra | None = Field(None, description="Degrees.")
    dec: Dec | None = Field(None, description="Degrees.")
    radius_arcsec: float = Field(2.0, ge=0, le=MAX_RADIUS_ARCSEC)

    @model_validator(mode="after")
    def _check_cone(self) -> Self:
        if (self.ra is None) != (self.dec is None):
            raise ValueError("a cone needs both ra and dec")
        return self

    @classmethod
    def of(cls, **given: Any) -> Self:
        try:
            return cls(**{key: value for key, value in given.items() if value is not None})
        except ValidationError as error:
            raise FluxbrokerError(explain(error)) from None

    @cached_property
    def centres(self) -> Array | None:
        """Rows of ra and dec, by rising dec, if the object must be near one."""
        return None if self.ra is None else np.array([[self.ra, self.dec]])

    def is_near(self, ra: float | None, dec: float | None) -> bool:
        if self.centres is None or ra is None or dec is None:
            return self.centres is None
        radius = self.radius_arcsec / 3600
        first, last = self.centres[:, 1].searchsorted([dec - radius - 1e-9, dec + radius + 1e-9])
        ras, decs = np.radians(self.centres[first:last].T)
        ra, dec = math.radians(ra), math.radians(dec)
        across = math.cos(dec) * np.cos(decs) * np.sin((ras - ra) / 2) ** 2
        return bool((np.sin((decs - dec) / 2) ** 2 + across <= self.haversine).any())

    @property
    def haversine(self) -> float:
        return math.sin(math.radians(self.radius_arcsec / 3600) / 2) ** 2


class Page(Selection):
    sort: Annotated[Sort, BeforeValidator(_lower)] = "newest"
    limit: int = Field(50, ge=1, le=MAX_PAGE_SIZE)
    after: (
        Annotated[str, StringConstraints(pattern=r"^-?\d{1,30}(\.\d{1,30})?(e-?\d\d?)?_\d{1,18}$")]
        | None
    ) = Field(None, description="The `next` of the page before.")


def explain(error: ValidationError) -> str:
    """Names the first bad field. It never repeats the value, which could be a secret."""
    first = error.errors()[0]
    where = ".".join(map(str, first["loc"]))
    problem = "is not a known name" if first["type"] == "extra_forbidden" else first["msg"]
    problem = problem.removeprefix("Value error, ")
    return f"{where}: {problem}" if where else problem
