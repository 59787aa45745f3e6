"""All that is stored about objects that are asked for by name."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from broker.base.errors import FluxbrokerError
from broker.context.catalog import arcsec_between
from broker.context.record import Context
from broker.objects.selection import Selection
from broker.photometry.curve import LightCurve
from broker.store.bulk import id_array
from broker.store.curves import read_curves, read_own
from broker.store.database import Connection
from broker.store.search import COLUMNS, CURRENT, near
from broker.store.tables import classifications, objects

MAX_HISTORY = 5_000  # the latest answers
# Surveys start a new object for a detection 1″ or 1.5″ from an old one, so one source can get two.
NEIGHBOUR_ARCSEC = 3.0
MAX_NEIGHBOURS = 10

o = objects.c
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")  # Postgres refuses these in text


class NotFound(FluxbrokerError):
    pass


@dataclass(frozen=True)
class StoredObject:
    facts: dict[str, Any]  # as in a list
    curve: LightCurve
    history: list[dict[str, Any]]  # oldest first
    neighbours: list[dict[str, Any]]  # nearest first: `survey`, `object_id` and `arcsec`


class Found(NamedTuple):
    id: int  # of its row
    survey: str
    object_id: str


def resolve(connection: Connection, name: str) -> Found | None:
    """For `survey:id`, or for an id that only one survey has."""
    return _resolve_all(connection, [name])[0]


def _spellings(name: str) -> set[str]:
    return {name, name[:3].upper() + name[3:].lower()}  # ZTF21abiuvdk, in any case


def _resolve_all(connection: Connection, names: Sequence[str]) -> list[Found | None]:
    names = [name.strip() for name in names]
    wanted = {s for name in names for s in (*_spellings(name), name.partition(":")[2])}
    ids = sa.literal([name for name in wanted if not _UNSTORABLE.search(name)], sa.ARRAY(sa.Text))
    query = sa.select(o.id, o.survey, o.object_id).where(o.object_id == sa.any_(ids))
    stored = defaultdict(list)
    for row in connection.execute(query.where(o.revision > 0).order_by(o.survey)):
        stored[row.object_id].append(Found(*row))

    def one(name: str) -> Found | None:
        survey, _, rest = name.partition(":")
        rows = [row for row in stored[rest] if row.survey == survey.lower()] or stored[name]
        rows = rows or [row for spelling in _spellings(name) for row in stored[spelling]]
        if len(rows) > 1:
            choices = " or ".join(f"{row.survey}:{row.object_id}" for row in rows)
            raise FluxbrokerError(f"several surveys have an object {name}: say {choices}")
        return rows[0] if rows else None

    return list(map(one, names))


def find_all(connection: Connection, names: Sequence[str]) -> list[Found]:
    """In one query, and each once. Raises for the first that is not stored."""
    found = _resolve_all(connection, names)
    if None in found:
        raise _not_found(names[found.index(None)])
    return list(dict.fromkeys(filter(None, found)))


def histories(connection: Connection, ids: Sequence[int]) -> dict[int, list[dict[str, Any]]]:
    """Each object's latest answers, oldest first."""
    c = classifications.c
    owners = sa.func.unnest(id_array(ids)).table_valued("id").render_derived()
    own = sa.select(*c).where(c.object == owners.c.id).order_by(c.revision.desc())
    latest = own.limit(MAX_HISTORY).lateral()
    query = sa.select(latest).select_from(owners.join(latest, sa.true()))
    found: dict[int, list[dict[str, Any]]] = {owner: [] for owner in ids}
    for row in connection.execute(query.order_by(latest.c.revision)).mappings():
        answer = {**row, **{name: str(row[name]) for name in ("alert_id", "classification_id")}}
        found[answer.pop("object")].append(answer)
    return found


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
    history = histories(connection, [found[0]])[found[0]]
    curve = read_curves(connection, [found[0]]).get(found[0], LightCurve.of())
    return StoredObject(dict(facts), curve, history, _neighbours(connection, found[0], facts))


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
