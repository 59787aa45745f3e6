"""What a supernova is expected to do next."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

DAYS = (0.0, 1.0, 2.0, 3.0, 5.0, 7.0, 10.0)  # after the last point
# As an array, a forecast has a row of values and one of errors. Each has a magnitude for each of
# `DAYS`, and then the peak's date and magnitude.
VALUE, ERROR = 0, 1
PEAK_DATE, PEAK_MAGNITUDE, N_ESTIMATES = len(DAYS), len(DAYS) + 1, len(DAYS) + 2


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

    @property
    def brightest_day(self) -> float:
        """Among `DAYS`."""
        return DAYS[int(np.argmin(self.magnitudes))]

    @property
    def contradicts_its_peak(self) -> bool:
        """Whether the days' magnitudes rule out the peak, which is estimated apart from them."""
        peak_day = self.peak_mjd - self.mjd
        if peak_day > DAYS[-1] == self.brightest_day:  # it is still rising towards the peak
            return False
        was_brighter = self.peak_magnitude + self.peak_magnitude_error < min(self.magnitudes)
        if peak_day < DAYS[0] and (was_brighter or self.brightest_day == DAYS[0]):
            return False
        nearest = np.interp(peak_day, DAYS, self.magnitudes)
        error = np.interp(peak_day, DAYS, self.magnitude_errors)
        return bool(nearest - self.peak_magnitude > math.hypot(error, self.peak_magnitude_error))
