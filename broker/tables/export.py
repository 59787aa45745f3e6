"""Write tables in the formats that users take away."""

import io
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import pandas as pd

from broker.base.errors import FluxbrokerError

Format = Literal["csv", "json", "parquet", "votable"]

_BY_SUFFIX: dict[str, Format] = {
    ".json": "json",
    ".parquet": "parquet",
    ".vot": "votable",
    ".xml": "votable",
}
_FORMULA = re.compile(r"^(?=\s*[=+@-]|[\t\r])(?!-\d+$)")
_UCDS = {
    "object_id": "meta.id;meta.main",
    "ra": "pos.eq.ra;meta.main",
    "dec": "pos.eq.dec;meta.main",
}
# Simple Cone Search 1.03 asks for these older words.
_CONE_SEARCH_UCDS = {"object_id": "ID_MAIN", "ra": "POS_EQ_RA_MAIN", "dec": "POS_EQ_DEC_MAIN"}


def to_bytes(frame: pd.DataFrame, kind: Format) -> bytes:
    if kind == "csv":
        return str(_as_text(frame).to_csv(index=False, lineterminator="\n")).encode()
    if kind == "json":
        text = frame.to_json(orient="records", double_precision=15, date_format="iso", indent=1)
        return f"{text}\n".encode()
    return bytes(frame.to_parquet(index=False)) if kind == "parquet" else to_votable(frame)


def _as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """An apostrophe keeps a spreadsheet from running text as a formula."""

    def guard(cell: object) -> object:
        return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell

    texts = frame.columns[[kind.kind == "O" for kind in frame.dtypes]]
    return frame.assign(**{name: frame[name].map(guard) for name in texts})


def to_votable(frame: pd.DataFrame, *, cone_search: bool = False) -> bytes:
    from astropy.io import votable
    from astropy.table import Table

    table = Table()
    for name, column in frame.items():
        is_number = column.dtype.kind in "fiub"
        table[name] = column.to_numpy() if is_number else column.fillna("").to_numpy(dtype=object)
        if not is_number:
            table[name] = table[name].astype(str)
    document = votable.from_table(table)
    for field in document.get_first_table().fields:
        if field.name in ("ra", "dec"):
            field.unit = "deg"
        if field.name in _UCDS:
            with warnings.catch_warnings(action="ignore"):  # astropy frowns on the older words
                field.ucd = (_CONE_SEARCH_UCDS if cone_search else _UCDS)[field.name]
        if cone_search and table[field.name].dtype.kind == "U":  # the same in every result
            field.datatype = "char" if field.name == "object_id" else "unicodeChar"
            field.arraysize = "*"
    body = io.BytesIO()
    document.to_xml(body)
    return body.getvalue()


def write(frame: pd.DataFrame, path: Path, kind: Format | None = None) -> None:
    """The format follows the file's suffix, and is CSV for any other."""
    try:
        path.write_bytes(to_bytes(frame, kind or _BY_SUFFIX.get(path.suffix.lower(), "csv")))
    except OSError as error:
        raise FluxbrokerError(f"cannot write {path}: {error.strerror}") from None


def write_parts(frames: Iterator[pd.DataFrame], path: Path) -> None:
    """As `write`, but a CSV file is never whole in memory. A failure leaves no part of it."""
    if path.suffix.lower() in _BY_SUFFIX:
        write(pd.concat(frames, ignore_index=True), path)
        return
    first = to_bytes(next(frames), "csv")  # by now the input has been read, and found sound
    try:
        with path.open("wb") as file:
            file.write(first)
            for frame in frames:
                file.write(to_bytes(frame, "csv").partition(b"\n")[2])
    except FluxbrokerError:
        path.unlink()
        raise
