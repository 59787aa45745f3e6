"""All that is stored about objects that are asked for by name."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import sqlalchemy as sa

from broker.alerts.cutouts import Cutouts
from broker.base.errors import FluxbrokerError
from broker.context.catalog import arcsec_between
from broker.context.record import FACTS, Context
from broker.objects.linking import SEARCH_ARCSEC
from broker.objects.points import joint_curve
from broker.objects.tracking import Key, key_of_name, name_of_key
from broker.photometry.curve import NO_POINTS, LightCurve
from broker.store import clocks, cutouts
from broker.store.bulk import id_array
from broker.store.crowds import with_crowds
from broker.store.curves import read_own, read_points
from broker.store.database import Connection
from broker.store.indexes import TNS_KEY
from broker.store.kinds import ANSWER_COLUMNS
from broker.store.locking import own_context
from broker.store.places import near
from broker.store.search import COLUMNS, CURRENT, NEWEST_ALERT, as_listed, now_of
from broker.store.tables import classifications, objects

MAX_HISTORY = 5_000  # the latest answers
# Surveys start a new object for a detection 1″ or 1.5″ from an old one, so one source can get two.
NEIGHBOUR_ARCSEC = 3.0
MAX_NEIGHBOURS = 10

o = objects.c
_TNS_NAME = re.compile(r"(?:sn|at|tde)?[ _]*(\d{4}) ?([a-z]{1,5})", re.IGNORECASE | re.ASCII)
_RUBINS_PREFIX = re.compile(r"^LSST-A?P-DO-", re.IGNORECASE)  # as in reports to TNS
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
    other_ids: list[str]

    @property
    def key(self) -> Key:
        return self.survey, self.object_id


def resolve(connection: Connection, name: str) -> Found | None:
    """For `survey:id`, or for an id or a TNS name that only one object has."""
    return _resolve_all(connection, [name])[0]


def _spellings(name: str) -> list[str]:
    """As typed, and then as the survey writes it: ZTF21abiuvdk, or Rubin's bare number."""
    joined = _RUBINS_PREFIX.sub("", "".join(name.split()))
    return [name.strip(), joined[:3].upper() + joined[3:].lower()]


def _resolve_all(connection: Connection, names: Sequence[str]) -> list[Found | None]:
    wanted = {
        s for name in names for part in (name, name.partition(":")[2]) for s in _spellings(part)
    }
    ids = sa.literal([name for name in wanted if not _UNSTORABLE.search(name)], sa.ARRAY(sa.Text))
    query = sa.select(*o[Found._fields]).where(o.revision > 0)
    query = query.order_by(o.is_listed.desc(), o.survey, o.id)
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
        rows = _one_of_each_object(called(rest, survey.strip().lower()) or called(name))
        if len(rows) > 1:
            raise Ambiguous(name.strip(), rows)
        return rows[0] if rows else None

    return list(map(one, names))


def _one_of_each_object(rows: Sequence[Found]) -> list[Found]:
    kept: list[Found] = []
    for row in rows:
        if not any(name_of_key(row.key) in one.other_ids for one in kept):
            kept.append(row)
    return kept


def find_all(connection: Connection, names: Sequence[str]) -> list[Found]:
    """In one query, and each once. Raises for the first that is not stored."""
    found = _resolve_all(connection, names)
    if None in found:
        raise _not_found(names[found.index(None)])
    return list({row.id: row for row in found if row}.values())


def histories(connection: Connection, ids: Sequence[int]) -> dict[int, list[dict[str, Any]]]:
    """Each object's latest answers, oldest first."""
    c = classifications.c
    owners = sa.func.unnest(id_array(ids)).table_valued("id").render_derived()
    own = sa.select(*ANSWER_COLUMNS).where(c.object == owners.c.id).order_by(c.revision.desc())
    latest = own.limit(MAX_HISTORY).lateral()
    query = sa.select(latest).select_from(owners.join(latest, sa.true()))
    found: dict[int, list[dict[str, Any]]] = {owner: [] for owner in ids}
    for row in connection.execute(query.order_by(latest.c.revision)).mappings():
        answer = {**row, **{name: str(row[name]) for name in ("alert_id", "classification_id")}}
        found[answer.pop("object")].append(answer)
    return found


def key_of(connection: Connection, name: str) -> Key:
    return find_all(connection, [name])[0].key


def _ids_of(connection: Connection, found: Sequence[Found]) -> list[dict[Key, int]]:
    """For each, the rows of all of its object's ids."""
    linked = [list(map(key_of_name, one.other_ids)) for one in found]
    rows: dict[Key, int] = {}
    if names := [object_id for keys in linked for _, object_id in keys]:
        query = sa.select(o.survey, o.object_id, o.id)
        query = query.where(o.object_id == sa.any_(sa.literal(names, sa.ARRAY(sa.Text))))
        rows = {(row.survey, row.object_id): row.id for row in connection.execute(query)}
    return [
        {one.key: one.id} | {key: rows[key] for key in keys}
        for one, keys in zip(found, linked, strict=True)
    ]


def rows_of(connection: Connection, name: str) -> list[int]:
    """Of all of an object's ids."""
    return list(_ids_of(connection, find_all(connection, [name]))[0].values())


def curves(connection: Connection, found: Sequence[Found]) -> list[LightCurve]:
    """As they are fitted: with the users' points, and those of each object's other ids."""
    groups = _ids_of(connection, found)
    wanted = {row for ids in groups for row in ids.values()}
    stored = read_points(connection, wanted, with_own=wanted)
    return [
        joint_curve({key: stored[row].points for key, row in ids.items() if row in stored})
        for ids in groups
    ]


def contexts(connection: Connection, found: Sequence[Found]) -> list[Context]:
    """Those of their current answers."""
    query = sa.select(o.id, *o[*FACTS]).where(o.id == sa.any_(id_array(one.id for one in found)))
    by_id = {row["id"]: Context.in_row(row) for row in connection.execute(query).mappings()}
    return [by_id[one.id] for one in found]


def own_points(connection: Connection, name: str) -> LightCurve:
    """Those that users have added."""
    own = read_own(connection, rows_of(connection, name))
    return reduce(LightCurve.merged, own.values(), NO_POINTS)


def _not_found(name: str) -> NotFound:
    return NotFound(f"no object {name[:100]!r} is stored")


def current_row(connection: Connection, key: Key, *, wait: bool = False) -> sa.RowMapping | None:
    """An id's whole row, with its answer. `wait` lets any batch that holds it finish first."""
    own = o.survey == key[0], o.object_id == key[1]
    if wait:
        connection.execute(sa.select(o.id).where(*own).with_for_update(read=True))
    answer = [column for column in COLUMNS if column.name not in o]
    query = sa.select(objects, classifications.c.mjd, NEWEST_ALERT, *answer)
    return connection.execute(query.select_from(CURRENT).where(*own)).mappings().first()


def time_of(connection: Connection, row: sa.RowMapping) -> float:
    """The time to which the age of a `current_row` counts."""
    return now_of(row, {name: clock.mjd for name, clock in clocks.read(connection).items()})


def look_up(connection: Connection, name: str) -> StoredObject:
    found = resolve(connection, name)
    if found is None or (row := current_row(connection, found.key)) is None:
        raise _not_found(name)
    return StoredObject(
        facts=with_crowds(connection, [as_listed(row, time_of(connection, row))])[0],
        curve=curves(connection, [found])[0],
        history=histories(connection, [found.id])[found.id],
        neighbours=_neighbours(connection, row),
        cutouts=cutouts.read(connection, _ids_of(connection, [found])[0].values()),
    )


def _neighbours(connection: Connection, own: sa.RowMapping) -> list[dict[str, Any]]:
    """Other ids at this position, in any survey of the real sky, whether linked with it or not."""
    if (place := own_context(own).real_position) is None:
        return []
    query = sa.select(objects).where(
        near([place], NEIGHBOUR_ARCSEC + SEARCH_ARCSEC), o.id != own["id"]
    )
    found = sorted(
        (arcsec_between(*place, *there), row["survey"], row["object_id"])
        for row in connection.execute(query).mappings()
        if (there := own_context(row).real_position)
    )
    return [
        {"survey": survey, "object_id": object_id, "arcsec": round(arcsec, 2)}
        for arcsec, survey, object_id in found[:MAX_NEIGHBOURS]
        if arcsec <= NEIGHBOUR_ARCSEC
    ]
