"""Some rows of a table, and their cells as people and spreadsheets write them."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from broker.base.arrays import Floats, Ints
from broker.base.errors import FluxbrokerError
from broker.context.angles import SEXAGESIMAL, from_sexagesimal

MAX_ID_CHARS = 100
# Of text that a spreadsheet would run as a formula, or that would be read back as something else.
RISKY_START = r"(?=\s*[=+@-]|[\t\r'#])(?!-\d+$)"
COMMENT = r"#(?!N/A\b|[A-Z/0]+[!?]).*"  # but not a spreadsheet's #N/A or #DIV/0!
_NOTE = rf"(?s){COMMENT}|```.*|(?i:totals?:?)"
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
    "⋯",
    "–",
    "—",
    "\\nodata",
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


def column_name(cell: object) -> str:
    name = re.sub(r"[\s_-]+", "_", str(cell).strip().lstrip("#").strip().lower())
    return _SYNONYMS.get(name, name)


def plain_names(cells: Iterable[str]) -> list[str]:
    return [*map(column_name, cells)]


def distinct(given: Iterable[str], source: str, wanted: Collection[str] | None = None) -> list[str]:
    """A column that has no name, or is not wanted, goes by its number."""
    names = [
        name if name and (wanted is None or name in wanted) else f"#{i}"
        for i, name in enumerate(given)
    ]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise FluxbrokerError(f"{source} has two columns named {twice[0]}")
    return names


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

    def _distinct(self, column: str) -> tuple[Ints, pd.Series]:
        """Each row's place among a column's distinct values, and those as stripped text."""
        try:
            codes, values = pd.factorize(self.frame[column], use_na_sentinel=False)
        except TypeError:
            raise FluxbrokerError(
                f"{self.source}: {column} holds lists or records: give one value in each row"
            ) from None
        cells = zip(values, values.isna(), strict=True)
        return codes, pd.Series(
            ["" if blank else str(v).strip() for v, blank in cells], dtype=object
        )

    def _spread(self, values: pd.Series, codes: Ints) -> pd.Series:
        # pandas infers the type, which is slow for text, from the distinct values alone.
        return pd.Series(values.to_numpy()).take(codes).set_axis(self.frame.index)

    def each(self, column: str, convert: Callable[[pd.Series], pd.Series]) -> pd.Series:
        """Convert a column as stripped text, each distinct value once."""
        codes, text = self._distinct(column)
        return self._spread(convert(text), codes)

    def is_filled(self, column: str) -> pd.Series:
        cells = self.frame[column]
        is_numeric = pd.api.types.is_numeric_dtype(cells)
        return cells.notna() if is_numeric else self.each(column, lambda text: text != "")

    def text(self, column: str) -> pd.Series:
        return self.each(column, lambda text: text)

    def first_of(self, *columns: str) -> str | None:
        return next((column for column in columns if column in self), None)

    def ids(self, column: str = "object_id") -> pd.Series:
        codes, text = self._distinct(column)
        is_rounded = text.str.fullmatch(r"\d[.,]\d+[eE]\+?\d+|\d[eE]\+\d+|\d{16,}\.0+")
        self.refuse(
            self._spread(is_rounded, codes),
            column,
            "was saved as a floating-point number, which loses digits: save ids as text",
        )
        is_unfit = ~text.str.fullmatch(rf"[^\x00-\x1f]{{1,{MAX_ID_CHARS}}}")
        self.refuse(
            self._spread(is_unfit, codes),
            column,
            f"must be 1 to {MAX_ID_CHARS} printable characters",
        )
        return self._spread(text.str.replace(r"^(\d+)\.0+$", r"\1", regex=True), codes)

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
        if self.frame[column].dtype == bool:
            return self.numbers(column)
        known = _FLAGS | dict.fromkeys(BLANKS, np.nan)
        flags = self.each(column, lambda text: text.map(lambda v: known.get(v.lower(), -1.0)))
        self.refuse(flags < 0, column, "is neither true nor false")
        return np.asarray(flags.to_numpy(dtype=np.float64))


def tidy(source: str, frame: pd.DataFrame, key: str) -> Rows:
    """Without blank rows, notes and repeated headers. Every real row fills the `key` column."""
    rows = Rows(source, frame)

    def holds(column: str, test: Callable[[pd.Series], pd.Series]) -> pd.Series:
        is_numeric = pd.api.types.is_numeric_dtype(frame[column])
        return pd.Series(False, frame.index) if is_numeric else rows.each(column, test)

    is_header = holds(key, lambda text: text.map(column_name) == key)
    if is_header.any():
        repeated = Rows(source, frame[is_header])
        for name in (name for name in frame.columns if name[0] != "#"):
            own = column_name(name)  # which may have been numbered, as a repeat of another
            differs = ~repeated.each(name, lambda text: text.map(column_name)).isin(
                [own, own.rpartition(".")[0] or own]
            )
            repeated.refuse(differs, name, "is in the header of a second table: give one table")
    is_note = holds(frame.columns[0], lambda text: text.str.fullmatch(_NOTE))
    # Without a key, a row counts only if it has a number: the others are blank, units or rules.
    blank = frame[key].isna() | holds(key, lambda text: text.str.fullmatch("-*"))
    if blank.any():
        suspects = Rows(source, frame[blank])
        has_number = (suspects.text(c).str.match(r"[-+−]?\.?\d") for c in frame.columns)
        blank[blank] = ~np.logical_or.reduce(list(has_number))
    is_row = ~(is_header | is_note | blank).to_numpy(dtype=bool)
    return rows if is_row.all() else Rows(source, frame[is_row])
