"""What packets say of the place and its past. Each is zero where they say nothing."""

import math
from typing import NamedTuple

import numpy as np

from broker.classifier.features.evidence import Evidence

SEEING_ARCSEC = 1.0
FARTHEST_ARCSEC = 10.0
USUAL_EARLIER_DAYS, MOST_EARLIER_DAYS = 30.0, 1_000.0
MOST_SIGHTINGS = 100.0  # times as many as the light curve has


class Surroundings(NamedTuple):
    has_nearest: float
    nearest_distance: float
    on_a_star: float  # from −1, on a galaxy, to 1
    has_first_seen: float
    earlier_days: float  # from when it was first seen to the light curve's first detection
    has_times_seen: float
    other_sightings: float  # against the light curve's detections


def measure(evidence: Evidence) -> Surroundings:
    context, curve = evidence.context, evidence.measured
    distance = on_a_star = earlier = sightings = 0.0
    if context.nearest_arcsec is not None:
        arcsec = min(context.nearest_arcsec, FARTHEST_ARCSEC) / SEEING_ARCSEC
        distance = math.log(arcsec + 0.1)
        if context.star_score is not None:
            on_a_star = (2 * context.star_score - 1) / (1 + arcsec**4)
    if context.first_seen_mjd is not None:
        days = float(curve.mjd[curve.detected.argmax()]) - context.first_seen_mjd
        earlier = math.asinh(min(max(days, 0.0), MOST_EARLIER_DAYS) / USUAL_EARLIER_DAYS) / 2
    if context.n_times_seen is not None:
        ratio = context.n_times_seen / np.count_nonzero(curve.detected)
        sightings = math.log(min(max(ratio, 1.0), MOST_SIGHTINGS)) / 2
    return Surroundings(
        has_nearest=float(context.nearest_arcsec is not None),
        nearest_distance=distance,
        on_a_star=on_a_star,
        has_first_seen=float(context.first_seen_mjd is not None),
        earlier_days=earlier,
        has_times_seen=float(context.n_times_seen is not None),
        other_sightings=sightings,
    )
