"""Bayes's rule: from the mix of classes that a network assumes to the one that is wanted."""

import math
from collections.abc import Mapping

import numpy as np

from broker.base.arrays import Floats
from broker.base.errors import FluxbrokerError
from broker.classifier.card import Card


def wanted_shares(card: Card, prior: Mapping[str, float]) -> dict[str, float]:
    """For each class: by the user's prior, or else the card's."""
    return _users_shares(card, prior) if prior else card.prior


def output_weights(card: Card, prior: Mapping[str, float]) -> Floats:
    """What to multiply each output by."""
    wanted = wanted_shares(card, prior)
    assumed = card.tree.by_class(card.output_shares)
    classes = (card.tree.class_of[name].name for name in card.output_shares)
    return np.array([wanted[name] / assumed[name] for name in classes])


def _users_shares(card: Card, prior: Mapping[str, float]) -> dict[str, float]:
    """If a class's subtypes are all left out, its share covers them."""
    given = {name.lower(): share for name, share in prior.items()}
    if unknown := set(given) - {name.lower() for name in card.classes}:
        name = next(name for name in prior if name.lower() in unknown)
        raise FluxbrokerError(f"the prior names {name!r}, which is no class of the model")
    for head in card.classes:
        subtypes = card.tree.subtypes_of(head)
        if subtypes and head.lower() in given and given.keys().isdisjoint(map(str.lower, subtypes)):
            family = [head, *subtypes]
            per_share = given[head.lower()] / sum(card.prior[name] for name in family)
            given |= {name.lower(): per_share * card.prior[name] for name in family}
    for name in card.classes:
        if not 0 < given.get(name.lower(), 0) < math.inf:
            raise FluxbrokerError(
                f"the prior needs a positive share for each of {', '.join(card.classes)}: "
                f"{name} has none"
            )
    return {name: max(given[name.lower()] / max(given.values()), 1e-30) for name in card.classes}
