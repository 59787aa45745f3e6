"""The newest cutouts of each likely supernova."""

from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from broker.alerts.cutouts import Cutouts, cutouts_of
from broker.objects.tracking import Tracked
from broker.store.bulk import id_array
from broker.store.database import Connection
from broker.store.tables import cutouts

c = cutouts.c
_NEW = insert(cutouts)
_WRITE = _NEW.on_conflict_do_update(
    index_elements=[c.object],
    set_={name: _NEW.excluded[name] for name in Cutouts._fields},
    where=_NEW.excluded.mjd > c.mjd,
)


def write(connection: Connection, changed: Collection[Tracked]) -> None:
    """Those of an object that is no longer a likely supernova go."""
    gone = []
    for tracked in changed:
        if not tracked.latest_answer.is_likely_supernova:
            gone += [tracked.id] * tracked.has_cutouts
            tracked.has_cutouts = False
        elif tracked.with_cutouts and (images := cutouts_of(tracked.with_cutouts)):
            connection.execute(_WRITE, {"object": tracked.id, **images._asdict()})
            tracked.has_cutouts = True
    if gone:
        connection.execute(cutouts.delete().where(c.object == sa.any_(id_array(gone))))


def read(connection: Connection, owner: int) -> Cutouts | None:
    row = connection.execute(sa.select(*c[Cutouts._fields]).where(c.object == owner)).first()
    return None if row is None else Cutouts(*row)
