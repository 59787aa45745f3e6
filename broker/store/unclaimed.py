"""Bound the outbox of a site that has no output cluster.

A process without one cannot tell whether other processes have one. So those that do leave a mark,
and nothing is discarded until that mark is old.
"""

import logging
from functools import cache

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from broker.store.database import Database
from broker.store.tables import counters, outbox

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 7 * 86_400  # Kafka itself keeps a message no longer, by default
KEPT_MESSAGES = 100_000
MOST_AT_ONCE = 100_000  # so that no batch waits long

_NAME = "output seen"  # in Unix time. Until there has been an output, it is when the wait began.
_NOW = sa.cast(sa.extract("epoch", sa.func.now()), sa.BigInteger)
_NOTE = insert(counters).values(name=_NAME, n=_NOW)


def note_output(database: Database) -> None:
    """Record that a process with an output cluster is at work."""
    with database.writing() as connection:
        connection.execute(_NOTE.on_conflict_do_update(index_elements=["name"], set_={"n": _NOW}))


def discard_oldest(database: Database) -> None:
    """Keep only the newest messages, if no process has had an output cluster for a long time."""
    with database.writing() as connection:
        waited = connection.scalar(sa.select(_NOW - counters.c.n).where(counters.c.name == _NAME))
        if waited is None:
            connection.execute(_NOTE.on_conflict_do_nothing())
        elif waited >= PATIENCE_SECONDS:
            newest = sa.select(sa.func.max(outbox.c.id)).correlate(None).scalar_subquery()
            old = sa.select(outbox.c.id).where(outbox.c.id <= newest - KEPT_MESSAGES)
            chunk = old.order_by(outbox.c.id).limit(MOST_AT_ONCE).with_for_update(skip_locked=True)
            ids = sa.func.array(chunk.correlate(None).scalar_subquery())
            if connection.execute(outbox.delete().where(outbox.c.id == sa.any_(ids))).rowcount:
                _say_discarding()


@cache
def _say_discarding() -> None:
    log.warning(
        "There has been no output cluster for a week, so only the newest %s messages wait for "
        "one. All answers stay in the database.",
        f"{KEPT_MESSAGES:,}",
    )
