"""Photometry in any format, as points in the one unit system."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from broker.base.arrays import Array, Ints
from broker.base.errors import FluxbrokerError
from broker.base.parallel import ordered_map
from broker.context.record import NO_CONTEXT, Context
from broker.photometry.bands import band_name
from broker.photometry.curve import LightCurve
from broker.photometry.times import CALENDAR_MJD
from broker.tables import formats
from broker.tables.containers import OnProgress, TableLike, place_of
from broker.tables.dated import EXTREMES, dated_rows, with_detection_facts
from broker.tables.report import Report
from broker.tables.rows import BLANKS, MAX_ID_CHARS, Rows
from broker.tables.sheet import Block, Measured, Reader, Sheet, ready
from broker.tables.sources import GivenTable, light_curve_sheets, sources_of

POINT = np.dtype(
    [
        ("mjd", "f8"),
        ("wavelength_aa", "f8"),
        ("flux_njy", "f8"),
        ("flux_err_njy", "f8"),
        ("detected", "?"),
        ("flagged", "?"),
    ]
)
MAX_ROWS_AT_ONCE = 500_000  # of a format that cannot be read in parts
ONE_OBJECT_DEGREES = 30 / 3600


class TablePoints(NamedTuple):
    names: list[str]  # object ids, in order of first appearance
    owners: Ints  # for each point, its place among them
    values: Array  # of `POINT`, with NaN for a blank cell
    contexts: list[Context]  # for each name
    has_ids: bool  # as opposed to a name from the header or the file's own
    dated: pd.DataFrame | None  # as `dated_rows` gives them


class _Tally(NamedTuple):
    bands: dict[str, str]
    unknown_bands: Counter[str]
    first_unknown: dict[str, int]


def read_points(
    source: GivenTable,
    reports: list[Report],
    on_progress: OnProgress | None = None,
    workers: int = 1,
) -> Iterator[TablePoints]:
    """Adds a report for each table that has rows."""
    for place, name, sheet in light_curve_sheets(source, on_progress):
        parsed = (_without_notes(block()) for block in sheet.blocks)
        if (first := next(filter(len, parsed), None)) is not None:
            reader = formats.reader_for(
                first, replace(sheet.header, told_flux_unit=source.flux_unit)
            )
            kind = f"{reader.format} ({sheet.container})"
            reports.append(Report(place, kind, reader.units, reader.unread))
            yield from _read_sheet(sheet, first, reader, name, reports[-1], workers)


def _without_notes(rows: Rows) -> Rows:
    """A footer or a note has one cell."""
    is_point = np.count_nonzero(rows.frame.notna().to_numpy(), axis=1) > 1
    return rows if is_point.all() else Rows(rows.source, rows.frame[is_point])


def _read_sheet(
    sheet: Sheet, first: Rows, reader: Reader, name: str, report: Report, workers: int
) -> Iterator[TablePoints]:
    def read(block: Block) -> tuple[TablePoints, _Tally] | None:
        rows = _without_notes(block())
        return _points(rows, reader, (reader.object_id or name)[:MAX_ID_CHARS]) if rows else None

    blocks: Iterator[Block] = itertools.chain([ready(first)], sheet.blocks)
    if reader.needs_all_rows:
        blocks = iter([ready(_joined(blocks))])
    for points, tally in filter(None, ordered_map(read, blocks, workers)):
        report.n_rows += len(points.values) + tally.unknown_bands.total()
        report.n_flagged += int(points.values["flagged"].sum())
        report.bands |= tally.bands
        report.unknown_bands += tally.unknown_bands
        report.first_unknown = tally.first_unknown | report.first_unknown
        if points.names:
            yield points
    report.check_bands()


def _joined(blocks: Iterator[Block]) -> Rows:
    parts: list[Rows] = []
    for block in blocks:
        parts.append(block())
        if sum(map(len, parts)) > MAX_ROWS_AT_ONCE:
            raise FluxbrokerError(
                f"{parts[0].source} is over its format's limit of {MAX_ROWS_AT_ONCE:,} rows"
            )
    return Rows(parts[0].source, pd.concat([part.frame for part in parts]))


def _points(rows: Rows, reader: Reader, default_id: str) -> tuple[TablePoints, _Tally]:
    with np.errstate(all="ignore"):
        measured = reader.read(rows)
    codes, given = pd.factorize(measured.bands)
    bands = [reader.band_of(name) for name in given]
    is_unknown = np.array(
        [not b and n.lower() not in BLANKS for n, b in zip(given, bands, strict=True)],
        dtype=bool,
    )
    unknown = measured.bands[is_unknown[codes]]
    tally = _Tally(
        {n: band_name(b.wavelength_aa) for n, b in zip(given, bands, strict=True) if b},
        Counter(unknown),
        {name: line for line, name in unknown.drop_duplicates().items()},
    )
    points: Array = np.empty(len(measured.mjd), dtype=POINT)
    points["wavelength_aa"] = np.array([b.wavelength_aa if b else np.nan for b in bands])[codes]
    for field in ("mjd", "flux_njy", "flux_err_njy", "detected", "flagged"):
        points[field] = getattr(measured, field)
    keep = ~is_unknown[codes]
    ids = (
        pd.Series(default_id, measured.bands.index, object)
        if measured.ids is None
        else measured.ids
    )
    owners, names = pd.factorize(ids[keep])
    measured = with_detection_facts(measured, ids, points["wavelength_aa"])
    contexts = _contexts(measured, ids, list(names), reader, rows.source)
    has_ids, dated = measured.ids is not None, dated_rows(measured, ids)
    return TablePoints(list(names), owners, points.compress(keep), contexts, has_ids, dated), tally


def _contexts(
    measured: Measured, ids: pd.Series, names: list[str], reader: Reader, source: str
) -> list[Context]:
    """An object's facts are those of its latest row that has them, as with its alerts."""
    shared = Context.of(**reader.facts) if reader.facts else NO_CONTEXT
    facts = measured.facts
    if facts is None or facts.empty:
        return [shared] * len(names)
    if measured.ids is None and "dec" in facts and _spread(facts["dec"]) > ONE_OBJECT_DEGREES:
        raise FluxbrokerError(f"{source} has rows at several positions: add an object_id column")
    by_time = pd.Series(measured.mjd, ids.index)[facts.index].sort_values(kind="stable").index
    groups = facts.loc[by_time].groupby(ids[by_time].to_numpy())
    latest = groups.agg({name: EXTREMES.get(name, "last") for name in facts})
    if "template_flux_njy" in facts:  # each band has its own, so no other row's may stand in
        detections = by_time[pd.Series(measured.detected, ids.index)[by_time].to_numpy(bool)]
        templates = facts["template_flux_njy"][detections].groupby(ids[detections].to_numpy())
        latest["template_flux_njy"] = templates.last(skipna=False)
    own = latest.to_dict("index")
    return [Context.of(**own[name]).over(shared) if name in own else shared for name in names]


def _spread(values: pd.Series) -> float:
    return float(values.quantile(0.99) - values.quantile(0.01))


def curve_from(points: Array, object_id: str) -> tuple[LightCurve, int]:
    """The light curve of an array of `POINT`, and how many of them were invalid."""
    *columns, flagged = (points[name] for name in POINT.names or ())
    curve, n_dropped = LightCurve.counting_drops(*columns, flagged=flagged)
    if len(curve) and curve.mjd[0] < CALENDAR_MJD[0] <= curve.mjd[-1]:
        raise FluxbrokerError(
            f"object {object_id} has the times {curve.mjd[0]:g} and {curve.mjd[-1]:g}, "
            "which cannot be on one scale: give them all as MJDs"
        )
    return curve, n_dropped


def no_rows(sources: list[GivenTable]) -> FluxbrokerError:
    return FluxbrokerError(
        f"{sources[0].table} has a header but no rows"
        if len(sources) == 1 and not sources[0].in_folder
        else "none of those files has a light curve"
    )


def read_curve(
    table: TableLike, object_id: str, flux_unit: str | None = None
) -> tuple[LightCurve, int]:
    """One object's light curve, and how many of its points were invalid.

    One file without a column of ids is taken to be that object's. Several go by their names.
    """
    parts, others = [np.empty(0, POINT)], []
    sources = sources_of(table, flux_unit)
    is_one_object = len({source.name for source in sources}) == 1
    for source in sources:
        for points in read_points(source, []):
            if is_one_object and not points.has_ids:
                parts.append(points.values)
            elif object_id in points.names:
                parts.append(points.values[points.owners == points.names.index(object_id)])
            else:
                others = points.names[:3]
    curve, n_dropped = curve_from(np.concatenate(parts), object_id)
    if not len(curve):
        hint = f": it has {', '.join(others)}" if others else ""
        raise FluxbrokerError(f"{place_of(table)} has no valid point of object {object_id}{hint}")
    return curve, n_dropped
