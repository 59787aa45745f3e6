"""Move many rows at once, with COPY."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any

import sqlalchemy as sa
from psycopg2 import sql

from broker.store.database import Connection


def _copy(connection: Connection, statement: sql.Composable | str, file: io.IOBase) -> None:
    cursor: Any = connection.connection.cursor()
    with cursor:
        cursor.copy_expert(statement, file, 2**18)


def copy_rows(connection: Connection, table: sa.Table, rows: Iterable[Mapping[str, Any]]) -> None:
    """Each row has all the columns that Postgres does not number itself. None is null."""
    names, text = [column.name for column in table.c if not column.identity], io.StringIO()
    csv.writer(text).writerows(map(itemgetter(*names), rows))
    if text.tell():
        columns = sql.SQL(", ").join(map(sql.Identifier, names))
        statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT csv)")
        text.seek(0)
        _copy(connection, statement.format(sql.Identifier(table.name), columns), text)


def id_array(ids: Iterable[int]) -> sa.ColumnElement[Any]:
    """As one value, which costs far less to send and to plan than a list of them."""
    return sa.cast(sa.literal("{" + ",".join(map(str, ids)) + "}"), sa.ARRAY(sa.BigInteger))


def copy_binary(connection: Connection, target: str, rows: Iterable[Sequence[bytes]]) -> None:
    """Each row is its fields in Postgres's binary format. `target` is a table with its columns."""
    parts = [b"PGCOPY\n\xff\r\n\0", bytes(8)]
    for row in rows:
        parts.append(len(row).to_bytes(2))
        for field in row:
            parts += len(field).to_bytes(4), field
    if len(parts) > 2:
        data = io.BytesIO(b"".join([*parts, b"\xff\xff"]))
        _copy(connection, f"COPY {target} FROM STDIN (FORMAT binary)", data)
