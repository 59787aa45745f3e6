"""SNANA's text files, and its pairs of FITS files. An object's header joins each of its rows."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from broker.base.errors import FluxbrokerError
from broker.tables.binary import fits_frame
from broker.tables.delimited import Rows, column_name, column_names
from broker.tables.opening import Stream, whole_text
from broker.tables.sheet import Block, Header, Sheet, ready, rows_of, values_in

OBJECTS_PER_BLOCK = 1_000

_REDSHIFTS = ("redshift_helio", "redshift_final", "hostgal_specz", "hostgal_photoz")
_HEAD = ("ra", "dec", "mwebv", "fake", "hostgal_snsep", *_REDSHIFTS)
_PHOT = ("mjd", "band", "flt", "fluxcal", "fluxcalerr", "photflag")
_HALF = re.compile(r"(HEAD|PHOT)(?=\.FITS)", re.IGNORECASE)


def is_text(start: str) -> bool:
    return bool(re.search(r"^\s*VARLIST:", start, re.MULTILINE))


def text_sheets(stream: Stream, path: Path) -> Iterator[Sheet]:
    lines = [line.partition("#")[0].strip() for line in whole_text(stream, path).splitlines()]
    starts = [number for number, line in enumerate(lines) if line.startswith("VARLIST:")]
    if len(starts) != 1:
        raise FluxbrokerError(f"{path} has {len(starts)} VARLIST lines: give each object a file")
    header = Header(values_in(lines[: starts[0]]))
    names = column_names(lines[starts[0]].split()[1:], str(path))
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
    yield Sheet("text", iter([ready(rows)]), header)


def is_fits(columns: Collection[str], header: Mapping[str, str]) -> bool:
    return "PTROBS_MIN" in columns or ("FLUXCAL" in columns and "photfile" in header)


def other_half(path: Path) -> Path:
    """The PHOT file of a HEAD file, and the reverse."""

    def swapped(match: re.Match[str]) -> str:
        other = "PHOT" if match[0].upper() == "HEAD" else "HEAD"
        return other if match[0].isupper() else other.lower()

    return path.with_name(_HALF.sub(swapped, path.name))


def fits_sheet(path: Path, columns: Collection[str], header: Mapping[str, str]) -> Sheet:
    from astropy.io import fits

    other = other_half(path)
    if other == path or not other.is_file():
        raise FluxbrokerError(
            f"{path} is half of an SNANA pair: keep NAME_HEAD.FITS and NAME_PHOT.FITS in one folder"
        )
    head_path, phot_path = (path, other) if "PTROBS_MIN" in columns else (other, path)
    head, phot = fits.getdata(head_path, 1), fits.getdata(phot_path, 1)
    if len(head) and head["PTROBS_MAX"].max() > len(phot):
        raise FluxbrokerError(f"{head_path} points past the end of {phot_path}: they are no pair")
    return Sheet("FITS", _blocks(head, phot, phot_path), Header(header))


def _blocks(head: Any, phot: Any, path: Path) -> Iterator[Block]:
    wanted = {"snid", *_HEAD, *(f"{name}_err" for name in _REDSHIFTS)}
    head_names = [name for name in head.names if column_name(name) in wanted]
    phot_names = [name for name in phot.names if column_name(name) in _PHOT]
    for start in range(0, len(head), OBJECTS_PER_BLOCK):
        part = head[start : start + OBJECTS_PER_BLOCK]
        ranges = list(map(np.arange, part["PTROBS_MIN"] - 1, part["PTROBS_MAX"]))
        owners = fits_frame(part, head_names).iloc[np.repeat(range(len(part)), [*map(len, ranges)])]
        points = fits_frame(phot[np.concatenate(ranges)], phot_names)
        yield ready(rows_of(points.join(owners.reset_index(drop=True)), path))
