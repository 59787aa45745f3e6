"""Avro's container file, as ZTF sends in each message, read within the limits."""

import bz2
import io
import json
import lzma
import zlib
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import IO, Any

import cramjam
from fastavro import parse_schema, schemaless_reader, schemaless_writer

from broker.alerts import limits
from broker.alerts.alert import Unreadable
from broker.alerts.fields import Walked
from broker.alerts.packet import PacketReader

MAGIC = b"Obj\x01"
SYNC_BYTES = 16

_HEADER: Any = parse_schema({"type": "map", "values": "bytes"})
_TWO_LONGS_BYTES = 20  # at most: a block starts with its count and its size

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


def wrapped(schema: bytes, body: bytes) -> bytes:
    """A container of one record, which is neither read nor checked."""
    file, sync = io.BytesIO(), bytes(SYNC_BYTES)
    file.write(MAGIC)
    schemaless_writer(file, _HEADER, {"avro.schema": schema})
    file.write(sync)
    schemaless_writer(file, "long", 1)
    schemaless_writer(file, "bytes", body)
    file.write(sync)
    return file.getvalue()


def split(file: IO[bytes]) -> Iterator[bytes]:
    """A file that is too large for one message, as a container for each of its blocks."""
    start = io.BytesIO(file.read(limits.MAX_MESSAGE_BYTES))
    start.seek(len(MAGIC))
    _next(start, _HEADER)
    header = start.getvalue()[: start.tell() + SYNC_BYTES]
    file.seek(len(header))
    while lengths := file.read(_TWO_LONGS_BYTES):
        stream = io.BytesIO(lengths)
        _, size = _next(stream, "long"), _next(stream, "long")
        if not 0 <= size <= limits.MAX_MESSAGE_BYTES:
            mebibytes = limits.MAX_MESSAGE_BYTES // 2**20
            raise Unreadable(f"a block is damaged, or over the limit of {mebibytes} MiB")
        file.seek(-len(lengths), io.SEEK_CUR)
        block = file.read(stream.tell() + size + SYNC_BYTES)
        if not block.endswith(header[-SYNC_BYTES:]):
            raise Unreadable("the container is cut short or damaged")
        yield header + block


def walk_container(data: bytes) -> list[Walked]:
    stream = io.BytesIO(data)
    stream.seek(len(MAGIC))
    header = _next(stream, _HEADER)
    reader = _reader(header.get("avro.schema", b""))
    codec = header.get("avro.codec", b"null").decode(errors="replace")
    packets: list[Walked] = []
    claimed = points = 0
    for count, block in _blocks(stream, len(data), codec):
        claimed += max(count, 1)
        if claimed > limits.MAX_ALERTS_PER_MESSAGE:
            raise Unreadable(
                f"the container has more than the limit of {limits.MAX_ALERTS_PER_MESSAGE:,} alerts"
            )
        at = 0
        for _ in range(count):
            packet, at = reader.walk(block, at)
            packets.append(packet)
            if (points := points + len(packet.rows)) > limits.MAX_POINTS_PER_MESSAGE:
                raise Unreadable(
                    f"the container has more than the limit of "
                    f"{limits.MAX_POINTS_PER_MESSAGE:,} points"
                )
        if at != len(block):
            raise Unreadable("a block of the container does not follow its schema")
    if not packets:
        raise Unreadable("the container holds no alert")
    return packets
