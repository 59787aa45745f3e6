"""The discount that the card of 0.3.0's `lsst` asks for, so that a kept copy answers as it did.

That network was too sure of light curves in one or two bands. No later model needs this.
"""

import numpy as np

from broker.base.arrays import Floats
from broker.classifier.card import Card
from broker.photometry.curves import Curves

MANY_POINTS, FEW_BANDS = 10, 2


def discounted(probabilities: Floats, card: Card, curves: Curves) -> Floats:
    """Move the rows of curves with many points in few bands towards the mix that is assumed."""
    has_few = (curves.lengths >= MANY_POINTS) & (curves.n_bands(FEW_BANDS + 1) <= FEW_BANDS)
    assumed = np.array(list(card.output_shares.values()))
    moved = assumed * (probabilities / assumed) ** card.few_bands_weight
    return np.where(has_few[:, None], moved, probabilities)
