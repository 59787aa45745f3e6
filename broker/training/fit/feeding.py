"""Shuffled batches from shards, made ready while the device works on earlier ones."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from broker.training.data.shards import Columns, Examples, joined, n_rows
from broker.training.fit.runtime import tf

SHARDS_AT_ONCE = 8  # these are shuffled together, and are all that is held in memory
BATCHES_AHEAD = 8


def shuffled(examples: Examples, batch_size: int, rng: np.random.Generator) -> Iterator[Columns]:
    """The batches of endless epochs."""
    n_groups = math.ceil(len(examples) / SHARDS_AT_ONCE)
    while True:
        for group in np.array_split(rng.permutation(len(examples)), n_groups):
            columns = joined([examples[number] for number in group.tolist()])
            size = n_rows(columns)
            for rows in np.resize(rng.permutation(size), (max(size // batch_size, 1), batch_size)):
                yield {name: column[rows] for name, column in columns.items()}


def batches(examples: Examples, batch_size: int, count: int, seed: tuple[int, int]) -> Any:
    """That many batches, as a `tf.data.Dataset`."""
    signature = {
        name: tf.TensorSpec((batch_size, *column.shape[1:]), column.dtype)
        for name, column in examples[0].items()
    }
    dataset = tf.data.Dataset.from_generator(
        lambda: islice(shuffled(examples, batch_size, np.random.default_rng(seed)), count),
        output_signature=signature,
    )
    return dataset.apply(tf.data.experimental.assert_cardinality(count)).prefetch(BATCHES_AHEAD)
