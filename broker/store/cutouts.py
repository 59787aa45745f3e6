"""The newest cutouts of each object that is worth a look."""

from collections.abc import Collection, Mapping

import sqlalchemy as sa

from broker.alerts.alert import Alert
from broker.alerts.cutouts import Cutouts, cutouts_of
from broker.classifier.answer import Answer
from broker.objects.points import SAME_TIME_DAYS
from broker.objects.tracking import Tracked
from broker.store.bulk import copy_rows, id_array
from broker.store.database import Connection
from broker.store.tables import cutouts

c = cutouts.c


def write(
    connection: Connection, latest: Mapping[Tracked, Answer], with_cutouts: Mapping[Tracked, Alert]
) -> dict[int, float | None]:
    """Those of an object that is no longer worth a look go. Returns the time of each's."""
    gone, rows, times = [], [], dict[int, float | None]()
    for tracked, answer in latest.items():
        alert, stored_mjd = with_cutouts.get(tracked), tracked.stored.cutouts_mjd
        is_wanted, mjd = answer.is_worth_a_look, stored_mjd
        if not is_wanted or (mjd and mjd > tracked.now.newest.mjd + SAME_TIME_DAYS):
            mjd = None  # in the second case, their alert's date has proved wrong
        if is_wanted and alert and alert.mjd > (mjd or 0.0) and (images := cutouts_of(alert)):
            rows.append((tracked.id, *images))
            mjd = alert.mjd
        if stored_mjd not in (None, mjd):
            gone.append(tracked.id)
        times[tracked.id] = mjd
    if gone:
        connection.execute(cutouts.delete().where(c.object == sa.any_(id_array(gone))))
    copy_rows(connection, cutouts, rows)
    return times


def read(connection: Connection, owners: Collection[int]) -> Cutouts | None:
    """The newest that any of an object's ids has."""
    query = sa.select(*c[Cutouts._fields]).where(c.object == sa.any_(id_array(owners)))
    row = connection.execute(query.order_by(c.mjd.desc()).limit(1)).first()
    return None if row is None else Cutouts(*row)
