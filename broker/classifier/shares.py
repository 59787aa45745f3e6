"""What follows from a network's probabilities, for a batch of objects at once."""

import sys
from collections.abc import Mapping, Sequence

import numpy as np

from broker.base.arrays import Floats
from broker.classifier.classes import OTHER
from broker.classifier.tree import Tree
from broker.classifier.vetoes import DOUBT

LIKELY_TRANSIENT = 0.2  # from this probability on, it is worth a forecast and its cutouts

Shares = Mapping[str, Floats]  # by the name of a class or a kind, with an entry for each object


def likeliest(shares: Shares) -> list[str]:
    """Each object's name with the highest share. Of equals, the first."""
    names = list(shares)
    return [names[i] for i in np.argmax(list(shares.values()), axis=0).tolist()]


def by_object(shares: Shares, count: int) -> list[dict[str, float]]:
    rows = np.array(list(shares.values())).reshape(len(shares), count).T.tolist()
    return [dict(zip(shares, row, strict=True)) for row in rows]


def vetoed(shares: Shares, kinds: Sequence[str], tree: Tree) -> Shares | None:
    """Leave a doubt to what a veto rules out. Its `kinds` gain, as the network would divide it.

    A kind's output is the one of its name, or else `other`. None if some kind has neither.
    """
    by_name = {name.lower(): name for name in shares}
    named = [by_name.get(kind.lower(), by_name.get(OTHER)) for kind in kinds]
    if None in named:
        return None
    fitting = [n for n in shares if n in named or tree.nodes[n].catalogued_as in kinds]
    doubted = {name: DOUBT * share for name, share in shares.items() if name not in fitting}
    weights = {name: np.maximum(shares[name], sys.float_info.min) for name in fitting}
    left, total = 1 - sum(doubted.values()), sum(weights.values())
    return {**shares, **doubted, **{name: left * (own / total) for name, own in weights.items()}}


def forecasters_for(shares: Shares, tree: Tree) -> Sequence[str | None]:
    """For each object, the one whose classes and kinds are likeliest, if they are likely enough."""
    sums: dict[str, Floats] = {}
    for name, share in shares.items():
        if forecaster := tree.nodes[name].forecast:
            sums[forecaster] = sums.get(forecaster, 0.0) + share
    if not sums:
        return [None] * len(next(iter(shares.values())))
    is_likely = (np.max(list(sums.values()), axis=0) >= LIKELY_TRANSIENT).tolist()
    return [name if ok else None for name, ok in zip(likeliest(sums), is_likely, strict=True)]
