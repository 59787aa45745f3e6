"""Gather a table's rows, in any order, into light curves, without holding them all in memory."""

import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from numbers import Real
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from broker.base.arrays import Array
from broker.base.errors import FluxbrokerError
from broker.context.merging import better_redshift, merged
from broker.context.record import (
    FROM_USER,
    MAX_REDSHIFT,
    NO_CONTEXT,
    PLASTICC_FACTS,
    Context,
)
from broker.photometry.curve import LightCurve
from broker.tables.containers import OnProgress, TableLike
from broker.tables.dated import DatedFacts
from broker.tables.metadata import read_contexts
from broker.tables.points import POINT, TablePoints, curve_from, no_rows, read_points
from broker.tables.report import Report, describe
from broker.tables.sources import context_path, sources_of

OBJECTS_PER_FILE = 2_000
_OWNED_POINT = np.dtype([("owner", "i8"), ("point", POINT)])


class _Template(NamedTuple):
    mjd: float = -np.inf  # of the detection that it belongs to
    flux_njy: float | None = None


def _runs(keys: Array, records: Array) -> Iterator[tuple[int, Array]]:
    """Each key in turn, with its records in the order that they had."""
    if (np.diff(keys) < 0).any():  # most tables come sorted
        order = np.argsort(keys, kind="stable")
        keys, records = keys[order], records.take(order)
    starts = np.flatnonzero(np.diff(keys, prepend=keys[:1] - 1)).tolist()
    for start, stop in pairwise([*starts, len(keys)]):
        yield int(keys[start]), records[start:stop]


def append_by_key(records: Array, keys: Array, folder: Path) -> None:
    """Append each record to the file named by its key: the first half of a sort on disk."""
    for key, part in _runs(keys, records):
        with (folder / str(key)).open("ab") as file:
            part.tofile(file)


class CurveReader:
    """Iterates over (object id, light curve) in order of first appearance.

    Rows wait in a temporary folder, so memory grows only with the number of objects.
    """

    def __init__(
        self,
        tables: TableLike | Iterable[TableLike],
        on_progress: OnProgress | None = None,
        workers: int = 1,
        flux_unit: str | None = None,
        keeps_dates: bool = False,  # of the facts, for `dated_facts`
        *,
        object_id: str | int | None = None,  # the only object to give
        redshift: float | None = None,  # the user's own, of the only object
    ) -> None:
        self._only = None if object_id is None else str(object_id)
        self._told = _told_redshift(redshift)
        self._keeps_dates = keeps_dates
        self._sources = sources_of(tables, flux_unit)
        self._on_progress, self._workers = on_progress, workers
        # These are known once the first curve has come.
        self._ids: list[str] = []
        self.reports: list[Report] = []
        self._contexts: dict[str, Context] = {}
        self._templates: dict[str, _Template] = {}
        self._dated: dict[str, list[pd.DataFrame]] = {}
        self._beside: dict[Path, Mapping[str, Context]] = {}  # as `convert` leaves them
        self.n_dropped = 0  # points with a blank, non-finite or absurd value, so far

    def __iter__(self) -> Iterator[tuple[str, LightCurve]]:
        with tempfile.TemporaryDirectory(prefix="fluxbroker-") as name:
            folder = Path(name)
            ids = self._ids = self._spill(folder)
            if self._told.known and self._only is None and len(ids) > 1:
                raise FluxbrokerError(
                    f"a redshift is for one light curve, and there are {len(ids):,}: "
                    "give theirs in the metadata"
                )
            for part in range(-(-len(ids) // OBJECTS_PER_FILE)):
                records = np.fromfile(folder / str(part), dtype=_OWNED_POINT)
                (folder / str(part)).unlink()
                for owner, own in _runs(records["owner"], records["point"]):
                    if self._only in (None, ids[owner]):
                        curve, dropped = curve_from(own, ids[owner])
                        self.n_dropped += dropped
                        yield ids[owner], curve

    def context_of(self, object_id: str, told: Context = NO_CONTEXT) -> Context:
        """What the files say of an object. What the user has `told` outranks that.

        A photo-z that was told gives way to a better redshift.
        """
        if self._told is not NO_CONTEXT:
            told = self._told.over(told)
        own = self._contexts.get(object_id, NO_CONTEXT)
        for contexts in self._beside.values():
            own = contexts.get(object_id, NO_CONTEXT).over(own)
        if own.redshift is not None:
            told = told.updated(better_redshift(own, told))
        if is_plasticc(own):  # whose metadata lists dust that its fluxes no longer have
            return told if told.simulated is False else told.over(own).updated(PLASTICC_FACTS)
        return told if own is NO_CONTEXT else told.over(own)

    def dated_facts(self, object_id: str) -> DatedFacts:
        return DatedFacts(self._dated.get(object_id, []))

    def check_any_in(self, metadata: Mapping[str, Context]) -> None:
        if metadata and self._ids and not any(name in metadata for name in self._ids):
            raise FluxbrokerError(
                f"the metadata has none of the light curves' object ids, such as {self._ids[0]}"
            )

    @property
    def n_objects(self) -> int:
        return len(self._ids)

    @property
    def description(self) -> str:
        """The format, units and bands that each table was taken to have."""
        return "\n".join([describe(self.reports), *(f"  context: {path}" for path in self._beside)])

    def warn_of_drops(self) -> None:
        if self.n_dropped:
            text = f"left out {self.n_dropped:,} points with a missing or impossible value"
            warnings.warn(text, stacklevel=3)

    def _spill(self, folder: Path) -> list[str]:
        numbers: dict[str, int] = {}
        self.n_dropped, self.reports, self._contexts, self._beside = 0, [], {}, {}
        self._templates, self._dated = {}, {}
        for source in self._sources:
            for part in read_points(source, self.reports, self._on_progress, self._workers):
                owners = np.array([numbers.setdefault(name, len(numbers)) for name in part.names])
                records = np.empty(len(part.values), dtype=_OWNED_POINT)
                records["owner"], records["point"] = owners[part.owners], part.values
                append_by_key(records, owners[part.owners] // OBJECTS_PER_FILE, folder)
                self._keep_contexts(part)
            if isinstance(source.table, Path) and (path := context_path(source.table)).is_file():
                self._beside[path] = read_contexts(path)
        if not numbers and any(isinstance(source.table, Path) for source in self._sources):
            raise no_rows(self._sources)
        return list(numbers)

    def _keep_contexts(self, part: TablePoints) -> None:
        for name, context in zip(part.names, part.contexts, strict=True):
            if context is not NO_CONTEXT:
                before = self._contexts.get(name, context)
                self._contexts[name] = context if before == context else merged(before, context)
        if any(one.template_flux_njy is not None for one in part.contexts):
            self._keep_templates(part)
        if self._keeps_dates and part.dated is not None:
            for name, rows in part.dated.groupby("object_id"):
                self._dated.setdefault(name, []).append(rows)

    def _keep_templates(self, part: TablePoints) -> None:
        """That of each object's latest detection, whichever file or part of one that is in."""
        latest_mjds, detected = np.full(len(part.names), -np.inf), part.values["detected"]
        np.fmax.at(latest_mjds, part.owners[detected], part.values["mjd"][detected])
        for name, context, mjd in zip(part.names, part.contexts, latest_mjds, strict=True):
            flux_njy = context.template_flux_njy
            if flux_njy is not None and mjd >= self._templates.get(name, _Template()).mjd:
                self._templates[name] = _Template(mjd, flux_njy)
            if template := self._templates.get(name):
                facts = {"template_flux_njy": template.flux_njy}
                self._contexts[name] = self._contexts[name].updated(facts)


def _told_redshift(redshift: float | None) -> Context:
    if redshift is None:
        return NO_CONTEXT
    if isinstance(redshift, bool) or not (
        isinstance(redshift, Real) and 0 < redshift <= MAX_REDSHIFT
    ):
        raise FluxbrokerError(
            f"redshift: give a number above 0 and at most {MAX_REDSHIFT:g}, not {redshift!r:.40}"
        )
    return Context.of(redshift=redshift, redshift_source=FROM_USER)


def is_plasticc(context: Context) -> bool:
    return all(getattr(context, name) == value for name, value in PLASTICC_FACTS.items())
