"""Lists of objects. Pages follow an index from where the last one ended, so depth costs nothing."""

import json
from datetime import UTC, datetime
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy import func

from broker.base.arrays import Array
from broker.objects.selection import Selection, Sort
from broker.photometry.units import mjd_from_datetime
from broker.store.database import Connection
from broker.store.tables import (
    CLASS_KEY,
    SORT_KEYS,
    ZONE,
    ZONES_PER_DEGREE,
    classifications,
    objects,
)

o, c = objects.c, classifications.c

COLUMNS = (
    o.object_id, o.survey, o.ra, o.dec, c.status, o.top_class, o.top_probability, o.magnitude,
    o.band, o.trend, o.first_mjd, o.last_mjd, o.n_detections, o.redshift, c.model, c.model_version,
    c.probabilities,
)  # fmt: skip
CURRENT = objects.join(classifications, (c.object == o.id) & (c.revision == o.revision))


def survey_time(connection: Connection) -> float:
    """The MJD of the newest detection: tonight on a live stream, and its own time in a replay."""
    newest = SORT_KEYS["newest"]
    latest = sa.select(func.max(newest))
    past = latest.where(newest <= mjd_from_datetime(datetime.now(UTC)) + 1)
    return float(connection.scalar(past) or connection.scalar(latest) or 0.0)


def has_class(connection: Connection, name: str) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(func.lower(name) == CLASS_KEY))))


def _conditions(s: Selection, now_mjd: float) -> list[sa.ColumnElement[bool]]:
    """Where there is a sort key for a value, the condition uses it, and so can use its index."""
    found: list[sa.ColumnElement[bool]] = []
    if s.classes:
        found.append(CLASS_KEY.in_([name.lower() for name in s.classes]))
    if s.survey is not None:
        found.append(o.survey == s.survey)
    if s.trend is not None:
        found.append(o.trend == s.trend)
    if s.min_probability is not None:
        found.append(SORT_KEYS["probability"] >= max(s.min_probability, 1e-9))
    if s.max_age_days is not None:
        found.append(SORT_KEYS["youngest"] >= max(now_mjd - s.max_age_days, 1.0))
    if s.max_magnitude is not None:
        found.append(SORT_KEYS["brightest"] >= -min(s.max_magnitude, 998.0))
    if s.since is not None:
        found.append(SORT_KEYS["newest"] >= s.since)
    if s.until is not None:
        # The second follows from the first, and spares a list of the youngest a long search.
        found += [SORT_KEYS[key].between(1.0, s.until) for key in ("newest", "youngest")]
    if s.centres is not None:
        found.append(o.id == sa.any_(func.array(_near(s, s.centres).scalar_subquery())))
    return found


def _near(selection: Selection, centres: Array) -> sa.Select[Any]:
    """Ids within the radius of a centre: boxes that the sky index can find, then the exact test."""
    radius, boxes = selection.radius_arcsec / 3600 + 1e-9, []
    for ra, dec in centres.tolist():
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
        haversine(o.dec - box.c.dec) + across <= selection.haversine,
    )
    hits = inside.correlate(box).offset(0).lateral()  # the offset forces a look-up for each box
    return sa.select(hits.c.id).select_from(box.join(hits, sa.true()))


def search(
    connection: Connection, selection: Selection, sort: Sort, limit: int, after: str | None = None
) -> tuple[list[dict[str, Any]], str | None, float]:
    """A page of rows, the mark after which the next page starts, and the survey's time."""
    key, now = SORT_KEYS[sort], survey_time(connection)
    page = sa.select(o.id, key.label("key")).where(*_conditions(selection, now))
    if after:
        value, last_id = after.split("_")
        mark = sa.cast(value, sa.Double), sa.literal(int(last_id))
        page = page.where(sa.tuple_(key, o.id) < sa.tuple_(*mark))
    chosen = page.order_by(key.desc(), o.id.desc()).limit(limit + 1).subquery()
    query = sa.select(chosen, *COLUMNS).select_from(CURRENT.join(chosen, chosen.c.id == o.id))
    rows = connection.execute(query.order_by(chosen.c.key.desc(), chosen.c.id.desc())).all()
    following = f"{rows[limit - 1].key!r}_{rows[limit - 1].id}" if len(rows) > limit else None
    names = [column.name for column in COLUMNS]
    return [dict(zip(names, row[2:], strict=True)) for row in rows[:limit]], following, now
