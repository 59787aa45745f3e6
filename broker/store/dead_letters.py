"""Messages that could not be read, kept whole so that they can be tried again."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from broker.alerts.received import DeadLetter
from broker.store.database import Connection
from broker.store.tables import dead_letters

c = dead_letters.c


def add(connection: Connection, letters: Sequence[DeadLetter]) -> list[DeadLetter]:
    """Returns those that are new."""
    by_id = {letter.id: letter for letter in letters}
    if not by_id:
        return []
    stored = ("id", "source", "topic", "cause", "payload")
    rows = [{name: getattr(by_id[key], name) for name in stored} for key in sorted(by_id)]
    statement = insert(dead_letters).values(rows).on_conflict_do_nothing().returning(c.id)
    new = set(connection.scalars(statement))
    return [letter for key, letter in by_id.items() if key in new]


def newest(connection: Connection, limit: int) -> list[dict[str, Any]]:
    size = sa.func.octet_length(c.payload).label("bytes")
    query = sa.select(c.id, c.received_at, c.source, size, c.cause).order_by(c.received_at.desc())
    return [dict(row) for row in connection.execute(query.limit(limit)).mappings()]


def ids(connection: Connection) -> list[str]:
    return list(connection.scalars(sa.select(c.id).order_by(c.received_at, c.source)))


def hold(connection: Connection, letter_id: str) -> DeadLetter | None:
    query = sa.select(c.source, c.topic, c.cause, c.payload).where(c.id == letter_id)
    row = connection.execute(query.with_for_update()).first()
    return DeadLetter(row.source, row.topic, row.cause, bytes(row.payload)) if row else None


def restate(connection: Connection, letter_id: str, cause: str) -> None:
    connection.execute(dead_letters.update().where(c.id == letter_id).values(cause=cause))


def remove(connection: Connection, letter_id: str) -> None:
    connection.execute(dead_letters.delete().where(c.id == letter_id))
