"""One point for each night and band. Rubin visits a deep field hundreds of times in a night."""

import math

import numpy as np

from broker.base.arrays import Bools, Floats, Ints
from broker.base.jit import compiled, inlined
from broker.base.ordering import median, sort_places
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
def _agreeing(visits: Ints, flux: Floats, err: Floats) -> Ints:
    """The visits near the median. Of two that disagree, neither can be told to be right."""
    fluxes = flux[visits]
    middle = median(fluxes)
    spread = MAD_TO_SIGMA * median(np.abs(fluxes - middle)) if len(visits) > 2 else 0.0
    agreeing, count = np.empty_like(visits), 0
    for visit in visits:
        offset = abs(flux[visit] - middle) / CLIP_SIGMAS
        agreeing[count] = visit
        is_near = offset <= max(err[visit], spread)
        count += is_near or offset <= math.hypot(err[visit], CALIBRATION * middle)
    return agreeing[:count]


@inlined
def _mean(visits: Ints, flux: Floats, err: Floats) -> tuple[float, float]:
    """The weighted mean, and an error that allows for the scatter."""
    least_err, weights, weighted, chi2 = math.inf, 0.0, 0.0, 0.0
    for visit in visits:
        least_err = min(least_err, err[visit])
    for visit in visits:
        weights += (least_err / err[visit]) ** 2
        weighted += (least_err / err[visit]) ** 2 * flux[visit]
    mean = weighted / weights
    for visit in visits:
        chi2 += ((flux[visit] - mean) / err[visit]) ** 2
    formal = max(least_err / math.sqrt(weights), SHARED_ERROR * least_err)
    return mean, formal * math.sqrt(max(chi2 / max(len(visits) - 1, 1), 1.0))


@compiled
def _combine(visits: Ints, mjd: Floats, flux: Floats, err: Floats, detected: Bools) -> None:
    """Puts the result in the place of one visit, and marks those that are spent by a NaN time."""
    measured, count, kept = np.empty_like(visits), 0, visits[0]
    for visit in visits:
        measured[count] = visit
        count += flux[visit] != 0 or detected[visit]
        kept = visit if err[visit] < err[kept] else kept
    if count:  # else they are bare limits, which don't add up: the deepest stays
        good = _agreeing(measured[:count], flux, err)
        if count == 2 and len(good) < 2:
            return
        kept = good[-1]
        flux[kept], err[kept] = _mean(good, flux, err)
        for visit in good:
            detected[kept] |= detected[visit]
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
            order = np.arange(start, stop)
            sort_places(order, wavelength, wavelength)
            first = 0
            for last in range(1, len(order) + 1):
                if last == len(order) or wavelength[order[last]] != wavelength[order[first]]:
                    if last - first > 1:
                        _combine(order[first:last], times, flux, err, detected)
                    first = last
        start = stop
    return points_at((mjd, wavelength, flux, err, detected), np.flatnonzero(~np.isnan(times)))
