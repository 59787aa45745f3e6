"""A list of the objects that match a sky map, best first unless another order is asked for."""

from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from broker.objects.counterparts import matches
from broker.objects.events import Event
from broker.objects.listing import Sort
from broker.objects.selection import Selection
from broker.objects.tracking import Key
from broker.store import counterparts, search, skymaps
from broker.store.bulk import id_array
from broker.store.counterparts import Scored
from broker.store.database import Connection
from broker.store.search import Listed
from broker.store.tables import objects

o = objects.c


def page(
    connection: Connection,
    selection: Selection,
    sort: Sort | None,
    limit: int,
    after: str | None = None,
    before: str | None = None,
) -> Listed:
    """Each row has its `match`."""
    events = skymaps.events(connection, selection)
    if sort:
        listed = search.search(connection, selection, sort, limit, after, before)
    else:
        ranked = _best_first(connection, selection, events)
        listed = _page_of(connection, selection, ranked, limit, after, before)
    found = zip(listed.rows, matches(selection, events, listed.rows), strict=True)
    return listed._replace(rows=[row | {"match": match} for row, match in found])


def keys(connection: Connection, selection: Selection) -> list[Key]:
    """Of all that match, best first."""
    ids = _best_first(connection, selection, skymaps.events(connection, selection)).ids.tolist()
    query = sa.select(o.id, o.survey, o.object_id).where(o.id == sa.any_(id_array(ids)))
    by_id = {row.id: (row.survey, row.object_id) for row in connection.execute(query)}
    return [by_id[row_id] for row_id in ids]


def _best_first(connection: Connection, selection: Selection, events: Sequence[Event]) -> Scored:
    parts = search.all_tests(connection, selection.without("skymap"), "newest")
    found = [counterparts.find(connection, selection, events, tests) for tests in parts]
    ids, scores = map(np.concatenate, zip(counterparts.NONE, *found, strict=True))
    order = np.lexsort((-ids, -scores))
    return Scored(ids[order], scores[order])


def _page_of(
    connection: Connection,
    selection: Selection,
    ranked: Scored,
    limit: int,
    after: str | None,
    before: str | None,
) -> Listed:
    ids, scores = ranked

    def n_ahead_of(mark: str, *, with_itself: bool) -> int:
        score, _, row_id = mark.partition("_")
        is_tied_ahead = (scores == float(score)) & (ids > int(row_id) - with_itself)
        return int(np.count_nonzero((scores > float(score)) | is_tied_ahead))

    def mark_at(place: int) -> str:
        return f"{float(scores[place])!r}_{ids[place]}"

    if before:
        stop = n_ahead_of(before, with_itself=False)
        start = max(stop - limit, 0)
    else:
        start = n_ahead_of(after, with_itself=True) if after else 0
        stop = min(start + limit, len(ids))
    listed = search.with_ids(connection, selection, ids[start:stop].tolist())
    return listed._replace(
        next=mark_at(stop - 1) if listed.rows and stop < len(ids) else None,
        previous=mark_at(start) if listed.rows and start else None,
    )
