"""Light curves to and from Postgres, in its binary format for arrays."""

import io
import struct
from collections.abc import Iterable, Sequence

import numpy as np
import sqlalchemy as sa

from broker.alerts.alert import Epoch
from broker.photometry.curve import LightCurve
from broker.store.bulk import copy, id_array
from broker.store.database import Connection
from broker.store.tables import light_curves

Stored = tuple[LightCurve, frozenset[Epoch]]  # the points, and the withdrawn epochs

_CELL = np.dtype([("size", ">i4"), ("value", ">f8")])
# Dimensions, "has nulls", the type of float8, then each dimension's length and first index.
_ARRAY_HEADER = struct.Struct(">7i")
_FLOAT8 = 701
_ROW_HEADER = struct.Struct(">hiqi")  # two fields: an id of 8 bytes, and the array's size
_COPY_START, _COPY_END = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
_WITHDRAWN, _FLAGGED = -1.0, 2.0


def read_curves(connection: Connection, ids: Iterable[int]) -> dict[int, Stored]:
    query = sa.select(light_curves.c.object, sa.func.array_send(light_curves.c.points))
    rows = connection.execute(query.where(light_curves.c.object == sa.any_(id_array(ids))))
    return {owner: _unpack(data) for owner, data in rows}


def _unpack(data: bytes) -> Stored:
    cells = np.frombuffer(data, _CELL, offset=_ARRAY_HEADER.size)["value"]
    mjd, wavelength, flux, err, state = cells.reshape(-1, 5).T.astype(np.float64, order="C")
    curve = LightCurve(mjd, wavelength, flux, err, state % _FLAGGED == 1, state >= _FLAGGED)
    if state[-1] != _WITHDRAWN:  # those come last
        return curve, frozenset()
    gone = state == _WITHDRAWN
    return curve[~gone], frozenset(zip(mjd[gone].tolist(), wavelength[gone].tolist(), strict=True))


def write_curves(connection: Connection, curves: Sequence[tuple[int, Stored]]) -> None:
    """Replace these objects' light curves. The caller holds the objects' locks."""
    owners = id_array(owner for owner, _ in curves)
    connection.execute(light_curves.delete().where(light_curves.c.object == sa.any_(owners)))
    parts = [_COPY_START]
    for owner, (curve, withdrawn) in curves:
        cells = np.empty((len(curve) + len(withdrawn), 5), _CELL)
        cells["size"] = 8
        cells["value"][: len(curve)] = np.array(curve.columns).T
        if curve.flagged.any():
            cells["value"][: len(curve), -1] = curve.detected + _FLAGGED * curve.flagged
        if withdrawn:
            cells["value"][len(curve) :] = [(*e, 0.0, 0.0, _WITHDRAWN) for e in sorted(withdrawn)]
        if len(cells):
            parts += [
                _ROW_HEADER.pack(2, 8, owner, _ARRAY_HEADER.size + cells.nbytes),
                _ARRAY_HEADER.pack(2, 0, _FLOAT8, len(cells), 1, 5, 1),
                cells.tobytes(),
            ]
    data = io.BytesIO(b"".join([*parts, _COPY_END]))
    copy(connection, "COPY light_curves (object, points) FROM STDIN (FORMAT binary)", data)
