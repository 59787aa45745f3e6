"""From what a user names (files, folders and tables in memory) to the tables in it."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from broker.base.errors import FluxbrokerError
from broker.tables.containers import OnProgress, TableLike, nested, place_of, sheets_of, snana
from broker.tables.conventions.columns import LIGHT_CURVES
from broker.tables.conventions.scale import told_scale
from broker.tables.opening import NO_DATA, NotSought
from broker.tables.sheet import Sheet

CONTEXT_SUFFIX = ".context.csv"
UNNAMED = "object"

_ZTF_NAME = re.compile(r"ZTF\d\d[a-z]{7}")
_SUFFIXES = re.compile(r"(\.[A-Za-z]\w{0,6})?(\.(gz|xz|bz2|zip))?$")
_PART = re.compile(r"[_-]?((non_?)?detections|forced_photometry)$")  # as ALeRCE names its files


class GivenTable(NamedTuple):
    table: TableLike
    in_folder: bool = False
    name: str = UNNAMED  # for its object, unless it says
    flux_unit: str | None = None  # of its fluxes, unless it says


def sources_of(
    given: TableLike | Iterable[TableLike], flux_unit: str | None = None
) -> list[GivenTable]:
    if flux_unit is not None:
        told_scale(flux_unit)  # refuses a wrong one now, whether or not a table needs it
    sources = []
    items = [given]
    if isinstance(given, list | tuple) and not nested.are_records(given):
        items = list(given)
    for item in items:
        if not isinstance(item, str | os.PathLike):
            sources.append(GivenTable(item))
        elif (path := Path(item).expanduser()).is_dir():
            sources += [GivenTable(file, in_folder=True) for file in _in_folder(path)]
        else:
            sources.append(GivenTable(path))
    return [source._replace(flux_unit=flux_unit) for source in _named(_once_each(sources))]


def files_in(paths: list[Path]) -> list[Path]:
    return [Path(source.table) for source in sources_of(paths)]


def is_hats(path: Path) -> bool:
    """Whether it is the folder of a HATS catalogue, or of a collection of them."""
    is_older = (path / "properties").is_file() and (path / "dataset").is_dir()
    return is_older or any(
        (path / f"{name}.properties").is_file() for name in ("hats", "collection")
    )


def _in_folder(folder: Path) -> list[Path]:
    if is_hats(folder):
        raise FluxbrokerError(
            f"{folder} is a HATS catalogue. With the `lsdb` extra, give it alone to "
            "`fluxbroker classify`, or in Python open it with LSDB for `broker.classify_catalog`"
        )
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(map(NO_DATA.search, path.relative_to(folder).parts))
    ]
    if not files:
        raise FluxbrokerError(f"the folder {folder} has no light curves")
    return files


def _once_each(sources: list[GivenTable]) -> list[GivenTable]:
    """Either file of SNANA's pair brings the other, and a table brings its context."""
    kept, brought = [], set()
    contexts = {context_path(s.table) for s in sources if isinstance(s.table, Path)}
    for source in sources:
        if isinstance(path := source.table, Path):
            if path in brought or path in contexts:
                continue
            brought |= {path, snana.other_half(path)}
        kept.append(source)
    return kept


def _named(sources: list[GivenTable]) -> list[GivenTable]:
    """Files such as a/lc.txt and b/lc.txt are two objects, and so are two tables in memory."""
    paths = [source.table for source in sources if isinstance(source.table, Path)]
    n_folders = Counter(name for name, _ in {(name_of(path), path.parent) for path in paths})

    def name(number: int, table: TableLike) -> str:
        if not isinstance(table, Path):
            return f"{UNNAMED}{number}" if len(sources) > 1 else UNNAMED
        own = name_of(table)
        is_shared = n_folders[own] > 1 and not _ZTF_NAME.fullmatch(own)
        return f"{table.absolute().parent.name}/{own}" if is_shared else own

    return [s._replace(name=name(number, s.table)) for number, s in enumerate(sources, start=1)]


def name_of(path: Path) -> str:
    if found := _ZTF_NAME.search(path.name):
        return found[0]
    stem = _PART.sub("", _SUFFIXES.sub("", path.name, count=1))
    return stem or (name_of(path.absolute().parent) if path.name else UNNAMED)


def context_path(path: Path) -> Path:
    """Where `convert` puts what a plain table's columns cannot hold."""
    return path.with_name(_SUFFIXES.sub("", path.name, count=1) + CONTEXT_SUFFIX)


def light_curve_sheets(
    source: GivenTable, on_progress: OnProgress | None
) -> Iterator[tuple[str, str, Sheet]]:
    """Each with its place, and a name for its object. Read one before asking for the next."""
    try:
        for place, sheet in sheets_of(source.table, LIGHT_CURVES, on_progress):
            is_in_zip = place != place_of(source.table)
            yield place, name_of(Path(place)) if is_in_zip else source.name, sheet
    except NotSought as error:
        if not source.in_folder:
            raise
        warnings.warn(f"skipped a file: {error}", stacklevel=2)
