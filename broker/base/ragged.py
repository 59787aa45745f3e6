"""Loops over a ragged array: many rows that lie end to end, with the place at which each starts."""

from collections.abc import Sequence

import numpy as np

from broker.base.arrays import Bools, Floats, Ints
from broker.base.jit import compiled


def starts_of(lengths: Ints | Sequence[int]) -> Ints:
    """The last is the place after the last row."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:], dtype=np.int64)
    return starts


@compiled
def count(is_counted: Bools, starts: Ints) -> Ints:
    counts = np.zeros(len(starts) - 1, np.int64)
    for row in range(len(counts)):
        for is_one in is_counted[starts[row] : starts[row + 1]]:
            counts[row] += is_one
    return counts


@compiled
def argmax(values: Floats, among: Bools, starts: Ints) -> Ints:
    """The place of each row's highest value among those that are marked, or −1 if none is."""
    found = np.full(len(starts) - 1, -1)
    for row in range(len(found)):
        for place in range(starts[row], starts[row + 1]):
            if among[place] and (found[row] < 0 or values[place] > values[found[row]]):
                found[row] = place
    return found
