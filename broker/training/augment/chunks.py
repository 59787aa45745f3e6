"""Draw examples in chunks, each from its own seed, in any number of processes."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Protocol

import numpy as np
from numpy.random import Generator

from broker.base.parallel import Pool
from broker.training.data.shards import Columns

CHUNK = 2_000  # examples per seed, so that the result doesn't depend on the number of workers


class Drawer(Protocol):
    def chunk(self, size: int, rng: Generator) -> Columns:
        """That many new examples."""


_drawer: list[Drawer] = []  # a worker's own copy


def _keep(drawer: Drawer) -> None:
    _drawer.append(drawer)


def _chunk(size: int, rng: Generator) -> Columns:
    return _drawer[0].chunk(size, rng)


def chunk_sizes(count: int) -> list[int]:
    return [min(CHUNK, count - start) for start in range(0, count, CHUNK)]


def drawn_chunks(
    drawer: Drawer, count: int, seed: int, workers: int = 1, numbers: Sequence[int] | None = None
) -> Iterator[Columns]:
    """The chunks of that many examples, in order: all of them, or those with these numbers."""
    every_size = chunk_sizes(count)
    numbers = range(len(every_size)) if numbers is None else numbers
    sizes = [every_size[number] for number in numbers]
    generators = [np.random.default_rng((seed, number)) for number in numbers]
    if (workers := min(workers, len(sizes))) == 1:
        yield from map(drawer.chunk, sizes, generators)
        return
    # TensorFlow's threads don't survive a fork.
    with Pool(workers, "spawn", partial(_keep, drawer)) as pool:
        yield from pool.map(_chunk, sizes, generators)
