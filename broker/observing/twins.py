"""One source under several ids becomes one candidate, which knows what any of them knows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from broker.classifier.classes import OTHER
from broker.context.cones import unit_vectors
from broker.objects.facts import name_of
from broker.store.lookup import NEIGHBOUR_ARCSEC

SAME_EVENT_DAYS = 30.0
LONGEST_GAP_DAYS = 300.0  # longer than between two seasons

Facts = dict[str, Any]


def _directions(objects: Sequence[Facts]) -> Any:
    return unit_vectors([one["ra"] for one in objects], [one["dec"] for one in objects])


def merged(candidates: Sequence[Facts], neighbours: Sequence[Facts]) -> list[Facts]:
    """Of twins, the most recently detected speaks for all. Each gains `other_ids`.

    `neighbours` are all real objects near the candidates, whether or not they are candidates too.
    """
    candidates = sorted(candidates, key=lambda one: (-one["last_mjd"], -one["n_detections"]))
    radius = np.radians(NEIGHBOUR_ARCSEC / 3600)
    nearby = KDTree(_directions(neighbours)).query_ball_point(_directions(candidates), radius)
    spoken_for, sources = set[str](), []
    for own, places in zip(candidates, nearby, strict=True):
        if name_of(own) not in spoken_for:
            found = [] if own["simulated"] else [neighbours[place] for place in sorted(places)]
            twins = [other for other in found if _may_be_the_same(own, other)]
            spoken_for.update(map(name_of, twins))
            sources.append(_with_twins(own, twins))
    return sources


def _may_be_the_same(own: Facts, other: Facts) -> bool:
    """Not if the other had gone long before, as an earlier supernova in that galaxy has."""
    is_recent = (other["last_mjd"] or 0.0) > own["start_mjd"] - LONGEST_GAP_DAYS
    return is_recent and name_of(other) != name_of(own)


def _with_twins(own: Facts, twins: Sequence[Facts]) -> Facts:
    # A flickering nucleus next to it says nothing of its age.
    soonest = own["start_mjd"] - SAME_EVENT_DAYS
    dating = [own, *(t for t in twins if t["top_class"] != OTHER or t["start_mjd"] > soonest)]
    first = min(dating, key=lambda one: one["start_mjd"])
    facts = own | {name: first[name] for name in ("start_mjd", "non_detection_mjd")}
    for name in ("tns_name", "tns_type"):
        facts[name] = next((one[name] for one in (own, *twins) if one[name]), None)
    return facts | {"other_ids": list(map(name_of, twins))}
