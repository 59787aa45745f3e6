"""Messages wait here from the transaction that makes them until Kafka has confirmed them."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from broker.objects.routing import Outgoing
from broker.store import refused
from broker.store.advisory import Advisory
from broker.store.bulk import copy_rows, id_list
from broker.store.database import Connection, Database
from broker.store.tables import outbox

log = logging.getLogger(__name__)

# Takes messages, and gives why each was refused, or None.
# It raises `Outage` if Kafka itself is away.
Send = Callable[[Sequence[Outgoing]], Sequence[str | None]]

CHUNK_MESSAGES = 2_000
VACUUM_EVERY = 1_000  # messages, so that their room is used again without waiting for autovacuum
CHUNK_BYTES = 16 * 2**20

_UNTRIED = "no worker with an output cluster has taken them yet"
_TURN = sa.select(sa.func.pg_advisory_xact_lock(Advisory.PUBLISHING.value))
_NEWEST = sa.select(sa.func.max(outbox.c.id))
_DELETE = sa.text("DELETE FROM outbox WHERE id = ANY(CAST(:ids AS bigint[]))")
_OLDEST = sa.text("""
    SELECT id, topic, key, headers, value FROM (
        SELECT *, sum(octet_length(value)) OVER (ORDER BY id) AS bytes
        FROM (SELECT * FROM outbox WHERE id <= :last ORDER BY id LIMIT :count) AS oldest
    ) AS counted WHERE bytes <= :bytes ORDER BY id
""").bindparams(count=CHUNK_MESSAGES, bytes=CHUNK_BYTES)


def add(connection: Connection, messages: Sequence[Outgoing]) -> None:
    copy_rows(connection, outbox, messages)


def count(connection: Connection) -> int:
    """Those that were refused count too."""
    waiting = connection.execute(sa.select(sa.func.count()).select_from(outbox)).scalar_one()
    return waiting + sum(refusal.n for refusal in refused.by_topic(connection).values())


def waiting(connection: Connection) -> dict[str, refused.Refusal]:
    """By topic, how many messages wait and why."""
    found = refused.by_topic(connection)
    untried = sa.select(outbox.c.topic, sa.func.count()).group_by(outbox.c.topic)
    for topic, n in connection.execute(untried):
        earlier = found.get(topic, refused.Refusal(_UNTRIED, 0))
        found[topic] = earlier._replace(n=earlier.n + n)
    return dict(sorted(found.items()))


@contextmanager
def _turn(database: Database) -> Iterator[Connection]:
    """One worker publishes at a time, which keeps each object's messages in order."""
    # The table is nearly all dead rows, which the planner does not allow for.
    with database.writing(enable_seqscan="off") as connection:
        connection.execute(_TURN)
        yield connection


def _attempt(send: Send, rows: Sequence[sa.Row[Any]]) -> tuple[set[int], dict[str, str]]:
    """The ids that are done with, and why topics refused."""
    messages = [Outgoing(row.topic, row.key, row.headers, bytes(row.value)) for row in rows]
    done, causes = set[int](), dict[str, str]()
    for row, cause in zip(rows, send(messages), strict=True):
        if cause:
            causes.setdefault(row.topic, cause)
        # All after a failure on its topic goes again, so the newest still comes last.
        if row.topic not in causes:
            done.add(row.id)
    return done, causes


def publish(database: Database, send: Send) -> int:
    """Send all that waits now, oldest first, and return how many messages that was."""
    sent, last = 0, None
    while True:
        with _turn(database) as connection:
            last = last or connection.scalar(_NEWEST)
            rows = connection.execute(_OLDEST, {"last": last}).all()
            if not rows:
                return sent
            causes = {topic: one.cause for topic, one in refused.by_topic(connection).items()}
            done, new_causes = _attempt(send, [r for r in rows if r.topic not in causes])
            connection.execute(_DELETE, {"ids": id_list(done)})
            _set_aside(connection, [row for row in rows if row.id not in done], causes | new_causes)
        for cause in new_causes.values():
            log.warning("%s. That topic's messages wait: see `fluxbroker refused list`", cause)
        sent += len(done)
        if (rows[0].id - 1) // VACUUM_EVERY != rows[-1].id // VACUUM_EVERY:
            database.vacuum(outbox)
        if rows[-1].id == last:
            return sent


def _set_aside(connection: Connection, rows: Iterable[sa.Row[Any]], causes: dict[str, str]) -> None:
    ids = defaultdict(list)
    for row in rows:
        ids[row.topic].append(row.id)
    for topic, own in ids.items():
        refused.set_aside(connection, topic, own, causes[topic])


def retry(database: Database, send: Send, topic: str, seconds: float = math.inf) -> int:
    """Send what a topic has refused, until it refuses again or the time is up.

    Kafka's limit on size is for a batch, so this starts with one message, and then sends more at
    once for as long as that works.
    """
    sent, size, most, deadline = 0, 1, CHUNK_MESSAGES, time.monotonic() + seconds
    while most and time.monotonic() < deadline:
        with _turn(database) as connection:
            if not (rows := refused.oldest(connection, topic, size)):
                break
            done, causes = _attempt(send, rows)
            sent += refused.remove(connection, topic, len(done))
            if causes:
                refused.restate(connection, topic, causes[topic])
                most = len(rows) // 2
        size = min(2 * size, most, CHUNK_BYTES // max(len(row.value) + 1 for row in rows))
    return sent


def drop(database: Database, topic: str, oldest: int | None = None) -> int:
    """Give up on the messages that wait for a topic, or on the oldest of them."""
    with _turn(database) as connection:
        n_refused = refused.remove(connection, topic, oldest)
        untried = sa.select(outbox.c.id).where(outbox.c.topic == topic).order_by(outbox.c.id)
        chosen = untried.limit(None if oldest is None else oldest - n_refused)
        deleted = connection.execute(outbox.delete().where(outbox.c.id.in_(chosen)))
        return n_refused + deleted.rowcount
