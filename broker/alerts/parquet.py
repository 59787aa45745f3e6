"""Packets in Parquet, as Fink's data transfer writes them. Each row becomes an Avro message.

So they are read by the same code as the stream, and one that fails is an ordinary dead letter.
"""

import io
import json
from collections.abc import Iterator
from itertools import count
from typing import IO, Any

import fastavro
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from broker.alerts import container, limits
from broker.alerts.alert import Unreadable
from broker.alerts.plan import Path, Schema
from broker.alerts.surveys import rubin, ztf

ROWS_AT_ONCE = 16

_SURVEYS = (rubin.SURVEY, ztf.SURVEY)
# A list that is empty in every row may have been saved as a column of nulls, without its fields.
_WANTED = {path for survey in _SURVEYS for path in (*survey.wanted.head, *survey.wanted.groups)} | {
    f"{group}.{column}"
    for survey in _SURVEYS
    for group in survey.wanted.groups
    for column in survey.wanted.columns
}
_LIST_LEVELS = {"list", "element", "item", "array", "bag", "array_element"}  # by various writers
_PRIMITIVES = (
    (pa.types.is_boolean, "boolean"),
    (pa.types.is_integer, "long"),
    (pa.types.is_floating, "double"),
    (pa.types.is_string, "string"),
    (pa.types.is_large_string, "string"),
    (pa.types.is_binary, "bytes"),
    (pa.types.is_large_binary, "bytes"),
    (pa.types.is_null, "null"),
)
_IDS = {"candid", "diaSourceId", "diaObjectId"}


class NoPackets(Unreadable):
    """The file is a table of some other kind."""


def packets(file: IO[bytes]) -> Iterator[bytes]:
    try:
        yield from _packets(ParquetFile(file, pre_buffer=False, buffer_size=2**20))
    except (pa.ArrowException, ValueError, OverflowError) as error:
        raise Unreadable(str(error)[:200]) from None


def _packets(parquet: Any) -> Iterator[bytes]:
    leaves = {_path(column.path): column.path for column in parquet.schema}
    if not any(survey.needs.likeness(leaves) for survey in _SURVEYS):
        raise NoPackets(
            "it holds no whole alerts: choose the full packet in Fink's data transfer, "
            "or give a table of points to `classify` or `replay`"
        )
    columns = [leaf for path, leaf in leaves.items() if path in _WANTED]
    _check_sizes(parquet.metadata, set(columns))
    for batch in parquet.iter_batches(ROWS_AT_ONCE, columns=columns, use_threads=False):
        if batch.nbytes > ROWS_AT_ONCE * limits.MAX_MESSAGE_BYTES:
            raise Unreadable(f"an alert is over the limit of {limits.MAX_MESSAGE_BYTES >> 20} MiB")
        schema = _avro_type(pa.struct(batch.schema), "", count())
        text, parsed = json.dumps(schema).encode(), fastavro.parse_schema(schema)
        for row in range(len(batch)):
            (record,) = _checked(batch.slice(row, 1)).to_pylist()
            fastavro.schemaless_writer(body := io.BytesIO(), parsed, record)
            yield container.wrapped(text, body.getvalue())


def _path(leaf: str) -> Path:
    return ".".join(name for name in leaf.split(".") if name not in _LIST_LEVELS)


def _check_sizes(metadata: Any, columns: set[str]) -> None:
    """A run of equal values takes no room in the file, so its size says nothing."""
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        chunks = map(group.column, range(group.num_columns))
        wanted = [chunk for chunk in chunks if chunk.path_in_schema in columns]
        n_bytes = sum(chunk.total_uncompressed_size for chunk in wanted)
        n_points = max(chunk.num_values for chunk in wanted)
        if n_bytes > limits.MAX_PARQUET_GROUP_BYTES or n_points > limits.MAX_PARQUET_GROUP_POINTS:
            raise Unreadable(
                f"a row group is over the limit of {limits.MAX_PARQUET_GROUP_BYTES >> 30} GiB "
                f"or {limits.MAX_PARQUET_GROUP_POINTS:,} points"
            )


def _checked(row: Any) -> Any:
    """Before its points become Python's objects, which are many times larger."""
    lists = (column for column in row.columns if _is_list(column.type))
    if sum(len(column.flatten()) for column in lists) > limits.MAX_POINTS_PER_ALERT:
        raise Unreadable(
            f"an alert has more than the limit of {limits.MAX_POINTS_PER_ALERT:,} points"
        )
    return row


def _is_list(kind: Any) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


def _or_null(avro_type: Schema) -> Schema:
    return avro_type if avro_type == "null" else ["null", avro_type]


def _avro_type(kind: Any, name: str, numbers: Iterator[int]) -> Schema:
    if pa.types.is_struct(kind):
        fields = [
            {"name": field.name, "type": _or_null(_avro_type(field.type, field.name, numbers))}
            for field in kind
        ]
        return {"type": "record", "name": f"record{next(numbers)}", "fields": fields}
    if _is_list(kind):
        return {"type": "array", "items": _or_null(_avro_type(kind.value_type, name, numbers))}
    if pa.types.is_dictionary(kind):
        return _avro_type(kind.value_type, name, numbers)
    if name in _IDS and pa.types.is_floating(kind):
        raise Unreadable(f"{name} was saved as a floating-point number, which loses digits")
    for is_of_kind, avro in _PRIMITIVES:
        if is_of_kind(kind):
            return avro
    raise Unreadable(f"{name} has the type {kind}, which no alert has there")
