"""Where the object is, and how much light was there before it. Each is zero where unknown."""

from typing import NamedTuple

import numpy as np

from broker.base.arrays import Array
from broker.classifier.features.evidence import Evidence
from broker.context.dust import galactic_latitude

PLANE_DEGREES = 15.0  # most stars that vary lie this near the Milky Way's plane
TEMPLATE_RATIOS = (0.01, 1_000.0)  # of the template's flux to the object's


class Place(NamedTuple):
    has_position: Array
    in_the_plane: Array
    has_template: Array
    template_ratio: Array  # a variable changes by a fraction of what was there


def measure(evidence: Evidence) -> Place:
    positions = (context.real_position for context in evidence.batch.contexts)
    latitude = np.array(
        [position and galactic_latitude(*position) for position in positions], float
    )
    ratio = evidence.batch.numbers("template_flux_njy") / evidence.scale_njy
    return Place(
        has_position=~np.isnan(latitude),
        in_the_plane=3 / (1 + (latitude / PLANE_DEGREES) ** 2),
        has_template=~np.isnan(ratio),
        template_ratio=np.log10(np.clip(ratio, *TEMPLATE_RATIOS)),
    )
