"""Write a table that comes in parts, without ever holding the whole."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from broker.base.errors import FluxbrokerError
from broker.tables.export import Format, format_of, to_bytes, to_votable, with_plain_types

_ROWS_START, _ROWS_END = b"<TABLEDATA>", b"</TABLEDATA>"


def in_parts(frames: Iterable[pd.DataFrame], kind: Format) -> Iterator[bytes]:
    """The frames have the same columns, and only a lone one may be empty."""
    return {"csv": _csv, "json": _json, "parquet": _parquet, "votable": _votable}[kind](frames)


def _csv(frames: Iterable[pd.DataFrame]) -> Iterator[bytes]:
    for number, frame in enumerate(frames):
        text = to_bytes(frame, "csv")
        yield text.partition(b"\n")[2] if number else text


def _json(frames: Iterable[pd.DataFrame]) -> Iterator[bytes]:
    for number, frame in enumerate(frames):
        yield (b"," if number else b"[") + to_bytes(frame, "json").strip()[1:-1].rstrip()
    yield b"\n]\n"


def _votable(frames: Iterable[pd.DataFrame]) -> Iterator[bytes]:
    ending = b""
    for number, frame in enumerate(frames):
        rows, mark, rest = to_votable(frame).partition(_ROWS_END)
        ending = mark + rest
        yield rows.partition(_ROWS_START)[2] if number else rows
    yield ending


def _parquet(frames: Iterable[pd.DataFrame]) -> Iterator[bytes]:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    written, writer = io.BytesIO(), None
    for frame in frames:
        table = pa.Table.from_pandas(with_plain_types(frame), preserve_index=False)
        writer = writer or ParquetWriter(written, table.schema)
        writer.write_table(table)
        yield written.getvalue()
        written.seek(0)
        written.truncate()
    if writer:
        writer.close()
    yield written.getvalue()


def write_parts(frames: Iterable[pd.DataFrame], path: Path, kind: Format | None = None) -> None:
    """A failure leaves no part of the file."""
    parts = in_parts(frames, kind or format_of(path))
    first = next(parts)  # by now the input has been read, and found sound
    try:
        with path.open("wb") as file:
            file.write(first)
            file.writelines(parts)
    except FluxbrokerError:
        path.unlink()
        raise
