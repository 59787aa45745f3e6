"""Lock objects, and load them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from broker.classifier.answer import Answer, Status
from broker.classifier.classes import in_usual_order
from broker.classifier.forecast import Forecast
from broker.context.record import FACT_TYPES, FACTS, NO_CONTEXT, Context
from broker.objects.points import Points
from broker.objects.tracking import AlertIds, Key, State, Stored, Tracked, key_of_name
from broker.store import curves, provenances, remarks
from broker.store.advisory import Advisory
from broker.store.bulk import id_array
from broker.store.database import Connection
from broker.store.kinds import ANSWER_COLUMNS
from broker.store.places import Place
from broker.store.tables import classifications, embeddings, objects, pruned

_STATE = (  # what the next alert needs besides the facts
    *("id", "survey", "object_id", "looked_up", "outranked", "hidden_redshift", "has_user_data"),
    *("other_ids", "parted_from", "joined_with", "is_listed", "cutouts_mjd", "top_class"),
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
    sa.select(*objects.c[*FACTS, *_STATE], remarks.HAS_ANY.label("has_remarks"))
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
_WAS_PRUNED = (pruned.c.object_id == objects.c.object_id) & (pruned.c.survey == objects.c.survey)
_NOTHING = curves.Stored(Points(), last_part=-1)


class NotHeld(Exception):
    """Some that were locked are one object with these ids, which were not asked for."""

    def __init__(self, keys: set[Key]) -> None:
        self.keys = keys


def _as_json(keys: Collection[Key]) -> dict[str, str]:
    rows = [{"survey": survey, "object_id": object_id} for survey, object_id in keys]
    return {"keys": to_json(rows).decode()}


def are_held(connection: Connection, keys: Collection[Key]) -> bool:
    """Whether `lock` would have to wait. This does not wait, and locks no object."""
    if connection.scalar(sa.select(sa.func.pg_try_advisory_xact_lock(Advisory.AT_WORK.value))):
        return False
    with connection.begin_nested() as trial:
        n_held = connection.scalar(_N_HELD, _as_json(keys))
        trial.rollback()
    return bool(n_held)


def places_of(connection: Connection, keys: Collection[Key]) -> dict[Key, list[Place]]:
    """Where each is on the real sky, if anywhere."""
    found = {
        _key(row): own_context(row).real_position
        for row in connection.execute(_FIND, _as_json(keys)).mappings()
    }
    return {key: [place] if (place := found.get(key)) else [] for key in keys}


def peek(connection: Connection, keys: Collection[Key]) -> dict[Key, Tracked]:
    """The objects as they are stored just now, or else blank. They must not be saved."""
    rows = connection.execute(_FIND, _as_json(keys)).mappings().all()
    return {key: Tracked(0, key) for key in keys} | _loaded(connection, rows, {})


def lock(
    connection: Connection,
    keys: Collection[Key],
    least_revision: int,
    create: Collection[Key] = (),
    peeked: Mapping[Key, Tracked] = {},
) -> dict[Key, Tracked]:
    """The objects with their light curves, held until the transaction ends.

    Those of the keys that are in `create` get a row if they have none. The points of those `peeked`
    at in this transaction are read again only if they have changed.
    """
    while True:
        if create:
            connection.execute(_CREATE, _as_json(create))
        rows = connection.execute(_LOCK, _as_json(keys)).mappings().all()
        if set(map(_key, rows)).issuperset(create):  # else one was pruned just now
            break
    linked = {key_of_name(name) for row in rows for name in row["other_ids"]}
    if missing := linked.difference(keys):
        raise NotHeld(missing)
    found = _loaded(connection, rows, peeked)
    _skip_published_revisions(connection, found.values(), least_revision)
    return found


def _key(row: sa.RowMapping) -> Key:
    return row["survey"], row["object_id"]


def _loaded(
    connection: Connection, rows: Sequence[sa.RowMapping], peeked: Mapping[Key, Tracked]
) -> dict[Key, Tracked]:
    known = {
        (one.id, one.stored.state.revision): curves.Stored(
            one.stored.state.points, one.stored.last_part
        )
        for one in peeked.values()
    }
    unread = [row for row in rows if (row["id"], row["revision"]) not in known]
    with_own = [row["id"] for row in unread if row["has_user_data"]]
    read = curves.read_points(connection, [row["id"] for row in unread], with_own)
    found = {}
    for row in rows:
        curve = known.get((row["id"], row["revision"])) or read.get(row["id"], _NOTHING)
        found[_key(row)] = Tracked(row["id"], _key(row), _stored(row, curve))
    for remark in remarks.of_ids(connection, [row["id"] for row in rows if row["has_remarks"]]):
        if remark.stands:
            found[remark.survey, remark.object_id].own_remarks.append(remark)
    for tracked in found.values():
        if names := tracked.stored.other_ids:
            tracked.others = tuple(found[key] for key in map(key_of_name, names) if key in found)
    return found


def own_context(row: Mapping[Any, Any]) -> Context:
    """What alerts and users have told of this very id."""
    return _told(Context.in_row(row), row)


def _told(context: Context, row: Mapping[Any, Any]) -> Context:
    return context.updated(dict.fromkeys(row["looked_up"]) | _facts(row["outranked"] or {}))


def _facts(in_json: Mapping[str, Any]) -> dict[str, Any]:
    return {name: FACT_TYPES[name](value) for name, value in in_json.items()}


def _stored(row: sa.RowMapping, curve: curves.Stored) -> Stored:
    context, hidden = Context.in_row(row), row["hidden_redshift"]
    state = State(
        points=curve.points,
        told=_told(context, row),
        hidden_redshift=None if hidden is None else NO_CONTEXT.updated(_facts(hidden)),
        newest=AlertIds(mjd=row["alert_mjd"], alert_id=row["alert_id"], packet_id=row["packet_id"]),
        revision=row["revision"],
        has_user_data=row["has_user_data"],
        parted_from=frozenset(map(key_of_name, row["parted_from"])),
        joined_with=frozenset(map(key_of_name, row["joined_with"])),
    )
    return Stored(
        state=state,
        other_ids=tuple(row["other_ids"]),
        context=context,
        top_class=row["top_class"],
        is_listed=row["is_listed"] and state.revision > 0,
        last_part=curve.last_part,
        cutouts_mjd=row["cutouts_mjd"],
    )


def _skip_published_revisions(
    connection: Connection, found: Collection[Tracked], least: int
) -> None:
    """Consumers keep the highest revision, so none may come twice after a prune or a restore."""
    before: dict[int, int] = {}
    if new := [tracked.id for tracked in found if tracked.is_new]:
        query = sa.select(objects.c.id, pruned.c.revision).where(_WAS_PRUNED)
        rows = connection.execute(query.where(objects.c.id == sa.any_(id_array(new))))
        before = {row.id: row.revision for row in rows}
    for tracked in found:
        if (used := max(before.get(tracked.id, 0), least)) > tracked.now.revision:
            tracked.change(revision=used)


def load_answers(connection: Connection, wanted: Collection[Tracked]) -> None:
    """Only those of this release: another may have made other answers with the same model."""
    by_id, c = {tracked.id: tracked for tracked in wanted}, classifications.c
    stored = {column.name: column for column in (*ANSWER_COLUMNS, *embeddings.c)}
    query = sa.select(c.object, *(stored[field.name] for field in fields(Answer)))
    query = query.select_from(objects.join(classifications).outerjoin(embeddings))
    query = query.where(c.revision == objects.c.revision, provenances.IS_OF_THIS_RELEASE)
    for row in connection.execute(query.where(objects.c.id == sa.any_(id_array(by_id)))):
        values: dict[str, Any] = row._asdict() | {"status": Status(row.status)}
        values["forecast"] = Forecast.from_json(row.forecast)
        values["kinds"] = {name: float(share) for name, share in row.kinds.items()}
        values["embedding"] = row.embedding and tuple(row.embedding)
        if odds := row.probabilities:
            values["probabilities"] = {name: float(odds[name]) for name in in_usual_order(odds)}
        tracked = by_id[values.pop("object")]
        tracked.stored = tracked.stored._replace(answer=Answer(**values))
