"""Delimited text as people and spreadsheets save it, read in chunks of bounded size."""

import csv
import io
import itertools
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from broker.base.arrays import Floats
from broker.base.errors import FluxbrokerError
from broker.context.angles import SEXAGESIMAL, from_sexagesimal
from broker.context.record import FACT_TYPES
from broker.tables.opening import opened

BLOCK_CHARS = 3_000_000
MAX_LINES_ABOVE_HEADER = 100
MAX_LINE_CHARS = 100_000
MAX_ID_CHARS = 100

Table: TypeAlias = Path | pd.DataFrame
OnProgress = Callable[[float], None]  # receives the fraction of a file that has been read


TEXT_COLUMNS = ("object_id", *(name for name, kind in FACT_TYPES.items() if kind is str))
SPACES = r"\s+"
SEPARATORS = (",", ";", "\t", "|", SPACES)
BLANKS = {
    "",
    "nan",
    "na",
    "n/a",
    "#n/a",
    "null",
    "none",
    "-",
    "--",
    "---",
    "...",
    "…",
    "\\n",
    "<na>",
}
_FLAGS = {
    **dict.fromkeys(("1", "1.0", "1,0", "true", "t", "yes", "y"), 1.0),
    **dict.fromkeys(("0", "0.0", "0,0", "false", "f", "no", "n"), 0.0),
}
# Spellings of the same column, across Kaggle, Zenodo and users' own tables.
_SYNONYMS = {
    "objectid": "object_id",
    "detected_bool": "detected",
    "fluxerr": "flux_err",
    "magerr": "mag_err",
    "filter": "band",
    "decl": "dec",
}


class NoHeader(FluxbrokerError):
    pass


def column_name(cell: object) -> str:
    name = re.sub(r"[\s_-]+", "_", str(cell).strip().lstrip("#").strip().lower())
    return _SYNONYMS.get(name, name)


@dataclass(frozen=True)
class Columns:
    keys: Sequence[str]  # the header is the line that has one of these
    texts: Collection[str] = TEXT_COLUMNS
    wanted: Collection[str] | None = None  # None for all

    def key_among(self, names: Collection[str]) -> str:
        return next((key for key in self.keys if key in names), self.keys[0])


@dataclass(frozen=True)
class Rows:
    """Part of a table. The frame's index is the line number, so errors can point at a cell."""

    source: str
    frame: pd.DataFrame

    def __contains__(self, column: str) -> bool:
        return column in self.frame.columns

    def __len__(self) -> int:
        return len(self.frame)

    def refuse(self, bad: pd.Series, column: str, why: str) -> None:
        """Raise for the first row marked bad, if any."""
        if bad.any():
            line = bad.idxmax()
            value = self.text(column)[line][:40]
            raise FluxbrokerError(f"{self.source}, line {line}: {column} {value!r} {why}")

    def each(self, column: str, convert: Callable[[pd.Series], pd.Series]) -> pd.Series:
        """Convert a column as stripped text, each distinct value once."""
        codes, values = pd.factorize(self.frame[column], use_na_sentinel=False)
        text = pd.Series(["" if pd.isna(v) else str(v).strip() for v in values], dtype=object)
        return pd.Series(convert(text).to_numpy()[codes], index=self.frame.index)

    def text(self, column: str) -> pd.Series:
        return self.each(column, lambda text: text)

    def first_of(self, *columns: str) -> str | None:
        return next((column for column in columns if column in self), None)

    def ids(self, column: str = "object_id") -> pd.Series:
        def is_rounded(text: pd.Series) -> pd.Series:
            return text.str.fullmatch(r"\d[.,]\d+[eE]\+?\d+|\d[eE]\+\d+|\d{16,}\.0+")

        def is_unfit(text: pd.Series) -> pd.Series:
            return ~text.str.fullmatch(rf"[^\x00-\x1f]{{1,{MAX_ID_CHARS}}}")

        self.refuse(
            self.each(column, is_rounded),
            column,
            "was saved as a floating-point number, which loses digits: save ids as text",
        )
        self.refuse(
            self.each(column, is_unfit),
            column,
            f"must be 1 to {MAX_ID_CHARS} printable characters",
        )
        return self.each(column, lambda t: t.str.replace(r"^(\d+)\.0+$", r"\1", regex=True))

    def numbers(self, column: str) -> Floats:
        """NaN where a cell is blank. Decimal commas count, unless they could mark thousands."""
        cells = self.frame[column]
        if pd.api.types.is_numeric_dtype(cells):
            return np.asarray(cells.to_numpy(dtype=np.float64, na_value=np.nan))
        text = self.text(column).astype(object).str.replace("−", "-")
        text = text.str.replace(r"(?<=\d)[\s'](?=\d{3})", "", regex=True)
        commas = text.str.contains(",")
        if commas.any():
            point_is_decimal = text.str.contains(r"^[^,]*\.(?!\d{3}$)[^,]*$|,.*\.").any()
            comma_is_decimal = text.str.contains(
                r"^[^.]*,(?!\d{3}$)[^.,]*$|\..*,|^-?0,|\d{4},"
            ).any()
            self.refuse(
                commas & (point_is_decimal == comma_is_decimal),
                column,
                "is ambiguous: its comma could mark decimals or thousands; save it as 1234.5",
            )
            thousands = "." if comma_is_decimal else ","
            text = text.str.replace(thousands, "").str.replace(",", ".")
        blank = text.str.lower().isin(BLANKS)
        self.refuse(pd.to_numeric(text, errors="coerce").isna() & ~blank, column, "is not a number")
        return np.asarray(text.mask(blank, "nan").to_numpy(dtype=np.float64))

    def numbers_or_nan(self, *columns: str) -> Floats:
        """From the first of these columns that the table has."""
        column = self.first_of(*columns)
        return self.numbers(column) if column else np.full(len(self), np.nan)

    def degrees(self, column: Literal["ra", "dec"]) -> Floats:
        """As `numbers`, but a cell may also be sexagesimal."""
        if pd.api.types.is_numeric_dtype(self.frame[column]):
            return self.numbers(column)
        text = self.text(column)
        in_parts = text.str.contains(SEXAGESIMAL)
        degrees = pd.Series(np.nan, index=text.index)
        degrees[in_parts] = [from_sexagesimal(cell, column) for cell in text[in_parts]]
        self.refuse(in_parts & degrees.isna(), column, "is not an angle")
        degrees[~in_parts] = Rows(self.source, self.frame[~in_parts]).numbers(column)
        return np.asarray(degrees)

    def flags(self, column: str) -> Floats:
        """1 for true, 0 for false and NaN for blank."""
        known = _FLAGS | dict.fromkeys(BLANKS, np.nan)
        flags = self.each(column, lambda text: text.map(lambda v: known.get(v.lower(), -1.0)))
        self.refuse(flags < 0, column, "is neither true nor false")
        return np.asarray(flags.to_numpy(dtype=np.float64))


def read_rows(table: Table, key: str = "object_id") -> Iterator[Rows]:
    """The rows of a table that has the `key` column, less blank rows and repeated headers."""
    return (block() for block in read_blocks(table, None, key))


def read_blocks(
    table: Table, on_progress: OnProgress | None = None, key: str = "object_id"
) -> Iterator[Callable[[], Rows]]:
    """As `read_rows`, but each part is parsed only when called, so another process can do that."""
    if isinstance(table, pd.DataFrame):
        frame = table.reset_index() if table.index.name == key else table
        frame = frame.set_axis(column_names(list(frame.columns), "the table"), axis="columns")
        if key not in frame.columns:
            raise FluxbrokerError(f"the table has no {key} column")
        yield partial(tidy, "the table", frame.set_axis(range(1, len(frame) + 1)), key)
        return
    yield from _read_file(table, Columns(keys=(key,)), on_progress)


def read_columns(
    path: Path,
    keys: Sequence[str],
    wanted: Collection[str] | None,
    texts: Collection[str],
    on_progress: OnProgress | None = None,
) -> Iterator[Rows]:
    """Some columns of a wide table whose header has one of the keys. `texts` are never numbers."""
    return (block() for block in _read_file(path, Columns(keys, texts, wanted), on_progress))


def _read_file(
    path: Path, columns: Columns, on_progress: OnProgress | None
) -> Iterator[Callable[[], Rows]]:
    with (
        opened(path, on_progress) as file,
        io.TextIOWrapper(file.only_stream(), encoding="utf-8-sig") as text,
    ):
        line, separator, names = _find_header(text, path, columns)
        yield from file.reading(blocks_of(text, str(path), line, separator, names, columns))


def blocks_of(
    text: io.TextIOBase,
    source: str,
    line: int,
    separator: str,
    names: list[str],
    columns: Columns,
) -> Iterator[Callable[[], Rows]]:
    """The rows after a line."""
    while block := text.read(BLOCK_CHARS):
        block += (rest := text.readline(MAX_LINE_CHARS))
        if len(rest) == MAX_LINE_CHARS:
            raise FluxbrokerError(f"{source} has a line of over {MAX_LINE_CHARS:,} characters")
        if '"' in block and block.count('"') % 2:  # a quoted cell may run over several lines
            for more in itertools.islice(iter(lambda: text.readline(MAX_LINE_CHARS), ""), 100):
                block += more
                if more.count('"') % 2:
                    break
        yield partial(_parse, source, block, line + 1, separator, names, columns)
        line += block.count("\n")


def _parse(
    source: str, block: str, line: int, separator: str, names: list[str], columns: Columns
) -> Rows:
    def too_long(number: int) -> FluxbrokerError:
        return FluxbrokerError(f"{source}, line {number}: the row has more cells than the header")

    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.ParserWarning):
            frame = pd.read_csv(
                io.BytesIO(block.encode()),
                sep=separator,
                names=[*names, "#spare"],  # which catches rows with a cell too many
                index_col=False,
                dtype=dict.fromkeys(columns.texts, object),
                keep_default_na=False,
                na_values=[""],
                skipinitialspace=True,
                skip_blank_lines=False,
                float_precision="round_trip",
                low_memory=False,
            )
    except pd.errors.ParserError as error:
        if found := re.search(r"fields in line (\d+)", str(error)):
            raise too_long(line + int(found[1]) - 1) from None
        raise FluxbrokerError(
            f"{source} has a broken row from line {line} on: {str(error).strip()}"
        ) from None
    rows = tidy(source, frame.set_axis(frame.index + line), columns.key_among(names))
    if (extra := rows.text("#spare") != "").any():
        raise too_long(extra.idxmax())
    return rows


def first_lines(text: IO[str], source: str) -> Iterator[str]:
    """Those among which the header must be."""
    lines = iter(lambda: text.readline(MAX_LINE_CHARS), "")
    for number, line in enumerate(itertools.islice(lines, MAX_LINES_ABOVE_HEADER + 1), start=1):
        if len(line) == MAX_LINE_CHARS:
            raise FluxbrokerError(f"{source}, line {number}: over {MAX_LINE_CHARS:,} characters")
        yield line


def cells_of(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        return line.lstrip("# ").split()
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _find_header(
    text: io.TextIOWrapper, path: Path, columns: Columns
) -> tuple[int, str, list[str]]:
    """Read up to the header, and return its line number, its separator and the column names."""
    for number, line in enumerate(first_lines(text, str(path)), start=1):
        for separator in SEPARATORS:
            cells = cells_of(line, separator)
            names = list(map(column_name, cells))
            key = columns.key_among(names)
            # A title may mention the key, but only a header starts with it or names a coordinate.
            spaced_prose = (
                separator == SPACES and names[:1] != [key] and not {"mjd", "dec"} & {*names}
            )
            if key in names and not spaced_prose and (len(cells) > 1 or separator == SPACES):
                return number, separator, column_names(cells, str(path), columns.wanted)
    raise NoHeader(
        f"{path} has no header with a column named {' or '.join(columns.keys)} "
        f"in its first {MAX_LINES_ABOVE_HEADER} lines"
    )


def column_names(cells: list[Any], source: str, wanted: Collection[str] | None = None) -> list[str]:
    """A column that has no name, or is not wanted, goes by its number."""
    names = [
        name if name and (wanted is None or name in wanted) else f"#{i}"
        for i, name in enumerate(map(column_name, cells))
    ]
    for name in names:
        if names.count(name) > 1:
            raise FluxbrokerError(f"{source} has two columns named {name}")
    return names


def tidy(source: str, frame: pd.DataFrame, key: str) -> Rows:
    rows = Rows(source, frame)
    ends = frame[key], frame.iloc[:, 0]
    if all(map(pd.api.types.is_numeric_dtype, ends)) and frame[key].notna().all():
        return rows  # numbers are no notes or headers
    is_header = rows.each(key, lambda text: text.map(column_name) == key)
    is_note = rows.each(frame.columns[0], lambda text: text.str.match(r"(?i)#|```|totals?:?$"))
    # Without a key, a row counts only if it has a number in it: the others are blank, or units.
    blank = rows.text(key) == ""
    if blank.any():
        suspects = Rows(source, frame[blank])
        has_number = (suspects.text(c).str.match(r"[-+−]?\.?\d") for c in frame.columns)
        blank[blank] = ~np.logical_or.reduce(list(has_number))
    return Rows(source, frame[~(is_header | is_note | blank).to_numpy(dtype=bool)])
