"""Parquet and FITS tables, a few columns and some rows at a time."""

from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from broker.base.errors import FluxbrokerError
from broker.tables.delimited import OnProgress, Rows, column_name

CHUNK_ROWS = 200_000

_Parts = Iterator[tuple[pd.DataFrame, int]]  # each with the number of rows in the whole table


def _parquet(path: Path, wanted: Collection[str]) -> _Parts:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path, pre_buffer=False, buffer_size=2**20) as file:
        names = [name for name in file.schema_arrow.names if column_name(name) in wanted]
        for batch in file.iter_batches(CHUNK_ROWS, columns=names):
            yield batch.to_pandas(ignore_metadata=True), file.metadata.num_rows


def _fits(path: Path, wanted: Collection[str]) -> _Parts:
    from astropy.io import fits

    with fits.open(path) as file:  # mapped, not read
        table = next(
            (hdu for hdu in file if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)), None
        )
        if table is None:
            raise FluxbrokerError(f"{path} holds no table")
        names = [name for name in table.columns.names if column_name(name) in wanted]
        for start in range(0, len(table.data), CHUNK_ROWS):
            yield fits_frame(table.data[start : start + CHUNK_ROWS], names), len(table.data)


def fits_frame(part: Any, names: Iterable[str]) -> pd.DataFrame:
    return pd.DataFrame({n: part[n].astype(part[n].dtype.newbyteorder("=")) for n in names})


_READERS = {".parquet": _parquet, ".fits": _fits, ".fit": _fits}


def is_binary(path: Path) -> bool:
    return path.suffix.lower() in _READERS


def read_columns(
    path: Path,
    wanted: Collection[str],
    check_length: Callable[[int], None],
    on_progress: OnProgress | None = None,
) -> Iterator[Rows]:
    done = 0
    try:
        for frame, n_rows in _READERS[path.suffix.lower()](path, wanted):
            check_length(n_rows)
            frame.index += done + 1
            done += len(frame)
            yield Rows(str(path), frame.rename(columns=column_name))
            if on_progress:
                on_progress(done / n_rows)
    except (OSError, ValueError, TypeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise FluxbrokerError(f"cannot read {path}: {cause}") from None
