"""Notices wait here until their endpoint takes them. Then a row stays, so that none comes twice."""

import json
from collections.abc import Callable, Iterable
from typing import NamedTuple

import sqlalchemy as sa

from broker.objects.notices import Notice
from broker.store.database import Connection, Database
from broker.store.tables import notices

c = notices.c
_WAITS = c.facts.is_not(None)

_ADD = sa.text("""
    INSERT INTO notices (endpoint, filter, survey, object_id, facts)
    SELECT endpoint, filter, survey, object_id, facts
    FROM json_populate_recordset(NULL::notices, :rows) ON CONFLICT DO NOTHING
""")


class Waiting(NamedTuple):
    n: int
    cause: str | None  # of a failed attempt


def add(connection: Connection, new: Iterable[Notice]) -> None:
    """The caller holds the objects' locks. Of several for one object, the first counts."""
    if rows := [notice._asdict() for notice in new]:
        connection.execute(_ADD, {"rows": json.dumps(rows, ensure_ascii=False)})


def waiting(connection: Connection) -> dict[str, Waiting]:
    """By endpoint."""
    query = sa.select(c.endpoint, sa.func.count(), sa.func.max(c.cause)).where(_WAITS)
    rows = connection.execute(query.group_by(c.endpoint).order_by(c.endpoint))
    return {endpoint: Waiting(n, cause) for endpoint, n, cause in rows}


def deliver_next(database: Database, endpoint: str, send: Callable[[Notice], str | None]) -> bool:
    """Whether one was delivered. `send` gives the cause if it fails.

    One that fails goes to the back, in case the fault is its own.
    """
    first = sa.select(*c[Notice._fields]).where(c.endpoint == endpoint, _WAITS)
    first = first.order_by(c.queued_at).limit(1).with_for_update(skip_locked=True)
    with database.writing() as connection:
        if (row := connection.execute(first).first()) is None:
            return False
        cause = send(Notice(*row))
        own = notices.update().where(
            *(c[name] == getattr(row, name) for name in Notice._fields[:-1])
        )
        if cause:
            connection.execute(own.values(cause=cause, queued_at=sa.func.clock_timestamp()))
        else:
            connection.execute(own.values(cause=None, facts=sa.null()))
    return cause is None


def drop(connection: Connection, endpoint: str) -> int:
    given_up = notices.update().where(c.endpoint == endpoint, _WAITS).values(facts=sa.null())
    return connection.execute(given_up).rowcount
