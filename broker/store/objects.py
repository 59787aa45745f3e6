"""Save what became of the objects that are locked."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from broker.classifier.provenance import Provenance
from broker.objects.facts import facts_of
from broker.objects.labels import is_blind
from broker.objects.linking import listed_id
from broker.objects.notices import Owed
from broker.objects.remarks import standing_of
from broker.objects.routing import Outgoing, Router
from broker.objects.tracking import Key, Tracked, name_of_key
from broker.store import cutouts, embeddings, kinds, notices, outbox, provenances, skymaps
from broker.store.bulk import copy_rows, id_array
from broker.store.counts import NOT_CLASSIFIED
from broker.store.curves import write_points
from broker.store.database import Connection, Database
from broker.store.tables import classifications, objects

_CHANGING = [c.name for c in objects.c if c.name not in ("id", "survey", "object_id", "updated_at")]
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


def all_keys(database: Database, per_chunk: int) -> Iterator[list[Key]]:
    """One of each object's."""
    c, last = objects.c, 0
    while True:
        query = sa.select(c.id, c.survey, c.object_id).where(c.id > last, c.is_listed)
        with database.reading() as connection:
            rows = connection.execute(query.order_by(c.id).limit(per_chunk)).all()
        if not rows:
            return
        last = rows[-1].id
        yield [(row.survey, row.object_id) for row in rows]


def save(
    connection: Connection, locked: Collection[Tracked], router: Router, topic: str | None = None
) -> Counter[str]:
    """Store new points and answers, and queue the answers. Returns the changes to the totals."""
    changed = [tracked for tracked in locked if tracked.waiting.answered]
    totals: Counter[str] = Counter()
    if unused := [one.id for one in locked if one.is_new and not one.waiting.answered]:
        connection.execute(objects.delete().where(objects.c.id == sa.any_(id_array(unused))))
    if not changed:
        return totals
    write_points(connection, changed)
    embeddings.write(connection, changed)
    made_by = (one.classification.provenance for t in changed for one in t.waiting.answered)
    ids = provenances.ids_of(connection, made_by)
    copy_rows(connection, classifications, (row for t in changed for row in _answer_rows(t, ids)))
    events = skymaps.of_filters(connection, router.filters)
    routed = [message for tracked in changed for message in router.route(tracked, events)]
    outbox.add(connection, (message for message in routed if isinstance(message, Outgoing)))
    notices.add(connection, (message for message in routed if isinstance(message, Owed)), topic)
    cutouts_mjd = cutouts.write(connection, changed)
    rows = [_object_row(tracked, cutouts_mjd[tracked.id]) for tracked in changed]
    connection.execute(_UPDATE, {"changes": to_json(rows).decode()})
    for tracked, row in zip(changed, rows, strict=True):
        totals[class_total(tracked.stored.top_class)] -= tracked.stored.is_listed
        totals[class_total(tracked.latest_answer.top_class)] += row["is_listed"]
    return totals


def _object_row(tracked: Tracked, cutouts_mjd: float | None) -> dict[str, Any]:
    """Without its nulls, which Postgres would only have to parse."""
    now, waiting, context = tracked.now, tracked.waiting, tracked.latest_context
    assert waiting.summary is not None
    told = vars(now.told)
    looked_up = [name for name, value in vars(context).items() if value != told[name]]
    facts = facts_of(
        tracked.survey, context, waiting.summary, tracked.latest_answer, tracked.remarks
    )
    row = facts | {
        "id": tracked.id,
        "kinds": None,
        **kinds.cells_to_search(facts),
        "looked_up": looked_up,
        "outranked": {name: told[name] for name in looked_up if told[name] is not None} or None,
        **_links(tracked),
        "has_user_data": now.has_user_data,
        "cutouts_mjd": cutouts_mjd,
        "hidden_redshift": now.hidden_redshift and now.hidden_redshift.known,
        "is_active": any(item.trigger != "reclassify" for item, *_ in waiting.answered),
        "revision": now.revision,
        "alert_mjd": now.newest.mjd,
        "alert_id": now.newest.alert_id,
        "packet_id": now.newest.packet_id,
    }
    return {name: value for name, value in row.items() if value is not None}


def _links(tracked: Tracked) -> dict[str, Any]:
    is_alone, in_survey = not tracked.others, (t for t in tracked.ids if t.survey == tracked.survey)
    return {
        "other_ids": tracked.other_ids,
        "parted_from": sorted(map(name_of_key, tracked.now.parted_from)),
        "joined_with": sorted(map(name_of_key, tracked.now.joined_with)),
        "is_listed": is_alone or listed_id(tracked.ids) is tracked,
        "is_listed_in_survey": is_alone or listed_id(in_survey) is tracked,
    }


def class_total(top_class: str | None) -> str:
    return f"objects:{top_class or NOT_CLASSIFIED}"


def _time(milliseconds: int | None) -> datetime | None:
    return None if milliseconds is None else datetime.fromtimestamp(milliseconds / 1000, UTC)


def _answer_rows(
    tracked: Tracked, provenance_ids: Mapping[Provenance, int]
) -> Iterator[dict[str, Any]]:
    said = standing_of(tracked.remarks)
    for item, *_ in tracked.waiting.answered:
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
            "is_blind": is_blind(answer, item.context, said),
            "forecast": answer.forecast and vars(answer.forecast),
            "forecast_as": answer.forecast_as,
            "supernova_probability": answer.supernova_probability,
            **kinds.cells(answer.kinds),
            "z_estimate": answer.z_estimate,
            "z_estimate_err": answer.z_estimate_err,
            "absolute_magnitude": answer.absolute_magnitude,
            "absolute_magnitude_err": answer.absolute_magnitude_err,
            "absolute_magnitude_basis": answer.absolute_magnitude_basis,
            "unusual": answer.unusual,
            "provenance": provenance_ids[item.provenance],
        }
