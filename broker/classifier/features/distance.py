"""What a redshift says. All of these are zero without one."""

from typing import NamedTuple

import numpy as np

from broker.base.arrays import Array
from broker.classifier.features.evidence import Evidence
from broker.context.record import FROM_SURVEY, FROM_USER
from broker.photometry.cosmology import dimming

REDSHIFT_RANGE = (0.01 / 3, 3.0)  # the networks have seen nothing outside it
USUAL_REDSHIFT = 0.3
IA_LUMINOSITY = 500.0  # a type Ia's peak, as nJy × `dimming`
KPC_PER_ARCSEC = 20.0  # per unit of redshift, nearby
FARTHEST_KPC = 30.0
CATALOGUED_TO_REDSHIFT = 0.1


class Distance(NamedTuple):
    has_redshift: Array
    log_redshift: Array
    luminosity: Array  # in units of 1.7 magnitudes above a type Ia
    time_dilation: Array
    is_photometric: Array
    is_from_catalog: Array  # and so perhaps another galaxy's
    host_offset: Array  # the farther out, the likelier that is
    # These two hold wherever the redshift came from. Junk seldom lies in a nearby galaxy.
    has_nearby_host: Array
    nearby_host_offset: Array


def measure(evidence: Evidence) -> Distance:
    batch = evidence.batch
    z = np.clip(batch.numbers("redshift"), *REDSHIFT_RANGE)
    decades = np.log10(evidence.scale_njy * dimming(z) / IA_LUMINOSITY)
    is_from_catalog = ~np.isnan(z) & ~batch.is_among(
        "redshift_source", None, FROM_USER, FROM_SURVEY
    )
    offset_kpc = batch.numbers("host_arcsec") * z * KPC_PER_ARCSEC
    offset = np.log1p(np.minimum(offset_kpc, FARTHEST_KPC)) / 2
    has_nearby_host = ~np.isnan(offset) & (z < CATALOGUED_TO_REDSHIFT)
    return Distance(
        has_redshift=~np.isnan(z),
        log_redshift=np.log(z / USUAL_REDSHIFT),
        luminosity=np.clip(1.5 * decades, -5.0, 5.0),
        time_dilation=2 * np.log1p(z),
        is_photometric=~np.isnan(z) & batch.is_among("redshift_source", FROM_SURVEY),
        is_from_catalog=is_from_catalog,
        host_offset=is_from_catalog * offset,
        has_nearby_host=has_nearby_host,
        nearby_host_offset=has_nearby_host * offset,
    )
