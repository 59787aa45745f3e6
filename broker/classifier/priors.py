"""Bayes's rule: from the mix of classes that a network assumes to the one that is wanted."""

import math
from collections.abc import Mapping

import numpy as np

from broker.base.arrays import Floats
from broker.base.errors import FluxbrokerError
from broker.classifier.card import Card
from broker.classifier.classes import IA_SUBTYPES, OTHER


def output_weights(card: Card, prior: Mapping[str, float]) -> Floats:
    """What to multiply each output by, for the user's prior or else the card's."""
    wanted = _users_shares(card, prior) if prior else card.prior
    class_of = [name if name in card.classes else OTHER for name in card.output_shares]
    assumed = dict.fromkeys(card.classes, 0.0)
    for name, share in zip(class_of, card.output_shares.values(), strict=True):
        assumed[name] += share
    return np.array([wanted[name] / assumed[name] for name in class_of])


def _users_shares(card: Card, prior: Mapping[str, float]) -> dict[str, float]:
    """If the subtypes of Ia are all left out, Ia's share covers them."""
    given = {name.lower(): share for name, share in prior.items()}
    if unknown := set(given) - {name.lower() for name in card.classes}:
        name = next(name for name in prior if name.lower() in unknown)
        raise FluxbrokerError(f"the prior names {name!r}, which is no class of the model")
    family = [name for name in ("Ia", *IA_SUBTYPES) if name in card.classes]
    if "ia" in given and not any(name.lower() in given for name in IA_SUBTYPES):
        per_share = given["ia"] / sum(card.prior[name] for name in family)
        given |= {name.lower(): per_share * card.prior[name] for name in family}
    for name in card.classes:
        if not 0 < given.get(name.lower(), 0) < math.inf:
            raise FluxbrokerError(
                f"the prior needs a positive share for each of {', '.join(card.classes)}: "
                f"{name} has none"
            )
    return {name: max(given[name.lower()] / max(given.values()), 1e-30) for name in card.classes}
