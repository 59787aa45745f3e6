"""When a light curve first showed light, and when it last showed none before that."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from broker.base.arrays import Bools, Floats
from broker.base.jit import compiled
from broker.photometry.curve import LightCurve
from broker.photometry.times import NIGHT_DAYS
from broker.photometry.units import DETECTION_SNR

QUIET_SIGMAS = 3.0  # a point below this shows nothing, and rules out only what is above it


@dataclass(frozen=True)
class Onset:
    n_detections: int = 0
    # The first detection, or an earlier forced point that is as significant as a detection.
    first_light_mjd: float | None = None
    # The last night before that on which so much light would have been seen, and was not.
    non_detection_mjd: float | None = None

    @classmethod
    def of(cls, curve: LightCurve) -> Self:
        if not (n_detections := np.count_nonzero(curve.detected)):
            return cls()
        light_mjd, quiet_mjd = onset_times(
            curve.mjd, curve.flux_njy, curve.flux_err_njy, curve.detected, curve.flagged
        )
        return cls(int(n_detections), light_mjd, None if math.isnan(quiet_mjd) else quiet_mjd)


@compiled
def onset_times(
    mjd: Floats, flux: Floats, err: Floats, detected: Bools, flagged: Bools
) -> tuple[float, float]:
    """The two times of an `Onset`, for points with a detection. An unknown one is NaN.

    Forced light on a single night is taken for a bad image, if a later night rules it out.
    """
    first = int(detected.argmax())
    quiet = _last_quiet(mjd, flux, err, flagged, first)
    is_lit = (np.abs(flux[:first]) >= DETECTION_SNR * err[:first]) & ~flagged[:first]
    lit = np.flatnonzero(is_lit)
    stray = lit[mjd[lit] < quiet]
    if len(stray) and mjd[stray[-1]] - mjd[stray[0]] < NIGHT_DAYS:
        lit = lit[len(stray) :]
    if not len(lit):
        return float(mjd[first]), quiet
    return float(mjd[lit[0]]), _last_quiet(mjd, flux, err, flagged, lit[0])


@compiled
def _last_quiet(mjd: Floats, flux: Floats, err: Floats, flagged: Bools, first: int) -> float:
    for i in range(first - 1, -1, -1):
        is_quiet_and_deep = abs(flux[i]) < QUIET_SIGMAS * err[i] < abs(flux[first])
        if is_quiet_and_deep and not flagged[i] and mjd[i] < mjd[first] - NIGHT_DAYS:
            return float(mjd[i])
    return math.nan
