"""From a file's bytes to its tables. A container is told by its content, and not by its name."""

import io
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from broker.base.errors import FluxbrokerError
from broker.tables.containers import astronomical, fits, nested, snana, text
from broker.tables.opening import Stream, buffered, refusing, streams_in
from broker.tables.rows import tidy
from broker.tables.sheet import CHUNK_ROWS, Block, Sheet, Sought, ready, rows_of

# A path, a DataFrame, a dict of arrays, parsed JSON, or an astropy `Table`, which is slow to import
# and so goes unnamed.
TableLike: TypeAlias = pd.DataFrame | str | os.PathLike[str] | Any
OnProgress = Callable[[float], None]  # receives the fraction of a file that has been read

IN_MEMORY = "the table"
_JSON = re.compile(r'\s*(\[\s*[{\]]|\{\s*")')


def place_of(table: TableLike) -> str:
    return str(Path(table).expanduser()) if isinstance(table, str | os.PathLike) else IN_MEMORY


def sheets_of(
    table: TableLike, sought: Sought, on_progress: OnProgress | None = None
) -> Iterator[tuple[str, Sheet]]:
    """Each with its place. Read one before asking for the next."""
    if not isinstance(table, str | os.PathLike):
        yield IN_MEMORY, _in_memory(table, sought)
        return
    path = Path(place_of(table))

    def watched(sheet: Sheet, place: Path) -> Iterator[Block]:
        with refusing(place):
            for n_blocks, block in enumerate(sheet.blocks, start=1):
                yield block
                if on_progress and sheet.n_rows:
                    on_progress(min(n_blocks * CHUNK_ROWS / sheet.n_rows, 1))
                elif on_progress and raw.seekable():
                    on_progress(raw.tell() / path.stat().st_size)

    with refusing(path), buffered(io.FileIO(path)) as raw:
        for place, stream in streams_in(raw, path):
            for sheet in _sheets_in(stream, place, sought):
                yield str(place), sheet._replace(blocks=watched(sheet, place))


def _sheets_in(stream: Stream, path: Path, sought: Sought) -> Iterator[Sheet]:
    start = stream.peek().decode("utf-8-sig", errors="replace").replace("\r", "\n")
    if start.startswith("PAR1"):
        yield from nested.parquet_sheets(stream, path, sought)
    elif start.startswith("SIMPLE  ="):
        with fits.table_in(stream, path) as table:
            read = snana.fits_sheets if snana.is_fits(table) else fits.sheets
            yield from read(table, path, sought)
    elif _JSON.match(start):
        yield nested.json_sheet(stream, path, sought)
    elif snana.is_text(start):
        yield snana.text_sheet(stream, path)
    elif kind := astronomical.kind_of(start):
        yield astronomical.whole_sheet(stream, path, sought, kind)
    else:
        with io.TextIOWrapper(stream, encoding="utf-8-sig") as decoded:
            yield text.sheet(decoded, str(path), sought)


def _in_memory(table: TableLike, sought: Sought) -> Sheet:
    if isinstance(table, Mapping) and astronomical.has_astropy_columns(table):
        table = astronomical.table_of_columns(table, IN_MEMORY)
    elif isinstance(table, Mapping | list | tuple):
        return nested.parsed_sheet(table, IN_MEMORY, sought)
    if hasattr(table, "colnames"):
        return astronomical.sheet_of_table(table, IN_MEMORY, sought, "astropy")
    if not isinstance(table, pd.DataFrame):
        raise FluxbrokerError(
            "give a path, a DataFrame, an astropy Table, a dict of arrays or a list of records, "
            f"and not a {type(table).__name__}"
        )
    table = nested.flattened(table)
    if any(name is not None and name not in table.columns for name in table.index.names):
        table = table.reset_index()
    rows = rows_of(table[sought.among(table.columns)], IN_MEMORY, sought)
    rows = tidy(IN_MEMORY, rows.frame, "object_id") if "object_id" in rows else rows
    return Sheet("pandas", iter([ready(rows)]))
