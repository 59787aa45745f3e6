"""What a redshift says. All of these are zero without one."""

import math
from typing import NamedTuple

from broker.classifier.features.evidence import Evidence
from broker.context.record import FROM_SURVEY, FROM_USER
from broker.photometry.cosmology import dimming

REDSHIFT_RANGE = (0.01 / 3, 3.0)  # the networks have seen nothing outside it
USUAL_REDSHIFT = 0.3
IA_LUMINOSITY = 500.0  # a type Ia's peak, as nJy × `dimming`
KPC_PER_ARCSEC = 20.0  # per unit of redshift, nearby
FARTHEST_KPC = 30.0


class Distance(NamedTuple):
    has_redshift: float = 0.0
    log_redshift: float = 0.0
    luminosity: float = 0.0  # in units of 1.7 magnitudes above a type Ia
    time_dilation: float = 0.0
    is_photometric: float = 0.0
    is_from_catalog: float = 0.0  # and so perhaps another galaxy's
    host_offset: float = 0.0  # the farther out, the likelier that is


def measure(evidence: Evidence) -> Distance:
    if evidence.context.redshift is None:
        return Distance()
    z = min(max(evidence.context.redshift, REDSHIFT_RANGE[0]), REDSHIFT_RANGE[1])
    decades = math.log10(evidence.scale_njy * dimming(z) / IA_LUMINOSITY)
    source = evidence.context.redshift_source or FROM_USER
    is_from_catalog = source not in (FROM_USER, FROM_SURVEY)
    offset_kpc = (
        (evidence.context.host_arcsec or 0.0) * z * KPC_PER_ARCSEC if is_from_catalog else 0
    )
    return Distance(
        has_redshift=1.0,
        log_redshift=math.log(z / USUAL_REDSHIFT),
        luminosity=min(max(1.5 * decades, -5.0), 5.0),
        time_dilation=2 * math.log1p(z),
        is_photometric=float(source == FROM_SURVEY),
        is_from_catalog=float(is_from_catalog),
        host_offset=math.log1p(min(offset_kpc, FARTHEST_KPC)) / 2,
    )
