"""Move many rows at once, with COPY in Postgres's binary format."""

import io
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from broker.store.database import Connection

FLOAT8 = 701  # the number of that type, which an array names
_SIGNATURE, _NULL, _END = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff" * 4, b"\xff" * 2
_TIME_ZERO, _TICK = datetime(2000, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_BIGINT, _DOUBLE = struct.Struct(">q").pack, struct.Struct(">d").pack


def _array(values: Sequence[float] | bytes) -> bytes:
    """Bytes are an array that is already packed."""
    if isinstance(values, bytes):
        return values
    header = struct.pack(">5i", 1, 0, FLOAT8, len(values), 1)
    return header + b"".join(struct.pack(">id", 8, value) for value in values)


_PACKERS: dict[type, Callable[[Any], bytes]] = {  # the first that fits a column
    sa.BigInteger: _BIGINT,
    sa.Integer: struct.Struct(">i").pack,
    sa.Double: _DOUBLE,
    sa.Boolean: struct.Struct("?").pack,
    sa.Text: str.encode,
    sa.LargeBinary: bytes,
    sa.Uuid: lambda text: bytes.fromhex(text.replace("-", "")),
    sa.DateTime: lambda time: _BIGINT((time - _TIME_ZERO) // _TICK),
    sa.JSON: lambda value: b"\1" + to_json(value),  # the version of jsonb comes first
    sa.ARRAY: _array,
}


@cache
def _packers(table: sa.Table) -> dict[str, Callable[[Any], bytes]]:
    return {
        column.name: next(pack for kind, pack in _PACKERS.items() if isinstance(column.type, kind))
        for column in table.c
        if not column.identity
    }


def _copy(connection: Connection, statement: str, file: io.BytesIO) -> None:
    cursor: Any = connection.connection.cursor()
    with cursor:
        cursor.copy_expert(f"COPY {statement} (FORMAT binary)", file, 2**18)


def copy_rows(connection: Connection, table: sa.Table, rows: Iterable[Mapping[str, Any]]) -> None:
    """Each row has all the columns that Postgres does not number itself. None is null."""
    packers, parts = _packers(table), list[bytes]()
    for row in rows:
        parts.append(len(packers).to_bytes(2))
        for name, pack in packers.items():
            if (value := row[name]) is None:
                parts.append(_NULL)
            else:
                parts += len(field := pack(value)).to_bytes(4), field
    if parts:
        columns = ", ".join(f'"{name}"' for name in packers)
        data = io.BytesIO(b"".join([_SIGNATURE, *parts, _END]))
        _copy(connection, f"{table.name} ({columns}) FROM STDIN", data)


def copied_out(connection: Connection, query: str) -> Iterator[list[memoryview]]:
    """Each row's packed fields, none of which may be null. A plain query would send them as hex."""
    _copy(connection, f"({query}) TO STDOUT", file := io.BytesIO())
    data, at = file.getbuffer(), len(_SIGNATURE)
    while at < len(data) - len(_END):
        n_fields, at, row = int.from_bytes(data[at : at + 2]), at + 2, []
        for _ in range(n_fields):
            start = at + 4
            at = start + int.from_bytes(data[at:start])
            row.append(data[start:at])
        yield row


def id_list(ids: Iterable[int]) -> str:
    return "{" + ",".join(map("{:d}".format, ids)) + "}"


def id_array(ids: Iterable[int]) -> sa.ColumnElement[Any]:
    """As one value, which costs far less to send and to plan than a list of them."""
    return sa.cast(sa.literal(id_list(ids)), sa.ARRAY(sa.BigInteger))
