"""What a supernova is expected to do next."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

DAYS = (0.0, 1.0, 2.0, 3.0, 5.0, 7.0, 10.0)  # after the last point


class Estimate(NamedTuple):
    value: float
    error: float  # 1σ


@dataclass(frozen=True)
class Forecast:
    """Magnitudes are AB as they would be measured, in the band of the latest detection."""

    band: str
    mjd: float  # of the last point
    magnitudes: tuple[float, ...]  # one for each of `DAYS`
    magnitude_errors: tuple[float, ...]
    peak_mjd: float  # it may have passed
    peak_mjd_error: float
    peak_magnitude: float
    peak_magnitude_error: float

    @classmethod
    def from_json(cls, fields: Mapping[str, Any] | None) -> Self | None:
        if fields is None:
            return None
        series = {name: tuple(fields[name]) for name in ("magnitudes", "magnitude_errors")}
        return cls(**{**fields, **series})

    def after(self, days: float) -> Estimate | None:
        """None outside the days that are forecast."""
        if not DAYS[0] <= days <= DAYS[-1]:
            return None
        return Estimate(
            value=float(np.interp(days, DAYS, self.magnitudes)),
            error=float(np.interp(days, DAYS, self.magnitude_errors)),
        )
