"""Far more new supernovae in one patch of one visit than the sky holds are one faulty image.

An answer must not depend on other objects, so lists work this out when they are made.
"""

import math
from typing import NamedTuple

import numpy as np

from broker.base.arrays import Floats
from broker.context.cones import unit_vectors

LEAST_PROBABILITY = 0.2  # of a supernova. Asteroids and variable stars do come in crowds.
SAME_VISIT_DAYS = 10 / 86_400
SAME_SOURCE_DEGREES = 5 / 3600  # or images of one lensed supernova

# Supernovae brighter than a magnitude at any one time. ZTF finds a thousand a year above 18.5 in
# 14,000 square degrees, each for about 25 days, and their number grows as the volume does.
SUPERNOVAE_PER_SQUARE_DEGREE, AT_MAGNITUDE = 0.005, 18.5
FAINTER_BY = 1.0  # at most, in magnitudes: faint junk casts no doubt on a bright supernova
# A crowd has this many times the expected number, and is at most this likely by chance.
LEAST_EXCESS, MOST_CHANCE = 10.0, 1e-3


class Candidates(NamedTuple):
    """The likely supernovae that were first seen in one visit, and on no later night."""

    ra: Floats
    dec: Floats
    magnitude: Floats


def crowd_size(candidates: Candidates, own: int) -> int | None:
    """How many are in the largest crowd around one of them, itself included. None if in none."""
    places = unit_vectors(candidates.ra, candidates.dec)
    degrees = np.degrees(np.linalg.norm(places - places[own], axis=1))
    faintest = candidates.magnitude[own] + FAINTER_BY
    radii = np.sort(degrees[(degrees > SAME_SOURCE_DEGREES) & (candidates.magnitude <= faintest)])
    density = SUPERNOVAE_PER_SQUARE_DEGREE * 10 ** (0.6 * (faintest - AT_MAGNITUDE))
    found, expected = np.arange(1, len(radii) + 1), density * math.pi * radii**2
    # Poisson's tail is below expected ** found / found!, and close to that at such an excess.
    log_chance = found * np.log(expected) - np.cumsum(np.log(found))
    is_crowd = (found >= LEAST_EXCESS * expected) & (log_chance <= math.log(MOST_CHANCE))
    return int(found[is_crowd][-1]) + 1 if is_crowd.any() else None


def crowd_in_words(size: int) -> str:
    return f"one of {size:,} new candidates close together in one visit, which suggests a bad image"
