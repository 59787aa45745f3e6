"""What a redshift says. All of these are zero without one."""

import math
from typing import NamedTuple

from broker.classifier.features.evidence import Evidence
from broker.photometry.cosmology import dimming

REDSHIFT_RANGE = (0.01 / 3, 3.0)  # the networks have seen nothing outside it
USUAL_REDSHIFT = 0.3
IA_LUMINOSITY = 500.0  # a type Ia's peak, as nJy × `dimming`


class Distance(NamedTuple):
    has_redshift: float = 0.0
    log_redshift: float = 0.0
    luminosity: float = 0.0  # in units of 1.7 magnitudes above a type Ia
    time_dilation: float = 0.0


def measure(evidence: Evidence) -> Distance:
    if evidence.context.redshift is None:
        return Distance()
    z = min(max(evidence.context.redshift, REDSHIFT_RANGE[0]), REDSHIFT_RANGE[1])
    decades = math.log10(evidence.scale_njy * dimming(z) / IA_LUMINOSITY)
    return Distance(
        has_redshift=1.0,
        log_redshift=math.log(z / USUAL_REDSHIFT),
        luminosity=min(max(1.5 * decades, -5.0), 5.0),
        time_dilation=2 * math.log1p(z),
    )
