"""Lock objects, load them, and save what became of them."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime

import sqlalchemy as sa

from broker.objects.routing import Router
from broker.objects.tracking import Tracked
from broker.photometry.summary import Summary
from broker.store import outbox
from broker.store.bulk import copy_rows, id_array
from broker.store.curves import read_curves, write_curves
from broker.store.database import Connection
from broker.store.tables import classifications, objects

Key = tuple[str, str]  # survey and object id

_STATE = (
    "ra", "dec", "redshift", "has_user_redshift", "has_user_data", "revision",
    "alert_id", "packet_id", "alert_mjd",
)  # fmt: skip
_SUMMARY = (
    "top_class", "top_probability", "n_detections", "first_mjd", "last_mjd",
    "band", "magnitude", "trend",
)  # fmt: skip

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
_LOCK = (
    sa.select(*objects.c["id", "survey", "object_id", *_STATE, "top_class"])
    .join(_KEYS, (objects.c.object_id == _KEYS.c.object_id) & (objects.c.survey == _KEYS.c.survey))
    .order_by(objects.c.id)
    .with_for_update(of=objects)
)
_CHANGES = (
    sa.func.json_to_recordset(sa.bindparam("changes"))
    .table_valued(*(sa.column(n, objects.c[n].type) for n in ("id", *_STATE, *_SUMMARY)))
    .render_derived("changed", with_types=True)
)
_UPDATE = (
    objects.update()
    .where(objects.c.id == _CHANGES.c.id)
    .values(
        {name: _CHANGES.c[name] for name in (*_STATE, *_SUMMARY)} | {"updated_at": sa.func.now()}
    )
)


def lock(connection: Connection, keys: Collection[Key], *, create: bool) -> dict[Key, Tracked]:
    """The objects with their light curves, held until the transaction ends."""
    given = {
        "keys": json.dumps([{"survey": s, "object_id": o} for s, o in keys], ensure_ascii=False)
    }
    while True:
        if create:
            connection.execute(_CREATE, given)
        found = [Tracked(*row) for row in connection.execute(_LOCK, given)]
        if len(found) == len(keys) or not create:  # else one was pruned just now
            break
    stored = read_curves(connection, (tracked.id for tracked in found))
    for tracked in found:
        if tracked.id in stored:
            tracked.curve, tracked.withdrawn = stored[tracked.id]
    return {(tracked.survey, tracked.object_id): tracked for tracked in found}


def already_answered(
    connection: Connection, pairs: Sequence[tuple[int, int]]
) -> set[tuple[int, int]]:
    """Those of these pairs of an object's row id and an alert id that have been stored."""
    arrays = id_array(owner for owner, _ in pairs), id_array(alert for _, alert in pairs)
    asked = sa.func.unnest(*arrays).table_valued("object", "alert_id").render_derived()
    c = classifications.c
    known = sa.exists().where(
        c.object == asked.c.object, c.alert_id == asked.c.alert_id, c.trigger == "alert"
    )
    return {(owner, alert) for owner, alert in connection.execute(sa.select(asked).where(known))}


def save(
    connection: Connection, locked: Collection[Tracked], router: Router, now_mjd: float = 0.0
) -> Counter[str]:
    """Store new points and answers, and queue the answers. Returns the changes to the totals."""
    changed = [tracked for tracked in locked if tracked.answers]
    totals: Counter[str] = Counter()
    if not changed:
        return totals
    write_curves(connection, [(t.id, (t.curve, t.withdrawn)) for t in changed if t.curve_changed])
    copy_rows(connection, classifications, (row for t in changed for row in _history(t)))
    outbox.add(connection, (message for t in changed for message in router.answers(t, now_mjd)))
    changes = []
    for tracked in changed:
        latest, summary = tracked.answers[-1][0], Summary.of(tracked.curve)
        top = {
            "top_class": latest.answer.top_class,
            "top_probability": latest.answer.top_probability,
        }
        changes.append({n: getattr(tracked, n) for n in ("id", *_STATE)} | top | vars(summary))
        if tracked.revision > len(tracked.answers):
            totals[class_total(tracked.top_class)] -= 1
        totals[class_total(latest.answer.top_class)] += 1
    connection.execute(_UPDATE, {"changes": json.dumps(changes, ensure_ascii=False)})
    return totals


def class_total(top_class: str | None) -> str:
    return f"objects:{top_class or 'not classified'}"


def _time(milliseconds: int | None) -> datetime | None:
    return None if milliseconds is None else datetime.fromtimestamp(milliseconds / 1000, UTC)


def _history(tracked: Tracked) -> Iterator[tuple[object, ...]]:
    for item, _ in tracked.answers:
        answer = item.answer
        yield (
            tracked.id,
            item.revision,
            item.id,
            item.trigger,
            item.is_current,
            item.alert_id,
            item.mjd,
            answer.status.value,
            answer.top_class,
            answer.top_probability,
            answer.probabilities and json.dumps(answer.probabilities, ensure_ascii=False),
            answer.model,
            answer.model_version,
            answer.redshift,
            answer.n_points_used,
            _time(item.alert_sent_ms),
            _time(item.classified_ms),
        )
