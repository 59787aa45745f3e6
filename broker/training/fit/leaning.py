"""How far a network leans towards some classes, on objects that it has not seen.

It knows the few objects of a rare class by heart, and so expects too little of a new one.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from broker.base.arrays import Floats
from broker.training.score.metrics import regrouped, weights_for_prior

ROUNDS = 200


def assumed_mix(
    odds: Floats,
    labels: Sequence[str],
    meant: Mapping[str, float],
    groups: Mapping[str, Sequence[str]],
) -> dict[str, float]:
    """The mix that these probabilities really assume, where they were meant to assume `meant`.

    Probabilities are right on average when, over objects in some mix, they add up to that mix. The
    groups of classes are scaled until that holds among them; all else keeps its share.
    """
    group_of = {name: i for i, own in enumerate(groups.values()) for name in own}
    in_groups = np.array([label in group_of for label in labels])
    numbers = np.array([group_of[label] for label in labels if label in group_of])
    grouped = regrouped(odds[in_groups], list(meant), groups)
    shares = np.array([sum(meant[name] for name in own) for own in groups.values()])
    weights, is_seen = (
        weights_for_prior(numbers, shares.tolist()),
        np.isin(range(len(groups)), numbers),
    )
    factors = np.ones(len(groups))
    for _ in range(ROUNDS):
        scaled = grouped * factors
        expected = weights @ (scaled / scaled.sum(axis=1, keepdims=True))
        factors[is_seen] *= (shares / expected)[is_seen]
    factors *= (shares / factors).sum() / shares.sum()
    return {
        name: share / float(factors[group_of[name]]) if name in group_of else share
        for name, share in meant.items()
    }
