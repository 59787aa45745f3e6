"""SNANA's text files, and its pairs of FITS files. An object's header joins each of its rows."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from broker.base.errors import FluxbrokerError
from broker.tables.containers.fits import FitsTable, frame_of, table_in
from broker.tables.opening import Stream, buffered, streams_in, whole_text
from broker.tables.rows import Rows, column_name, distinct, plain_names
from broker.tables.sheet import Block, Header, Sheet, Sought, ready, rows_of, values_in

OBJECTS_PER_BLOCK = 1_000

_REDSHIFTS = ("redshift_helio", "redshift_final", "hostgal_specz", "hostgal_photoz")
_HEAD = ("ra", "dec", "mwebv", "fake", "hostgal_snsep", *_REDSHIFTS)
_PHOT = ("mjd", "band", "flt", "fluxcal", "fluxcalerr", "photflag")
_HALF = re.compile(r"(HEAD|PHOT)(?=\.FITS)", re.IGNORECASE)


def is_text(start: str) -> bool:
    return bool(re.search(r"^\s*VARLIST:", start, re.MULTILINE))


def text_sheet(stream: Stream, path: Path) -> Sheet:
    whole_lines = whole_text(stream, path).splitlines()
    lines = [line.partition("#")[0].strip() for line in whole_lines]
    starts = [number for number, line in enumerate(lines) if line.startswith("VARLIST:")]
    if len(starts) != 1:
        raise FluxbrokerError(f"{path} has {len(starts)} VARLIST lines: give each object a file")
    # YSE-PZ writes its whole header as comments. In SNANA's own files, a comment is no fact.
    header = Header(values_in(lines[: starts[0]]) or values_in(whole_lines[: starts[0]]))
    names = distinct(plain_names(lines[starts[0]].split()[1:]), str(path))
    # Real files end with columns that no row fills.
    cells = {
        number: dict(zip(names, line.split()[1:], strict=False))
        for number, line in enumerate(lines, start=1)
        if line.startswith("OBS:")
    }
    frame = pd.DataFrame(cells.values(), list(cells), names, dtype=object)
    facts = {name: header.number(name) for name in _HEAD}
    for name in _REDSHIFTS:
        error = Header({"error": header.first_of(name).partition("+-")[2].strip()})
        facts[f"{name}_err"] = np.fmax(error.number("error"), header.number(f"{name}_err"))
    rows = Rows(str(path), frame.assign(**facts))
    return Sheet("text", iter([ready(rows)]), header)


def is_fits(table: FitsTable) -> bool:
    columns = table.data.names
    return "PTROBS_MIN" in columns or ("FLUXCAL" in columns and "photfile" in table.header.values)


def other_half(path: Path) -> Path:
    """The PHOT file of a HEAD file, and the reverse."""

    def swapped(match: re.Match[str]) -> str:
        other = "PHOT" if match[0].upper() == "HEAD" else "HEAD"
        return other if match[0].isupper() else other.lower()

    return path.with_name(_HALF.sub(swapped, path.name))


def fits_sheets(table: FitsTable, path: Path, sought: Sought) -> Iterator[Sheet]:
    other = other_half(path)
    if other == path or not other.is_file():
        raise FluxbrokerError(
            f"{path} is half of an SNANA pair: keep NAME_HEAD.FITS and NAME_PHOT.FITS in one folder"
        )
    with (
        buffered(io.FileIO(other)) as raw,
        table_in(next(streams_in(raw, other))[1], other) as half,
    ):
        is_head = "PTROBS_MIN" in table.data.names
        head, phot = (table.data, half.data) if is_head else (half.data, table.data)
        first, last = (head[name].astype(float) for name in ("PTROBS_MIN", "PTROBS_MAX"))
        n_owned = np.maximum(last - first + 1, 0).sum()
        if (first < 0).any() or (last > len(phot)).any() or n_owned > len(phot):
            raise FluxbrokerError(f"{path} and {other} are no pair: HEAD's rows don't fit PHOT's")
        yield Sheet("FITS", _blocks(head, phot, other if is_head else path, sought), table.header)


def _blocks(head: Any, phot: Any, path: Path, sought: Sought) -> Iterator[Block]:
    wanted = {"snid", *_HEAD, *(f"{name}_err" for name in _REDSHIFTS)}
    head_names = [name for name in head.names if column_name(name) in wanted]
    phot_names = [name for name in phot.names if column_name(name) in _PHOT]
    for start in range(0, len(head), OBJECTS_PER_BLOCK):
        part = head[start : start + OBJECTS_PER_BLOCK]
        ranges = list(map(np.arange, part["PTROBS_MIN"] - 1, part["PTROBS_MAX"]))
        owners = frame_of(part, head_names).iloc[np.repeat(range(len(part)), [*map(len, ranges)])]
        points = frame_of(phot[np.concatenate(ranges)], phot_names)
        yield ready(rows_of(points.join(owners.reset_index(drop=True)), path, sought))
