"""What single visits show, which is lost when cleaning combines those of a night.

An asteroid is seen for minutes and is then gone. A bad subtraction flickers or changes its sign.
"""

import math
from typing import NamedTuple

import numpy as np

from broker.base.arrays import Floats, Ints
from broker.base.jit import compiled, nogil
from broker.classifier.features.evidence import Evidence
from broker.classifier.features.pace import CALIBRATION
from broker.photometry.curve import Columns
from broker.photometry.curves import points_between
from broker.photometry.times import NIGHT_DAYS

USUAL_SPAN_DAYS, LONGEST_SPAN_DAYS = 0.002, 3.0  # the first is three minutes
MOST_NIGHTS, MOST_CHANGES = 10, 10
MOST_CHI2 = 100.0  # of one pair of visits
LOOK_BACK = 6  # visits, among which the last one in a band is sought
MISSED_SIGMAS = 2.0  # below half of the flux that was detected


class Visits(NamedTuple):
    is_first_night: float  # all its detections are of one night
    is_first_detection: float
    n_nights: float  # with a detection
    detected_span: float  # from the first detection to the last, on a scale of minutes to days
    share_negative: float  # of the detections
    sign_changes: float  # from one detection to the next
    has_repeats: float  # two detections in one night and band
    flicker: float  # how far such detections disagree
    share_vanished: float  # of detections, those that a later visit of the night should have seen


def measure(evidence: Evidence) -> Floats:
    return _all_visits(evidence.measured.points.columns, evidence.measured.starts)


N_FEATURES = len(Visits._fields)


@nogil
def _all_visits(points: Columns, starts: Ints) -> Floats:
    table = np.empty((N_FEATURES, len(starts) - 1))
    for row in range(len(starts) - 1):
        for i, value in enumerate(_visits(points_between(points, starts, row))):
            table[i, row] = value
    return table


@compiled
def _visits(points: Columns) -> Visits:
    mjd, wavelength, flux, err, detected = points
    first = last = -1  # of the detections
    night_mjd = -math.inf  # the first detection of the latest night
    n_detections = n_nights = n_negative = n_changes = n_pairs = n_vanished = chi2 = 0.0
    for i in range(len(mjd)):
        if not detected[i]:
            follows_detection = last == i - 1 >= 0 and mjd[i] - mjd[last] < NIGHT_DAYS
            if follows_detection:
                n_vanished += abs(flux[last]) / 2 - abs(flux[i]) > MISSED_SIGMAS * err[i]
            continue
        for before in range(i - 1, max(i - 1 - LOOK_BACK, -1), -1):
            is_repeat = wavelength[before] == wavelength[i] and mjd[i] - mjd[before] < NIGHT_DAYS
            if is_repeat and detected[before]:
                variance = err[i] ** 2 + err[before] ** 2 + (CALIBRATION * flux[i]) ** 2
                chi2 += min((flux[i] - flux[before]) ** 2 / variance, MOST_CHI2)
                n_pairs += 1
                break
        if mjd[i] - night_mjd >= NIGHT_DAYS:
            n_nights, night_mjd = n_nights + 1, mjd[i]
        n_detections += 1
        n_negative += flux[i] < 0
        n_changes += last >= 0 and flux[i] * flux[last] < 0
        first, last = i if first < 0 else first, i
    span_days = min(mjd[last] - mjd[first], LONGEST_SPAN_DAYS)
    return Visits(
        is_first_night=1.0 if n_nights == 1 else 0.0,
        is_first_detection=1.0 if n_detections == 1 else 0.0,
        n_nights=math.log(min(n_nights, MOST_NIGHTS) / MOST_NIGHTS),
        detected_span=(math.asinh(span_days / USUAL_SPAN_DAYS) - 8) / 3,
        share_negative=2 * n_negative / n_detections,
        sign_changes=math.log1p(min(n_changes, MOST_CHANGES)),
        has_repeats=1.0 if n_pairs else 0.0,
        flicker=math.log((chi2 + 1) / (n_pairs + 1)) / 2,
        share_vanished=2 * n_vanished / n_detections,
    )
