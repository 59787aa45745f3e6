"""Circles on the sky."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from broker.base.arrays import Floats


def unit_vectors(ra_degrees: ArrayLike, dec_degrees: ArrayLike) -> Floats:
    """A row for each position."""
    ra, dec = np.radians(ra_degrees), np.radians(dec_degrees)
    return np.column_stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)])


def haversine_of(arcsec: float) -> float:
    return math.sin(math.radians(arcsec / 3600) / 2) ** 2


class Cones:
    """Many circles of one radius."""

    def __init__(self, centres: Sequence[tuple[float, float]], radius_arcsec: float) -> None:
        self._ras, self._decs = np.radians(sorted(centres, key=lambda centre: centre[1])).T.copy()
        self._reach = math.radians(radius_arcsec / 3600 + 1e-9)
        self._haversine = haversine_of(radius_arcsec)

    def contain(self, ra_degrees: float, dec_degrees: float) -> bool:
        ra, dec = math.radians(ra_degrees), math.radians(dec_degrees)
        strip = slice(*self._decs.searchsorted([dec - self._reach, dec + self._reach]))
        ras, decs = self._ras[strip], self._decs[strip]
        across = math.cos(dec) * np.cos(decs) * np.sin((ras - ra) / 2) ** 2
        return bool((np.sin((decs - dec) / 2) ** 2 + across <= self._haversine).any())
