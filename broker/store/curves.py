"""Light curves to and from Postgres, in its binary format for arrays.

A light curve is stored in numbered parts. Part 0 is what the object came with, and each later write
adds a part with only what is new. Every 4th write joins the last 4, every 16th the last 16, and so
on: so a curve has few parts, and each point is written only a few times in its life.
"""

import struct
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import ArrayLike

from broker.alerts.alert import Epoch
from broker.base import ragged
from broker.objects.points import Points
from broker.objects.tracking import Tracked
from broker.photometry.curve import NO_POINTS, LightCurve
from broker.photometry.curves import Curves
from broker.store.bulk import FLOAT8, copied_out, copy_rows, id_array, id_list
from broker.store.database import Connection
from broker.store.tables import light_curves, own_points

PARTS_PER_JOIN = 4

_CELL = np.dtype([("size", ">i4"), ("value", ">f8")])
_N_COLUMNS = 5
_POINT_BYTES = _N_COLUMNS * _CELL.itemsize
# Dimensions, "has nulls", the type of float8, then each dimension's length and first index.
_ARRAY_HEADER = struct.Struct(">7i")
_WITHDRAWN, _FLAGGED = -1.0, 2.0

c = light_curves.c
_TAKE = sa.text(f"""
    DELETE FROM light_curves
    USING unnest(CAST(:objects AS bigint[]), CAST(:firsts AS bigint[])) AS wanted (id, first)
    WHERE object = wanted.id AND part >= wanted.first
    RETURNING part, object, substr(array_send(points), {_ARRAY_HEADER.size + 1})
""")


class Stored(NamedTuple):
    points: Points
    last_part: int


NOTHING = Stored(Points(), last_part=-1)


def read_points(
    connection: Connection, ids: Collection[int], with_own: Collection[int]
) -> dict[int, Stored]:
    """Users' points are looked for only in the objects `with_own`."""
    own = read_own(connection, with_own) if with_own else {}
    found = {owner: Stored(Points(own=curve), last_part=-1) for owner, curve in own.items()}
    query = f"SELECT object, part, points FROM light_curves WHERE object = ANY('{id_list(ids)}')"
    parts: dict[int, dict[int, memoryview]] = defaultdict(dict)
    for key, part, array in copied_out(connection, query):
        parts[int.from_bytes(key)][int.from_bytes(part)] = array[_ARRAY_HEADER.size :]
    unpacked = _unpack([[cells[part] for part in sorted(cells)] for cells in parts.values()])
    for (owner, cells), (surveyed, withdrawn) in zip(parts.items(), unpacked, strict=True):
        found[owner] = Stored(Points(surveyed, withdrawn, own.get(owner, NO_POINTS)), max(cells))
    return found


def read_own(connection: Connection, ids: Iterable[int]) -> dict[int, LightCurve]:
    rows = defaultdict(list)
    query = sa.select(own_points).where(own_points.c.object == sa.any_(id_array(ids)))
    for owner, *point in connection.execute(query):
        rows[owner].append(point)
    return {owner: LightCurve.of(*np.array(points, float).T) for owner, points in rows.items()}


def _unpack(objects: Sequence[Sequence[memoryview]]) -> list[tuple[LightCurve, frozenset[Epoch]]]:
    """Each object's curve and withdrawn epochs, from its parts.

    A point is only ever written again to outrank the old one, so making a curve of all picks it.
    """
    starts = ragged.starts_of([sum(map(len, parts)) // _POINT_BYTES for parts in objects])
    cells = np.frombuffer(b"".join(chain.from_iterable(objects)), _CELL)["value"]
    mjd, wavelength, flux, err, state = cells.reshape(-1, _N_COLUMNS).T.astype(float, order="C")
    flagged = state >= _FLAGGED
    columns = mjd, wavelength, flux, err, state - _FLAGGED * flagged, flagged
    found = [(curve, frozenset[Epoch]()) for curve in Curves.counting_drops(columns, starts)[0]]
    for row in np.flatnonzero(ragged.count(state == _WITHDRAWN, starts)).tolist():
        gone = starts[row] + np.flatnonzero(state[starts[row] : starts[row + 1]] == _WITHDRAWN)
        withdrawn = frozenset(zip(mjd[gone].tolist(), wavelength[gone].tolist(), strict=True))
        found[row] = found[row][0].without(withdrawn), withdrawn
    return found


def _packed(table: ArrayLike) -> bytes:
    """From a row for each point."""
    cells = np.empty(np.shape(table), _CELL)
    cells["size"], cells["value"] = 8, table
    return cells.tobytes()


def _cells_of(curves: Curves) -> list[bytes]:
    points = curves.points
    state = points.detected + _FLAGGED * points.flagged
    data = _packed(np.array([*points.columns[:-1], state]).T)
    return [data[start:stop] for start, stop in pairwise((_POINT_BYTES * curves.starts).tolist())]


def _first_joined(part: int) -> int:
    """The first of the parts that this one takes in, which is mostly none but itself."""
    span = 1
    while part and part % (span * PARTS_PER_JOIN) == 0:
        span *= PARTS_PER_JOIN
    return part - span + 1


def write_points(connection: Connection, changed: Collection[Tracked]) -> None:
    """Write what is new. The caller holds the objects' locks."""
    if cut := [tracked.id for tracked in changed if tracked.now.points.n_cut]:
        # Parts can only add, so these start afresh.
        connection.execute(light_curves.delete().where(c.object == sa.any_(id_array(cut))))
    kept = {
        tracked: NOTHING
        if tracked.id in cut
        else Stored(tracked.stored.state.points, tracked.stored.last_part)
        for tracked in changed
    }
    added = [one.now.points.surveyed.not_in(was.points.surveyed) for one, was in kept.items()]
    new: dict[int, tuple[int, bytes]] = {}
    for (tracked, was), cells in zip(kept.items(), _cells_of(Curves.of(added)), strict=True):
        if withdrawn := tracked.now.points.withdrawn - was.points.withdrawn:
            cells += _packed([(*epoch, 0.0, 0.0, _WITHDRAWN) for epoch in sorted(withdrawn)])
        if cells:
            new[tracked.id] = was.last_part + 1, cells
    joined = {
        owner: first for owner, (part, _) in new.items() if (first := _first_joined(part)) < part
    }
    earlier = _take_parts(connection, joined) if joined else {}
    rows = [_row(owner, part, earlier.get(owner, b"") + own) for owner, (part, own) in new.items()]
    copy_rows(connection, light_curves, rows)
    for tracked in changed:
        if tracked.now.points.own is not tracked.stored.state.points.own:
            _replace_own(connection, tracked.id, tracked.now.points.own)


def _take_parts(connection: Connection, first_parts: Mapping[int, int]) -> dict[int, bytes]:
    """Delete each object's parts from that one on, and return their cells in order."""
    wanted = {"objects": id_list(first_parts), "firsts": id_list(first_parts.values())}
    cells: dict[int, bytes] = defaultdict(bytes)
    for _, owner, data in sorted(connection.execute(_TAKE, wanted), key=lambda row: row.part):
        cells[owner] += data
    return cells


def _row(owner: int, part: int, cells: bytes) -> tuple[int, int, bytes]:
    header = _ARRAY_HEADER.pack(2, 0, FLOAT8, len(cells) // _POINT_BYTES, 1, _N_COLUMNS, 1)
    return owner, part, header + cells


def _replace_own(connection: Connection, owner: int, curve: LightCurve) -> None:
    connection.execute(own_points.delete().where(own_points.c.object == owner))
    points = zip(*(column.tolist() for column in (*curve.columns, curve.flagged)), strict=True)
    copy_rows(connection, own_points, [(owner, *point) for point in points])
