"""From a writer's Avro schema, and the fields that we want, to a program for `walk`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from broker.alerts import walk
from broker.alerts.alert import Unreadable
from broker.alerts.limits import MAX_SCHEMA_DEPTH, MAX_SCHEMA_FIELDS

Schema = Any  # parsed JSON
Path = str  # a field's names from the top down, as in "diaSource.ra"
Names = tuple[str, ...]  # the same, apart

_PRIMITIVES = {
    "int": (walk.LONG, 0),
    "long": (walk.LONG, 0),
    "float": (walk.FLOAT, 4),
    "double": (walk.DOUBLE, 8),
    "boolean": (walk.BOOLEAN, 1),
    "bytes": (walk.BYTES, 0),
    "string": (walk.BYTES, 0),
}


@dataclass(frozen=True)
class Wanted:
    groups: Mapping[Path, int] = field(default_factory=dict)  # the records that become rows
    columns: Sequence[str] = ()  # their fields
    flags: Sequence[str] = ()  # those of their fields of which it only matters whether any is set
    head: Sequence[Path] = ()  # single values

    @property
    def width(self) -> int:
        return walk.FLAGGED + 1 + len(self.columns)

    @cached_property
    def column_of(self) -> dict[str, int]:
        own = {name: number for number, name in enumerate(self.columns, start=walk.FLAGGED + 1)}
        return own | dict.fromkeys(self.flags, walk.FLAGGED)

    @cached_property
    def slot_of(self) -> dict[Path, int]:
        return {path: number for number, path in enumerate(self.head)}


class Plan:
    """`named` has the types that the schema names without defining them, by full name."""

    def __init__(self, schema: Schema, named: Mapping[str, Schema], wanted: Wanted) -> None:
        self._named, self._wanted = dict(named), wanted
        self._steps: list[list[int]] = []
        self._visits = self._n_fields = self._landing = 0
        self.kinds: dict[Path, str] = {}  # the type of each field that holds a single value
        try:
            self._add(schema, "", (), 0)
            self.program = np.array(self._steps, dtype=np.int64).reshape(-1, 4)
        except (KeyError, TypeError, AttributeError, ValueError, OverflowError):
            raise Unreadable("the writer's schema is not valid Avro") from None

    def _emit(self, operation: int, argument: int = 0, null: int = -1, column: int = -1) -> int:
        self._steps.append([operation, null, column, argument])
        return len(self._steps) - 1

    def _land(self, jump: int) -> None:
        self._steps[jump][3] = self._landing = len(self._steps)

    def _skip(self, size: int, null: int) -> None:
        """Most of a packet is runs of unwanted numbers, and each run takes one step."""
        last = self._steps[-1] if len(self._steps) > self._landing else [-1] * 4
        if null < 0 and last[0] == walk.FIXED:
            last[3] += size
        elif null < 0:
            self._emit(walk.FIXED, size)
        elif (last[0], last[1], last[3]) == (walk.SKIP, null, size):
            last[2] -= 1
        else:
            self._emit(walk.SKIP, size, null)

    def _column(self, path: Names) -> int:
        if (slot := self._wanted.slot_of.get(".".join(path))) is not None:
            return walk.HEAD + slot
        in_row = ".".join(path[:-1]) in self._wanted.groups
        return self._wanted.column_of.get(path[-1], -1) if in_row else -1

    def _add(self, schema: Schema, space: str, path: Names, depth: int, null: int = -1) -> None:
        self._visits += 1
        if depth > MAX_SCHEMA_DEPTH:
            raise Unreadable(f"the schema nests deeper than the limit of {MAX_SCHEMA_DEPTH}")
        if self._visits > 3 * MAX_SCHEMA_FIELDS or self._n_fields > MAX_SCHEMA_FIELDS:
            raise Unreadable(f"the schema has more than the limit of {MAX_SCHEMA_FIELDS:,} fields")
        if isinstance(schema, list):
            self._add_union(schema, space, path, depth + 1)
        elif isinstance(schema, dict):
            self._add_complex(schema, space, path, depth + 1)
        elif schema in _PRIMITIVES:
            (operation, size), column = _PRIMITIVES[schema], self._column(path)
            if size and column < 0:
                self._skip(size, null)
            else:
                self._emit(operation, size, null, column)
            self.kinds[".".join(path)] = schema
        elif schema == "null":
            self.kinds[".".join(path)] = schema
        else:
            name = next((n for n in (f"{space}.{schema}", schema) if n in self._named), None)
            if name is None:
                raise Unreadable(f"the schema uses the type {str(schema)[:80]!r} undefined")
            self._add(self._named[name], name.rpartition(".")[0], path, depth)

    def _add_union(self, branches: list[Schema], space: str, path: Names, depth: int) -> None:
        others = [branch for branch in branches if branch != "null"]
        if len(branches) == 2 and len(others) == 1 and str(others[0]) in _PRIMITIVES:
            self._add(others[0], space, path, depth, null=branches.index("null"))
            return
        self._emit(walk.UNION, len(branches))
        entries, exits = [self._emit(walk.JUMP) for _ in branches], []
        for entry, branch in zip(entries, branches, strict=True):
            self._land(entry)
            if branch != "null":
                self._add(branch, space, path, depth)
            exits.append(self._emit(walk.JUMP))
        for jump in exits:
            self._land(jump)

    def _add_enum(self, symbols: list[str], column: int) -> None:
        if column < 0:
            self._emit(walk.LONG)
            return
        self._n_fields += len(symbols)
        self._emit(walk.ENUM, len(symbols), column=column)
        for symbol in symbols:
            self._emit(walk.JUMP, walk.text_code(symbol))

    def _add_complex(self, schema: Schema, space: str, path: Names, depth: int) -> None:
        kind = schema["type"]
        if kind in ("record", "error", "enum", "fixed"):
            name = full_name(schema, space)
            self._named[name], space = schema, name.rpartition(".")[0]
        if kind in ("record", "error"):
            if (group := self._wanted.groups.get(".".join(path))) is not None:
                self._emit(walk.ROW, group)
            for item in schema["fields"]:
                self._n_fields += 1
                self._add(item["type"], space, (*path, item["name"]), depth)
        elif kind in ("array", "map"):
            block = self._emit(walk.BLOCK)
            if kind == "map":
                self._emit(walk.BYTES)
            self._add(schema["items" if kind == "array" else "values"], space, path, depth)
            self._emit(walk.NEXT, block)
            self._land(block)
        elif kind == "enum":
            self._add_enum(schema["symbols"], self._column(path))
            self.kinds[".".join(path)] = kind
        elif kind == "fixed":
            if not 0 <= schema["size"] < 2**31:
                raise ValueError(schema["size"])
            self._emit(walk.FIXED, schema["size"])
        else:  # a primitive with attributes, such as a logical type
            self._add(kind, space, path, depth)


def full_name(schema: Schema, space: str = "") -> str:
    name, space = schema["name"], schema.get("namespace") or space
    return str(name if "." in name or not space else f"{space}.{name}")
