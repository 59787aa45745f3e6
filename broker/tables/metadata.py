"""Tables with one row per object."""

from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from typing import Any

import pandas as pd

from broker.base.errors import FluxbrokerError
from broker.context.record import (
    AGN,
    FACT_TYPES,
    FACTS,
    FROM_SURVEY,
    FROM_USER,
    PLASTICC_FACTS,
    STAR,
    Context,
)
from broker.photometry.times import JD_MINUS_MJD, TAI_MINUS_UTC_DAYS
from broker.tables.delimited import Rows, Table, read_rows

_ONLY_PLASTICC_HAS = ("ddf", "ddf_bool", "distmod")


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
    columns = {name: values for name in FACTS if (values := _fact(rows, name)) is not None}
    frame = pd.DataFrame(columns, index=rows.frame.index)
    if "redshift" in frame:
        frame["redshift_source"] = _redshift_sources(rows, frame)
    is_plasticc = "hostgal_photoz" in rows and any(column in rows for column in _ONLY_PLASTICC_HAS)
    if is_plasticc and "simulated" not in rows:
        frame = frame.assign(**PLASTICC_FACTS)
    return frame.set_axis(rows.ids())


def _fact(rows: Rows, name: str) -> pd.Series | None:
    """From the first of its columns in which a row has a usable value."""
    names = name, *FACTS[name].also_named
    columns = [_usable(rows, column, name) for column in names if column in rows]
    return (
        reduce(lambda first, other: first.where(first.notna(), other), columns) if columns else None
    )


def _usable(rows: Rows, column: str, name: str) -> pd.Series:
    values = map(FACTS[name].usable, _cells(rows, column, FACT_TYPES[name]))
    usable = pd.Series(values, rows.frame.index, object if FACT_TYPES[name] is str else float)
    if name == "known_kind":
        is_given = rows.text(column).map(FACTS["known_as"].usable).notna()
        rows.refuse(is_given & usable.isna(), column, f"is neither {STAR} nor {AGN}")
    return usable


def _cells(rows: Rows, column: str, kind: type) -> Iterable[Any]:
    if column in ("ra", "dec"):
        return rows.degrees("ra" if column == "ra" else "dec")
    if column == "jdstarthist":
        return rows.numbers(column) - JD_MINUS_MJD + TAI_MINUS_UTC_DAYS
    if kind is float:
        return rows.numbers(column)
    cells: Iterable[Any] = rows.flags(column) if kind is bool else rows.text(column)
    return cells


def _redshift_sources(rows: Rows, facts: pd.DataFrame) -> pd.Series:
    """Unless the table says, a `redshift` is the user's, and a `hostgal_photoz` the survey's."""
    sources = pd.Series(FROM_SURVEY, facts.index, object)
    if "redshift" in rows:
        sources[_usable(rows, "redshift", "redshift").notna()] = FROM_USER
    if "redshift_source" in facts:
        sources = facts["redshift_source"].where(facts["redshift_source"].notna(), sources)
    return sources.where(facts["redshift"].notna(), None)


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
