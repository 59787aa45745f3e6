"""How fast the points changed from night to night, which the heatmap's ten days smooth away.

A step is a pair of successive points in one band. Its rate is in e-folds a day.
"""

import math
from typing import NamedTuple

import numpy as np

from broker.base.arrays import Floats, Ints
from broker.base.jit import compiled, nogil
from broker.classifier.features.evidence import Evidence
from broker.classifier.features.history import QUIET_SNR, SIGNIFICANT_SNR
from broker.photometry.curve import Columns
from broker.photometry.curves import points_between

STEP_DAYS = (0.3, 15.0)
END_DAYS = 8.0  # at the start of the event, or before its last point
SOFTENING_SIGMAS = 2.0  # fainter than this, a level is linear in the flux
CALIBRATION = 0.03  # of a flux
PRIOR_RATE = 0.2  # the spread of rates, towards whose mean of zero a poor measurement is drawn
USUAL_RATE = 0.05
SURE_SIGMAS = 2.0
MIDDLE_AA = 6_000.0
LOOK_BACK = 30  # points, among which the last one in a band is sought


class Pace(NamedTuple):
    onset_rate: float  # the least that takes it from nothing to its first significant points
    early_rate: float
    early_sureness: float
    latest_rate: float
    latest_sureness: float
    latest_reddening: float  # how much faster the red bands gain than the blue
    steepest_rise: float
    steepest_fall: float
    n_rebounds: float  # sure rises after sure falls


def measure(evidence: Evidence) -> Floats:
    return _paces(evidence.fitted.points.columns, evidence.fitted.starts)


N_FEATURES = len(Pace._fields)


@nogil
def _paces(points: Columns, starts: Ints) -> Floats:
    table = np.empty((N_FEATURES, len(starts) - 1))
    for row in range(len(starts) - 1):
        mjd, wavelength, flux, err, _ = points_between(points, starts, row)
        for i, value in enumerate(_pace(mjd, wavelength, flux, err)):
            table[i, row] = value
    return table


@compiled
def _step(flux: Floats, err: Floats, before: int, after: int) -> tuple[float, float]:
    """The change of level, and its error."""
    soft = SOFTENING_SIGMAS * max(err[before], err[after])
    variance = CALIBRATION**2
    for i in (before, after):
        variance += err[i] ** 2 / (soft**2 + flux[i] ** 2)
    return math.asinh(flux[after] / soft) - math.asinh(flux[before] / soft), math.sqrt(variance)


@compiled
def _scaled(rate: float) -> float:
    return math.asinh(rate / USUAL_RATE) / 1.5


@compiled
def _pace(mjd: Floats, wavelength: Floats, flux: Floats, err: Floats) -> Pace:
    snr = np.abs(flux) / err
    start_mjd = mjd[np.argmax(snr > SIGNIFICANT_SNR)]
    prior = PRIOR_RATE**-2
    early_sum = latest_sum = colour_sum = colour_rate_sum = 0.0
    early_weight = latest_weight = colour_weight = prior
    onset = rise = fall = rebounds = 0.0
    has_fallen = False
    for after in range(1, len(mjd)):
        before = after - 1
        while before > max(after - LOOK_BACK, 0) and wavelength[before] != wavelength[after]:
            before -= 1
        days = mjd[after] - mjd[before]
        is_step = wavelength[before] == wavelength[after] and STEP_DAYS[0] < days < STEP_DAYS[1]
        if not is_step or max(snr[before], snr[after]) < SIGNIFICANT_SNR:
            continue
        change, error = _step(flux, err, before, after)
        rate, weight = change / days, (days / error) ** 2
        sure_rate = max(abs(change) - SURE_SIGMAS * error, 0.0) / days
        is_early = mjd[after] < start_mjd + END_DAYS
        if change < 0:
            fall = max(fall, sure_rate)
            has_fallen |= sure_rate > 0
        elif sure_rate > 0:
            rise = max(rise, sure_rate)
            rebounds += has_fallen
            has_fallen = False
        if snr[before] < QUIET_SNR:
            if is_early and change > 0:
                onset = max(onset, sure_rate)
            continue
        if is_early:
            early_sum += weight * rate
            early_weight += weight
        if mjd[after] > mjd[-1] - END_DAYS:
            colour = math.log(wavelength[after] / MIDDLE_AA)
            latest_sum += weight * rate
            latest_weight += weight
            colour_sum += weight * colour
            colour_rate_sum += weight * colour * rate
            colour_weight += weight * colour**2
    latest_rate = latest_sum / latest_weight
    colour_spread = colour_weight - colour_sum**2 / latest_weight
    return Pace(
        onset_rate=_scaled(onset),
        early_rate=_scaled(early_sum / early_weight),
        early_sureness=math.log(early_weight / prior) / 4,
        latest_rate=_scaled(latest_rate),
        latest_sureness=math.log(latest_weight / prior) / 4,
        latest_reddening=_scaled((colour_rate_sum - colour_sum * latest_rate) / colour_spread),
        steepest_rise=_scaled(rise),
        steepest_fall=_scaled(fall),
        n_rebounds=math.log1p(rebounds) / 2,
    )
