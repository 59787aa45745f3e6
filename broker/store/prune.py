"""Bound the database by age."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from broker.objects.counted import of_class
from broker.objects.timing import LIVE_SURVEYS
from broker.objects.tracking import key_of_name, name_of_key
from broker.store import counts, remarks, skymaps
from broker.store.bulk import id_array
from broker.store.database import Connection, Database
from broker.store.tables import classifications, dead_letters, objects, pruned, rates

CHUNK_IDS = 2_000  # per transaction, so that workers never wait long

o, c = objects.c, classifications.c
_IS_UNTOUCHED = ~o.has_user_data & ~remarks.HAS_ANY & o.tns_type.is_(None)


def prune(database: Database, days: float, *, dry_run: bool = False) -> Counter[str]:
    """Delete what was last written more than `days` ago, and count it.

    That is quiet objects, the superseded answers of the others, dead letters, and the sky maps
    that notices brought. An object that a user added to or remarked on stays whole, and so does
    one with a type in TNS, which `score` and `transfer` need. Any message that has not been sent
    stays too, as do the revision and the alerts' ids of all that goes, in `pruned`.
    """
    cutoff = datetime.now(UTC) - timedelta(days=days)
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
            rows = _quiet_objects(connection, within, cutoff)
            quiet_ids = id_array(row.id for row in rows)
            _delete_answers(connection, c.object == sa.any_(quiet_ids))
            connection.execute(objects.delete().where(o.id == sa.any_(quiet_ids)))
            removed["earlier answers"] += _delete_answers(
                connection,
                c.object.between(chunk[0], chunk[-1]),
                c.revision < o.revision,
                c.classified_at < cutoff,
                _IS_UNTOUCHED,
            )
            gone = Counter(of_class(row.top_class) for row in rows if row.is_listed)
            removed["objects"] += gone.total()
            counts.add(connection, {name: -n for name, n in gone.items()})
            if dry_run:
                connection.rollback()
    with database.writing() as connection:
        old = dead_letters.delete().where(dead_letters.c.received_at < cutoff)
        removed["dead letters"] = connection.execute(old).rowcount
        connection.execute(rates.delete().where(rates.c.minute < cutoff))
        if dry_run:
            connection.rollback()
    with database.writing() as connection:
        removed["sky maps"] = skymaps.prune(connection, cutoff)
        if dry_run:
            connection.rollback()
    return removed


def _quiet_objects(
    connection: Connection, within: sa.ColumnElement[bool], cutoff: datetime
) -> list[sa.Row[Any]]:
    """Their rows, locked. An object's ids share their points, so they go together or not at all."""
    quiet = sa.select(o.id, o.survey, o.object_id, o.other_ids, o.top_class, o.is_listed)
    quiet = quiet.where(o.updated_at < cutoff, _IS_UNTOUCHED)
    # A locked object is being updated, so it is not quiet after all.
    quiet = quiet.with_for_update(skip_locked=True)
    listed = connection.execute(quiet.where(within, o.is_listed)).all()
    wanted = [key_of_name(name)[1] for row in listed for name in row.other_ids]
    linked = quiet.where(o.object_id == sa.any_(sa.literal(wanted, sa.ARRAY(sa.Text))))
    others = {name_of_key((r.survey, r.object_id)): r for r in connection.execute(linked)}
    whole = [row for row in listed if all(name in others for name in row.other_ids)]
    return [*whole, *(others[name] for row in whole for name in row.other_ids)]


def _delete_answers(connection: Connection, *which: sa.ColumnElement[bool]) -> int:
    """Their alerts stay known, and their revisions used. Returns how many there were."""
    deleted = classifications.delete().where(c.object == o.id, *which)
    traced = o.object_id, o.survey, c.revision, c.alert_id, c.mjd, c.trigger
    gone = deleted.returning(*traced).cte("gone")
    is_alert = gone.c.trigger == "alert"
    alert_ids = sa.func.array_agg(gone.c.alert_id).filter(is_alert)
    alert_mjds = sa.func.array_agg(gone.c.mjd).filter(is_alert, gone.c.survey.in_(LIVE_SURVEYS))
    traces = sa.select(
        gone.c.object_id,
        gone.c.survey,
        sa.func.max(gone.c.revision),
        sa.func.coalesce(alert_ids, id_array([])),
        sa.func.coalesce(alert_mjds, sa.literal([], sa.ARRAY(sa.Double))),
    ).group_by(gone.c.object_id, gone.c.survey)
    new = insert(pruned).from_select(pruned.c.keys(), traces)
    joined = {
        "revision": sa.func.greatest(pruned.c.revision, new.excluded.revision),
        "alert_ids": pruned.c.alert_ids + new.excluded.alert_ids,
        "alert_mjds": pruned.c.alert_mjds + new.excluded.alert_mjds,
    }
    kept = new.on_conflict_do_update(index_elements=list(pruned.primary_key), set_=joined)
    count = sa.select(sa.func.count()).select_from(gone).add_cte(kept.cte("kept"))
    return connection.execute(count).scalar_one()
