"""The objects that have a spectroscopic type."""

from collections import defaultdict
from collections.abc import Collection

import sqlalchemy as sa

from broker.context.record import FACTS, Context
from broker.objects.labels import BlindAnswer, Source, TypedObject
from broker.objects.tracking import name_of_key
from broker.store.database import Connection
from broker.store.kinds import ANSWER_COLUMNS
from broker.store.tables import classifications, objects

o, c = objects.c, classifications.c

_IS_TYPED = {"team": o.team_type.is_not(None), "tns": o.tns_type.is_not(None)}
# Earlier releases did not record it, but no spectrum can have helped an answer without a redshift.
IS_BLIND = sa.func.coalesce(c.is_blind, c.redshift.is_(None))


def typed_objects(connection: Connection, sources: Collection[Source]) -> list[TypedObject]:
    is_typed = sa.or_(*(_IS_TYPED[source] for source in sources))
    answers, found = _blind_answers(connection, is_typed), []
    own = o["survey", "object_id", "other_ids", "team_type", "team_redshift", "start_mjd", *FACTS]
    query = sa.select(*own).where(is_typed, o.is_listed).order_by(o.id)
    for row in connection.execute(query).mappings():
        name = name_of_key((row["survey"], row["object_id"]))
        source: Source = "team" if "team" in sources and row["team_type"] else "tns"
        given = [answer for one in (name, *row["other_ids"]) for answer in answers[one]]
        found.append(
            TypedObject(
                name=name,
                type=row[f"{source}_type"],
                source=source,
                team_redshift=row["team_redshift"],
                start_mjd=row["start_mjd"],
                context=Context.in_row(row),
                answers=sorted(given, key=lambda answer: answer.mjd),
            )
        )
    return found


def _blind_answers(
    connection: Connection, which: sa.ColumnElement[bool]
) -> dict[str, list[BlindAnswer]]:
    """By survey:id. Only those to alerts, since the others were made with hindsight."""
    stored = {column.name: column for column in ANSWER_COLUMNS}
    query = sa.select(o.survey, o.object_id, *(stored[name] for name in BlindAnswer._fields))
    query = query.select_from(objects.join(classifications)).order_by(c.revision)
    wanted = which, c.trigger == "alert", c.top_class.is_not(None), IS_BLIND
    found = defaultdict(list)
    for survey, object_id, *answer in connection.execute(query.where(*wanted)):
        found[name_of_key((survey, object_id))].append(BlindAnswer(*answer))
    return found
