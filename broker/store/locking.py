"""Lock objects, and load them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from broker.context.record import FACT_TYPES, FACTS, NO_CONTEXT, Context
from broker.objects.remarks import Remark
from broker.objects.tracking import AlertIds, Key, State, Stored, key_of_name
from broker.store import curves, remarks
from broker.store.advisory import Advisory
from broker.store.bulk import id_list
from broker.store.database import Connection
from broker.store.places import Place
from broker.store.tables import objects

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
_PRUNED = sa.text("""
    SELECT id, pruned.revision FROM objects JOIN pruned USING (object_id, survey)
    WHERE id = ANY(CAST(:ids AS bigint[]))
""")

_Row = dict[str, Any]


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
    found = {_key(row): own_context(row).real_position for row in _rows(connection, _FIND, keys)}
    return {key: [place] if (place := found.get(key)) else [] for key in keys}


def peek(connection: Connection, keys: Collection[Key]) -> dict[Key, Stored]:
    """The objects as they are stored just now, or else blank. They must not be saved."""
    rows = _rows(connection, _FIND, keys)
    return {key: Stored(-i) for i, key in enumerate(keys)} | _loaded(connection, rows)


def lock(
    connection: Connection,
    keys: Collection[Key],
    least_revision: int,
    create: Collection[Key] = (),
) -> dict[Key, Stored]:
    """The objects with their light curves, held until the transaction ends.

    Those of the keys that are in `create` get a row if they have none.
    """
    while True:
        if create:
            connection.execute(_CREATE, _as_json(create))
        rows = _rows(connection, _LOCK, keys)
        if set(map(_key, rows)).issuperset(create):  # else one was pruned just now
            break
    linked = {key_of_name(name) for row in rows for name in row["other_ids"]}
    if missing := linked.difference(keys):
        raise NotHeld(missing)
    return _past_published_revisions(connection, _loaded(connection, rows), least_revision)


def _rows(connection: Connection, query: sa.Select[Any], keys: Collection[Key]) -> list[_Row]:
    """As plain dictionaries, which are many times quicker to read than SQLAlchemy's rows."""
    result = connection.execute(query, _as_json(keys))
    names = list(result.keys())
    return [dict(zip(names, row, strict=True)) for row in result.all()]


def _key(row: _Row) -> Key:
    return row["survey"], row["object_id"]


def _loaded(connection: Connection, rows: Sequence[_Row]) -> dict[Key, Stored]:
    with_own = [row["id"] for row in rows if row["has_user_data"]]
    points = curves.read_points(connection, [row["id"] for row in rows], with_own)
    said: dict[Key, list[Remark]] = defaultdict(list)
    for remark in remarks.of_ids(connection, [row["id"] for row in rows if row["has_remarks"]]):
        if remark.stands:
            said[remark.survey, remark.object_id].append(remark)
    return {
        _key(row): _stored(row, points.get(row["id"], curves.NOTHING), said.get(_key(row), ()))
        for row in rows
    }


def own_context(row: Mapping[Any, Any]) -> Context:
    """What alerts and users have told of this very id."""
    return _told(Context.in_row(row), row)


def _told(context: Context, row: Mapping[Any, Any]) -> Context:
    return context.updated(dict.fromkeys(row["looked_up"]) | _facts(row["outranked"] or {}))


def _facts(in_json: Mapping[str, Any]) -> dict[str, Any]:
    return {name: FACT_TYPES[name](value) for name, value in in_json.items()}


def _stored(row: _Row, curve: curves.Stored, said: Sequence[Remark]) -> Stored:
    context, hidden = Context.in_row(row), row["hidden_redshift"]
    state = State(
        points=curve.points,
        told=_told(context, row),
        hidden_redshift=None if hidden is None else NO_CONTEXT.updated(_facts(hidden)),
        newest=AlertIds(mjd=row["alert_mjd"], alert_id=row["alert_id"], packet_id=row["packet_id"]),
        has_user_data=row["has_user_data"],
        parted_from=frozenset(map(key_of_name, row["parted_from"])),
        joined_with=frozenset(map(key_of_name, row["joined_with"])),
    )
    return Stored(
        id=row["id"],
        state=state,
        revision=row["revision"],
        other_ids=tuple(row["other_ids"]),
        context=context,
        top_class=row["top_class"],
        is_listed=row["is_listed"] and row["revision"] > 0,
        last_part=curve.last_part,
        cutouts_mjd=row["cutouts_mjd"],
        remarks=tuple(said),
        is_new=not row["revision"],
    )


def _past_published_revisions(
    connection: Connection, found: dict[Key, Stored], least: int
) -> dict[Key, Stored]:
    """Consumers keep the highest revision, so none may come twice after a prune or a restore."""
    before: dict[int, int] = {}
    if new := [one.id for one in found.values() if one.is_new]:
        before.update(connection.execute(_PRUNED, {"ids": id_list(new)}).all())
    return found | {
        key: one._replace(revision=used)
        for key, one in found.items()
        if (used := max(before.get(one.id, 0), least)) > one.revision
    }
