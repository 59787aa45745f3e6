"""What cleaning changed. It could make an erratic star look smooth, so the network is told."""

from typing import NamedTuple

import numpy as np

from broker.base.arrays import Array
from broker.classifier.features.evidence import Evidence

MOST_WILD = 10


class Repairs(NamedTuple):
    n_wild: Array
    share_wild: Array
    template_light: Array  # against the peak


def measure(evidence: Evidence) -> Repairs:
    kept, wild, lift_njy = evidence.batch.cleaned
    return Repairs(
        n_wild=np.log1p(np.minimum(wild.lengths, MOST_WILD)),
        share_wild=4 * wild.lengths / (wild.lengths + kept.lengths),
        template_light=2 * np.minimum(lift_njy / evidence.scale_njy, 1.0),
    )
