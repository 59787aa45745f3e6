"""Cutouts as on a finder chart: north up, east to the left, and the source in the middle."""

from typing import Literal, NamedTuple

import numpy as np

from broker.alerts.cutouts import Cutouts
from broker.base.arrays import Array

Kind = Literal["science", "template", "difference"]

SIDE_PIXELS = 252
BAR_ARCSEC = (0.5, 1, 2, 5, 10, 20, 30, 60)


class Field(NamedTuple):
    """The square that the images fill."""

    side_arcsec: float
    bar_arcsec: float  # a round length for a scale


def field_of(cutouts: Cutouts) -> Field:
    pixel_arcsec = float(np.sqrt(abs(np.linalg.det(np.reshape(cutouts.matrix, (2, 2))))))
    side = pixel_arcsec * max(cutouts.width, len(cutouts.science) // cutouts.width)
    return Field(side, min(BAR_ARCSEC, key=lambda length: abs(length - side / 5)))


def upright(cutouts: Cutouts, kind: Kind) -> Array:
    """Rows of grey levels, from the top. Where nothing was measured, it is 0."""
    stored = np.frombuffer(getattr(cutouts, kind), np.uint8).reshape(-1, cutouts.width)
    offsets = (0.5 - (np.arange(SIDE_PIXELS) + 0.5) / SIDE_PIXELS) * field_of(cutouts).side_arcsec
    east, north = np.meshgrid(offsets, offsets)
    steps = np.linalg.solve(np.reshape(cutouts.matrix, (2, 2)), [east.ravel(), north.ravel()])
    column, row = np.rint(steps + np.reshape(cutouts.centre, (2, 1))).astype(int)
    is_inside = (column >= 0) & (column < stored.shape[1]) & (row >= 0) & (row < len(stored))
    levels = np.zeros(SIDE_PIXELS**2, np.uint8)
    levels[is_inside] = stored[row[is_inside], column[is_inside]]
    return levels.reshape(SIDE_PIXELS, SIDE_PIXELS)
