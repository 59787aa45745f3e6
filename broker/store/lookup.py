"""All that is stored about one object."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from broker.base.errors import FluxbrokerError
from broker.context.catalog import arcsec_between
from broker.context.record import Context
from broker.objects.selection import Selection
from broker.photometry.curve import LightCurve
from broker.store.curves import read_curves, read_own
from broker.store.database import Connection
from broker.store.search import COLUMNS, CURRENT, near
from broker.store.tables import classifications, objects

MAX_HISTORY = 5_000  # the latest answers
# Surveys start a new object for a detection 1″ or 1.5″ from an old one, so one source can get two.
NEIGHBOUR_ARCSEC = 3.0
MAX_NEIGHBOURS = 10

o = objects.c


class NotFound(FluxbrokerError):
    pass


@dataclass(frozen=True)
class StoredObject:
    facts: dict[str, Any]  # as in a list
    curve: LightCurve
    history: list[dict[str, Any]]  # oldest first
    neighbours: list[dict[str, Any]]  # nearest first: `survey`, `object_id` and `arcsec`


def resolve(connection: Connection, name: str) -> tuple[int, str, str] | None:
    """The row id, survey and object id for `survey:id`, or for an id that only one survey has."""
    name = name.strip()
    if not name.isprintable():
        return None
    survey, _, rest = name.partition(":")
    spellings = {name, name[:3].upper() + name[3:].lower()}  # ZTF21abiuvdk, in any case
    query = sa.select(o.id, o.survey, o.object_id).where(o.revision > 0).order_by(o.survey)
    rows = connection.execute(query.where(o.survey == survey.lower(), o.object_id == rest)).all()
    rows = rows or connection.execute(query.where(o.object_id.in_(spellings))).all()
    rows = [row for row in rows if row.object_id == name] or rows
    if len(rows) > 1:
        choices = " or ".join(f"{row.survey}:{row.object_id}" for row in rows)
        raise FluxbrokerError(f"several surveys have an object {name}: say {choices}")
    return (rows[0].id, rows[0].survey, rows[0].object_id) if rows else None


def key_of(connection: Connection, name: str) -> tuple[str, str]:
    if (found := resolve(connection, name)) is None:
        raise _not_found(name)
    return found[1:]


def own_points(connection: Connection, name: str) -> LightCurve:
    """Those that users have added."""
    if (found := resolve(connection, name)) is None:
        raise _not_found(name)
    return read_own(connection, [found[0]]).get(found[0], LightCurve.of())


def _not_found(name: str) -> NotFound:
    return NotFound(f"no object {name[:100]!r} is stored")


def look_up(connection: Connection, name: str) -> StoredObject:
    found = resolve(connection, name)
    query = sa.select(*COLUMNS).select_from(CURRENT).where(o.id == (found[0] if found else None))
    facts = connection.execute(query).mappings().first()
    if found is None or facts is None:
        raise _not_found(name)
    c = classifications.c
    answers = sa.select(*list(c)[1:]).where(c.object == found[0]).order_by(c.revision.desc())
    history = [
        {
            **row,
            "alert_id": str(row["alert_id"]),
            "classification_id": str(row["classification_id"]),
        }
        for row in connection.execute(answers.limit(MAX_HISTORY)).mappings()
    ]
    curve = read_curves(connection, [found[0]]).get(found[0], LightCurve.of())
    return StoredObject(dict(facts), curve, history[::-1], _neighbours(connection, found[0], facts))


def _neighbours(connection: Connection, own_id: int, facts: sa.RowMapping) -> list[dict[str, Any]]:
    """Other objects at this position, in any survey of the real sky."""
    if (place := Context.in_row(facts).real_position) is None:
        return []
    cone = Selection(ra=place[0], dec=place[1], radius_arcsec=NEIGHBOUR_ARCSEC)
    query = sa.select(o.survey, o.object_id, o.ra, o.dec).where(
        o.id == sa.any_(sa.func.array(near(cone).scalar_subquery())),
        o.id != own_id,
        o.simulated.is_not(True),
    )
    found = sorted(
        (arcsec_between(*place, row.ra, row.dec), row.survey, row.object_id)
        for row in connection.execute(query)
    )
    return [
        {"survey": survey, "object_id": object_id, "arcsec": round(arcsec, 2)}
        for arcsec, survey, object_id in found[:MAX_NEIGHBOURS]
    ]
