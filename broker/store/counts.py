"""Running totals, kept in the same transactions as what they count."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from broker.alerts.received import Position
from broker.store import outbox
from broker.store.database import Connection
from broker.store.tables import positions, rates, totals

Partition = tuple[str, int]

ANSWERED, DEAD_LETTERS, DROPPED_POINTS = "alerts:answered", "alerts:dead_letter", "points:dropped"
CUT_POINTS = "points:cut"  # the oldest of an object that passed its limit
NOT_CLASSIFIED = "not classified"


def skipped(reason: str) -> str:
    return f"alerts:skipped_{reason}"


def advance(
    connection: Connection, group: str, read: Iterable[Position], ends: Mapping[Partition, int]
) -> dict[Partition, int]:
    """Note how far each partition has been read, and return how far it had been counted before."""
    reached: dict[Partition, int] = {}
    for topic, partition, offset in read:
        reached[topic, partition] = max(offset + 1, reached.get((topic, partition), 0))
    if not reached:
        return {}
    rows = [
        {
            "consumer_group": group,
            "topic": topic,
            "partition": partition,
            "next_offset": offset,
            "end_offset": max(ends.get((topic, partition), 0), offset),
        }
        for (topic, partition), offset in sorted(reached.items())
    ]
    new, c, key = insert(positions), positions.c, list(positions.primary_key)
    lock = new.values([row | {"next_offset": 0} for row in rows]).on_conflict_do_update(
        index_elements=key, set_={"updated_at": sa.func.now()}
    )
    before = connection.execute(lock.returning(c.topic, c.partition, c.next_offset)).all()
    further = {
        name: sa.func.greatest(c[name], new.excluded[name])
        for name in ("next_offset", "end_offset")
    }
    connection.execute(new.values(rows).on_conflict_do_update(index_elements=key, set_=further))
    return {(topic, partition): offset for topic, partition, offset in before}


def top_classes(connection: Connection) -> list[str]:
    """Those that some stored object has."""
    query = sa.select(totals.c.name).where(totals.c.name.startswith("objects:"), totals.c.n > 0)
    names = (name.removeprefix("objects:") for name in connection.scalars(query))
    return [name for name in names if name != NOT_CLASSIFIED]


def add(connection: Connection, changes: Mapping[str, int]) -> None:
    """Call this last in a transaction: every worker waits for these few rows."""
    rows = [{"name": name, "n": n} for name, n in sorted(changes.items()) if n]
    n_alerts = sum(n for name, n in changes.items() if name.startswith("alerts:"))
    minute = [{"minute": sa.func.date_trunc("minute", sa.func.now()), "n": n_alerts}]
    for table, values in ((totals, rows), (rates, minute if n_alerts > 0 else [])):
        if values:
            new = insert(table).values(values)
            added = {"n": table.c.n + new.excluded.n}
            connection.execute(
                new.on_conflict_do_update(index_elements=list(table.primary_key), set_=added)
            )


@dataclass(frozen=True)
class Overview:
    alerts: dict[str, int]  # by what became of them
    objects: dict[str, int]  # by top class
    dropped_points: int
    cut_points: int
    unsent: int
    lag: int  # messages behind, as of the latest batch
    last_batch_at: datetime | None
    alerts_per_minute: dict[datetime, int]  # the last hour


def overview(connection: Connection) -> Overview:
    counted = connection.execute(sa.select(totals).order_by(totals.c.n.desc())).all()

    def kind(prefix: str) -> dict[str, int]:
        return {
            name.removeprefix(prefix): n for name, n in counted if name.startswith(prefix) and n
        }

    now = connection.execute(sa.select(sa.func.date_trunc("minute", sa.func.now()))).scalar_one()
    recent = connection.execute(sa.select(rates).where(rates.c.minute > now - timedelta(hours=1)))
    hour = {now - timedelta(minutes=ago): 0 for ago in range(59, -1, -1)}
    last = connection.scalar(sa.select(sa.func.max(positions.c.updated_at)))
    behind = sa.select(sa.func.sum(positions.c.end_offset - positions.c.next_offset))
    # A partition that nobody has read for an hour belongs to a topic or group that has gone.
    lag = last and connection.scalar(
        behind.where(positions.c.updated_at > last - timedelta(hours=1))
    )
    return Overview(
        kind("alerts:"),
        kind("objects:"),
        kind("points:").get("dropped", 0),
        kind("points:").get("cut", 0),
        outbox.count(connection),
        int(lag or 0),
        last,
        hour | {row.minute: row.n for row in recent},
    )
