"""An Avro writer for the few types in our own schemas, which writes a column of values at a time.

It gives the bytes that fastavro does. That looks at the schema for each value, and tries each
branch of a union in turn, which costs a worker more than the network does.
"""

import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain, islice
from numbers import Real
from operator import itemgetter
from typing import Any

from broker.alerts.plan import Schema

Writer = Callable[[Sequence[Any]], list[bytes]]  # gives the bytes of each value

_END_OF_BLOCKS, _NULL_BRANCH, _OTHER_BRANCH = b"\0", b"\0", b"\2"
_FLOAT_CODES = {"float": "f", "double": "d"}
_PYTHON_TYPES: dict[str, Any] = {"boolean": bool, "double": float | Real, "string": str}


@lru_cache(maxsize=1024)
def _long(number: int) -> bytes:
    rest, sevens = (number << 1) ^ (number >> 63), []
    while rest > 0x7F:
        sevens.append(rest & 0x7F | 0x80)
        rest >>= 7
    return bytes((*sevens, rest))


@lru_cache(maxsize=1024)
def _string(text: str) -> bytes:
    return _long(len(data := text.encode())) + data


_PRIMITIVES: dict[str, Callable[[Any], bytes]] = {
    "int": _long,
    "long": _long,
    "string": _string,
    "boolean": struct.Struct("?").pack,
    **{name: struct.Struct(f"<{code}").pack for name, code in _FLOAT_CODES.items()},
}


def writer_of(schema: Schema) -> Writer:
    """A timestamp is given as its number. A value is not checked against its type."""
    if isinstance(schema, str):
        return lambda values: list(map(_PRIMITIVES[schema], values))
    if isinstance(schema, list):
        return _optional(writer_of(schema[1])) if schema[0] == "null" else _union(schema)
    match schema["type"]:
        case "record":
            return _record(schema["fields"])
        case "array":
            return _array(schema["items"])
        case "map":
            return _map(schema["values"])
    return writer_of(schema["type"])


def _record(fields: Sequence[Schema]) -> Writer:
    take = itemgetter(*(field["name"] for field in fields))
    writers = [writer_of(field["type"]) for field in fields]

    def write(records: Sequence[Mapping[str, Any]]) -> list[bytes]:
        columns = zip(writers, zip(*map(take, records), strict=True), strict=False)
        return list(map(b"".join, zip(*[own(column) for own, column in columns], strict=True)))

    return write


def _optional(write_known: Writer) -> Writer:
    """A union of null and one other type."""

    def write(values: Sequence[Any]) -> list[bytes]:
        if not (known := [value for value in values if value is not None]):
            return [_NULL_BRANCH] * len(values)
        written = iter(write_known(known))
        return [_NULL_BRANCH if one is None else _OTHER_BRANCH + next(written) for one in values]

    return write


def _union(branches: list[str]) -> Writer:
    """Of plain types that Python can tell apart."""
    options = [(_PYTHON_TYPES[n], _long(i), _PRIMITIVES[n]) for i, n in enumerate(branches)]

    def write_first_that_fits(value: Any) -> bytes:
        for kind, index, write in options:
            if isinstance(value, kind):
                return index + write(value)
        raise ValueError(f"{value!r} is none of {branches}")

    return lambda values: list(map(write_first_that_fits, values))


def _block(count: int, items: bytes) -> bytes:
    return _long(count) + items + _END_OF_BLOCKS if count else _END_OF_BLOCKS


def _blocks(collections: Sequence[Sequence[Any]], items: Sequence[bytes]) -> list[bytes]:
    rest = iter(items)
    return [_block(n, b"".join(islice(rest, n))) for n in map(len, collections)]


def _array(items: Schema) -> Writer:
    if isinstance(items, str) and (code := _FLOAT_CODES.get(items)):
        return lambda arrays: [_block(len(a), struct.pack(f"<{len(a)}{code}", *a)) for a in arrays]
    write = writer_of(items)
    return lambda arrays: _blocks(arrays, write(list(chain.from_iterable(arrays))))


@lru_cache(maxsize=64)
def _numbers_by(keys: tuple[str, ...]) -> Callable[[Iterable[float]], bytes]:
    """A writer for the values of a map of doubles. Most such maps have one model's keys."""
    parts: list[Any] = [part for key in keys for part in (_string(key), 0.0)]
    pack = struct.Struct("<" + "".join(f"{len(key)}sd" for key in parts[::2])).pack

    def write(numbers: Iterable[float]) -> bytes:
        own = parts.copy()
        own[1::2] = numbers
        return _block(len(keys), pack(*own))

    return write


def _map(values: Schema) -> Writer:
    if values == "double":
        return lambda maps: [_numbers_by(tuple(one))(one.values()) for one in maps]
    write_values = writer_of(values)

    def write(maps: Sequence[Any]) -> list[bytes]:
        keys = map(_string, chain.from_iterable(maps))
        written = write_values(list(chain.from_iterable(map(dict.values, maps))))
        return _blocks(maps, list(map(bytes.__add__, keys, written)))

    return write
