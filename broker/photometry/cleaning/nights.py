"""One point for each night and band. Rubin visits a deep field hundreds of times in a night."""

import math

import numpy as np

from broker.base.arrays import Bools, Floats, Ints
from broker.base.jit import compiled
from broker.photometry.curve import Columns, LightCurve, points_at
from broker.photometry.times import NIGHT_DAYS

CLIP_SIGMAS = 4.0
CALIBRATION = 0.03  # of the flux: visits may differ by this much, whatever their errors say
# A night's visits share one template and its faults, so their mean is never surer than this
# share of one visit's error.
SHARED_ERROR = 0.3
MAD_TO_SIGMA = 1.4826


def by_night(curve: LightCurve) -> LightCurve:
    points = combine_nights(curve.columns)
    return LightCurve(*points, flagged=np.zeros(len(points[0]), bool))


@compiled
def _agreeing(flux: Floats, err: Floats) -> Bools:
    """The visits near the median. Of two that disagree, neither can be told to be right."""
    middle = np.median(flux)
    spread = MAD_TO_SIGMA * np.median(np.abs(flux - middle)) if len(flux) > 2 else 0.0
    allowed = np.maximum(np.hypot(err, CALIBRATION * middle), spread)
    agrees: Bools = np.abs(flux - middle) <= CLIP_SIGMAS * allowed
    return agrees


@compiled
def _mean(flux: Floats, err: Floats) -> tuple[float, float]:
    """The weighted mean, and an error that allows for the scatter."""
    weight = (err.min() / err) ** 2
    mean = (weight * flux).sum() / weight.sum()
    chi2 = (((flux - mean) / err) ** 2).sum() / max(len(flux) - 1, 1)
    formal = max(err.min() / math.sqrt(weight.sum()), SHARED_ERROR * err.min())
    return mean, formal * math.sqrt(max(chi2, 1.0))


@compiled
def _combine(visits: Ints, mjd: Floats, flux: Floats, err: Floats, detected: Bools) -> None:
    """Puts the result in the place of one visit, and marks those that are spent by a NaN time."""
    measured = visits[(flux[visits] != 0) | detected[visits]]
    if not len(measured):  # bare limits don't add up: the deepest stays
        kept = visits[np.argmin(err[visits])]
    else:
        good = measured[_agreeing(flux[measured], err[measured])]
        if len(measured) == 2 and len(good) < 2:
            return
        kept = good[-1]
        flux[kept], err[kept] = _mean(flux[good], err[good])
        detected[kept] = detected[good].any()
    for visit in visits:
        if visit != kept:
            mjd[visit] = np.nan


@compiled
def combine_nights(points: Columns) -> Columns:
    mjd, wavelength, flux, err, detected = points
    times, flux, err, detected = mjd.copy(), flux.copy(), err.copy(), detected.copy()
    start = 0
    while start < len(mjd):
        stop, has_repeats = start + 1, False
        while stop < len(mjd) and mjd[stop] < mjd[start] + NIGHT_DAYS:
            for earlier in range(start, start if has_repeats else stop):
                has_repeats |= wavelength[earlier] == wavelength[stop]
            stop += 1
        if has_repeats:
            order = start + np.argsort(wavelength[start:stop], kind="mergesort")
            first = 0
            for last in range(1, len(order) + 1):
                if last == len(order) or wavelength[order[last]] != wavelength[order[first]]:
                    if last - first > 1:
                        _combine(order[first:last], times, flux, err, detected)
                    first = last
        start = stop
    return points_at((mjd, wavelength, flux, err, detected), np.flatnonzero(~np.isnan(times)))
