"""One forecast from those for several sorts of transient, by how likely each sort is."""

import math
from collections.abc import Sequence

import numpy as np

from broker.base.arrays import Floats
from broker.base.jit import compiled, nogil
from broker.classifier.answer import Answer
from broker.classifier.forecast import ERROR, PEAK_DATE, PEAK_MAGNITUDE, VALUE
from broker.classifier.tree import Tree

# Each sort's share is lowered by this much, so that an unlikely one costs no time and no precision.
NEGLIGIBLE_SHARE = 0.04
LOGISTIC_SCALE = 1.67  # this logistic curve holds 68% within 1σ, and has long tails as forecasts do
HALVINGS = 14  # of the range between the sorts' values, in which the median lies


def sort_shares(answers: Sequence[Answer], tree: Tree) -> dict[str, Floats]:
    """By forecaster, each answer's probability of that sort, given that it is a transient."""
    sums: dict[str | None, Floats] = {}

    def add(forecaster: str | None, shares: Floats) -> None:
        sums[forecaster] = sums.get(forecaster, 0.0) + shares

    for one in tree.classes:
        if one.forecast:
            add(
                one.forecast,
                np.array([(own.probabilities or {}).get(one.name, 0) for own in answers]),
            )
        for kind in (kind for kind in one.kinds if kind.forecast != one.forecast):
            shares = np.array([own.kinds.get(kind.name, 0) for own in answers])
            add(kind.forecast, shares)
            add(one.forecast, -shares)
    sorts = {name: shares for name, shares in sums.items() if name}
    total = sum(sorts.values())
    return {name: np.maximum(own / total - NEGLIGIBLE_SHARE, 0.0) for name, own in sorts.items()}


@compiled
def _median(values: Floats, errors: Floats, shares: Floats) -> float:
    low, high = values.min(), values.max()
    for _ in range(HALVINGS):
        middle, below = (low + high) / 2, 0.0
        for i in range(len(shares)):
            below += shares[i] / (1 + math.exp(LOGISTIC_SCALE * (values[i] - middle) / errors[i]))
        low, high = (middle, high) if below < 0.5 else (low, middle)
    return float((low + high) / 2)


@nogil
def mixed(estimates: Floats, shares: Floats) -> Floats:
    """Mix the first axis of both away. The second has a row for each object.

    A value is the mixture's median, which stays near the likeliest sort's. Its error is the root
    mean square distance from it, and so is wide when the sorts disagree.
    """
    out = np.full(estimates.shape[1:], np.nan)
    for row in range(len(out)):
        sorts = np.flatnonzero(shares[:, row] > 0)
        if len(sorts) == 1:
            out[row] = estimates[sorts[0], row]
        elif len(sorts):
            own, weights = estimates[:, row][sorts], shares[:, row][sorts] / shares[:, row].sum()
            for i in range(out.shape[2]):
                values, errors = own[:, VALUE, i], own[:, ERROR, i]
                median, variance = _median(values, errors, weights), 0.0
                for sort in range(len(sorts)):
                    variance += weights[sort] * (errors[sort] ** 2 + (values[sort] - median) ** 2)
                out[row, VALUE, i], out[row, ERROR, i] = median, math.sqrt(variance)
            peak, days = out[row, VALUE, PEAK_MAGNITUDE], out[row, VALUE, :PEAK_DATE]
            out[row, VALUE, PEAK_MAGNITUDE] = min(peak, days.min())  # no day outshines the peak
    return out
