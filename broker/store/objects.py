"""Save what became of the objects that are locked."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from broker.alerts.alert import Alert
from broker.base.records import columns_of
from broker.objects.answering import Answered
from broker.objects.counted import of_class
from broker.objects.labels import is_blind
from broker.objects.linking import listed_id
from broker.objects.remarks import standing_of
from broker.objects.routing import Router
from broker.objects.tracking import Key, Tracked, name_of_key
from broker.store import cutouts, embeddings, kinds, notices, outbox, provenances, skymaps
from broker.store.bulk import copy_columns, id_array
from broker.store.curves import write_points
from broker.store.database import Connection, Database
from broker.store.tables import classifications, objects

_OF_AN_ANSWER = (  # the columns of `classifications` that an `Answer` has under the same name
    *("status", "top_class", "top_probability", "probabilities", "other_kind", "reason"),
    *("model", "model_version", "redshift", "n_points_used", "forecast_as"),
    *("supernova_probability", "z_estimate", "z_estimate_err", "unusual"),
    *("absolute_magnitude", "absolute_magnitude_err", "absolute_magnitude_basis"),
)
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


def remove(connection: Connection, ids: Collection[int]) -> None:
    """For rows that were made for alerts which then got no answer."""
    if ids:
        connection.execute(objects.delete().where(objects.c.id == sa.any_(id_array(ids))))


def save(
    connection: Connection,
    answers: Sequence[Answered],
    router: Router,
    with_cutouts: Mapping[Tracked, Alert] = {},
    topic: str | None = None,
) -> Counter[str]:
    """Store new points and answers, and queue the answers. Returns the changes to the totals."""
    totals: Counter[str] = Counter()
    if not answers:
        return totals
    latest = {one.tracked: one for one in answers}
    latest_answers = {tracked: one.classification.answer for tracked, one in latest.items()}
    write_points(connection, latest)
    embeddings.write(connection, latest_answers)
    copy_columns(connection, classifications, _answer_columns(connection, answers))
    routed = router.route(answers, skymaps.of_filters(connection, router.filters))
    outbox.add(connection, routed.messages)
    notices.add(connection, routed.owed, topic)
    cutouts_mjd = cutouts.write(connection, latest_answers, with_cutouts)
    rows = [_object_row(one, cutouts_mjd[tracked.id]) for tracked, one in latest.items()]
    connection.execute(_UPDATE, {"changes": to_json(rows).decode()})
    for tracked, row in zip(latest, rows, strict=True):
        totals[of_class(tracked.stored.top_class)] -= tracked.stored.is_listed
        totals[of_class(row.get("top_class"))] += row["is_listed"]
    return totals


def _object_row(latest: Answered, cutouts_mjd: float | None) -> dict[str, Any]:
    """Without its nulls, which Postgres would only have to parse."""
    tracked, item, facts = latest.tracked, latest.classification, latest.facts()
    now, told = tracked.now, vars(tracked.now.told)
    looked_up = [name for name, value in vars(item.context).items() if value != told[name]]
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
        "is_active": item.trigger != "reclassify",
        "revision": item.revision,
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


def _answer_columns(
    connection: Connection, answered: Sequence[Answered]
) -> dict[str, Iterable[Any]]:
    items = [one.classification for one in answered]
    answers = [item.answer for item in items]
    provenance_ids = provenances.ids_of(connection, [item.provenance for item in items])
    owners = [one.tracked for one in answered]
    said = {tracked: standing_of(tracked.remarks) for tracked in set(owners)}
    return {
        **columns_of(items, "revision", "trigger", "is_current", "alert_id", "mjd"),
        **columns_of(answers, *_OF_AN_ANSWER),
        **kinds.columns([answer.kinds for answer in answers]),
        "object": [tracked.id for tracked in owners],
        "classification_id": [item.id for item in items],
        "alert_sent_at": [item.alert_sent_ms for item in items],
        "classified_at": [item.classified_ms for item in items],
        "forecast": [answer.forecast and vars(answer.forecast) for answer in answers],
        "is_blind": map(
            is_blind, answers, [i.context for i in items], map(said.__getitem__, owners)
        ),
        "provenance": [provenance_ids[item.provenance] for item in items],
    }
