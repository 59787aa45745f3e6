"""Turn records into columns, so that a loop handles one field of many at a time."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any


def columns_of(records: Sequence[object], *names: str) -> dict[str, Sequence[Any]]:
    return {name: list(map(attrgetter(name), records)) for name in names}
