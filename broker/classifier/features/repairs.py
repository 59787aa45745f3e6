"""What cleaning changed. It could make an erratic star look smooth, so the network is told."""

import math
from typing import NamedTuple

from broker.classifier.features.evidence import Evidence

MOST_WILD = 10


class Repairs(NamedTuple):
    n_wild: float
    share_wild: float
    template_light: float  # against the peak


def measure(evidence: Evidence) -> Repairs:
    cleaned = evidence.cleaned
    return Repairs(
        n_wild=math.log1p(min(len(cleaned.wild), MOST_WILD)),
        share_wild=4 * len(cleaned.wild) / (len(cleaned.wild) + len(cleaned.curve)),
        template_light=2 * min(cleaned.lift_njy / evidence.scale_njy, 1.0),
    )
