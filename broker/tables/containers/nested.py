"""Parquet and JSON, in which a record may be a point, an alert packet or a whole object."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from broker.base.errors import FluxbrokerError
from broker.context import fink, lasair
from broker.tables.opening import NotSought, Stream, cut_short, on_disk, refusing, whole_text
from broker.tables.rows import column_name
from broker.tables.sheet import (
    CHUNK_ROWS,
    Block,
    Header,
    Sheet,
    Sought,
    as_values,
    check_cells,
    one_block,
    ready,
    rows_of,
)

PACKETS_PER_BLOCK = 500

_TRIGGERS = ("candidate", "diaSource")
# The lists of points in a packet, and in Lasair's and ALeRCE's objects.
_HISTORIES = (
    *("prv_candidates", "fp_hists", "prvDiaSources", "prvDiaForcedSources"),
    *("candidates", "forcedphot", "diaSourcesList", "diaForcedSourcesList"),
    *("detections", "non_detections", "forced_photometry", "photometry"),
)
_POINTS = (*_TRIGGERS, *_HISTORIES)
# What a record says of all its points. A dot marks a field of a record within it.
_SHARED = (
    *("objectId", "oid", "diaObjectId", "diaObject.nDiaSources", "diaObject.firstDiaSourceMjdTai"),
    *fink.FIELDS,
)
_HOLDERS = {path.partition(".")[0] for path in _SHARED}
_SURROGATE = re.compile(r"\\u[dD]")

Record = Mapping[str, Any]


def is_nested(record: Record) -> bool:
    """A catalogue's `detections` may be only a count."""
    has_trigger = any(isinstance(record.get(name), dict) for name in _TRIGGERS)
    return has_trigger or any(isinstance(record.get(n), list | np.ndarray) for n in _HISTORIES)


def are_records(items: Sequence[Any]) -> bool:
    """Whether a list holds one table's points or packets, and not several tables."""

    def is_record(item: Any) -> bool:
        if not isinstance(item, Mapping) or "data" in item:
            return False
        n_columns = sum(map(pd.api.types.is_list_like, item.values()))
        return is_nested(item) or 2 * n_columns < len(item)

    return bool(items) and all(map(is_record, items))


def flattened(frame: pd.DataFrame) -> pd.DataFrame:
    """A DataFrame of packets, as one of points."""
    may_nest = frame.loc[:, frame.columns.isin(_POINTS)]
    if may_nest.empty or not any(map(is_nested, may_nest.to_dict("records"))):
        return frame
    return points_frame(frame.to_dict("records"))


def parquet_sheets(stream: Stream, path: Path, sought: Sought) -> Iterator[Sheet]:
    from pyarrow.parquet import ParquetFile

    with (
        on_disk(stream, path) as plain,
        ParquetFile(plain, pre_buffer=False, buffer_size=2**20) as file,
    ):
        header = _parquet_header(file.schema_arrow.metadata or {}, path)
        if any(field.name in _POINTS and field.type.num_fields for field in file.schema_arrow):
            yield Sheet("Parquet", _blocks(_packet_frames(file, path), path, sought), header)
        else:
            batches = _batches(file, CHUNK_ROWS, sought.among(file.schema_arrow.names), path)
            frames = (b.to_pandas(ignore_metadata=True, integer_object_nulls=True) for b in batches)
            yield Sheet("Parquet", _blocks(frames, path, sought), header, file.metadata.num_rows)


def _batches(file: Any, size: int, names: list[str], path: Path) -> Iterator[Any]:
    n_stated, n_read = file.metadata.num_rows, 0
    for batch in file.iter_batches(size, columns=names) if names else ():
        n_read += len(batch)
        yield batch
    if names and n_read != n_stated:
        raise cut_short(path, n_stated)


def _packet_frames(file: Any, path: Path) -> Iterator[pd.DataFrame]:
    """Without the cutouts."""
    names = [n for n in file.schema_arrow.names if n in (*_POINTS, *_HOLDERS)]
    for batch in _batches(file, PACKETS_PER_BLOCK, names, path):
        yield points_frame(batch.to_pylist())


def _blocks(frames: Iterator[pd.DataFrame], path: Path, sought: Sought) -> Iterator[Block]:
    line = 1
    for frame in frames:
        yield ready(rows_of(frame, path, sought, line))
        line += len(frame)


def _parquet_header(metadata: Mapping[bytes, bytes], path: Path) -> Header:
    """astropy keeps a table's units and header there, as ECSV does."""
    if b"table_meta_yaml" not in metadata:
        return Header()
    from astropy.table.meta import YamlParseError, get_header_from_yaml

    with refusing(path, YamlParseError):
        stored = get_header_from_yaml(metadata[b"table_meta_yaml"].decode().splitlines())
    values = as_values(stored.get("meta", {}))
    return Header(values, {column_name(c["name"]): c.get("unit", "") for c in stored["datatype"]})


def json_sheet(stream: Stream, path: Path, sought: Sought) -> Sheet:
    text = whole_text(stream, path)
    try:
        document = json.loads(text)
        if _SURROGATE.search(text):  # half of a pair is no character, and cannot be written
            json.dumps(document, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise FluxbrokerError(f"{path} is not valid JSON: {error}") from None
    return parsed_sheet(document, path, sought)


def parsed_sheet(document: Any, path: Path | str, sought: Sought) -> Sheet:
    """From what `json.loads` gives, or from a dict of arrays."""
    header = Header()
    if isinstance(document, Mapping) and "data" in document:  # sncosmo's, and SkyPortal's API's
        meta = document.get("meta")
        header = Header(as_values(meta) if isinstance(meta, dict) else {})
        document = document["data"]
    try:
        frame = _frame(document)
    except (ValueError, TypeError, AttributeError):
        raise NotSought(
            f"{path} holds no table: give a list of records, or a list for each column"
            ", all of one length"
        ) from None
    return Sheet("JSON", one_block(frame, path, sought), header)


def _frame(document: Any) -> pd.DataFrame:
    document = dict(document) if isinstance(document, Mapping) else list(document)
    records = [document] if isinstance(document, dict) else document
    if any(map(is_nested, records)):
        return points_frame(records)
    if isinstance(document, list):
        return _of_records(document)
    if all(isinstance(column, dict) for column in document.values()):  # as pandas writes them
        return _of_records([*document.values()]).T.set_axis(list(document), axis="columns")
    return pd.DataFrame(document, dtype=object)


def _of_records(records: list[Record]) -> pd.DataFrame:
    check_cells(len(records), len({name for record in records for name in record}), "the table")
    return pd.DataFrame(records, dtype=object)  # long ids keep their digits


def points_frame(records: list[Record]) -> pd.DataFrame:
    """A row for each point of each record, with what the record says of its object."""
    rows = []
    for record in records:
        shared = _shared_by(record) | lasair.facts_in(record)
        points = [record[name] for name in _TRIGGERS if record.get(name)]
        for name in _HISTORIES:
            points += list(record[name]) if record.get(name) is not None else []
        rows += [point | shared for point in points]
    frame = _of_records(rows)
    if "diaObjectId" in frame:  # a solar-system source belongs to no object
        frame = frame[frame["diaObjectId"].notna() & (frame["diaObjectId"] != 0)]
    return frame.drop(columns="decl") if {"dec", "decl"} <= set(frame.columns) else frame


def _shared_by(record: Record) -> dict[str, Any]:
    shared = {}
    for path in _SHARED:
        holder, _, name = path.rpartition(".")
        within = (record.get(holder) or {}) if holder else record
        if within.get(name) is not None:
            shared[path.replace("xm.", "xm_") if holder == "xm" else name] = within[name]
    return shared
