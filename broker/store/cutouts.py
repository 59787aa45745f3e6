"""The newest cutouts of each likely supernova."""

from collections.abc import Collection

import sqlalchemy as sa

from broker.alerts.cutouts import Cutouts, cutouts_of
from broker.objects.tracking import Tracked
from broker.store.bulk import copy_rows, id_array
from broker.store.database import Connection
from broker.store.tables import cutouts

c = cutouts.c


def write(connection: Connection, changed: Collection[Tracked]) -> None:
    """Those of an object that is no longer a likely supernova go."""
    gone, rows = [], []
    for tracked in changed:
        alert, stored_mjd = tracked.with_cutouts, tracked.cutouts_mjd
        if not tracked.latest_answer.is_likely_supernova:
            tracked.cutouts_mjd = None
        elif alert and alert.mjd > (stored_mjd or 0.0) and (images := cutouts_of(alert)):
            rows.append({"object": tracked.id} | images._asdict())
            tracked.cutouts_mjd = alert.mjd
        if stored_mjd not in (None, tracked.cutouts_mjd):
            gone.append(tracked.id)
    if gone:
        connection.execute(cutouts.delete().where(c.object == sa.any_(id_array(gone))))
    copy_rows(connection, cutouts, rows)


def read(connection: Connection, owner: int) -> Cutouts | None:
    row = connection.execute(sa.select(*c[Cutouts._fields]).where(c.object == owner)).first()
    return None if row is None else Cutouts(*row)
