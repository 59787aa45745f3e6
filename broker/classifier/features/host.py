"""The light of the nearest catalogued source, which may be the host or the star itself.

Each is zero where unknown.
"""

from typing import NamedTuple

import numpy as np

from broker.base.arrays import Array
from broker.classifier.features.evidence import Evidence
from broker.photometry.units import njy_per_count

MAGNITUDES, USUAL_MAGNITUDE = (10.0, 25.0), 20.0
MOST_CONTRAST_DEX = 3.0
COLOURS, USUAL_COLOUR = (-1.0, 2.5), 0.5  # catalogues have some absurd ones


class Host(NamedTuple):
    has_nearest_light: Array
    nearest_brightness: Array  # in r, or else in i or g
    nearest_contrast: Array  # against the object's peak
    has_nearest_g_r: Array
    nearest_g_r: Array
    has_nearest_r_i: Array
    nearest_r_i: Array


def measure(evidence: Evidence) -> Host:
    batch = evidence.batch
    is_placed = ~np.isnan(batch.numbers("nearest_arcsec"))  # or it may be any neighbour's light
    g, r, i = np.where(is_placed, [batch.numbers(f"nearest_{b}_mag") for b in "gri"], np.nan)
    magnitude = np.clip(np.where(np.isnan(r), np.where(np.isnan(i), g, i), r), *MAGNITUDES)
    contrast = np.log10(njy_per_count(magnitude) / evidence.scale_njy)
    return Host(
        has_nearest_light=~np.isnan(magnitude),
        nearest_brightness=(USUAL_MAGNITUDE - magnitude) / 2,
        nearest_contrast=np.clip(contrast, -MOST_CONTRAST_DEX, MOST_CONTRAST_DEX),
        has_nearest_g_r=~np.isnan(g - r),
        nearest_g_r=2 * (np.clip(g - r, *COLOURS) - USUAL_COLOUR),
        has_nearest_r_i=~np.isnan(r - i),
        nearest_r_i=2 * (np.clip(r - i, *COLOURS) - USUAL_COLOUR),
    )
