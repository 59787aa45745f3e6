"""Tables with one row per object."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from broker.base.errors import FluxbrokerError
from broker.photometry.units import MAX_REDSHIFT
from broker.tables.delimited import Rows, Table, read_rows


def read_metadata(table: Table) -> pd.DataFrame:
    """`redshift`, `ra` and `dec` by object id, NaN where unknown.

    A `redshift` column outranks `hostgal_photoz`. No other column is read, so nothing that a
    simulation knows and a survey doesn't can leak through here.
    """
    return one_row_per_object(map(_select, read_rows(table)), table)


def _select(rows: Rows) -> pd.DataFrame:
    frame = pd.DataFrame(np.nan, index=rows.ids(), columns=["redshift", "ra", "dec"])
    for column in ("hostgal_photoz", "redshift"):
        if column in rows:
            values = rows.numbers(column)
            usable = (values > 0) & (values <= MAX_REDSHIFT)
            frame["redshift"] = np.where(usable, values, frame["redshift"])
    for column in ("ra", "dec"):
        # Classifying needs no position, so one in another notation is left out, not refused.
        if column in rows and not rows.text(column).str.contains(r"\d[:hd ]\s*\d").any():
            frame[column] = rows.numbers(column)
    return frame


def one_row_per_object(frames: Iterable[pd.DataFrame], table: Table) -> pd.DataFrame:
    """Join chunks indexed by object id. A repeated row is fine; a contradicting one is not."""
    source = "the table" if isinstance(table, pd.DataFrame) else table
    parts = [frame for frame in frames if len(frame)]
    if not parts:
        raise FluxbrokerError(f"{source} has a header but no rows")
    frame = pd.concat(parts).rename_axis("object_id").reset_index().drop_duplicates()
    repeated = frame["object_id"][frame["object_id"].duplicated()]
    if len(repeated):
        raise FluxbrokerError(f"{source} gives object {repeated.iloc[0]} two different rows")
    return frame.set_index("object_id")
