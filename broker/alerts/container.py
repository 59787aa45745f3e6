"""Avro's container file, as ZTF sends in each message, read within the limits."""

import bz2
import io
import json
import lzma
import zlib
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import cramjam
from fastavro import schemaless_reader

from broker.alerts import limits
from broker.alerts.alert import Alert, Unreadable
from broker.alerts.packet import PacketReader

MAGIC = b"Obj\x01"
SYNC_BYTES = 16

_INFLATERS: dict[str, Callable[[], Any]] = {
    "gzip": lambda: zlib.decompressobj(31),
    "deflate": lambda: zlib.decompressobj(-15),
    "bzip2": bz2.BZ2Decompressor,
    "xz": lambda: lzma.LZMADecompressor(memlimit=2 * limits.MAX_DECOMPRESSED_BYTES),
}


def inflate(codec: str, data: bytes, room: int = limits.MAX_DECOMPRESSED_BYTES) -> bytes:
    try:
        if codec == "null":
            return data
        if codec == "snappy":
            data = data[:-4]  # a checksum follows
            if cramjam.snappy.decompress_raw_len(data) <= room:
                return bytes(cramjam.snappy.decompress_raw(data))
        elif codec not in _INFLATERS:
            raise Unreadable(f"the codec {codec[:20]!r} is not one of deflate, snappy, bzip2, xz")
        elif len(plain := _INFLATERS[codec]().decompress(data, room + 1)) <= room:
            return bytes(plain)
    except (zlib.error, lzma.LZMAError, OSError, EOFError, cramjam.DecompressionError):
        raise Unreadable(f"the {codec} data is damaged") from None
    mebibytes = limits.MAX_DECOMPRESSED_BYTES // 2**20
    raise Unreadable(f"the message decompresses to more than the limit of {mebibytes} MiB")


@lru_cache(maxsize=32)
def _reader(schema: bytes) -> PacketReader:
    if len(schema) > limits.MAX_SCHEMA_BYTES:
        raise Unreadable(f"the schema is over the limit of {limits.MAX_SCHEMA_BYTES:,} bytes")
    try:
        return PacketReader(json.loads(schema))
    except RecursionError:
        raise Unreadable(
            f"the schema nests deeper than the limit of {limits.MAX_SCHEMA_DEPTH}"
        ) from None
    except ValueError:
        raise Unreadable("the container's schema is not JSON") from None


def _next(stream: io.BytesIO, kind: Any) -> Any:
    try:
        return schemaless_reader(stream, kind, None)
    except (EOFError, ValueError, IndexError, OverflowError, StopIteration):
        raise Unreadable("the container is cut short or damaged") from None


def _blocks(stream: io.BytesIO, size: int, codec: str) -> Iterator[tuple[int, bytes]]:
    sync, room = stream.read(SYNC_BYTES), limits.MAX_DECOMPRESSED_BYTES
    while stream.tell() < size:
        count, block = _next(stream, "long"), _next(stream, "bytes")
        if stream.read(SYNC_BYTES) != sync:
            raise Unreadable("the container is cut short or damaged")
        block = inflate(codec, block, room)
        room -= len(block)
        yield count, block


def read_container(data: bytes) -> list[Alert]:
    stream = io.BytesIO(data)
    stream.seek(len(MAGIC))
    header = _next(stream, {"type": "map", "values": "bytes"})
    reader = _reader(header.get("avro.schema", b""))
    codec = header.get("avro.codec", b"null").decode(errors="replace")
    alerts: list[Alert] = []
    claimed = points = 0
    for count, block in _blocks(stream, len(data), codec):
        claimed += max(count, 1)
        if claimed > limits.MAX_ALERTS_PER_MESSAGE:
            raise Unreadable(
                f"the container has more than the limit of {limits.MAX_ALERTS_PER_MESSAGE:,} alerts"
            )
        at = 0
        for _ in range(count):
            alert, at = reader.read(block, at)
            alerts.append(alert)
            if (points := points + len(alert.curve)) > limits.MAX_POINTS_PER_MESSAGE:
                raise Unreadable(
                    f"the container has more than the limit of "
                    f"{limits.MAX_POINTS_PER_MESSAGE:,} points"
                )
        if at != len(block):
            raise Unreadable("a block of the container does not follow its schema")
    if not alerts:
        raise Unreadable("the container holds no alert")
    return alerts
