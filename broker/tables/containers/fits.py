"""A FITS file's first table, which is mapped and then read some rows at a time."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from broker.base.errors import FluxbrokerError
from broker.tables.opening import NotSought, Stream, cut_short, on_disk, refusing
from broker.tables.rows import column_name
from broker.tables.sheet import CHUNK_ROWS, Header, Sheet, Sought, as_values, ready, rows_of

MAX_COLUMNS = 999  # in the standard


class FitsTable(NamedTuple):
    data: Any
    header: Header


@contextmanager
def table_in(stream: Stream, path: Path) -> Iterator[FitsTable]:
    from astropy.io import fits

    with on_disk(stream, path) as plain, ExitStack() as stack, refusing(path, fits.VerifyError):
        with warnings.catch_warnings(action="ignore"):  # of keywords that we don't read
            file = stack.enter_context(fits.open(plain))
            try:
                hdu = next(h for h in file if isinstance(h, fits.BinTableHDU | fits.TableHDU))
            except StopIteration:
                raise NotSought(f"{path} holds no table") from None
            except OSError:  # from seeking to where a header says that its data end
                raise FluxbrokerError(f"{path} is cut short or damaged") from None
            _check_size(hdu, plain.stat().st_size, path)
            units = {column_name(column.name): column.unit or "" for column in hdu.columns}
            header = Header(as_values(file[0].header) | as_values(hdu.header), units)
            table = FitsTable(hdu.data, header)
        yield table


def _check_size(hdu: Any, n_bytes: int, path: Path) -> None:
    """Before astropy makes room for what the header states."""
    n_rows, row_bytes, n_columns = (hdu.header[key] for key in ("NAXIS2", "NAXIS1", "TFIELDS"))
    if not 0 < n_columns <= MAX_COLUMNS:
        raise FluxbrokerError(f"{path} is damaged: it states {n_columns:,} columns")
    if not 0 <= n_rows * max(row_bytes, 1) <= n_bytes - hdu.fileinfo()["datLoc"]:
        raise cut_short(path, n_rows)


def frame_of(part: Any, names: Iterable[str]) -> pd.DataFrame:
    columns = {name: part[name] for name in names if part[name].ndim == 1}
    return pd.DataFrame({n: c.astype(c.dtype.newbyteorder("=")) for n, c in columns.items()})


def sheets(table: FitsTable, path: Path, sought: Sought) -> Iterator[Sheet]:
    data, names = table.data, sought.among(table.data.names)
    parts = (
        rows_of(frame_of(data[start : start + CHUNK_ROWS], names), path, sought, start + 1)
        for start in range(0, len(data), CHUNK_ROWS)
    )
    yield Sheet("FITS", map(ready, parts), table.header, len(data))
