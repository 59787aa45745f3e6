"""What astropy parses whole: ECSV, VOTable, CDS and fixed-width tables, and its own `Table`."""

import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from broker.base.errors import FluxbrokerError
from broker.photometry.times import mjd_from_utc
from broker.tables.containers import votable
from broker.tables.opening import Stream, whole, whole_text
from broker.tables.rows import column_name
from broker.tables.sheet import Header, Sheet, Sought, as_values, one_block, values_in

_RULE = re.compile(r"^ *-{2,}( +-+){2,} *$", re.MULTILINE)
_SIGNS = {
    "ECSV": re.compile(r"\A# %ECSV"),
    "VOTable": re.compile(r"\A\s*<[\s\S]*<(\w+:)?VOTABLE"),
    "CDS": re.compile(r"Byte-by-byte Description"),
    "fixed-width text": _RULE,
}


def kind_of(start: str) -> str | None:
    return next((kind for kind, sign in _SIGNS.items() if sign.search(start)), None)


def whole_sheet(stream: Stream, path: Path, sought: Sought, kind: str) -> Sheet:
    from astropy.io import ascii

    with warnings.catch_warnings(action="ignore"):  # of units and keywords that we don't read
        if kind == "VOTable":
            table = votable.table_in(whole(stream, path), path)
        elif kind == "fixed-width text":
            table = _fixed_width(whole_text(stream, path).splitlines(), sought)
        else:
            lines = whole_text(stream, path).splitlines()
            table = ascii.read(lines, format=kind.lower(), guess=False)
            table.meta.pop("readme", None)
    return sheet_of_table(table, path, sought, kind)


def _fixed_width(lines: list[str], sought: Sought) -> Any:
    from astropy.io import ascii

    rule = next(number for number, line in enumerate(lines) if _RULE.match(line))
    # astropy prints a row of units between the names and the rule.
    above = lines[rule - 2 : rule] if rule >= 2 else ["", ""]
    n_named, n_below = (sought.likeness([*map(column_name, line.split())]) for line in above)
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


def has_astropy_columns(columns: Mapping[str, Any]) -> bool:
    """pandas would drop the unit of a `Quantity`, and the scale of a `Time`."""
    return any(type(column).__module__.startswith("astropy.") for column in columns.values())


def table_of_columns(columns: Mapping[str, Any], source: str) -> Any:
    from astropy.table import Table

    try:
        return Table(dict(columns))
    except (ValueError, TypeError) as error:
        raise FluxbrokerError(f"cannot read {source}: {error}") from None


def sheet_of_table(table: Any, source: Path | str, sought: Sought, container: str) -> Sheet:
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
    header = Header(values_in(comments) | as_values(table.meta), units, comments)
    return Sheet(container, one_block(pd.DataFrame(columns), source, sought), header)


def _series(column: Any) -> pd.Series:
    cells = np.asarray(column)
    cells = cells.astype(str if cells.dtype.kind == "S" else cells.dtype.newbyteorder("="))
    if not (is_blank := np.asarray(getattr(column, "mask", False))).any():
        return pd.Series(cells)
    return pd.Series(cells, dtype=float if cells.dtype.kind == "f" else object).mask(is_blank)
