"""Move many rows at once, with COPY."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa
from psycopg2 import sql

from broker.store.database import Connection


def copy(connection: Connection, statement: sql.Composable | str, file: io.IOBase) -> None:
    cursor: Any = connection.connection.cursor()
    with cursor:
        cursor.copy_expert(statement, file, 2**18)


def copy_rows(connection: Connection, table: sa.Table, rows: Iterable[Sequence[object]]) -> None:
    """Each row has all the columns that Postgres does not number itself. None is null."""
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    if text.tell():
        names = sql.SQL(", ").join(sql.Identifier(c.name) for c in table.c if not c.identity)
        statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT csv)")
        text.seek(0)
        copy(connection, statement.format(sql.Identifier(table.name), names), text)


def id_array(ids: Iterable[int]) -> sa.ColumnElement[Any]:
    """As one value, which costs far less to send and to plan than a list of them."""
    return sa.cast(sa.literal("{" + ",".join(map(str, ids)) + "}"), sa.ARRAY(sa.BigInteger))
