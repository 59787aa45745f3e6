"""Running totals, kept in the same transactions as what they count."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from broker.objects.counted import NOT_CLASSIFIED
from broker.store import notices, outbox, workers
from broker.store.database import Connection
from broker.store.tables import positions, rates, totals

_LAST_BATCH = sa.select(sa.func.max(positions.c.updated_at)).correlate(None)
# In one order, so that no two workers can wait on each other.
_ADD = sa.text("""
    INSERT INTO totals (name, n) SELECT key, value::bigint FROM json_each_text(:changes)
    ORDER BY key COLLATE "C" ON CONFLICT (name) DO UPDATE SET n = totals.n + excluded.n
""")
_ADD_TO_RATE = sa.text("""
    INSERT INTO rates (minute, n) VALUES (date_trunc('minute', now()), :n)
    ON CONFLICT (minute) DO UPDATE SET n = rates.n + excluded.n
""")


def top_classes(connection: Connection) -> list[str]:
    """Those that some stored object has."""
    query = sa.select(totals.c.name).where(totals.c.name.startswith("objects:"), totals.c.n > 0)
    names = (name.removeprefix("objects:") for name in connection.scalars(query))
    return [name for name in names if name != NOT_CLASSIFIED]


def n_objects(connection: Connection) -> int:
    query = sa.select(sa.func.sum(totals.c.n)).where(totals.c.name.startswith("objects:"))
    return int(connection.scalar(query) or 0)


def add(connection: Connection, changes: Mapping[str, int]) -> None:
    """Call this last in a transaction: every worker waits for these few rows."""
    if counted := {name: n for name, n in changes.items() if n}:
        connection.execute(_ADD, {"changes": json.dumps(counted)})
    if (n_alerts := sum(n for name, n in counted.items() if name.startswith("alerts:"))) > 0:
        connection.execute(_ADD_TO_RATE, {"n": n_alerts})


@dataclass(frozen=True)
class Overview:
    alerts: dict[str, int]  # by what became of them
    objects: dict[str, int]  # by top class
    dropped_points: int
    cut_points: int
    expired: int
    unsent: int
    unsent_notices: dict[str, int]  # by endpoint
    setups: dict[str, int]  # of the running workers, and how many have each
    lag: int  # messages behind, as of the latest batch
    last_batch_at: datetime | None
    alerts_per_minute: dict[datetime, int]  # the last hour


def lag(connection: Connection) -> int:
    """A partition that nobody has read for an hour belongs to a topic or group that has gone."""
    is_read = positions.c.updated_at > _LAST_BATCH.scalar_subquery() - timedelta(hours=1)
    behind = sa.func.sum(positions.c.end_offset - positions.c.next_offset)
    return int(connection.scalar(sa.select(behind).where(is_read)) or 0)


def overview(connection: Connection) -> Overview:
    counted = connection.execute(sa.select(totals).order_by(totals.c.n.desc())).all()

    def kind(prefix: str) -> dict[str, int]:
        return {
            name.removeprefix(prefix): n for name, n in counted if name.startswith(prefix) and n
        }

    now = connection.execute(sa.select(sa.func.date_trunc("minute", sa.func.now()))).scalar_one()
    recent = connection.execute(sa.select(rates).where(rates.c.minute > now - timedelta(hours=1)))
    hour = {now - timedelta(minutes=ago): 0 for ago in range(59, -1, -1)}
    return Overview(
        kind("alerts:"),
        kind("objects:"),
        kind("points:").get("dropped", 0),
        kind("points:").get("cut", 0),
        kind("kafka:").get("expired", 0),
        outbox.count(connection),
        {endpoint: one.n for endpoint, one in notices.waiting(connection).items()},
        workers.setups(connection),
        lag(connection),
        connection.scalar(_LAST_BATCH),
        hour | {row.minute: row.n for row in recent},
    )
