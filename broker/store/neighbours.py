"""A change to an id must hold every id that it is, or could become, one object with.

Another worker may be adding such an id at that very moment, unseen. So each transaction looks
again at its end, one at a time, and the later of the two starts over with both ids.
"""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple, TypeVar

import sqlalchemy as sa

from broker.objects.linking import SEARCH_ARCSEC
from broker.objects.tracking import Key, key_of_name
from broker.store.database import Connection
from broker.store.locking import NotHeld
from broker.store.places import Place, boxes_around, within
from broker.store.tables import counters, objects

T = TypeVar("T")

_NEAR = within(
    sa.bindparam("boxes"),
    SEARCH_ARCSEC,
    *objects.c["survey", "object_id", "other_ids", "simulated"],
)
_PLACINGS = counters.c.name == "placings"  # counts the transactions that had real positions
_READ_PLACINGS = sa.select(counters.c.n).where(_PLACINGS)
_COUNT_PLACING = (
    counters.update().where(_PLACINGS).values(n=counters.c.n + 1).returning(counters.c.n)
)


class Area(NamedTuple):
    keys: set[Key]  # to lock
    places: Mapping[Key, Collection[Place]]  # of the ids that are to change


def with_neighbours(
    connection: Connection, places: Mapping[Key, Collection[Place]], work: Callable[[Area], T]
) -> T:
    """Do the work until it has held all that it must. Commit soon after: others wait for that."""
    keys, centres = set(places), [place for own in places.values() for place in own]
    boxes = boxes_around(centres, SEARCH_ARCSEC)
    connection.exec_driver_sql("SAVEPOINT neighbours")
    while True:
        try:
            if not centres:
                return work(Area(keys, places))
            n_before = connection.execute(_READ_PLACINGS).scalar_one()
            keys |= _keys_in(connection, boxes)
            result = work(Area(keys, places))
            was_alone = connection.execute(_COUNT_PLACING).scalar_one() == n_before + 1
            if was_alone or _keys_in(connection, boxes) <= keys:
                return result
        except NotHeld as missing:
            keys |= missing.keys
        # All locks go too, so that they can be taken again in the one order.
        connection.exec_driver_sql("ROLLBACK TO SAVEPOINT neighbours")


def _keys_in(connection: Connection, boxes: str) -> set[Key]:
    keys = set[Key]()
    for row in connection.execute(_NEAR, {"boxes": boxes}):
        if not row.simulated:
            keys.add((row.survey, row.object_id))
            keys.update(map(key_of_name, row.other_ids))
    return keys
