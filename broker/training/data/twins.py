"""Find the same supernova under two names."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from broker.context.cones import unit_vectors
from broker.training.data.samples import Labelled

SAME_OBJECT_ARCSEC = 3.0


def near(objects: Sequence[Labelled], others: Sequence[Labelled], arcsec: float) -> list[list[int]]:
    """For each object, the indices of the others within that distance."""
    placed = [
        (i, unit_vectors(*other.context.position)[0])
        for i, other in enumerate(others)
        if other.context.position
    ]
    tree = KDTree(np.array([vector for _, vector in placed]).reshape(-1, 3))
    radius = np.radians(arcsec / 3600)
    return [
        [placed[k][0] for k in tree.query_ball_point(unit_vectors(*place)[0], radius)]
        if (place := item.context.position)
        else []
        for item in objects
    ]


def apart_from(objects: Sequence[Labelled], held: Sequence[Labelled]) -> list[Labelled]:
    """The objects that are none of those held back, by any name or by position."""
    names = {name.lower() for item in held for name in (item.object_id, *item.aliases)}
    return [
        item
        for item, twins in zip(objects, near(objects, held, SAME_OBJECT_ARCSEC), strict=True)
        if not twins and names.isdisjoint(name.lower() for name in (item.object_id, *item.aliases))
    ]
