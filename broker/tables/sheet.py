"""What passes from a file's container to its format, and from the format to the light curves."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from broker.base.arrays import Bools, Floats
from broker.base.errors import FluxbrokerError
from broker.context.record import FACT_TYPES
from broker.photometry.bands import Band, find_band
from broker.tables.rows import Rows, column_name, distinct, plain_names

CHUNK_ROWS = 200_000  # in a block of a binary file
MAX_CELLS = 50_000_000  # in a block, counting the blank ones, which take no room in a file
TEXT_COLUMNS = ("object_id", *(name for name, kind in FACT_TYPES.items() if kind is str))

Block = Callable[[], Rows]  # parsed only when called, so that another process can do that

_NOT_DEGREES = ("rad", "radian", "radians", "hourangle", "h", "hours")
_KEY_AND_VALUE = re.compile(r"\s*(?:@(\S+)\s+|[#\s]*([\w. ()-]{1,40}?)\s*[:=]\s*)(\S.*?)\s*")


@dataclass(frozen=True)
class Sought:
    """The kind of table that a reader looks for: light curves, say, or a catalogue."""

    described: str  # what its header has, in words
    likeness: Callable[[list[str]], int]  # of some names to its header's; 0 if they cannot be
    sure_likeness: int  # at which no better header is looked for
    key_of: Callable[[list[str]], str]  # the column among these that every row fills
    is_text: Callable[[str], bool]  # whether a column is kept as text, even where it has digits
    wanted: Collection[str] | None = None  # None for every column
    names_of: Callable[[list[str]], list[str]] = plain_names  # from the cells of its header

    def among(self, names: Iterable[str]) -> list[str]:
        """The wanted ones of a file's own names."""
        return [name for name in names if self.wanted is None or column_name(name) in self.wanted]


@dataclass(frozen=True)
class Header:
    """What a file says outside its rows. Keys are spelt as columns are."""

    values: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)  # by column
    notes: tuple[str, ...] = ()  # the lines above the table
    told_flux_unit: str | None = None  # by the user, in case the file states none

    def first_of(self, *keys: str) -> str:
        return next((self.values[key] for key in keys if key in self.values), "")

    def number(self, *keys: str) -> float:
        """The number that a value starts with, as in `0.36 +- 0.08`, or NaN."""
        found = re.match(r"[-+]?\.?\d[\d.]*(e[-+]?\d+)?(?=\s|$)", self.first_of(*keys).lower())
        return float(pd.to_numeric(found[0], errors="coerce")) if found else np.nan

    def check_degrees(self, columns: Collection[str], source: str) -> None:
        for name, unit in self.units.items():
            if name in columns and unit.lower() in _NOT_DEGREES:
                raise FluxbrokerError(f"{source}: {name} is in {unit}: give angles in degrees")


def values_in(lines: Iterable[str]) -> dict[str, str]:
    """From lines such as `# z = 0.1`, `SNID: 5407` and `@z 0.5`."""
    matches = filter(None, map(_KEY_AND_VALUE.fullmatch, lines))
    return {column_name(match[1] or match[2]): match[3].strip(",;\t ") for match in matches}


def as_values(meta: Mapping[str, object]) -> dict[str, str]:
    return {column_name(key): str(value).strip() for key, value in meta.items()}


class Sheet(NamedTuple):
    """One table of a file."""

    container: str  # such as "Parquet"
    blocks: Iterator[Block]
    header: Header = Header()
    n_rows: int | None = None  # where the file says, and its blocks have `CHUNK_ROWS` each


def check_cells(n_rows: int, n_columns: int, source: Path | str) -> None:
    if n_rows * n_columns > MAX_CELLS:
        raise FluxbrokerError(
            f"{source} has {n_columns:,} columns, and most of their cells are missing"
        )


def rows_of(frame: pd.DataFrame, source: Path | str, sought: Sought, first_line: int = 1) -> Rows:
    names = distinct(sought.names_of([*map(str, frame.columns)]), str(source))
    named = frame.set_axis(names, axis="columns")
    return Rows(str(source), named.set_axis(range(first_line, first_line + len(frame))))


def ready(rows: Rows) -> Block:
    """Unlike a lambda, this can be sent to another process."""
    return partial(Rows, rows.source, rows.frame)


def one_block(frame: pd.DataFrame, source: Path | str, sought: Sought) -> Iterator[Block]:
    yield ready(rows_of(frame[sought.among(frame.columns)], source, sought))


class Measured(NamedTuple):
    """A value for each row, in the one unit system, with NaN for a blank."""

    mjd: Floats
    bands: pd.Series  # as the file has them
    flux_njy: Floats
    flux_err_njy: Floats
    detected: Bools
    flagged: Bools | bool = False
    ids: pd.Series | None = None
    facts: pd.DataFrame | None = None  # under the names of `Context`


@dataclass(frozen=True)
class Reader:
    """How a format reads one table, as decided from the table's first rows."""

    format: str
    units: str  # what it takes them to be, in words
    read: Callable[[Rows], Measured]
    band_of: Callable[[str], Band | None] = find_band
    object_id: str = ""  # from the header
    facts: Mapping[str, object] = field(default_factory=dict)  # from the header
    unread: Sequence[str] = ()  # columns, where a user might expect all to be read
    own_flags: str = ""  # a pattern for the columns of flags that the format itself deals with
    needs_all_rows: bool = False
