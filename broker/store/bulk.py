"""Move many rows at once, with COPY in Postgres's binary format."""

import io
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, repeat
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from broker.store.database import Connection

FLOAT8 = 701  # the number of that type, which an array names
_SIGNATURE, _NULL, _END = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff" * 4, b"\xff" * 2
_TIME_ZERO_MS = 946_684_800_000  # Postgres counts microseconds from the year 2000

# Gives a field for each value of a column: its size, and then its bytes.
_Packer = Callable[[Iterable[Any]], list[bytes]]


def _fixed(code: str) -> _Packer:
    pack, size = struct.Struct(f">i{code}").pack, struct.calcsize(f">{code}")
    return lambda values: [_NULL if value is None else pack(size, value) for value in values]


def _sized(encode: Callable[[Any], bytes]) -> _Packer:
    return lambda values: [
        _NULL if value is None else len(data := encode(value)).to_bytes(4) + data
        for value in values
    ]


def _times(unix_ms: Iterable[int | None]) -> list[bytes]:
    return _BIGINT([None if ms is None else 1000 * (ms - _TIME_ZERO_MS) for ms in unix_ms])


def _array(values: Sequence[float] | bytes) -> bytes:
    """Bytes are an array that is already packed."""
    if isinstance(values, bytes):
        return values
    return struct.pack(">5i", 1, 0, FLOAT8, len(values), 1) + b"".join(_DOUBLE(values))


_BIGINT, _DOUBLE = _fixed("q"), _fixed("d")
_PACKERS: dict[type, _Packer] = {  # the first that fits a column
    sa.BigInteger: _BIGINT,
    sa.Integer: _fixed("i"),
    sa.Double: _DOUBLE,
    sa.Boolean: _fixed("?"),
    sa.Text: _sized(str.encode),
    sa.LargeBinary: _sized(bytes),
    sa.Uuid: _sized(lambda text: bytes.fromhex(text.replace("-", ""))),
    sa.DateTime: _times,
    sa.JSON: _sized(lambda value: b"\1" + to_json(value)),  # the version of jsonb comes first
    sa.ARRAY: _sized(_array),
}


@cache
def _packers(table: sa.Table) -> dict[str, _Packer]:
    return {
        column.name: next(pack for kind, pack in _PACKERS.items() if isinstance(column.type, kind))
        for column in table.c
        if not column.identity
    }


def _copy(connection: Connection, statement: str, file: io.BytesIO) -> None:
    cursor: Any = connection.connection.cursor()
    with cursor:
        cursor.copy_expert(f"COPY {statement} (FORMAT binary)", file, 2**18)


def copy_columns(
    connection: Connection, table: sa.Table, columns: Mapping[str, Iterable[Any]]
) -> None:
    """Insert rows, given as each column that Postgres does not number itself.

    None is null, and a time is a number of Unix milliseconds.
    """
    packers = _packers(table)
    fields = [pack(columns[name]) for name, pack in packers.items()]
    if n_rows := len(fields[0]):
        rows = zip(repeat(len(fields).to_bytes(2), n_rows), *fields, strict=True)
        data = b"".join(chain([_SIGNATURE], map(b"".join, rows), [_END]))
        names = ", ".join(f'"{name}"' for name in packers)
        _copy(connection, f"{table.name} ({names}) FROM STDIN", io.BytesIO(data))


def copy_rows(connection: Connection, table: sa.Table, rows: Sequence[Sequence[Any]]) -> None:
    """The same for rows whose values are in the order of the table's columns."""
    if rows:
        columns = zip(_packers(table), zip(*rows, strict=True), strict=True)
        copy_columns(connection, table, dict(columns))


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
