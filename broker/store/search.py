"""Lists of objects. Pages follow an index from where the last one ended, so depth costs nothing."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import func

from broker.context.record import FACTS
from broker.objects import ages
from broker.objects.conditions import RISING_LAPSES_DAYS, Comparison, Condition
from broker.objects.listing import Sort
from broker.objects.remarks import Standing
from broker.objects.selection import IS_FRESH, Selection
from broker.objects.tracking import key_of_name
from broker.store import clocks, counterparts, provenances, skymaps
from broker.store.bulk import id_array
from broker.store.crowds import with_crowds
from broker.store.database import Connection
from broker.store.indexes import (
    CLASS_KEY,
    IS_LINKED,
    LEAST_INDEXED,
    RARE_FACTS,
    SORT_KEYS,
    at_least,
    probability_of,
)
from broker.store.kinds import KINDS
from broker.store.places import near
from broker.store.tables import classifications, embeddings, objects

o, c = objects.c, classifications.c
Test = sa.ColumnElement[bool]

MAX_AHEAD = 1_000  # far more than a clock can doubt

COLUMNS: tuple[Any, ...] = (
    *o["object_id", "survey", "ra", "dec"],
    c.status,
    *o["top_class", "top_probability", "magnitude", "band", "trend"],
    *o["first_mjd", "last_mjd", "n_detections"],
    *(o[name] for name in FACTS if name not in ("ra", "dec")),
    *o["start_mjd", "non_detection_mjd", "rise_rate", "colour", "galactic_latitude"],
    *c["other_kind", "reason", "model", "model_version", "probabilities", "forecast"],
    o.other_ids,
    *o[Standing._fields],
    *o["supernova_probability", "unusual", "z_estimate", "z_estimate_err", "absolute_magnitude"],
    *c["absolute_magnitude_err", "absolute_magnitude_basis", "forecast_as"],
    KINDS,
    *embeddings.c["embedding_version", "embedding"],
    *provenances.COLUMNS,
    *o["n_nights", "exploded_after_mjd", "infancy_mjd"],
)
_NAMES = [column.name for column in COLUMNS]
CURRENT = objects.join(classifications, (c.object == o.id) & (c.revision == o.revision)).outerjoin(
    embeddings, embeddings.c.object == o.id
)

_other, _names = objects.alias(), func.unnest(o.other_ids).table_valued("name").render_derived()
_OTHERS_NEWEST = sa.select(func.max(_other.c.alert_mjd)).where(
    _other.c.survey == func.split_part(_names.c.name, ":", 1),
    _other.c.object_id == func.substr(_names.c.name, func.strpos(_names.c.name, ":") + 1),
)
# Of any of an object's ids. The listed one has it.
NEWEST_ALERT = sa.case((o.is_listed, o.alert_mjd), else_=_OTHERS_NEWEST.scalar_subquery()).label(
    "newest_alert_mjd"
)


class Listed(NamedTuple):
    rows: list[dict[str, Any]]
    next: str | None  # the `after` of the following page
    previous: str | None  # the `before` of the one before
    now_mjd: dict[str, float]  # by survey: the time to which ages count


def times_of(connection: Connection, selection: Selection) -> dict[str, float]:
    """For each survey: its clock, unless the selection names a time."""
    return {name: selection.as_of or clock.mjd for name, clock in clocks.read(connection).items()}


def _asked_for(selection: Selection, now_mjd: Mapping[str, float]) -> dict[str, float]:
    return {name: mjd for name, mjd in now_mjd.items() if selection.survey in (None, "", name)}


class _Part(NamedTuple):
    """Some of one survey's objects, and the time to which their ages count."""

    tests: list[Test]
    now: float | sa.ColumnElement[float]


def _parts(
    connection: Connection, selection: Selection, now_mjd: Mapping[str, float]
) -> list[_Part]:
    """Divide the objects by the time that `now_of` gives them, so that indexes can serve ages."""
    parts, once = [], o.is_listed_in_survey if selection.survey else o.is_listed
    events = skymaps.events(connection, selection) if selection.skymap else []
    for survey in _asked_for(selection, now_mjd):
        own = [o.survey == survey, once]
        if selection.skymap:
            matching = counterparts.find(connection, selection, events, own).ids
            own.append(o.id == sa.any_(id_array(matching.tolist())))
        for tests, mjd in _by_clock(connection, survey, now_mjd):
            if not selection.as_of and (ahead := _ahead_of(connection, survey, tests, mjd)):
                parts.append(_Part([*own, o.id == sa.any_(id_array(ahead))], NEWEST_ALERT))
                tests.append(o.id != sa.all_(id_array(ahead)))
            parts.append(_Part([*own, *tests], mjd))
    return parts


def _by_clock(
    connection: Connection, survey: str, now_mjd: Mapping[str, float]
) -> Iterator[tuple[list[Test], float]]:
    """A survey's objects, by which of the surveys that have seen them has the latest clock."""
    rest: list[Test] = []
    for other, mjd in sorted(now_mjd.items(), key=lambda pair: -pair[1]):
        names = func.unnest(o.other_ids).table_valued("name").render_derived()
        in_other = IS_LINKED & sa.exists().where(func.starts_with(names.c.name, f"{other}:"))
        any_such = sa.select(o.id).where(o.survey == survey, in_other).limit(1)
        if mjd > now_mjd[survey] and connection.scalar(any_such):
            yield [*rest, in_other], mjd
            rest.append(~in_other)
    yield rest, now_mjd[survey]


def _ahead_of(connection: Connection, survey: str, tests: list[Test], mjd: float) -> Sequence[int]:
    """Asked apart: there are mostly none, and a page's query would read all rows to find that."""
    newest = SORT_KEYS["newest"].expression
    query = sa.select(o.id).where(o.survey == survey, *tests, newest > mjd, mjd < NEWEST_ALERT)
    return connection.scalars(query.order_by(newest.desc()).limit(MAX_AHEAD)).all()


def now_of(row: Mapping[Any, Any], now_mjd: Mapping[str, float]) -> float:
    """The time to which an object's age counts, which is the same under each of its ids.

    That is the latest clock of its surveys, or its own newest alert if that is ahead of the clock.
    """
    surveys = [row["survey"], *(key_of_name(name)[0] for name in row["other_ids"])]
    clock_mjd = max(now_mjd.get(survey, 0.0) for survey in surveys)
    is_ahead = min(row["last_mjd"] or 0.0, row[NEWEST_ALERT.name]) > clock_mjd
    return float(row[NEWEST_ALERT.name]) if is_ahead else clock_mjd


def has_class(connection: Connection, name: str) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(func.lower(name) == CLASS_KEY))))


def has_probability(connection: Connection, name: str) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(probability_of(name).is_not(None)))))


def _between(fact: str, low: float = -math.inf, high: float = math.inf) -> Test:
    """Where a sort key holds the fact, the test is made on that, and so can use its index."""
    key = next((key for key in SORT_KEYS.values() if key.column == fact), None)
    if key is None:
        return o[fact].between(low, high)
    low, high = sorted((key.sign * low, key.sign * high))
    within = key.expression.between(low, high)
    if key.if_unknown is None:
        return o[fact].is_not(None) & within
    return within & (key.expression > key.sign * key.if_unknown)


def _test(condition: Condition, value: Any, now: float | sa.ColumnElement[float]) -> Test:
    """`Comparison.holds` has the same in Python."""
    if condition.of_class:
        probability = probability_of(condition.of_class)
        if condition.comparison is Comparison.IS_KNOWN:
            return probability.is_not(None)
        bound = sa.cast(value, sa.Double)
        if condition.comparison is Comparison.AT_MOST:
            return probability <= bound
        if (least := LEAST_INDEXED.get(condition.of_class)) and value >= least:
            return (probability >= bound) & at_least(probability, least)
        return probability >= bound
    match condition.comparison:
        case Comparison.IS_KNOWN:
            return o[condition.fact].is_not(None) if value else o[condition.fact].is_(None)
        case Comparison.EQUALS:
            return o[condition.fact].op("=", is_comparison=True)(value)
        case Comparison.ONE_OF:
            listed: Test = func.lower(o[condition.fact]).in_([name.lower() for name in value])
            if condition.fact in RARE_FACTS:  # the planner knows how rare, but not through `lower`
                listed &= o[condition.fact].is_not(None)
            return listed | o[condition.fact].is_(None) if condition.unknown_as in value else listed
        case Comparison.AT_LEAST:
            return _between(condition.fact, low=value)
        case Comparison.AT_MOST:
            return _between(condition.fact, high=value)
        case Comparison.SIZE_AT_LEAST:
            return func.abs(o[condition.fact]) >= sa.cast(value, sa.Double)
        case Comparison.WITHIN_DAYS:
            if isinstance(now, sa.ColumnElement):
                return o[condition.fact] >= now - sa.cast(value, sa.Double)
            return _between(condition.fact, low=now - value)


def _tests(selection: Selection, sort: Sort, part: _Part) -> list[Test]:
    tests = [*part.tests, *(_test(rule, value, part.now) for rule, value in selection.given)]
    # From `until` this follows, and it spares a list of the youngest a long search.
    tests += [_between("start_mjd", high=t) for t in (selection.until, selection.as_of) if t]
    if (listed := SORT_KEYS[sort].listed) is not None:
        tests.append(listed)
    if sort == "rising":
        tests.append(_test(IS_FRESH, RISING_LAPSES_DAYS, part.now))
    if selection.centres:
        tests.append(near(selection.centres, selection.radius_arcsec))
    return tests


class _Search(NamedTuple):
    tests: list[Test]
    key: sa.ColumnElement[float]  # which an index may hold
    rank: sa.ColumnElement[float]  # the same, made comparable with other searches'


def search(
    connection: Connection,
    selection: Selection,
    sort: Sort,
    limit: int,
    after: str | None = None,
    before: str | None = None,
) -> Listed:
    """A page of rows. Each survey has its own time, and so its own search."""
    now_mjd, key = times_of(connection, selection), SORT_KEYS[sort].expression
    indexed_from = SORT_KEYS[sort].indexed_from
    if sort == "probability" and (ranked := selection.probability_of):
        key, indexed_from = probability_of(ranked), LEAST_INDEXED.get(ranked)

    def time_of(row: Mapping[Any, Any]) -> float:
        return selection.as_of or now_of(row, now_mjd)

    searches, mark = [], _Mark.of(before or after)
    # These are indexed by a date, and ranked by how long before their "now" that is.
    is_by_age = sort in ("youngest", "non-detection", "infants")
    marked_now = _time_at(connection, mark, now_mjd, time_of) if mark and is_by_age else 0
    for part in _parts(connection, selection, now_mjd):
        tests, zero = _tests(selection, sort, part), part.now if is_by_age else 0.0
        if mark:
            value = sa.cast(mark.key, sa.Double) + (zero - marked_now)
            place, last = sa.tuple_(key, o.id), sa.tuple_(value, sa.literal(mark.id))
            tests.append(place > last if before else place < last)
        rank = key - zero
        searches.append(_Search(tests, key if isinstance(zero, float) else rank, rank))

    rows: list[sa.RowMapping] = []
    starts_below = before and mark and indexed_from and float(mark.key) < indexed_from
    if indexed_from and not starts_below:  # those in the index mostly fill the page
        likely = [one._replace(tests=[*one.tests, at_least(key, indexed_from)]) for one in searches]
        rows = _first(connection, key, likely, limit + 1, backwards=bool(before))
    if len(rows) <= limit:
        rows = _first(connection, key, searches, limit + 1, backwards=bool(before))
    has_more, rows = len(rows) > limit, rows[:limit][:: -1 if before else 1]
    has_next, has_previous = (True, has_more) if before else (has_more, bool(after))
    return Listed(
        rows=with_crowds(connection, [as_listed(row, time_of(row)) for row in rows]),
        next=_Mark.text(rows[-1]) if rows and has_next else None,
        previous=_Mark.text(rows[0]) if rows and has_previous else None,
        now_mjd=_asked_for(selection, now_mjd),
    )


class _Mark(NamedTuple):
    """The row at which a page ends."""

    key: str
    id: int

    @classmethod
    def of(cls, text: str | None) -> "_Mark | None":
        key, _, row_id = (text or "").partition("_")
        return cls(key, int(row_id)) if text else None

    @staticmethod
    def text(row: sa.RowMapping) -> str:
        return f"{row['key']!r}_{row['id']}"


def _time_at(
    connection: Connection,
    mark: _Mark,
    now_mjd: Mapping[str, float],
    time_of: Callable[[sa.RowMapping], float],
) -> float:
    """A mark holds no age, since that would change as alerts arrive."""
    query = sa.select(o.survey, o.other_ids, o.last_mjd, NEWEST_ALERT).where(o.id == mark.id)
    row = connection.execute(query).mappings().first()
    return time_of(row) if row else max(now_mjd.values(), default=0.0)


def as_listed(row: Mapping[Any, Any], now_mjd: float) -> dict[str, Any]:
    facts = {name: row[name] for name in _NAMES}
    return facts | ages.as_of(facts, now_mjd)


def _first(
    connection: Connection,
    key: sa.ColumnElement[float],
    searches: Sequence[_Search],
    count: int,
    *,
    backwards: bool,
) -> list[sa.RowMapping]:
    if not searches:
        return []
    way = sa.asc if backwards else sa.desc
    pages = (
        sa.select(o.id, one.rank.label("rank"))
        .where(*one.tests)
        .order_by(way(one.key), way(o.id))
        .limit(count)
        for one in searches
    )
    found = sa.union_all(*pages).subquery()
    chosen = sa.select(found).order_by(way(found.c.rank), way(found.c.id)).limit(count).subquery()
    query = sa.select(o.id, key.label("key"), NEWEST_ALERT, *COLUMNS)
    query = query.select_from(CURRENT.join(chosen, chosen.c.id == o.id))
    return list(connection.execute(query.order_by(way(chosen.c.rank), way(o.id))).mappings())


def with_ids(connection: Connection, selection: Selection, ids: Sequence[int]) -> Listed:
    """These rows, in this order, as a page with none before or after it."""
    now_mjd = times_of(connection, selection)
    query = sa.select(o.id, NEWEST_ALERT, *COLUMNS).select_from(CURRENT)
    found = {
        row["id"]: as_listed(row, selection.as_of or now_of(row, now_mjd))
        for row in connection.execute(query.where(o.id == sa.any_(id_array(ids)))).mappings()
    }
    rows = with_crowds(connection, [found[row_id] for row_id in ids])
    return Listed(rows, next=None, previous=None, now_mjd=_asked_for(selection, now_mjd))


def all_tests(connection: Connection, selection: Selection, sort: Sort) -> list[list[Test]]:
    parts = _parts(connection, selection, times_of(connection, selection))
    return [_tests(selection, sort, part) for part in parts]


def count(connection: Connection, selection: Selection, sort: Sort) -> int:
    query = sa.select(func.count()).select_from(objects)
    searches = all_tests(connection, selection, sort)
    return sum(connection.execute(query.where(*tests)).scalar_one() for tests in searches)


def classes_among(connection: Connection, selection: Selection, sort: Sort) -> set[str]:
    """All that any of these objects has a probability of."""
    names = sa.select(func.jsonb_object_keys(o.probabilities)).distinct()
    searches = all_tests(connection, selection, sort)
    return {name for tests in searches for name in connection.scalars(names.where(*tests))}
