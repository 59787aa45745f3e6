"""What astropy parses: FITS, ECSV, VOTable, CDS and fixed-width tables, and its own `Table`."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from broker.base.errors import FluxbrokerError
from broker.photometry.times import mjd_from_utc
from broker.tables.binary import CHUNK_ROWS, fits_frame
from broker.tables.containers import snana
from broker.tables.conventions.columns import count_essentials
from broker.tables.delimited import column_name
from broker.tables.opening import NotLightCurves, Stream, whole, whole_text
from broker.tables.sheet import Header, Sheet, one_block, ready, rows_of, values_in

_RULE = re.compile(r"^ *-{2,}( +-+){2,} *$", re.MULTILINE)
_SIGNS = {
    "ECSV": re.compile(r"\A# %ECSV"),
    "VOTable": re.compile(r"\A\s*<[\s\S]*<(\w+:)?VOTABLE"),
    "CDS": re.compile(r"Byte-by-byte Description"),
    "fixed-width text": _RULE,
}


def kind_of(start: str) -> str | None:
    return next((kind for kind, sign in _SIGNS.items() if sign.search(start)), None)


@contextmanager
def _astropy(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # of units and keywords that we don't read
            yield
    except (ValueError, TypeError, KeyError, IndexError, AttributeError) as error:
        raise FluxbrokerError(f"cannot read {path}: {str(error).strip()[:300]}") from None


def whole_sheets(stream: Stream, path: Path, kind: str) -> Iterator[Sheet]:
    from astropy.io import ascii, votable

    with _astropy(path):
        if kind == "VOTable":
            element = votable.parse_single_table(io.BytesIO(whole(stream, path)))
            table = element.to_table(use_names_over_ids=True)
            table.meta = {param.name: param.value for param in element.params}
        elif kind == "fixed-width text":
            table = _fixed_width(whole_text(stream, path).splitlines())
        else:
            lines = whole_text(stream, path).splitlines()
            table = ascii.read(lines, format=kind.lower(), guess=False)
            table.meta.pop("readme", None)
    yield sheet_of_table(table, path, kind)


def _fixed_width(lines: list[str]) -> Any:
    from astropy.io import ascii

    rule = next(number for number, line in enumerate(lines) if _RULE.match(line))
    # astropy prints a row of units between the names and the rule.
    above = lines[rule - 2 : rule] if rule >= 2 else ["", ""]
    n_named, n_below = (count_essentials(map(column_name, line.split())) for line in above)
    has_units = n_named > n_below
    first = rule - 2 if has_units else rule - 1
    table = ascii.read(
        lines[first:],
        format="fixed_width_two_line",
        header_rows=["name", "unit"] if has_units else ["name"],
        converters={"*": str},
        guess=False,
    )
    table.meta["comments"] = lines[:first]
    return table


def sheet_of_table(table: Any, source: Path | str, container: str) -> Sheet:
    """From an astropy `Table`."""
    from astropy.table import Table
    from astropy.time import Time

    table = Table(table, copy=False)
    columns, units = {}, {}
    for name, column in table.columns.items():
        if isinstance(column, Time):
            is_utc = column.scale == "utc"
            columns["mjd"] = mjd_from_utc(column.mjd) if is_utc else column.tai.mjd
        elif column.ndim == 1:
            columns[name] = _series(column)
            units[column_name(name)] = str(column.unit or "")
    comments = tuple(map(str, table.meta.get("comments", ())))
    header = Header(values_in(comments) | _as_values(table.meta), units, comments)
    return Sheet(container, one_block(pd.DataFrame(columns), source), header)


def _series(column: Any) -> pd.Series:
    cells = np.asarray(column)
    cells = cells.astype(str if cells.dtype.kind == "S" else cells.dtype.newbyteorder("="))
    if not (is_blank := np.asarray(getattr(column, "mask", False))).any():
        return pd.Series(cells)
    return pd.Series(cells, dtype=float if cells.dtype.kind == "f" else object).mask(is_blank)


def _as_values(meta: Mapping[str, Any]) -> dict[str, str]:
    return {column_name(key): str(value).strip() for key, value in meta.items()}


def fits_sheets(stream: Stream, path: Path) -> Iterator[Sheet]:
    from astropy.io import fits

    with _astropy(path):  # a file on disk is mapped, and not read
        file = fits.open(
            path if path.is_file() and path.suffix != ".zip" else io.BytesIO(whole(stream, path))
        )
    with file:
        with _astropy(path):
            tables = [hdu for hdu in file if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)]
            if not tables:
                raise NotLightCurves(f"{path} holds no table")
            data, columns = tables[0].data, tables[0].columns
            values = _as_values(file[0].header) | _as_values(tables[0].header)
        if snana.is_fits(columns.names, values):
            with _astropy(path):
                sheet = snana.fits_sheet(path, columns.names, values)
            yield sheet
            return
        units = {column_name(column.name): column.unit or "" for column in columns}
        names = [name for name in columns.names if data[name].ndim == 1] if len(data) else []
        parts = (
            rows_of(fits_frame(data[start : start + CHUNK_ROWS], names), path, start + 1)
            for start in range(0, len(data), CHUNK_ROWS)
        )
        yield Sheet("FITS", map(ready, parts), Header(values, units))
