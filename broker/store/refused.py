"""Messages that their topic refuses wait here, in order, so that other topics go on."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from broker.store.bulk import id_array
from broker.store.database import Connection
from broker.store.tables import outbox, refused, refusing_topics

c, t = refused.c, refusing_topics.c


class Refusal(NamedTuple):
    cause: str
    n: int  # messages that wait


def by_topic(connection: Connection) -> dict[str, Refusal]:
    rows = connection.execute(sa.select(refusing_topics).order_by(t.topic))
    return {row.topic: Refusal(row.cause, row.n) for row in rows}


def set_aside(connection: Connection, topic: str, ids: Collection[int], cause: str) -> None:
    """Move them from the outbox."""
    taken = outbox.delete().where(outbox.c.id == sa.any_(id_array(ids)))
    moved = taken.returning(*outbox.c[*c.keys()]).cte("moved")
    connection.execute(insert(refused).from_select(c.keys(), sa.select(moved)).add_cte(moved))
    restate(connection, topic, cause, len(ids))


def restate(connection: Connection, topic: str, cause: str, n_more: int = 0) -> None:
    new = insert(refusing_topics).values(topic=topic, cause=cause, n=n_more)
    changes = {"cause": cause, "n": t.n + n_more}
    connection.execute(new.on_conflict_do_update(index_elements=[t.topic], set_=changes))


def oldest(connection: Connection, topic: str, count: int) -> Sequence[sa.Row[Any]]:
    query = sa.select(refused).where(c.topic == topic).order_by(c.id)
    return connection.execute(query.limit(count)).all()


def remove(connection: Connection, topic: str, count: int | None) -> int:
    """The oldest `count`, or all. A topic that has none left takes new messages again."""
    first = sa.select(c.id).where(c.topic == topic).order_by(c.id).limit(count)
    n = connection.execute(refused.delete().where(c.topic == topic, c.id.in_(first))).rowcount
    connection.execute(refusing_topics.update().where(t.topic == topic).values(n=t.n - n))
    connection.execute(refusing_topics.delete().where(t.n <= 0))
    return n
