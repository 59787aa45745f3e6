"""Lists of objects. Pages follow an index from where the last one ended, so depth costs nothing."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from sqlalchemy import func

from broker.context.cones import haversine_of
from broker.context.record import FACTS
from broker.objects import ages
from broker.objects.conditions import RISING_LAPSES_DAYS, Comparison, Condition
from broker.objects.listing import Sort
from broker.objects.selection import IS_FRESH, Selection
from broker.store import clocks
from broker.store.database import Connection
from broker.store.indexes import (
    CLASS_KEY,
    INDEXED_CLASSES,
    INDEXED_PROBABILITY,
    SORT_KEYS,
    ZONE,
    ZONES_PER_DEGREE,
    is_indexed,
    probability_of,
)
from broker.store.tables import classifications, objects

o, c = objects.c, classifications.c
Test = sa.ColumnElement[bool]

COLUMNS = (
    *o["object_id", "survey", "ra", "dec"],
    c.status,
    *o["top_class", "top_probability", "magnitude", "band", "trend"],
    *o["first_mjd", "last_mjd", "n_detections"],
    *(o[name] for name in FACTS if name not in ("ra", "dec")),
    *o["start_mjd", "non_detection_mjd", "rise_rate", "colour", "galactic_latitude"],
    *c["other_kind", "reason", "model", "model_version", "probabilities", "forecast"],
)
_NAMES = [column.name for column in COLUMNS]
CURRENT = objects.join(classifications, (c.object == o.id) & (c.revision == o.revision))


class Listed(NamedTuple):
    rows: list[dict[str, Any]]
    next: str | None  # the `after` of the following page
    previous: str | None  # the `before` of the one before
    now_mjd: dict[str, float]  # by survey: the time to which ages count


def times_of(connection: Connection, selection: Selection) -> dict[str, float]:
    """For each survey that is asked for: its newest alert, unless the selection names a time."""
    return {
        name: selection.as_of or clock.mjd
        for name, clock in clocks.read(connection).items()
        if selection.survey in (None, "", name)
    }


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


def _test(condition: Condition, value: Any, now_mjd: float) -> Test:
    """`Comparison.holds` has the same in Python."""
    if condition.of_class:
        probability = probability_of(condition.of_class)
        if condition.comparison is Comparison.IS_KNOWN:
            return probability.is_not(None)
        bound = sa.cast(value, sa.Double)
        if condition.comparison is Comparison.AT_MOST:
            return probability <= bound
        if condition.of_class in INDEXED_CLASSES and value >= INDEXED_PROBABILITY:
            return (probability >= bound) & is_indexed(probability)
        return probability >= bound
    match condition.comparison:
        case Comparison.IS_KNOWN:
            return o[condition.fact].is_not(None) if value else o[condition.fact].is_(None)
        case Comparison.EQUALS:
            return o[condition.fact].op("=", is_comparison=True)(value)
        case Comparison.ONE_OF:
            listed = func.lower(o[condition.fact]).in_([name.lower() for name in value])
            return listed | o[condition.fact].is_(None) if condition.unknown_as in value else listed
        case Comparison.AT_LEAST:
            return _between(condition.fact, low=value)
        case Comparison.AT_MOST:
            return _between(condition.fact, high=value)
        case Comparison.SIZE_AT_LEAST:
            return func.abs(o[condition.fact]) >= sa.cast(value, sa.Double)
        case Comparison.WITHIN_DAYS:
            return _between(condition.fact, low=now_mjd - value)


def _tests(selection: Selection, sort: Sort, survey: str, now_mjd: float) -> list[Test]:
    tests = [o.survey == survey, *(_test(rule, value, now_mjd) for rule, value in selection.given)]
    # From `until` this follows, and it spares a list of the youngest a long search.
    tests += [_between("start_mjd", high=t) for t in (selection.until, selection.as_of) if t]
    if (listed := SORT_KEYS[sort].listed) is not None:
        tests.append(listed)
    if sort == "rising":
        tests.append(_test(IS_FRESH, RISING_LAPSES_DAYS, now_mjd))
    if selection.centres:
        tests.append(near(selection.centres, selection.radius_arcsec))
    return tests


def near(centres: Sequence[tuple[float, float]], radius_arcsec: float) -> Test:
    """Within the radius of a centre: boxes that the sky index can find, then the exact test."""
    radius, boxes = radius_arcsec / 3600 + 1e-9, []
    for ra, dec in centres:
        reach = 180.0
        if abs(dec) + radius < 90:
            reach = np.degrees(np.arcsin(np.sin(np.radians(radius)) / np.cos(np.radians(dec))))
        low, high = np.floor(np.array([dec - radius, dec + radius]) * ZONES_PER_DEGREE).astype(int)
        boxes += [
            {
                "zone": zone,
                "low": ra - reach + turn,
                "high": ra + reach + turn,
                "ra": ra,
                "dec": dec,
            }
            for zone in range(low, high + 1)
            for turn in (-360, 0, 360)
            if ra - reach + turn <= 360 and ra + reach + turn >= 0
        ]
    box = (
        func.json_to_recordset(json.dumps(boxes))
        .table_valued(*(sa.column(name, sa.Double) for name in boxes[0]))
        .render_derived("box", with_types=True)
    )

    # Whole turns are added so that a tiny angle cannot underflow, which Postgres makes an error.
    def haversine(degrees: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
        return func.power(func.sind((degrees + 720.0) / 2.0), 2)

    across = func.cosd(o.dec + 360.0) * func.cosd(box.c.dec + 360.0) * haversine(o.ra - box.c.ra)
    inside = sa.select(o.id).where(
        box.c.zone == ZONE,
        o.ra.between(box.c.low, box.c.high),
        haversine(o.dec - box.c.dec) + across <= haversine_of(radius_arcsec),
    )
    hits = inside.correlate(box).offset(0).lateral()  # the offset forces a look-up for each box
    ids = sa.select(hits.c.id).select_from(box.join(hits, sa.true()))
    return o.id == sa.any_(func.array(ids.scalar_subquery()))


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
    ranked_class = selection.probability_of if sort == "probability" else None
    if ranked_class:
        key = probability_of(ranked_class)
    place, onwards = sa.tuple_(key, o.id), []
    if before or after:
        value, last_id = str(before or after).split("_")
        mark = sa.tuple_(sa.cast(value, sa.Double), sa.literal(int(last_id)))
        onwards = [place > mark if before else place < mark]
    searches = [[*_tests(selection, sort, *one), *onwards] for one in now_mjd.items()]
    rows: list[sa.Row[Any]] = []
    if ranked_class in INDEXED_CLASSES and (not before or float(value) >= INDEXED_PROBABILITY):
        likely = [[*tests, is_indexed(key)] for tests in searches]  # they mostly fill the page
        rows = _first(connection, key, likely, limit + 1, backwards=bool(before))
    if len(rows) <= limit:
        rows = _first(connection, key, searches, limit + 1, backwards=bool(before))
    has_more, rows = len(rows) > limit, rows[:limit][:: -1 if before else 1]
    has_next, has_previous = (True, has_more) if before else (has_more, bool(after))
    return Listed(
        rows=[as_listed(row._mapping, now_mjd[row.survey]) for row in rows],
        next=f"{rows[-1].key!r}_{rows[-1].id}" if rows and has_next else None,
        previous=f"{rows[0].key!r}_{rows[0].id}" if rows and has_previous else None,
        now_mjd=now_mjd,
    )


def as_listed(row: Mapping[Any, Any], now_mjd: float) -> dict[str, Any]:
    facts = {name: row[name] for name in _NAMES}
    return facts | ages.as_of(facts, now_mjd)


def _first(
    connection: Connection,
    key: sa.ColumnElement[float],
    searches: Sequence[Sequence[Test]],
    count: int,
    *,
    backwards: bool,
) -> list[sa.Row[Any]]:
    if not searches:
        return []
    way = sa.asc if backwards else sa.desc
    page = sa.select(o.id, key.label("key")).order_by(way(key), way(o.id)).limit(count)
    found = sa.union_all(*(page.where(*tests) for tests in searches)).subquery()
    chosen = sa.select(found).order_by(way(found.c.key), way(found.c.id)).limit(count).subquery()
    query = sa.select(chosen, *COLUMNS).select_from(CURRENT.join(chosen, chosen.c.id == o.id))
    return list(connection.execute(query.order_by(way(chosen.c.key), way(chosen.c.id))))


def _all_tests(connection: Connection, selection: Selection, sort: Sort) -> list[list[Test]]:
    return [_tests(selection, sort, *one) for one in times_of(connection, selection).items()]


def count(connection: Connection, selection: Selection, sort: Sort) -> int:
    query = sa.select(func.count()).select_from(objects)
    searches = _all_tests(connection, selection, sort)
    return sum(connection.execute(query.where(*tests)).scalar_one() for tests in searches)


def classes_among(connection: Connection, selection: Selection, sort: Sort) -> set[str]:
    """All that any of these objects has a probability of."""
    names = sa.select(func.jsonb_object_keys(o.probabilities)).distinct()
    searches = _all_tests(connection, selection, sort)
    return {name for tests in searches for name in connection.scalars(names.where(*tests))}
