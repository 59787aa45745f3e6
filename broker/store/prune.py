"""Bound the database by age."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from broker.store import counts
from broker.store.bulk import id_array
from broker.store.database import Database
from broker.store.objects import class_total
from broker.store.tables import classifications, dead_letters, objects, positions, rates

CHUNK_IDS = 2_000  # per transaction, so that workers never wait long


def prune(database: Database, days: float, *, dry_run: bool = False) -> Counter[str]:
    """Delete what was last written more than `days` ago, and count it.

    That is quiet objects, the superseded answers of the others, and dead letters. An object that a
    user added to stays, as does any message that has not been sent.
    """
    cutoff = datetime.now(UTC) - timedelta(days=days)
    o, c = objects.c, classifications.c
    removed = Counter({"objects": 0, "earlier answers": 0, "dead letters": 0})
    last = 0
    while True:
        with database.writing() as connection:
            ids = connection.scalars(
                sa.select(o.id).where(o.id > last).order_by(o.id).limit(CHUNK_IDS)
            )
            if not (chunk := list(ids)):
                break
            within, last = o.id.between(chunk[0], chunk[-1]), chunk[-1]
            quiet = sa.select(o.id, o.top_class).where(
                within, o.updated_at < cutoff, ~o.has_user_data
            )
            # A locked object is being updated, so it is not quiet after all.
            rows = connection.execute(quiet.with_for_update(skip_locked=True)).all()
            connection.execute(
                objects.delete().where(o.id == sa.any_(id_array(r.id for r in rows)))
            )
            superseded = classifications.delete().where(
                c.object.between(chunk[0], chunk[-1]),
                c.object == o.id,
                c.revision < o.revision,
                c.classified_at < cutoff,
                ~o.has_user_data,
            )
            removed["objects"] += len(rows)
            removed["earlier answers"] += connection.execute(superseded).rowcount
            gone = Counter(class_total(row.top_class) for row in rows)
            counts.add(connection, {name: -n for name, n in gone.items()})
            if dry_run:
                connection.rollback()
    with database.writing() as connection:
        old = dead_letters.delete().where(dead_letters.c.received_at < cutoff)
        removed["dead letters"] = connection.execute(old).rowcount
        connection.execute(positions.delete().where(positions.c.updated_at < cutoff))
        connection.execute(rates.delete().where(rates.c.minute < cutoff))
        if dry_run:
            connection.rollback()
    return removed
