"""Many light curves in one set of arrays, so that Python touches a batch and not each curve."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from broker.base import ragged
from broker.base.arrays import Array, Bools, Floats, Ints
from broker.base.jit import compiled
from broker.photometry.curve import NO_POINTS, Columns, LightCurve, canonical


@dataclass(frozen=True, eq=False)
class Curves:
    """Curve `i` is `points[starts[i] : starts[i + 1]]`, and may be empty.

    A *row* is a curve's number in the batch, and a *place* is an index into `points`.
    """

    points: LightCurve  # of one curve after another, and so not sorted as a whole
    starts: Ints

    @classmethod
    def of(cls, curves: Sequence[LightCurve]) -> Self:
        columns = zip(*(vars(curve).values() for curve in (NO_POINTS, *curves)), strict=True)
        return cls(
            LightCurve(*map(np.concatenate, columns)), ragged.starts_of(list(map(len, curves)))
        )

    @classmethod
    def counting_drops(cls, columns: Sequence[Array], starts: Ints) -> tuple[Self, Ints]:
        """`LightCurve.counting_drops`, for curves that lie end to end. The flags come last."""
        table, kept_starts, n_dropped = canonical(np.array(columns, np.float64, order="C"), starts)
        return cls(LightCurve.in_table(table), kept_starts), n_dropped

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, row: int) -> LightCurve:
        return self.points[self.starts[row] : self.starts[row + 1]]

    def __iter__(self) -> Iterator[LightCurve]:
        return (self.points[start:stop] for start, stop in pairwise(self.starts.tolist()))

    @cached_property
    def lengths(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    @property
    def first(self) -> Ints:
        """The place of each curve's first point."""
        return self.starts[:-1]

    @property
    def last(self) -> Ints:
        return self.starts[1:] - 1

    def per_point(self, values: Array) -> Array:
        """Repeat each curve's value for each of its points."""
        return np.repeat(values, self.lengths)

    def count(self, is_counted: Bools) -> Ints:
        """How many of each curve's points are marked."""
        return ragged.count(is_counted, self.starts)

    def argmax(self, values: Floats, among: Bools) -> Ints:
        """The place of each curve's highest value among the marked points, or −1 if none is."""
        return ragged.argmax(values, among, self.starts)

    def n_bands(self, most: int) -> Ints:
        """How many wavelengths each curve has, counted up to `most`."""
        return _n_distinct(self.points.wavelength_aa, self.starts, most)

    def where(self, is_kept: Bools) -> Self:
        """The same curves, with only the marked points."""
        if is_kept.all():
            return self
        return type(self)(self.points[is_kept], ragged.starts_of(self.count(is_kept)))

    def between(self, first: Ints, stop: Ints) -> Self:
        """A curve for each range of places."""
        starts = ragged.starts_of(stop - first)
        if np.array_equal(starts, self.starts) and np.array_equal(first, self.first):
            return self
        places = np.repeat(first - starts[:-1], stop - first) + np.arange(starts[-1])
        return type(self)(self.points[places], starts)

    def chosen(self, rows: Ints) -> Self:
        return self.between(self.starts[rows], self.starts[rows + 1])

    def unflagged(self) -> Self:
        return self.where(~self.points.flagged)


@compiled
def points_between(points: Columns, starts: Ints, row: int) -> Columns:
    """One curve of a batch, for compiled code."""
    own = slice(starts[row], starts[row + 1])
    mjd, wavelength, flux, err, detected = points
    return mjd[own], wavelength[own], flux[own], err[own], detected[own]


@compiled
def _n_distinct(values: Floats, starts: Ints, most: int) -> Ints:
    counts, seen = np.zeros(len(starts) - 1, np.int64), np.empty(most)
    for row in range(len(counts)):
        n = 0
        for value in values[starts[row] : starts[row + 1]]:
            is_new = n < most
            for i in range(n):
                is_new &= seen[i] != value
            if is_new:
                seen[n], n = value, n + 1
        counts[row] = n
    return counts
