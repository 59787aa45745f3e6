"""How far each partition has been stored. Kafka's own offsets can expire, or outlive a restore."""

import json
import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from broker.alerts.received import Position
from broker.objects.counted import EXPIRED
from broker.store import counts, restores
from broker.store.database import Connection
from broker.store.tables import counters, positions

log = logging.getLogger(__name__)

Partition = tuple[str, int]

c = positions.c
_NEVER_READ = -1  # only within a transaction, while the row is being made

# In one order, so that no two workers can wait on each other.
_UPSERT = """
    INSERT INTO positions (consumer_group, topic, partition, next_offset, end_offset, topic_id)
    SELECT :group, topic, partition, next_offset, end_offset, topic_id
    FROM json_populate_recordset(NULL::positions, :rows) ORDER BY topic, partition
    ON CONFLICT (consumer_group, topic, partition) DO UPDATE
"""
_LOCK = sa.text(f"""{_UPSERT} SET updated_at = now()
    RETURNING topic, partition, next_offset, end_offset, topic_id""")
_WRITE = sa.text(f"""{_UPSERT} SET next_offset = excluded.next_offset,
    end_offset = excluded.end_offset, topic_id = excluded.topic_id""")


class WentBack(Exception):
    """The database lacks what this worker has stored in it: it has been restored meanwhile."""


class Stored(NamedTuple):
    next_offset: int
    end_offset: int  # as last seen
    topic_id: str | None

    def reaches(self, offset: int, topic_id: str) -> bool:
        """An offset in another topic of the same name says nothing."""
        return self.next_offset >= offset and self.topic_id in (None, topic_id)


class InKafka(NamedTuple):
    """What Kafka has of a partition."""

    topic_id: str
    low: int
    high: int
    committed: int | None = None
    is_own_commit: bool = False  # by a worker that keeps positions, and not by a tool


class OffsetRange(NamedTuple):
    """Of one partition, from where it is known to be stored to where it has been read."""

    start: int
    stop: int
    end_offset: int
    topic_id: str


class Reading(NamedTuple):
    group: str = ""
    offset_ranges: Mapping[Partition, OffsetRange] = {}


class Resumed(NamedTuple):
    stored_to: int
    read_from: int
    n_expired: int
    was_restored: bool
    topic_id: str


def resumed(stored: Stored | None, kafka: InKafka) -> Resumed:
    """Reading starts at the database's position, or at Kafka's offset if that is earlier."""
    committed, lost = kafka.committed, 0
    if stored is None:
        position = 0 if committed is None or kafka.is_own_commit else min(committed, kafka.high)
    elif stored.topic_id not in (None, kafka.topic_id):  # another topic of the same name
        position, committed, lost = 0, None, stored.end_offset - stored.next_offset
    elif stored.next_offset > kafka.high:  # Kafka has lost its newest messages, and numbers anew
        position, committed = kafka.low, None
    else:
        position = stored.next_offset
    earlier = position if committed is None else min(position, committed)
    return Resumed(
        stored_to=max(position, kafka.low),
        read_from=max(earlier, kafka.low),
        n_expired=lost + max(kafka.low - position, 0),
        was_restored=committed is not None and position < committed <= kafka.high,
        topic_id=kafka.topic_id,
    )


def read(connection: Connection, group: str) -> dict[Partition, Stored]:
    query = sa.select(c.topic, c.partition, *c[Stored._fields]).where(c.consumer_group == group)
    return {(topic, number): Stored(*rest) for topic, number, *rest in connection.execute(query)}


def is_known(connection: Connection, group: str) -> bool:
    return bool(
        connection.scalar(sa.select(sa.exists().where(counters.c.name == f"group:{group}")))
    )


def begin(connection: Connection, group: str, starts: Mapping[Partition, Stored]) -> None:
    """Place a new group, unless another worker was first."""
    counter = insert(counters).values(name=f"group:{group}", n=0).on_conflict_do_nothing()
    if connection.scalar(counter.returning(counters.c.name)) and starts:
        _write(connection, group, starts)


def resume(
    connection: Connection,
    group: str,
    partitions: Collection[Partition],
    ask_kafka: Callable[[Collection[Partition]], Mapping[Partition, InKafka]],
) -> dict[Partition, Resumed]:
    """Where to read from. Kafka is asked under the lock, so no other worker can get ahead of it."""
    stored, in_kafka = _lock(connection, group, partitions), ask_kafka(partitions)
    found = {key: resumed(stored.get(key), in_kafka[key]) for key in partitions}
    rows = {k: Stored(r.stored_to, in_kafka[k].high, r.topic_id) for k, r in found.items()}
    _write(connection, group, rows)
    if any(one.was_restored for one in found.values()):
        log.warning("Group %s is ahead of the database: reading again what that lacks", group)
        restores.note_restored(connection)
    counts.add(connection, {EXPIRED: sum(one.n_expired for one in found.values())})
    return found


def write_off(connection: Connection, group: str, topics: Collection[str]) -> int:
    """Count what was unread in topics that have gone. One that returns is still read."""
    unread = sa.and_(c.consumer_group == group, c.topic.in_(topics), c.end_offset > c.next_offset)
    query = sa.select(c.end_offset - c.next_offset).where(unread).order_by(c.topic, c.partition)
    n_expired: int = sum(connection.scalars(query.with_for_update()))
    connection.execute(positions.update().where(unread).values(end_offset=c.next_offset))
    counts.add(connection, {EXPIRED: n_expired})
    return n_expired


def advance(
    connection: Connection, reading: Reading, places: Iterable[Position]
) -> dict[Partition, int]:
    """Note how far each partition has been read, and return how far it was stored before."""
    reached = {key: polled.stop for key, polled in reading.offset_ranges.items()}
    for topic, partition, offset in places:
        reached[topic, partition] = max(offset + 1, reached.get((topic, partition), 0))
    if not reached:
        return {}
    stored, before, rows = _lock(connection, reading.group, reached), {}, {}
    for key, offset in reached.items():
        was, polled = stored.get(key, Stored(0, 0, None)), reading.offset_ranges.get(key)
        if polled and not was.reaches(polled.start, polled.topic_id):
            raise WentBack
        before[key], offset = was.next_offset, max(offset, was.next_offset)
        end = max(offset, was.end_offset, polled.end_offset if polled else 0)
        rows[key] = Stored(offset, end, was.topic_id)
    _write(connection, reading.group, rows)
    return before


def _lock(
    connection: Connection, group: str, partitions: Iterable[Partition]
) -> dict[Partition, Stored]:
    """Returns those that had a row. The caller writes a row for each."""
    blank = dict.fromkeys(partitions, Stored(_NEVER_READ, 0, None))
    rows = connection.execute(_LOCK, _given(group, blank))
    return {(topic, n): Stored(*rest) for topic, n, *rest in rows if rest[0] != _NEVER_READ}


def _write(connection: Connection, group: str, rows: Mapping[Partition, Stored]) -> None:
    connection.execute(_WRITE, _given(group, rows))


def _given(group: str, rows: Mapping[Partition, Stored]) -> dict[str, str]:
    records = [{"topic": t, "partition": n, **row._asdict()} for (t, n), row in rows.items()]
    return {"group": group, "rows": json.dumps(records)}
