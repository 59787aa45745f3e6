"""Light curves to and from Postgres, in its binary format for arrays.

A light curve is stored in numbered parts. Part 0 is what the object came with, and each later write
adds a part with only what is new. Every 4th write joins the last 4, every 16th the last 16, and so
on: so a curve has few parts, and each point is written only a few times in its life.
"""

import struct
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from broker.alerts.alert import Epoch
from broker.objects.points import Points
from broker.objects.tracking import Tracked
from broker.photometry.curve import NO_POINTS, LightCurve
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
_CELLS = sa.func.substr(sa.func.array_send(c.points), _ARRAY_HEADER.size + 1)


class Stored(NamedTuple):
    points: Points
    last_part: int


def read_points(
    connection: Connection, ids: Collection[int], with_own: Collection[int]
) -> dict[int, Stored]:
    """Users' points are looked for only in the objects `with_own`."""
    own = read_own(connection, with_own) if with_own else {}
    found = {owner: Stored(Points(own=curve), last_part=-1) for owner, curve in own.items()}
    parts: dict[int, dict[int, memoryview]] = defaultdict(dict)
    query = f"SELECT object, part, points FROM light_curves WHERE object = ANY('{id_list(ids)}')"
    for key, part, array in copied_out(connection, query):
        parts[int.from_bytes(key)][int.from_bytes(part)] = array[_ARRAY_HEADER.size :]
    for owner, cells in parts.items():
        surveyed, withdrawn = _unpack(b"".join(cells[part] for part in sorted(cells)))
        found[owner] = Stored(Points(surveyed, withdrawn, own.get(owner, NO_POINTS)), max(cells))
    return found


def read_own(connection: Connection, ids: Iterable[int]) -> dict[int, LightCurve]:
    rows = defaultdict(list)
    query = sa.select(own_points).where(own_points.c.object == sa.any_(id_array(ids)))
    for owner, *point in connection.execute(query):
        rows[owner].append(point)
    return {owner: LightCurve.of(*np.array(points, float).T) for owner, points in rows.items()}


def _unpack(data: bytes) -> tuple[LightCurve, frozenset[Epoch]]:
    """A point is only ever written again to outrank the old one, so `LightCurve.of` picks it."""
    cells = np.frombuffer(data, _CELL)["value"].reshape(-1, _N_COLUMNS)
    mjd, wavelength, flux, err, state = cells.T.astype(np.float64, order="C")
    flagged = state >= _FLAGGED
    curve = LightCurve.of(mjd, wavelength, flux, err, state - _FLAGGED * flagged, flagged)
    if len(curve) == len(mjd):
        return curve, frozenset()
    gone = state == _WITHDRAWN
    withdrawn = frozenset(zip(mjd[gone].tolist(), wavelength[gone].tolist(), strict=True))
    return curve.without(withdrawn), withdrawn


def _pack(curve: LightCurve, withdrawn: frozenset[Epoch]) -> bytes:
    cells = np.empty((_N_COLUMNS, len(curve) + len(withdrawn)), _CELL)
    cells["size"] = 8
    state = curve.detected + _FLAGGED * curve.flagged
    cells["value"][:, : len(curve)] = (*curve.columns[:-1], state)
    if withdrawn:
        cells["value"].T[len(curve) :] = [(*e, 0.0, 0.0, _WITHDRAWN) for e in sorted(withdrawn)]
    return cells.T.tobytes()


def _first_joined(part: int) -> int:
    """The first of the parts that this one takes in, which is mostly none but itself."""
    span = 1
    while part and part % (span * PARTS_PER_JOIN) == 0:
        span *= PARTS_PER_JOIN
    return part - span + 1


def write_points(connection: Connection, changed: Collection[Tracked]) -> None:
    """Write what is new. The caller holds the objects' locks."""
    new: dict[int, tuple[int, bytes]] = {}
    joined: dict[int, int] = {}
    for tracked in changed:
        now, before = tracked.now.points, tracked.stored.state.points
        part = tracked.stored.last_part + 1
        if now.n_cut:  # parts can only add, so start afresh
            connection.execute(light_curves.delete().where(c.object == tracked.id))
            before, part = Points(), 0
        if now is before:
            continue
        if cells := _pack(now.surveyed.not_in(before.surveyed), now.withdrawn - before.withdrawn):
            new[tracked.id] = part, cells
            if (first := _first_joined(part)) < part:
                joined[tracked.id] = first
    earlier = _take_parts(connection, joined) if joined else {}
    rows = [_row(owner, part, earlier.get(owner, b"") + own) for owner, (part, own) in new.items()]
    copy_rows(connection, light_curves, rows)
    for tracked in changed:
        if tracked.now.points.own is not tracked.stored.state.points.own:
            _replace_own(connection, tracked.id, tracked.now.points.own)


def _take_parts(connection: Connection, first_parts: Mapping[int, int]) -> dict[int, bytes]:
    """Delete each object's parts from that one on, and return their cells in order."""
    arrays = id_array(first_parts), id_array(first_parts.values())
    wanted = sa.func.unnest(*arrays).table_valued("object", "first").render_derived()
    taken = light_curves.delete().where(c.object == wanted.c.object, c.part >= wanted.c.first)
    cells: dict[int, bytes] = defaultdict(bytes)
    rows = connection.execute(taken.returning(c.object, c.part, _CELLS))
    for owner, _, data in sorted(rows, key=lambda row: row.part):
        cells[owner] += data
    return cells


def _row(owner: int, part: int, cells: bytes) -> tuple[int, int, bytes]:
    header = _ARRAY_HEADER.pack(2, 0, FLOAT8, len(cells) // _POINT_BYTES, 1, _N_COLUMNS, 1)
    return owner, part, header + cells


def _replace_own(connection: Connection, owner: int, curve: LightCurve) -> None:
    connection.execute(own_points.delete().where(own_points.c.object == owner))
    points = zip(*(column.tolist() for column in (*curve.columns, curve.flagged)), strict=True)
    copy_rows(connection, own_points, [(owner, *point) for point in points])
