"""Examples on disk, in files small enough that memory doesn't grow with their number."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from broker.base.arrays import Array

Columns = dict[str, Array]  # each has a row for every example


class Examples(Protocol):
    """Shards of examples: `Shards`, or a list for those that fit in memory."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Columns: ...
    def __iter__(self) -> Iterator[Columns]: ...


def save_columns(path: Path, columns: Columns) -> None:
    """Write the file whole or not at all."""
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        np.savez(file, **columns)
    partial.replace(path)


def load_columns(path: Path) -> Columns:
    with np.load(path, allow_pickle=False) as saved:
        return dict(saved)


def joined(shards: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([shard[name] for shard in shards]) for name in shards[0]}


def n_rows(columns: Columns) -> int:
    return len(next(iter(columns.values())))


@dataclass(frozen=True)
class Shards:
    """Reads a shard each time that it is asked for."""

    paths: Sequence[Path]

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Columns:
        return load_columns(self.paths[index])

    def __iter__(self) -> Iterator[Columns]:
        return map(load_columns, self.paths)
