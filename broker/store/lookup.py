"""All that is stored about objects that are asked for by name."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from broker.alerts.cutouts import Cutouts
from broker.base.errors import FluxbrokerError
from broker.context.catalog import arcsec_between
from broker.context.record import Context
from broker.photometry.curve import LightCurve
from broker.store import clocks, cutouts
from broker.store.bulk import id_array
from broker.store.curves import read_curves, read_own
from broker.store.database import Connection
from broker.store.indexes import TNS_KEY
from broker.store.search import COLUMNS, CURRENT, as_listed, near
from broker.store.tables import classifications, objects

MAX_HISTORY = 5_000  # the latest answers
# Surveys start a new object for a detection 1″ or 1.5″ from an old one, so one source can get two.
NEIGHBOUR_ARCSEC = 3.0
MAX_NEIGHBOURS = 10

o = objects.c
_TNS_NAME = re.compile(r"(?:sn|at|tde)?[ _]*(\d{4}) ?([a-z]{1,5})", re.IGNORECASE | re.ASCII)
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")  # Postgres refuses these in text


class NotFound(FluxbrokerError):
    pass


class Ambiguous(FluxbrokerError):
    def __init__(self, name: str, choices: Sequence["Found"]) -> None:
        self.choices = choices
        listed = " or ".join(f"{row.survey}:{row.object_id}" for row in choices)
        super().__init__(f"several objects are called {name}: say {listed}")


@dataclass(frozen=True)
class StoredObject:
    facts: dict[str, Any]  # as in a list
    curve: LightCurve
    history: list[dict[str, Any]]  # oldest first
    neighbours: list[dict[str, Any]]  # nearest first: `survey`, `object_id` and `arcsec`
    cutouts: Cutouts | None


class Found(NamedTuple):
    id: int  # of its row
    survey: str
    object_id: str


def resolve(connection: Connection, name: str) -> Found | None:
    """For `survey:id`, or for an id or a TNS name that only one object has."""
    return _resolve_all(connection, [name])[0]


def _spellings(name: str) -> list[str]:
    """As typed, and then as ZTF writes it: ZTF21abiuvdk."""
    joined = "".join(name.split())
    return [name.strip(), joined[:3].upper() + joined[3:].lower()]


def _resolve_all(connection: Connection, names: Sequence[str]) -> list[Found | None]:
    wanted = {
        s for name in names for part in (name, name.partition(":")[2]) for s in _spellings(part)
    }
    ids = sa.literal([name for name in wanted if not _UNSTORABLE.search(name)], sa.ARRAY(sa.Text))
    query = sa.select(o.id, o.survey, o.object_id).where(o.revision > 0).order_by(o.survey, o.id)
    stored = defaultdict(list)
    for row in connection.execute(query.where(o.object_id == sa.any_(ids))):
        stored[row.object_id].append(Found(*row))

    def called(name: str, survey: str | None = None) -> list[Found]:
        for spelling in _spellings(name):
            if rows := [row for row in stored[spelling] if survey in (None, row.survey)]:
                return rows
        if not (tns := _TNS_NAME.fullmatch(name.strip())):
            return []
        in_tns = query.where(o.tns_name.is_not(None), TNS_KEY.in_(["".join(tns.groups()).lower()]))
        return [Found(*row) for row in connection.execute(in_tns) if survey in (None, row.survey)]

    def one(name: str) -> Found | None:
        survey, _, rest = name.partition(":")
        rows = called(rest, survey.strip().lower()) or called(name)
        if len(rows) > 1:
            raise Ambiguous(name.strip(), rows)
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
    return StoredObject(
        facts=as_listed(facts, clocks.read(connection)[found.survey].mjd),
        curve=curve,
        history=history,
        neighbours=_neighbours(connection, found.id, facts),
        cutouts=cutouts.read(connection, found.id),
    )


def _neighbours(connection: Connection, own_id: int, facts: sa.RowMapping) -> list[dict[str, Any]]:
    """Other objects at this position, in any survey of the real sky."""
    if (place := Context.in_row(facts).real_position) is None:
        return []
    query = sa.select(o.survey, o.object_id, o.ra, o.dec).where(
        near([place], NEIGHBOUR_ARCSEC),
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


def around(connection: Connection, places: Sequence[tuple[float, float]]) -> list[dict[str, Any]]:
    """All real objects that may be the same source as one at these places."""
    if not places:
        return []
    names = "survey", "object_id", "ra", "dec", "top_class", "tns_name", "tns_type"
    times = "start_mjd", "non_detection_mjd", "last_mjd"
    query = sa.select(*o[*names, *times]).where(near(places, NEIGHBOUR_ARCSEC))
    query = query.where(o.simulated.is_not(True))
    return [dict(row) for row in connection.execute(query).mappings()]
