"""Sorting and medians for compiled code. numba's own take many seconds to compile."""

import numpy as np

from broker.base.arrays import Floats, Ints
from broker.base.jit import compiled, inlined


@inlined
def _is_before(keys: Floats, tie_keys: Floats, i: int, j: int) -> bool:
    return bool(keys[i] < keys[j] or (keys[i] == keys[j] and tie_keys[i] < tie_keys[j]))


@inlined
def _end_of_run(places: Ints, start: int, keys: Floats, tie_keys: Floats) -> int:
    end = min(start + 1, len(places))
    while end < len(places) and not _is_before(keys, tie_keys, places[end], places[end - 1]):
        end += 1
    return end


@compiled
def sort_places(places: Ints, keys: Floats, tie_keys: Floats) -> None:
    """Sort indices by their keys, in place. Equals keep their order.

    It merges the runs that are in order already, so a packet's few sorted lists take few passes.
    """
    spare, start, is_merging = np.empty_like(places), 0, False
    while start < len(places) or is_merging:
        if start == len(places):
            start, is_merging = 0, False
        middle = _end_of_run(places, start, keys, tie_keys)
        stop = _end_of_run(places, middle, keys, tie_keys)
        is_merging |= start > 0
        for i in range(start, middle if middle < stop else start):
            spare[i] = places[i]
        left, right = start, middle
        while left < middle < stop:
            if right < stop and _is_before(keys, tie_keys, places[right], spare[left]):
                places[left + right - middle], right = places[right], right + 1
            else:
                places[left + right - middle], left = spare[left], left + 1
        start = stop


@compiled
def rising_order(keys: Floats) -> Ints:
    places = np.arange(len(keys))
    sort_places(places, keys, keys)
    return places


@compiled
def median(values: Floats) -> float:
    """Of at least one value, none of which is NaN. This is Hoare's selection."""
    own, middle = values.copy(), len(values) // 2
    low, high = 0, len(own) - 1
    while low < high:
        pivot, i, j = own[middle], low, high
        while i <= j:
            while own[i] < pivot:
                i += 1
            while own[j] > pivot:
                j -= 1
            if i <= j:
                own[i], own[j], i, j = own[j], own[i], i + 1, j - 1
        low, high = i if j < middle else low, j if middle < i else high
    return float(own[middle] if len(own) % 2 else (own[:middle].max() + own[middle]) / 2)
