"""How redshift dims a source."""

import math
from typing import TypeVar

from broker.base.arrays import Floats
from broker.photometry.units import NJY_ZERO_POINT

Numbers = TypeVar("Numbers", float, Floats)

HUBBLE_MODULUS = 43.16  # 5 log(c / H₀ / 10 pc), for 70 km/s/Mpc


def dimming(redshift: Numbers) -> Numbers:
    """d_L² / (1 + z), which divides a spectral flux density, in units of the Hubble distance².

    The comoving distance is a rational fit, good to 1.5% up to z = 3 for flat ΛCDM with Ω_m = 0.3.
    """
    comoving = redshift / (1 + 0.27 * redshift + 0.025 * redshift**2)
    factor: Numbers = comoving**2 * (1 + redshift)
    return factor


def absolute_magnitude(flux_njy: float, redshift: float) -> float:
    """Of a positive flux, corrected by 2.5 log(1 + z) for the stretching of its band."""
    return NJY_ZERO_POINT - HUBBLE_MODULUS - 2.5 * math.log10(flux_njy * dimming(redshift))
