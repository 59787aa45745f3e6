"""Lock objects, load them, and save what became of them."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import fields
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from broker.classifier.answer import Answer, Status
from broker.classifier.classes import in_usual_order
from broker.classifier.forecast import Forecast
from broker.context.record import FACTS, Context
from broker.objects.facts import facts_of
from broker.objects.notices import Notice
from broker.objects.routing import Outgoing, Router
from broker.objects.tracking import AlertIds, Tracked
from broker.store import cutouts, notices, outbox
from broker.store.bulk import copy_rows, id_array, id_list
from broker.store.counts import NOT_CLASSIFIED
from broker.store.curves import read_points, write_points
from broker.store.database import Connection, Database
from broker.store.tables import classifications, objects, pruned

Key = tuple[str, str]  # survey and object id

_FIXED = ("id", "survey", "object_id", "has_merged_points")
_CHANGING = [c.name for c in objects.c if c.name not in (*_FIXED, "updated_at")]
_STATE = (  # what the next alert needs besides the facts
    *("looked_up", "has_user_data", "cutouts_mjd", "alert_redshift", "top_class"),
    *("revision", "alert_mjd", "alert_id", "packet_id"),
)

_KEYS = (
    sa.func.json_to_recordset(sa.bindparam("keys"))
    .table_valued(sa.column("survey", sa.Text), sa.column("object_id", sa.Text))
    .render_derived("wanted", with_types=True)
)
# Everyone inserts, and then locks, in one order, so that no two workers can wait on each other.
_CREATE = sa.text("""
    INSERT INTO objects (survey, object_id)
    SELECT * FROM json_to_recordset(:keys) AS wanted (survey text, object_id text)
    WHERE NOT EXISTS (
        SELECT FROM objects WHERE survey = wanted.survey AND object_id = wanted.object_id
    )
    ORDER BY object_id, survey ON CONFLICT DO NOTHING
""")
_FIND = (
    sa.select(*objects.c[*_FIXED, *FACTS, *_STATE])
    .join(_KEYS, (objects.c.object_id == _KEYS.c.object_id) & (objects.c.survey == _KEYS.c.survey))
    .order_by(objects.c.id)
)
_LOCK = _FIND.with_for_update(of=objects)
_IDS = _FIND.with_only_columns(objects.c.id).order_by(None)
_N_HELD = sa.select(
    sa.select(sa.func.count()).select_from(_IDS.subquery()).scalar_subquery()
    - sa.select(sa.func.count())
    .select_from(_IDS.with_for_update(of=objects, skip_locked=True).subquery())
    .scalar_subquery()
)
_AT_WORK = 0x464C5802  # an advisory lock, which one of the workers in a transaction holds
_CHANGES = (
    sa.func.json_to_recordset(sa.bindparam("changes"))
    .table_valued(
        sa.column("is_active", sa.Boolean),
        *(sa.column(name, objects.c[name].type) for name in ("id", *_CHANGING)),
    )
    .render_derived("changed", with_types=True)
)
_UPDATE = (
    objects.update()
    .where(objects.c.id == _CHANGES.c.id)
    .values({name: _CHANGES.c[name] for name in _CHANGING})
    .values(updated_at=sa.case((_CHANGES.c.is_active, sa.func.now()), else_=objects.c.updated_at))
)
# LIMIT keeps each a lookup. Without statistics, Postgres would join them by reading every answer.
_ANSWERED = sa.text("""
    SELECT * FROM unnest(CAST(:objects AS bigint[]), CAST(:alerts AS bigint[])) AS asked (id, alert)
    WHERE (
        SELECT true FROM classifications
        WHERE object = asked.id AND alert_id = asked.alert AND trigger = 'alert' LIMIT 1
    ) OR (SELECT true FROM pruned LIMIT 1) AND (
        SELECT asked.alert = ANY(alert_ids) FROM objects JOIN pruned USING (object_id, survey)
        WHERE objects.id = asked.id LIMIT 1
    )
""")
_WAS_PRUNED = (pruned.c.object_id == objects.c.object_id) & (pruned.c.survey == objects.c.survey)


def _as_json(keys: Collection[Key]) -> dict[str, str]:
    rows = [{"survey": survey, "object_id": object_id} for survey, object_id in keys]
    return {"keys": to_json(rows).decode()}


def are_held(connection: Connection, keys: Collection[Key]) -> bool:
    """Whether `lock` would have to wait. This does not wait, and locks no object."""
    if connection.scalar(sa.select(sa.func.pg_try_advisory_xact_lock(_AT_WORK))):
        return False
    with connection.begin_nested() as trial:
        n_held = connection.scalar(_N_HELD, _as_json(keys))
        trial.rollback()
    return bool(n_held)


def peek(connection: Connection, keys: Collection[Key]) -> dict[Key, Tracked]:
    """The objects as they are stored just now, or else blank. They must not be saved."""
    found = list(map(_tracked, connection.execute(_FIND, _as_json(keys)).mappings()))
    _load_points(connection, found)
    return {key: Tracked(0, *key) for key in keys} | {tracked.key: tracked for tracked in found}


def lock(
    connection: Connection,
    keys: Collection[Key],
    least_revision: int,
    *,
    create: bool,
    peeked: Mapping[Key, Tracked] = {},
) -> dict[Key, Tracked]:
    """The objects with their light curves, held until the transaction ends.

    The points of those `peeked` at in this transaction are read again only if they have changed.
    """
    given = _as_json(keys)
    while True:
        if create:
            connection.execute(_CREATE, given)
        found = list(map(_tracked, connection.execute(_LOCK, given).mappings()))
        if len(found) == len(keys) or not create:  # else one was pruned just now
            break
    unread = []
    for tracked in found:
        seen = peeked.get(tracked.key)
        if seen and (seen.id, seen.revision) == (tracked.id, tracked.revision):
            tracked.points = tracked.stored_points = seen.points
            tracked.last_part = seen.last_part
        else:
            unread.append(tracked)
    _load_points(connection, unread)
    _skip_published_revisions(connection, found, least_revision)
    return {tracked.key: tracked for tracked in found}


def _load_points(connection: Connection, found: Sequence[Tracked]) -> None:
    with_own = [tracked.id for tracked in found if tracked.has_user_data]
    stored = read_points(connection, [tracked.id for tracked in found], with_own)
    for tracked in found:
        if tracked.id in stored:
            tracked.points, tracked.last_part = stored[tracked.id]
            tracked.stored_points = tracked.points


def _skip_published_revisions(connection: Connection, found: Sequence[Tracked], least: int) -> None:
    """Consumers keep the highest revision, so none may come twice after a prune or a restore."""
    before: dict[int, int] = {}
    if new := [tracked.id for tracked in found if tracked.is_new]:
        query = sa.select(objects.c.id, pruned.c.revision).where(_WAS_PRUNED)
        rows = connection.execute(query.where(objects.c.id == sa.any_(id_array(new))))
        before = {row.id: row.revision for row in rows}
    for tracked in found:
        tracked.revision = max(tracked.revision, before.get(tracked.id, 0), least)


def _tracked(row: sa.RowMapping) -> Tracked:
    context = Context.in_row(row)
    return Tracked(
        id=row["id"],
        survey=row["survey"],
        object_id=row["object_id"],
        stored_context=context,
        told=context.updated(dict.fromkeys(row["looked_up"])),
        has_user_data=row["has_user_data"],
        has_merged_points=row["has_merged_points"],
        alert_redshift=row["alert_redshift"],
        revision=row["revision"],
        is_new=not row["revision"],
        newest=AlertIds(mjd=row["alert_mjd"], alert_id=row["alert_id"], packet_id=row["packet_id"]),
        stored_class=row["top_class"],
        cutouts_mjd=row["cutouts_mjd"],
    )


def _object_row(tracked: Tracked) -> dict[str, Any]:
    """Without its nulls, which Postgres would only have to parse."""
    summary, context, told = tracked.summary, tracked.latest_context, vars(tracked.told)
    row = facts_of(tracked.survey, context, summary, tracked.latest_answer) | {
        "id": tracked.id,
        "looked_up": [name for name in context.known if told[name] is None],
        "has_user_data": tracked.has_user_data,
        "cutouts_mjd": tracked.cutouts_mjd,
        "alert_redshift": tracked.alert_redshift,
        "is_active": any(item.trigger != "reclassify" for item, *_ in tracked.answered),
        "revision": tracked.revision,
        "alert_mjd": tracked.newest.mjd,
        "alert_id": tracked.newest.alert_id,
        "packet_id": tracked.newest.packet_id,
    }
    return {name: value for name, value in row.items() if value is not None}


def all_keys(database: Database, per_chunk: int) -> Iterator[list[Key]]:
    c, last = objects.c, 0
    while True:
        query = sa.select(c.id, c.survey, c.object_id).where(c.id > last).order_by(c.id)
        with database.reading() as connection:
            rows = connection.execute(query.limit(per_chunk)).all()
        if not rows:
            return
        last = rows[-1].id
        yield [(row.survey, row.object_id) for row in rows]


def load_answers(connection: Connection, wanted: Collection[Tracked]) -> None:
    by_id, c = {tracked.id: tracked for tracked in wanted}, classifications.c
    query = sa.select(c.object, *c[*(field.name for field in fields(Answer))]).where(
        c.object == objects.c.id, c.revision == objects.c.revision
    )
    for row in connection.execute(query.where(objects.c.id == sa.any_(id_array(by_id)))):
        values: dict[str, Any] = row._asdict() | {"status": Status(row.status)}
        values["forecast"] = Forecast.from_json(row.forecast)
        if odds := row.probabilities:
            values["probabilities"] = {name: float(odds[name]) for name in in_usual_order(odds)}
        tracked = by_id[values.pop("object")]
        tracked.stored_answer = Answer(**values)


def already_answered(
    connection: Connection, pairs: Sequence[tuple[int, int]]
) -> set[tuple[int, int]]:
    """Those of these pairs of an object's row id and an alert id that have been stored."""
    given = {"objects": id_list(one for one, _ in pairs), "alerts": id_list(a for _, a in pairs)}
    return {(owner, alert) for owner, alert in connection.execute(_ANSWERED, given)}


def save(connection: Connection, locked: Collection[Tracked], router: Router) -> Counter[str]:
    """Store new points and answers, and queue the answers. Returns the changes to the totals."""
    changed = [tracked for tracked in locked if tracked.answered]
    totals: Counter[str] = Counter()
    if unused := [tracked.id for tracked in locked if tracked.is_new and not tracked.answered]:
        connection.execute(objects.delete().where(objects.c.id == sa.any_(id_array(unused))))
    if not changed:
        return totals
    write_points(connection, changed)
    copy_rows(connection, classifications, (row for t in changed for row in _answer_rows(t)))
    routed = [message for tracked in changed for message in router.route(tracked)]
    outbox.add(connection, (message for message in routed if isinstance(message, Outgoing)))
    notices.add(connection, (message for message in routed if isinstance(message, Notice)))
    cutouts.write(connection, changed)
    connection.execute(_UPDATE, {"changes": to_json(list(map(_object_row, changed))).decode()})
    for tracked in changed:
        if not tracked.is_new:
            totals[class_total(tracked.stored_class)] -= 1
        totals[class_total(tracked.latest_answer.top_class)] += 1
    return totals


def class_total(top_class: str | None) -> str:
    return f"objects:{top_class or NOT_CLASSIFIED}"


def _time(milliseconds: int | None) -> datetime | None:
    return None if milliseconds is None else datetime.fromtimestamp(milliseconds / 1000, UTC)


def _answer_rows(tracked: Tracked) -> Iterator[dict[str, Any]]:
    for item, *_ in tracked.answered:
        answer = item.answer
        yield {
            "object": tracked.id,
            "revision": item.revision,
            "classification_id": item.id,
            "trigger": item.trigger,
            "is_current": item.is_current,
            "alert_id": item.alert_id,
            "mjd": item.mjd,
            "status": answer.status.value,
            "top_class": answer.top_class,
            "top_probability": answer.top_probability,
            "probabilities": answer.probabilities,
            "model": answer.model,
            "model_version": answer.model_version,
            "redshift": answer.redshift,
            "n_points_used": answer.n_points_used,
            "alert_sent_at": _time(item.alert_sent_ms),
            "classified_at": _time(item.classified_ms),
            "other_kind": answer.other_kind,
            "reason": answer.reason,
            "forecast": answer.forecast and vars(answer.forecast),
        }
