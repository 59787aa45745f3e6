"""Parquet and JSON, in which a record may be a point, an alert packet or a whole object."""

import io
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from broker.base.errors import FluxbrokerError
from broker.tables.binary import CHUNK_ROWS
from broker.tables.containers import lasair
from broker.tables.delimited import column_name
from broker.tables.opening import NotLightCurves, Stream, whole, whole_text
from broker.tables.sheet import Block, Header, Sheet, one_block, ready, rows_of

PACKETS_PER_BLOCK = 500

_TRIGGERS = ("candidate", "diaSource")
# The lists of points in a packet, and in Lasair's and ALeRCE's objects.
_HISTORIES = (
    *("prv_candidates", "fp_hists", "prvDiaSources", "prvDiaForcedSources"),
    *("candidates", "forcedphot", "diaSourcesList", "diaForcedSourcesList"),
    *("detections", "non_detections", "forced_photometry", "photometry"),
)
# What a record says of all its points, and the records within it that say more.
_SHARED = ("objectId", "oid", "diaObjectId", "cdsxmatch", "tns")
_INNER = {
    "diaObject": ("nDiaSources", "firstDiaSourceMjdTai"),
    "xm": ("simbad_otype", "tns_fullname", "tns_type"),
}

Record = Mapping[str, Any]


def is_nested(names: Any) -> bool:
    return any(name in names for name in (*_TRIGGERS, *_HISTORIES))


def parquet_sheets(stream: Stream, path: Path) -> Iterator[Sheet]:
    from pyarrow.parquet import ParquetFile

    def blocks(file: Any) -> Iterator[Block]:
        names, line = file.schema_arrow.names, 1
        is_packets = is_nested(names)
        if is_packets:  # and so without the cutouts
            names = [n for n in names if n in (*_TRIGGERS, *_HISTORIES, *_SHARED, *_INNER)]
        for batch in file.iter_batches(
            PACKETS_PER_BLOCK if is_packets else CHUNK_ROWS, None, names
        ):
            if is_packets:
                frame = points_frame(batch.to_pylist())
            else:
                frame = batch.to_pandas(ignore_metadata=True, integer_object_nulls=True)
            yield ready(rows_of(frame, path, line))
            line += len(frame)

    source = stream if isinstance(stream.raw, io.FileIO) else io.BytesIO(whole(stream, path))
    try:
        file = ParquetFile(source, pre_buffer=False, buffer_size=2**20)
    except ValueError as error:
        raise FluxbrokerError(f"cannot read {path}: {error}") from None
    yield Sheet("Parquet", blocks(file), _parquet_header(file.schema_arrow.metadata or {}))


def _parquet_header(metadata: Mapping[bytes, bytes]) -> Header:
    """astropy keeps a table's units and header there, as ECSV does."""
    if b"table_meta_yaml" not in metadata:
        return Header()
    from astropy.table.meta import get_header_from_yaml

    stored = get_header_from_yaml(metadata[b"table_meta_yaml"].decode().splitlines())
    values = {column_name(key): str(value) for key, value in stored.get("meta", {}).items()}
    return Header(values, {column_name(c["name"]): c.get("unit", "") for c in stored["datatype"]})


def json_sheets(stream: Stream, path: Path) -> Iterator[Sheet]:
    try:
        document = json.loads(whole_text(stream, path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise FluxbrokerError(f"{path} is not valid JSON: {error}") from None
    header = Header()
    if isinstance(document, dict) and "data" in document:  # sncosmo's, and SkyPortal's API's
        meta = document.get("meta")
        header = Header({column_name(k): str(v) for k, v in meta.items()} if meta else {})
        document = document["data"]
    try:
        frame = _frame(document)
    except (ValueError, TypeError, AttributeError):
        raise NotLightCurves(f"{path} holds no list of points in a known layout") from None
    yield Sheet("JSON", one_block(frame, path), header)


def _frame(document: Any) -> pd.DataFrame:
    records = [document] if isinstance(document, dict) else document
    if any(map(is_nested, records)):
        return points_frame(records)
    return pd.DataFrame(document, dtype=object)  # records or columns; long ids keep their digits


def points_frame(records: list[Record]) -> pd.DataFrame:
    """A row for each point of each record, with what the record says of its object."""
    rows = []
    for record in records:
        shared = {name: record[name] for name in _SHARED if record.get(name) is not None}
        for inner, names in _INNER.items():
            prefix = "xm_" if inner == "xm" else ""
            own = record.get(inner) or {}
            shared |= {prefix + name: own[name] for name in names if name in own}
        shared |= lasair.facts_of(record)
        points = [record[name] for name in _TRIGGERS if record.get(name)]
        for name in _HISTORIES:
            points += list(record[name]) if record.get(name) is not None else []
        rows += [point | shared for point in points]
    frame = pd.DataFrame(rows, dtype=object)
    if "diaObjectId" in frame:  # a solar-system source belongs to no object
        frame = frame[frame["diaObjectId"].notna() & (frame["diaObjectId"] != 0)]
    return frame.drop(columns="decl") if {"dec", "decl"} <= set(frame.columns) else frame
