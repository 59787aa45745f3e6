"""From a catalogue's rows to the flat tables that `classify` reads.

Each row is one object, whatever its id, so in these tables an object goes by its row's number.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from broker.archive.layout import Layout, Nest
from broker.base.arrays import Ints
from broker.base.errors import FluxbrokerError
from broker.tables.sheet import CHUNK_ROWS

MOST_OBJECTS = 1_000  # in a chunk
_VISIT = ["object_id", "visit"]
_TIME = "midpointmjdtai"


def chunks_of(objects: pa.Table, layout: Layout) -> Iterator[pa.Table]:
    """Small enough to flatten. Each ends where a nested table passes about `CHUNK_ROWS` points."""
    for start in range(0, len(objects), MOST_OBJECTS):
        some = objects.slice(start, MOST_OBJECTS)
        counts = np.max([_lengths(_lists(some, nest)[0]) for nest in layout.nests], axis=0)
        _, starts = np.unique((np.cumsum(counts) - counts) // CHUNK_ROWS, return_index=True)
        for first, stop in zip(starts, [*starts[1:], len(some)], strict=True):
            yield some.slice(first, stop - first)


def metadata_of(objects: pa.Table, layout: Layout) -> pd.DataFrame:
    columns = {field.name: objects[field.stored_as] for field in layout.facts}
    return _frame(columns).assign(object_id=np.arange(len(objects)))


def points_of(objects: pa.Table, layout: Layout) -> dict[str, pd.DataFrame]:
    """A table for each nest that has points, by the nest's name."""
    tables = {nest.name: _flat(objects, nest) for nest in layout.nests}
    tables = {name: table for name, table in tables.items() if len(table)}
    _give_each_visit_one_time([table for table in tables.values() if {*_VISIT, _TIME} <= {*table}])
    return tables


def _lists(objects: pa.Table, nest: Nest) -> list[pa.ChunkedArray]:
    """One for each field, or for a list of structs just that."""
    if nest.shape == "list":
        return [objects[nest.name]]
    if nest.shape == "struct":
        return [pc.struct_field(objects[nest.name], [field.stored_as]) for field in nest.fields]
    return [objects[field.stored_as] for field in nest.fields]


def _lengths(lists: pa.ChunkedArray) -> Ints:
    return np.asarray(pc.list_value_length(lists).fill_null(0), dtype=np.int64)


def _flat(objects: pa.Table, nest: Nest) -> pd.DataFrame:
    lists = _lists(objects, nest)
    lengths = _lengths(lists[0])
    if not all(np.array_equal(lengths, _lengths(other)) for other in lists[1:]):
        raise FluxbrokerError(f"its lists in {nest.name} differ in length")
    values = [pc.list_flatten(one) for one in lists]
    if nest.shape == "list":
        values = [pc.struct_field(values[0], [field.stored_as]) for field in nest.fields]
    owners = np.repeat(np.arange(len(objects)), lengths)
    columns = {field.name: column for field, column in zip(nest.fields, values, strict=True)}
    columns |= {field.name: objects[field.stored_as].take(owners) for field in nest.shared}
    return _frame(columns).assign(object_id=owners)


def _frame(columns: dict[str, pa.ChunkedArray]) -> pd.DataFrame:
    return pa.table(columns).to_pandas(integer_object_nulls=True, use_threads=False)


def _give_each_visit_one_time(tables: list[pd.DataFrame]) -> None:
    """Rubin measures a detection again as a forced source, and dates that from another table.

    A light curve keeps one point for each time and band, so the two times must agree to the bit.
    """
    if len(tables) < 2:
        return
    first, *others = sorted(tables, key=len)
    known = first[[*_VISIT, _TIME]].dropna().drop_duplicates(_VISIT)
    for table in others:
        times = table[_VISIT].merge(known, on=_VISIT, how="left")[_TIME]
        table[_TIME] = times.fillna(table[_TIME])
