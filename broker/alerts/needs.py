"""The fields that a format's schema must have, so that a renamed one is never read as empty."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from broker.alerts.plan import Path

SchemaFields = Mapping[Path, str]  # the Avro type of each field that holds a single value


class Kind(NamedTuple):
    name: str
    avro_types: tuple[str, ...]


NUMBER = Kind("a number", ("float", "double", "int", "long"))
ID = Kind("a whole number", ("int", "long"))
TEXT = Kind("text", ("string",))
CODE = Kind("text", ("string", "enum"))  # short, such as a band
TRUTH = Kind("a boolean", ("boolean",))


def within(*records: Path, **fields: Kind) -> dict[Path, Kind]:
    """The paths of these fields in each of these records."""
    return {f"{record}.{name}": kind for record in records for name, kind in fields.items()}


@dataclass(frozen=True)
class Needs:
    """Scores, flags and cross-matches come and go between versions, so they are not among these."""

    always: Mapping[Path, Kind]
    parts: Sequence[Mapping[Path, Kind]] = ()  # a version has all fields of a part, or none

    def likeness(self, fields: Iterable[Path]) -> int:
        """How many of the needed fields in records are among these. Any table may have an id."""
        return sum("." in path and path in self.always for path in fields)

    def faults_in(self, fields: SchemaFields) -> list[str]:
        """What a schema lacks, or has with another type, in words."""
        needed = dict(self.always)
        for part in self.parts:
            if not fields.keys().isdisjoint(part):
                needed |= part
        present = {step for path in fields for step in _steps(path)}
        faults = []
        for path, kind in needed.items():
            if any(fields.get(step) == "null" for step in _steps(path)):
                continue  # Parquet gives no type to a column that has only nulls
            if absent := next((step for step in _steps(path) if step not in present), None):
                faults.append(f"{absent} is missing")
            elif fields.get(path) not in kind.avro_types:
                faults.append(f"{path} is not {kind.name}")
        return list(dict.fromkeys(faults))


def _steps(path: Path) -> Iterator[Path]:
    """For a.b.c, these are a, a.b and a.b.c."""
    return accumulate(path.split("."), "{}.{}".format)
