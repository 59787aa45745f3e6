"""Find the listed objects that appeared in a crowd."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa

from broker.objects.crowds import LEAST_PROBABILITY, SAME_VISIT_DAYS, Candidates, crowd_size
from broker.store.database import Connection
from broker.store.indexes import IS_NEW_CANDIDATE
from broker.store.tables import objects

Facts = dict[str, Any]

o = objects.c
_VISITS = (
    sa.func.unnest(
        sa.bindparam("surveys", type_=sa.ARRAY(sa.Text)),
        sa.bindparam("mjds", type_=sa.ARRAY(sa.Double)),
    )
    .table_valued(sa.column("survey", sa.Text), sa.column("mjd", sa.Double))
    .render_derived("visit")
)
_CANDIDATES = sa.select(*_VISITS.c, o.object_id, *o[Candidates._fields]).where(
    o.survey == _VISITS.c.survey,
    o.start_mjd.between(_VISITS.c.mjd - SAME_VISIT_DAYS, _VISITS.c.mjd + SAME_VISIT_DAYS),
    IS_NEW_CANDIDATE,
    o.ra.is_not(None) & o.magnitude.is_not(None) & o.simulated.is_not(True),
)


def with_crowds(connection: Connection, rows: Sequence[Facts]) -> list[Facts]:
    """Give each row its `crowd`: the number of candidates in it, or None if it is in none."""
    new = {
        (row["survey"], row["object_id"]): row["start_mjd"]
        for row in rows
        if row["n_nights"] == 1 and (row["supernova_probability"] or 0.0) >= LEAST_PROBABILITY
    }
    sizes = dict(_sizes(connection, new)) if new else {}
    return [row | {"crowd": sizes.get((row["survey"], row["object_id"]))} for row in rows]


def _sizes(
    connection: Connection, start_mjds: dict[tuple[str, str], float]
) -> Iterator[tuple[tuple[str, str], int | None]]:
    surveys, mjds = zip(*{(survey, mjd) for (survey, _), mjd in start_mjds.items()}, strict=True)
    visits = defaultdict(list)
    for row in connection.execute(_CANDIDATES, {"surveys": list(surveys), "mjds": list(mjds)}):
        visits[row.survey, row.mjd].append(row)
    for (survey, mjd), found in visits.items():
        candidates = Candidates(*np.array([(row.ra, row.dec, row.magnitude) for row in found]).T)
        for place, row in enumerate(found):
            if start_mjds.get((survey, row.object_id)) == mjd:
                yield (survey, row.object_id), crowd_size(candidates, place)
