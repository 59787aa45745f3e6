"""One object's photometry, in canonical form."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from broker.base.arrays import Bools, Floats, Ints
from broker.base.jit import compiled, inlined
from broker.base.ordering import sort_places

# Values past these are placeholders or corruption, and would overflow a fit.
MAX_FLUX_NJY = 1e14  # AB magnitude −3.6
MIN_FLUX_ERR_NJY = 1e-30
MAX_ABS_MJD = 1e7

# Unflagged points as compiled code takes them: MJD, wavelength, flux, error and `detected`.
Columns = tuple[Floats, Floats, Floats, Floats, Bools]


@compiled
def points_at(points: Columns, places: Ints) -> Columns:
    mjd, wavelength, flux, err, detected = points
    return mjd[places], wavelength[places], flux[places], err[places], detected[places]


@inlined
def _rank(table: Floats, i: int) -> tuple[bool, bool, bool, float, float]:
    """Of the points of one epoch, the lowest is kept."""
    flux, err, detected, flagged = table[2, i], table[3, i], table[4, i], table[5, i]
    return detected == 0, flux == 0, flagged == 0, err, -flux


@inlined
def _is_valid(table: Floats, i: int) -> bool:
    mjd, wavelength, flux, err = table[0, i], table[1, i], table[2, i], table[3, i]
    is_placed = abs(mjd) < MAX_ABS_MJD and wavelength > 0
    return bool(is_placed and abs(flux) < MAX_FLUX_NJY and MIN_FLUX_ERR_NJY < err < MAX_FLUX_NJY)


@compiled
def canonical(table: Floats, starts: Ints) -> tuple[Floats, Ints, Ints]:
    """Sort each curve's points, drop the invalid ones, and keep one for each epoch.

    The table has a row for each field of `LightCurve`, and holds curves end to end. Returns the new
    table, its starts, and the number of each curve's invalid points.
    """
    mjd, wavelength = table[0], table[1]
    order, n_kept = np.empty(len(mjd), np.int64), 0
    kept_starts, n_invalid = np.zeros(len(starts), np.int64), np.zeros(len(starts) - 1, np.int64)
    for row in range(len(starts) - 1):
        first = stop = n_kept
        for place in range(starts[row], starts[row + 1]):
            order[stop] = place
            stop += _is_valid(table, place)
        n_invalid[row] = (starts[row + 1] - starts[row]) - (stop - first)
        sort_places(order[first:stop], mjd, wavelength)
        for place in order[first:stop]:
            last = order[max(n_kept - 1, first)]
            if n_kept == first or mjd[place] != mjd[last] or wavelength[place] != wavelength[last]:
                order[n_kept] = place
                n_kept += 1
            elif _rank(table, place) < _rank(table, last):
                order[n_kept - 1] = place
        kept_starts[row + 1] = n_kept
    kept = np.empty((len(table), n_kept))
    for column in range(len(table)):
        for i in range(n_kept):
            kept[column, i] = table[column, order[i]]
    return kept, kept_starts, n_invalid


_WithFlags = tuple[Floats, Floats, Floats, Floats, Bools, Bools]


@compiled
def _absent(own: _WithFlags, other: _WithFlags) -> Ints:
    """The places of those of its points that the other lacks, or has with other values."""
    mjd, wavelength, flux, err, detected, flagged = own
    other_mjd, other_wavelength, other_flux, other_err, other_detected, other_flagged = other
    places, n, j = np.empty(len(mjd), np.int64), 0, 0
    for i in range(len(mjd)):
        while j < len(other_mjd) and (other_mjd[j], other_wavelength[j]) < (mjd[i], wavelength[i]):
            j += 1
        if (
            j == len(other_mjd)
            or (other_mjd[j], other_wavelength[j]) != (mjd[i], wavelength[i])
            or (other_flux[j], other_err[j]) != (flux[i], err[i])
            or (other_detected[j], other_flagged[j]) != (detected[i], flagged[i])
        ):
            places[n] = i
            n += 1
    return places[:n]


@dataclass(frozen=True, eq=False)
class LightCurve:
    """Valid points, sorted by time and wavelength, one per epoch (time and band).

    Build one with `of`, so that neither the order of the points nor repeats can matter.
    """

    mjd: Floats
    wavelength_aa: Floats
    flux_njy: Floats
    flux_err_njy: Floats
    detected: Bools
    flagged: Bools  # by the survey, as unsound: stored and shown, but never fitted

    @classmethod
    def of(
        cls,
        mjd: ArrayLike = (),
        wavelength_aa: ArrayLike = (),
        flux_njy: ArrayLike = (),
        flux_err_njy: ArrayLike = (),
        detected: ArrayLike = (),
        flagged: ArrayLike | None = None,
    ) -> Self:
        """Drop invalid points, and keep one per epoch.

        Among repeats a detection wins, then a measured flux over a bare limit, then a flagged one,
        then the smaller error, then the larger flux. That is a total order, so arrival order never
        decides.
        """
        return cls.counting_drops(
            mjd, wavelength_aa, flux_njy, flux_err_njy, detected, flagged=flagged
        )[0]

    @classmethod
    def counting_drops(
        cls, *columns: ArrayLike, flagged: ArrayLike | None = None
    ) -> tuple[Self, int]:
        """As `of`, with the number of invalid points."""
        flags = np.zeros(np.shape(columns[0])) if flagged is None else flagged
        given = np.array((*columns, flags), dtype=np.float64)
        table, _, n_dropped = canonical(given, np.array([0, given.shape[1]]))
        return cls.in_table(table), int(n_dropped[0])

    @classmethod
    def in_table(cls, table: Floats) -> Self:
        """From what `canonical` gives."""
        return cls(table[0], table[1], table[2], table[3], table[4] > 0, table[5] > 0)

    @property
    def columns(self) -> Columns:
        return self.mjd, self.wavelength_aa, self.flux_njy, self.flux_err_njy, self.detected

    @property
    def epochs(self) -> frozenset[tuple[float, float]]:
        return frozenset(zip(self.mjd.tolist(), self.wavelength_aa.tolist(), strict=True))

    def __len__(self) -> int:
        return len(self.mjd)

    def __getitem__(self, keep: Bools | Ints | slice) -> Self:
        return type(self)(
            self.mjd[keep],
            self.wavelength_aa[keep],
            self.flux_njy[keep],
            self.flux_err_njy[keep],
            self.detected[keep],
            self.flagged[keep],
        )

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, LightCurve)
            and len(self) == len(other)
            and self.flagged.tobytes() == other.flagged.tobytes()
            and all(
                a.tobytes() == b.tobytes() for a, b in zip(self.columns, other.columns, strict=True)
            )
        )

    def digest(self) -> bytes:
        """The same for equal curves only."""
        return hashlib.sha256(b"".join(c.tobytes() for c in (*self.columns, self.flagged))).digest()

    def with_fluxes(self, flux_njy: Floats, flux_err_njy: Floats) -> Self:
        return type(self)(
            self.mjd, self.wavelength_aa, flux_njy, flux_err_njy, self.detected, self.flagged
        )

    def until(self, mjd: float) -> Self:
        """The points up to and including a time."""
        if not len(self) or self.mjd[-1] <= mjd:
            return self
        return self[: int(np.searchsorted(self.mjd, mjd, side="right"))]

    def unflagged(self) -> Self:
        return self[~self.flagged] if np.count_nonzero(self.flagged) else self  # quicker than any()

    def detections(self) -> Self:
        return self[self.detected]

    def not_in(self, other: "LightCurve") -> Self:
        """The points that the other lacks, or has with other values."""
        return self[_absent((*self.columns, self.flagged), (*other.columns, other.flagged))]

    def merged(self, other: "LightCurve") -> Self:
        """This very curve, if the other adds nothing to it."""
        if not len(self):
            return cast(Self, other) if len(other) else self
        places = _absent((*other.columns, other.flagged), (*self.columns, self.flagged))
        if not len(places):
            return self
        is_later = other.mjd[places[0]] > self.mjd[-1]
        if is_later and len(other) == len(self) + len(places):  # most packets repeat the history
            return cast(Self, other)
        new = other[places]
        pairs = zip((*self.columns, self.flagged), (*new.columns, new.flagged), strict=True)
        columns: list[Any] = list(map(np.concatenate, pairs))
        if is_later:
            return type(self)(*columns)
        whole = self.of(*columns)
        return self if whole == self else whole

    def without(self, epochs: Collection[tuple[float, float]]) -> Self:
        if not epochs:
            return self
        is_gone = np.isin(self.mjd, [mjd for mjd, _ in epochs])
        for i in np.flatnonzero(is_gone):
            is_gone[i] = (self.mjd[i], self.wavelength_aa[i]) in epochs
        return self[~is_gone] if is_gone.any() else self


NO_POINTS = LightCurve(*np.empty((4, 0)), *np.empty((2, 0), bool))
