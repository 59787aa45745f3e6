"""What the points did, inside the heatmap's window and outside it.

All of it goes by signal-to-noise, not by `detected`, whose rule differs between surveys.
"""

import math
from typing import NamedTuple

import numpy as np

from broker.base.arrays import Floats, Ints
from broker.base.jit import compiled, nogil
from broker.classifier.features.evidence import Evidence
from broker.photometry.curve import Columns
from broker.photometry.curves import points_between
from broker.photometry.times import NIGHT_DAYS

SIGNIFICANT_SNR = 4.0
QUIET_SNR = 3.0
HIGHEST_SNR = 300.0
MOST_CHI2 = 100.0  # of one point
PRIOR_POINTS = 3.0  # of pure noise, which steady a χ² of few points
LONGEST_UNSEEN_DAYS = 200.0
MOST_RELATIVE_FLUX = 2.0


class History(NamedTuple):
    """The "event" is the significant points inside the window."""

    top_snr: float
    rise_days: float  # from the event's start to the peak
    fall_days: float
    days_since_peak: float  # to the last point of any kind
    active_days: float  # from the first significant point anywhere to the last
    unseen_days: float  # from the night before the event to its start
    n_positive: float
    n_negative: float
    n_positive_outside: float
    n_negative_outside: float
    n_inside: float
    n_outside: float
    scatter_outside: float
    top_flux_outside: float
    deepest_dip: float
    peak_over_fit: float
    share_quiet: float
    share_limits: float
    is_one_night: float


def measure(evidence: Evidence) -> Floats:
    curves = evidence.curves
    places = np.array([evidence.peak, evidence.window_start, evidence.window_stop]) - curves.first
    return _histories(curves.points.columns, curves.starts, places, evidence.scale_njy)


N_FEATURES = len(History._fields)


@nogil
def _histories(points: Columns, starts: Ints, places: Ints, scale_njy: Floats) -> Floats:
    table = np.empty((N_FEATURES, len(scale_njy)))
    for row in range(len(scale_njy)):
        mjd, _, flux, err, _ = points_between(points, starts, row)
        peak, start, stop = places[0, row], places[1, row], places[2, row]
        for i, value in enumerate(_history(mjd, flux, err, peak, start, stop, scale_njy[row])):
            table[i, row] = value
    return table


@compiled
def _duration(days: float, usual: float, longest: float = math.inf) -> float:
    """Linear up to the usual, and logarithmic beyond."""
    return math.asinh(min(days, longest) / usual)


@compiled
def _count(n: float, most: float) -> float:
    return math.log1p(min(n, most))


@compiled
def _history(
    mjd: Floats, flux: Floats, err: Floats, peak: int, start: int, stop: int, scale_njy: float
) -> History:
    first = last = peak  # of the event
    earliest = latest = mjd[peak]
    n_positive = n_negative = n_positive_outside = n_negative_outside = n_quiet = n_limits = 0.0
    top_snr = chi2_outside = top_outside = deepest = 0.0
    for i in range(len(mjd)):
        snr, is_outside = abs(flux[i]) / err[i], not start <= i < stop
        n_quiet += snr < QUIET_SNR
        n_limits += flux[i] == 0.0
        if is_outside:
            chi2_outside += min(snr * snr, MOST_CHI2)
        if snr < SIGNIFICANT_SNR:
            continue
        earliest, latest = min(earliest, mjd[i]), max(latest, mjd[i])
        deepest = max(deepest, -flux[i] / scale_njy)
        if is_outside:
            n_positive_outside += flux[i] > 0
            n_negative_outside += flux[i] < 0
            top_outside = max(top_outside, abs(flux[i]) / scale_njy)
        else:
            n_positive += flux[i] > 0
            n_negative += flux[i] < 0
            first, last, top_snr = min(first, i), max(last, i), max(top_snr, snr)
    n_outside = len(mjd) - (stop - start)
    night_before = np.searchsorted(mjd, mjd[first] - NIGHT_DAYS) - 1
    unseen = mjd[first] - mjd[night_before] if night_before >= 0 else LONGEST_UNSEEN_DAYS
    is_one_night = 1.0 if mjd[-1] - mjd[0] < NIGHT_DAYS else 0.0
    # The divisors and offsets only bring each to a mean near 0 and a spread near 1.
    return History(
        top_snr=math.log10(min(max(top_snr, QUIET_SNR), HIGHEST_SNR)) - 1,
        rise_days=_duration(mjd[peak] - mjd[first], usual=10.0),
        fall_days=_duration(mjd[last] - mjd[peak], usual=20.0),
        days_since_peak=_duration(mjd[-1] - mjd[peak], usual=30.0, longest=400.0) - 1,
        active_days=_duration(latest - earliest, usual=30.0, longest=1000.0) - 1,
        unseen_days=_duration(unseen, usual=5.0, longest=LONGEST_UNSEEN_DAYS) / 2,
        n_positive=_count(n_positive, most=150.0) / 2 - 1,
        n_negative=_count(n_negative, most=50.0) / 2,
        n_positive_outside=_count(n_positive_outside, most=50.0) / 2,
        n_negative_outside=_count(n_negative_outside, most=50.0) / 2,
        n_inside=_count(stop - start, most=200.0) / 2 - 1.5,
        n_outside=_count(n_outside, most=300.0) / 3 - 1,
        scatter_outside=math.log((chi2_outside + PRIOR_POINTS) / (n_outside + PRIOR_POINTS)) / 2,
        top_flux_outside=math.sqrt(min(top_outside, MOST_RELATIVE_FLUX)),
        deepest_dip=math.sqrt(min(deepest, MOST_RELATIVE_FLUX)),
        peak_over_fit=math.asinh(min(max(flux[peak] / scale_njy, -20.0), 20.0)) - 0.9,
        share_quiet=n_quiet / len(mjd),
        share_limits=n_limits / len(mjd),
        is_one_night=is_one_night,
    )
