"""Count how the first night's answers compare with the current ones."""

import sqlalchemy as sa
from sqlalchemy import func
from sqlalchemy.dialects.postgresql import array

from broker.objects.hindsight import PROBABILITY_EDGES, SUPERNOVA_FROM, WAIT_DAYS, Hindsight
from broker.photometry.times import NIGHT_DAYS
from broker.store.database import Connection
from broker.store.labels import IS_BLIND
from broker.store.tables import classifications, objects, surveys

o, c = objects.c, classifications.c

_ids = func.unnest(func.array_append(o.other_ids, o.survey + ":" + o.object_id)).column_valued()
_SAME_FOR_ALL_IDS = sa.select(func.min(_ids)).correlate(objects).scalar_subquery()
_FROM_LAST = func.row_number().over(
    partition_by=_SAME_FOR_ALL_IDS, order_by=(c.mjd.desc(), c.revision.desc())
)
_FIRST_NIGHTS = (
    sa.select(
        _FROM_LAST.label("from_last"),
        o.survey,
        (c.model + " " + c.model_version).label("model"),
        c.supernova_probability.label("claimed"),
        ((o.n_nights > 1) & (o.supernova_probability >= SUPERNOVA_FROM)).label("is_supernova"),
        (o.n_nights == 1).label("is_gone"),
    )
    .select_from(objects.join(classifications).join(surveys, surveys.c.name == o.survey))
    .where(c.trigger == "alert", c.supernova_probability.is_not(None), IS_BLIND)
    .where(c.mjd < o.first_mjd + NIGHT_DAYS, o.first_mjd < surveys.c.mjd - WAIT_DAYS)
    .subquery()
)


def hindsight(connection: Connection) -> list[Hindsight]:
    first = _FIRST_NIGHTS.c
    edges = sa.cast(array(PROBABILITY_EDGES[:-1]), sa.ARRAY(sa.Double))
    groups = first.survey, first.model, func.width_bucket(first.claimed, edges).label("bin")
    query = sa.select(
        *groups,
        func.count(),
        func.avg(first.claimed),
        func.count().filter(first.is_supernova),
        func.count().filter(first.is_gone),
    )
    rows = connection.execute(query.where(first.from_last == 1).group_by(*groups).order_by(*groups))
    return [Hindsight(*row) for row in rows]
