"""Tables with one row per object."""

from collections.abc import Iterable, Iterator, Mapping

import pandas as pd

from broker.base.arrays import Floats
from broker.base.errors import FluxbrokerError
from broker.context.record import FACT_TYPES, FACTS, Context
from broker.tables.delimited import Rows, Table, read_rows


class Contexts(Mapping[str, Context]):
    """Each object's context, by its id. Held as columns, since PLAsTiCC has millions."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._ids = frame.index
        self._columns = {name: frame[name].to_numpy() for name in frame.columns}

    def __getitem__(self, object_id: str) -> Context:
        row = self._ids.get_loc(object_id)
        return Context.of(**{name: values[row] for name, values in self._columns.items()})

    def __iter__(self) -> Iterator[str]:
        return map(str, self._ids)

    def __len__(self) -> int:
        return len(self._ids)


def read_contexts(table: Table) -> Contexts:
    """Only the columns of `Context` are read, so no truth of a simulation can leak through."""
    return Contexts(one_row_per_object(map(_facts, read_rows(table)), table))


def _facts(rows: Rows) -> pd.DataFrame:
    frame = pd.DataFrame(index=rows.ids())
    for name, fact in FACTS.items():
        for column in filter(rows.__contains__, (name, *fact.also_named)):
            values = pd.Series(
                map(fact.usable, _cells(rows, column)), frame.index, FACT_TYPES[name]
            )
            frame[name] = frame[name].fillna(values) if name in frame else values
    return frame


def _cells(rows: Rows, column: str) -> Floats:
    if column == "ra":
        return rows.degrees("ra")
    return rows.degrees("dec") if column == "dec" else rows.numbers(column)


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
