"""From light curves as measured to ones that bad points cannot steer.

Models, plots, spectra and summaries all start from this. Nothing here is stored.
"""

from typing import NamedTuple

import numpy as np

from broker.base.arrays import Floats, Ints
from broker.base.jit import compiled, nogil
from broker.photometry.cleaning.limits import with_doubted_limits
from broker.photometry.cleaning.nights import combine_nights
from broker.photometry.cleaning.offsets import on_one_template
from broker.photometry.cleaning.template import without_template_light
from broker.photometry.cleaning.wild import find_wild
from broker.photometry.curve import Columns, LightCurve, points_at
from broker.photometry.curves import Curves, points_between


class Cleaned(NamedTuple):
    curve: LightCurve  # empty only if every point is flagged
    wild: LightCurve  # the points that their neighbours contradict
    lift_njy: float  # the most that was added to a band, for light in its template


class CleanedCurves(NamedTuple):
    """`Cleaned`, for a batch."""

    curves: Curves
    wild: Curves
    lift_njy: Floats

    def chosen(self, rows: Ints) -> "CleanedCurves":
        return CleanedCurves(self.curves.chosen(rows), self.wild.chosen(rows), self.lift_njy[rows])


def clean_all(curves: Curves) -> CleanedCurves:
    sound = curves.unflagged()
    kept, wild = (_room(len(sound.points), len(sound)) for _ in range(2))
    lift_njy = np.zeros(len(sound))
    _clean_all(sound.points.columns, sound.starts, kept, wild, lift_njy)
    return CleanedCurves(_as_curves(kept), _as_curves(wild), lift_njy)


def clean(curve: LightCurve) -> Cleaned:
    curves, wild, lift_njy = clean_all(Curves.of([curve]))
    return Cleaned(curves.points, wild.points, float(lift_njy[0]))


_Room = tuple[Floats, Ints]  # a row for each of `Columns`, and where each curve starts


def _room(n_points: int, n_curves: int) -> _Room:
    return np.empty((5, n_points)), np.zeros(n_curves + 1, np.int64)


def _as_curves(room: _Room) -> Curves:
    table, starts = room
    mjd, wavelength, flux, err, detected = table[:, : starts[-1]]
    flagged = np.zeros(len(mjd), bool)
    return Curves(LightCurve(mjd, wavelength, flux, err, detected > 0, flagged), starts)


@nogil
def _clean_all(measured: Columns, starts: Ints, kept: _Room, wild: _Room, lift_njy: Floats) -> None:
    for row in range(len(lift_njy)):
        points = combine_nights(points_between(measured, starts, row))
        points, offset_njy = on_one_template(points)
        is_wild = find_wild(points)
        _append(wild, row, points_at(points, np.flatnonzero(is_wild)))
        points = with_doubted_limits(points_at(points, np.flatnonzero(~is_wild)))
        points, template_njy = without_template_light(points)
        _append(kept, row, points)
        lift_njy[row] = max(offset_njy, template_njy)


@compiled
def _append(room: _Room, row: int, points: Columns) -> None:
    (table, starts), (mjd, wavelength, flux, err, detected) = room, points
    starts[row + 1] = starts[row] + len(mjd)
    for i, place in enumerate(range(starts[row], starts[row + 1])):
        table[0, place], table[1, place], table[2, place] = mjd[i], wavelength[i], flux[i]
        table[3, place], table[4, place] = err[i], detected[i]
