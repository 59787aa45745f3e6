"""Random draws and quantiles of a few numbers, for which numpy's own calls are ten times slower."""

import math
from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from broker.base.arrays import Floats

T = TypeVar("T")


def pick(things: Sequence[T], rng: Generator) -> T:
    return things[int(len(things) * rng.random())]


def pick_number(numbers: Floats, rng: Generator) -> float:
    return float(numbers[int(len(numbers) * rng.random())])


def choose(shares: Mapping[T, float], rng: Generator) -> T:
    """One of the keys, as often as its share says. The shares need not sum to 1."""
    left = sum(shares.values()) * rng.random()
    for key, share in shares.items():
        if (left := left - share) < 0:
            return key
    return key


def log_uniform(low: float, high: float, rng: Generator) -> float:
    return float(low * (high / low) ** rng.random())


def jittered(value: float, spread: float, rng: Generator) -> float:
    """The value times a log-normal factor."""
    return value * math.exp(spread * rng.standard_normal())


def quantile(numbers: Floats, share: float = 0.5) -> float:
    """The number with that share of the rest below it, without interpolation."""
    return float(np.sort(numbers)[int(share * len(numbers))])
