"""What a packet says of the detection itself, and whether asteroids pass there.

Each is zero where unknown.
"""

from typing import NamedTuple

import numpy as np

from broker.base.arrays import Array
from broker.classifier.features.evidence import Evidence

SUREST_SCORE = 0.999
MOTION_ARCSEC, USUAL_MOTION_ARCSEC = (0.02, 2.0), 0.2
ECLIPTIC_DEGREES = 10.0  # most asteroids lie this near the ecliptic
OBLIQUITY = np.radians(23.4393)  # of the ecliptic, at J2000


class Detection(NamedTuple):
    has_real_bogus: Array
    real_bogus_odds: Array
    has_extendedness: Array
    extendedness: Array  # from −1, for a point source, to 1
    has_motion: Array
    motion: Array
    in_the_ecliptic: Array


def ecliptic_latitude(ra_degrees: Array, dec_degrees: Array) -> Array:
    ra, dec = np.radians(ra_degrees), np.radians(dec_degrees)
    height = np.sin(dec) * np.cos(OBLIQUITY) - np.cos(dec) * np.sin(ra) * np.sin(OBLIQUITY)
    return np.asarray(np.degrees(np.arcsin(np.clip(height, -1.0, 1.0))))


def measure(evidence: Evidence) -> Detection:
    batch = evidence.batch
    score = np.clip(batch.numbers("real_bogus"), 1 - SUREST_SCORE, SUREST_SCORE)
    extendedness, motion_arcsec = batch.numbers("extendedness"), batch.numbers("motion_arcsec")
    real_ra = np.where(batch.numbers("simulated") == 1, np.nan, batch.numbers("ra"))
    latitude = ecliptic_latitude(real_ra, batch.numbers("dec"))
    return Detection(
        has_real_bogus=~np.isnan(score),
        real_bogus_odds=np.log(score / (1 - score)) / 4,
        has_extendedness=~np.isnan(extendedness),
        extendedness=2 * extendedness - 1,
        has_motion=~np.isnan(motion_arcsec),
        motion=np.log(np.clip(motion_arcsec, *MOTION_ARCSEC) / USUAL_MOTION_ARCSEC),
        in_the_ecliptic=2 / (1 + (latitude / ECLIPTIC_DEGREES) ** 2),
    )
