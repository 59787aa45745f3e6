"""Messages wait here from the transaction that makes them until Kafka has confirmed them."""

from collections.abc import Callable, Iterable, Sequence

import sqlalchemy as sa

from broker.base.errors import Outage
from broker.objects.routing import Outgoing
from broker.store.bulk import copy_rows, id_array
from broker.store.database import Connection, Database, heartbeat
from broker.store.tables import outbox

# Takes messages and a function to call while waiting. Gives each message's error, or None.
Send = Callable[[Sequence[Outgoing], Callable[[], None]], Sequence[str | None]]

CHUNK_MESSAGES = 2_000
CHUNK_BYTES = 16 * 2**20
_LOCK = 0x464C5801

_OLDEST = sa.text("""
    SELECT id, topic, key, headers, value FROM (
        SELECT *, sum(octet_length(value)) OVER (ORDER BY id) AS bytes
        FROM (SELECT * FROM outbox WHERE id <= :last ORDER BY id LIMIT :count) AS oldest
    ) AS counted WHERE bytes <= :bytes ORDER BY id
""").bindparams(count=CHUNK_MESSAGES, bytes=CHUNK_BYTES)


def add(connection: Connection, messages: Iterable[Outgoing]) -> None:
    copy_rows(
        connection, outbox, (m._asdict() | {"value": "\\x" + m.value.hex()} for m in messages)
    )


def count(connection: Connection) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(outbox)).scalar_one()


def publish(database: Database, send: Send) -> int:
    """Send all that waits now, oldest first, and return how many messages that was.

    One worker publishes at a time, which keeps each object's messages in order.
    """
    sent, last = 0, None
    while True:
        with database.writing() as connection:
            # The table is nearly all dead rows, which the planner does not allow for.
            by_index = sa.func.set_config("enable_seqscan", "off", True)
            connection.execute(sa.select(by_index, sa.func.pg_advisory_xact_lock(_LOCK)))
            last = last or connection.scalar(sa.select(sa.func.max(outbox.c.id)))
            rows = connection.execute(_OLDEST, {"last": last}).all()
            if not rows:
                return sent
            messages = [Outgoing(row.topic, row.key, row.headers, bytes(row.value)) for row in rows]
            failed: dict[str, str] = {}
            done = []
            for row, error in zip(rows, send(messages, heartbeat(connection)), strict=True):
                if error:
                    failed.setdefault(row.topic, error)
                # All after a failure on its topic goes again, so the newest still comes last.
                if row.topic not in failed:
                    done.append(row.id)
            connection.execute(outbox.delete().where(outbox.c.id == sa.any_(id_array(done))))
        sent += len(done)
        if failed:
            raise Outage(next(iter(failed.values())))
        if rows[-1].id == last:
            return sent
