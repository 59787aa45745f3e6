"""What every GP engine shares: the scaled problem, and the interface of a fit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from broker.base.arrays import Floats
from broker.base.jit import compiled
from broker.photometry.curve import LightCurve

# No error counts as smaller than this fraction of the largest flux. It keeps the covariance
# invertible when points nearly coincide, and is below any survey's calibration.
NOISE_FLOOR = 1e-3
NOISE_CEILING = 1e6
MAX_BANDS = 40  # a fit's cost grows with the square of this
ANY_TIME_SCALE = (0.05, 1e4)  # days


@dataclass(frozen=True)
class Hyperparameters:
    variance: float  # σ², in units of the largest flux squared
    time_scale_days: float


@dataclass(frozen=True, eq=False)
class Problem:
    """A light curve with time from its first point and flux in units of its largest."""

    start_mjd: float
    unit_njy: float
    day: Floats
    wavelength_aa: Floats
    flux: Floats
    noise: Floats  # variance
    wavelength_scale_aa: float
    time_scale_range: tuple[float, float]

    @classmethod
    def of(
        cls,
        curve: LightCurve,
        wavelength_scale_aa: float,
        time_scale_range: tuple[float, float] = ANY_TIME_SCALE,
        noise_floor: float = NOISE_FLOOR,
    ) -> Self:
        """The curve needs at least one point."""
        start = float(curve.mjd[0])
        unit, flux, noise = scaled(curve.flux_njy, curve.flux_err_njy, noise_floor)
        day = curve.mjd - start
        return cls(
            start,
            unit,
            day,
            curve.wavelength_aa,
            flux,
            noise,
            wavelength_scale_aa,
            time_scale_range,
        )


@compiled
def scaled(flux_njy: Floats, err_njy: Floats, floor: float) -> tuple[float, Floats, Floats]:
    """The unit of flux, and in that unit the fluxes and their variances."""
    unit = max(np.abs(flux_njy).max(), err_njy.min())
    error = np.minimum(np.maximum(err_njy / unit, floor), NOISE_CEILING)
    return unit, flux_njy / unit, error * error


class Fit(Protocol):
    """A fitted GP. Predictions are in nJy, shaped (times, wavelengths); times must rise."""

    hyperparameters: Hyperparameters

    def log_likelihood(self) -> float: ...

    def mean(self, mjd: Floats, wavelength_aa: Floats) -> Floats: ...

    def mean_and_std(self, mjd: Floats, wavelength_aa: Floats) -> tuple[Floats, Floats]: ...


Engine = Callable[[Problem], Fit]
