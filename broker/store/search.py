"""Lists of objects. Pages follow an index from where the last one ended, so depth costs nothing."""

import json
import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy import func

from broker.classifier.classes import SUPERNOVA_CLASSES
from broker.context.cones import haversine_of
from broker.context.record import FACTS
from broker.objects.conditions import Comparison, Condition
from broker.objects.selection import Selection, Sort
from broker.photometry.times import mjd_from_datetime
from broker.store.database import Connection
from broker.store.tables import (
    CLASS_KEY,
    SORT_KEYS,
    ZONE,
    ZONES_PER_DEGREE,
    classifications,
    is_indexed,
    objects,
    probability_of,
)

o, c = objects.c, classifications.c
Test = sa.ColumnElement[bool]

COLUMNS = (
    *o["object_id", "survey", "ra", "dec"],
    c.status,
    *o["top_class", "top_probability", "magnitude", "band", "trend"],
    *o["first_mjd", "last_mjd", "n_detections"],
    *(o[name] for name in FACTS if name not in ("ra", "dec")),
    *c["other_kind", "reason", "model", "model_version", "probabilities"],
)
CURRENT = objects.join(classifications, (c.object == o.id) & (c.revision == o.revision))


def survey_time(connection: Connection) -> float:
    """The MJD of the newest detection: tonight on a live stream, and its own time in a replay."""
    newest = SORT_KEYS["newest"].expression
    latest = sa.select(func.max(newest))
    past = latest.where(newest <= mjd_from_datetime(datetime.now(UTC)) + 1)
    return float(connection.scalar(past) or connection.scalar(latest) or 0.0)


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
    is_known = key.expression > key.sign * key.if_unknown
    return is_known & key.expression.between(low, high)


def _test(condition: Condition, value: Any, now_mjd: float) -> Test:
    """`Comparison.holds` has the same in Python."""
    if condition.of_class:
        probability = probability_of(condition.of_class)
        if condition.comparison is Comparison.IS_KNOWN:
            return probability.is_not(None)
        return probability >= sa.cast(value, sa.Double)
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
        case Comparison.WITHIN_DAYS:
            return _between(condition.fact, low=now_mjd - value)


def _tests(selection: Selection, now_mjd: float) -> list[Test]:
    tests = [_test(condition, value, now_mjd) for condition, value in selection.given]
    if selection.until is not None:  # it follows, and spares a list of the youngest a long search
        tests.append(_between("first_mjd", high=selection.until))
    if selection.centres:
        tests.append(o.id == sa.any_(func.array(near(selection).scalar_subquery())))
    return tests


def near(selection: Selection) -> sa.Select[Any]:
    """Ids within the radius of a centre: boxes that the sky index can find, then the exact test."""
    radius, boxes = selection.radius_arcsec / 3600 + 1e-9, []
    for ra, dec in selection.centres:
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
        haversine(o.dec - box.c.dec) + across <= haversine_of(selection.radius_arcsec),
    )
    hits = inside.correlate(box).offset(0).lateral()  # the offset forces a look-up for each box
    return sa.select(hits.c.id).select_from(box.join(hits, sa.true()))


def search(
    connection: Connection, selection: Selection, sort: Sort, limit: int, after: str | None = None
) -> tuple[list[dict[str, Any]], str | None, float]:
    """A page of rows, the mark after which the next page starts, and the survey's time."""
    now = survey_time(connection)
    key, tests = SORT_KEYS[sort].expression, _tests(selection, now)
    ranked_class = selection.probability_of if sort == "probability" else None
    if ranked_class:
        key = probability_of(ranked_class)
    if after:
        value, last_id = after.split("_")
        mark = sa.cast(value, sa.Double), sa.literal(int(last_id))
        tests.append(sa.tuple_(key, o.id) < sa.tuple_(*mark))
    rows: Sequence[sa.Row[Any]] = []
    if ranked_class in SUPERNOVA_CLASSES:  # the likely ones have an index, and mostly fill the page
        rows = _highest(connection, key, [*tests, is_indexed(key)], limit + 1)
    if len(rows) <= limit:
        rows = _highest(connection, key, tests, limit + 1)
    following = f"{rows[limit - 1].key!r}_{rows[limit - 1].id}" if len(rows) > limit else None
    names = [column.name for column in COLUMNS]
    return [dict(zip(names, row[2:], strict=True)) for row in rows[:limit]], following, now


def _highest(
    connection: Connection, key: sa.ColumnElement[float], tests: list[Test], count: int
) -> Sequence[sa.Row[Any]]:
    page = sa.select(o.id, key.label("key")).where(*tests)
    chosen = page.order_by(key.desc(), o.id.desc()).limit(count).subquery()
    query = sa.select(chosen, *COLUMNS).select_from(CURRENT.join(chosen, chosen.c.id == o.id))
    return connection.execute(query.order_by(chosen.c.key.desc(), chosen.c.id.desc())).all()
