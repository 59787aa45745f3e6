"""Which objects are infants, and which of those to observe first, whatever their kind."""

import math
from collections.abc import Mapping
from typing import Any

from broker.classifier.classes import default_tree

INFANT_DAYS = 5.0  # since it was first seen
LEAST_CHANCE = 0.2  # of being a transient
# Something must show that it is young, and not merely found late. Either its explosion window is
# this short, or it is so near that a survey sees it within days of its explosion.
LONGEST_WINDOW_DAYS, NEARBY_REDSHIFT = 7.0, 0.03

# Its worth halves in this time, and also when its distance doubles or its chance halves.
HALF_WORTH_DAYS = 2.0
NEAREST_REDSHIFT, UNKNOWN_REDSHIFT = 0.005, 0.1
FASTEST_RATE = 1.0  # magnitudes a day, up or down, at which it is worth three times as much

Facts = Mapping[str, Any]


def transient_probability(facts: Facts) -> float:
    """Of a supernova, or of any other kind that has a forecast, such as a kilonova."""
    tree = default_tree()
    others = (
        share
        for name, share in facts["kinds"].items()
        if name in tree.nodes and tree.nodes[name].forecast and not tree.class_of[name].is_supernova
    )
    return float((facts["supernova_probability"] or 0.0) + sum(others))


def infancy_mjd(facts: Facts) -> float | None:
    """What infants are ranked by, or None for an object that cannot be one.

    It is the middle of the explosion window, moved earlier by whatever lowers the object's worth.
    As a date it need not change while time passes, and so an index can hold it.
    """
    start, exploded, redshift = facts["start_mjd"], facts["exploded_after_mjd"], facts["redshift"]
    if start is None or facts["last_mjd"] - start > INFANT_DAYS or facts["magnitude"] is None:
        return None
    window_days = math.inf if exploded is None else start - exploded
    if window_days > LONGEST_WINDOW_DAYS and (redshift or math.inf) > NEARBY_REDSHIFT:
        return None
    if (chance := transient_probability(facts)) < LEAST_CHANCE:
        return None
    distance = max(redshift or facts["z_estimate"] or UNKNOWN_REDSHIFT, NEAREST_REDSHIFT)
    speed = 1 + 2 * min(abs(facts["rise_rate"] or 0.0) / FASTEST_RATE, 1.0)
    worth = chance * speed * NEAREST_REDSHIFT / distance
    born_mjd = start - min(window_days, LONGEST_WINDOW_DAYS) / 2
    return float(born_mjd + HALF_WORTH_DAYS * math.log2(worth))


def worth_against(facts: Facts, best_mjd: float) -> float:
    """From 0 to 1, beside the infant whose `infancy_mjd` is the latest."""
    return float(2 ** ((facts["infancy_mjd"] - best_mjd) / HALF_WORTH_DAYS))
