"""What packets say of the place and its past. Each is zero where they say nothing."""

from typing import NamedTuple

import numpy as np

from broker.base.arrays import Array
from broker.classifier.features.evidence import Evidence

SEEING_ARCSEC = 1.0
FARTHEST_ARCSEC = 10.0
USUAL_EARLIER_DAYS, MOST_EARLIER_DAYS = 30.0, 1_000.0
MOST_SIGHTINGS = 100.0  # times as many as the light curve has


class Surroundings(NamedTuple):
    has_nearest: Array
    nearest_distance: Array
    on_a_star: Array  # from −1, on a galaxy, to 1
    has_first_seen: Array
    earlier_days: Array  # from when it was first seen to the light curve's first detection
    has_times_seen: Array
    other_sightings: Array  # against the light curve's detections


def measure(evidence: Evidence) -> Surroundings:
    batch, curves = evidence.batch, evidence.measured
    arcsec = np.minimum(batch.numbers("nearest_arcsec"), FARTHEST_ARCSEC) / SEEING_ARCSEC
    # A place's past counts only in ZTF's packets, which all name the nearest source. To a young
    # survey, even a variable star has no past.
    first_seen_mjd = np.where(np.isnan(arcsec), np.nan, batch.numbers("first_seen_mjd"))
    n_times_seen = np.where(np.isnan(arcsec), np.nan, batch.numbers("n_times_seen"))
    mjd, detected = curves.points.mjd, curves.points.detected
    days = np.clip(mjd[curves.argmax(-mjd, detected)] - first_seen_mjd, 0.0, MOST_EARLIER_DAYS)
    sightings = np.clip(n_times_seen / curves.count(detected), 1.0, MOST_SIGHTINGS)
    return Surroundings(
        has_nearest=~np.isnan(arcsec),
        nearest_distance=np.log(arcsec + 0.1),
        on_a_star=(2 * batch.numbers("star_score") - 1) / (1 + arcsec**4),
        has_first_seen=~np.isnan(days),
        earlier_days=np.arcsinh(days / USUAL_EARLIER_DAYS) / 2,
        has_times_seen=~np.isnan(sightings),
        other_sightings=np.log(sightings) / 2,
    )
