"""Conversions into the one unit of flux, the nJy."""

import math

import numpy as np

from broker.base.arrays import Floats

NJY_ZERO_POINT = 31.4
PLASTICC_ZERO_POINT = 27.5
DETECTION_SNR = 5.0


def njy_per_count(zero_point: Floats | float) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(10.0 ** (0.4 * (NJY_ZERO_POINT - np.asarray(zero_point, dtype=float))))


def flux_from_magnitudes(mag_ab: Floats, mag_err: Floats) -> tuple[Floats, Floats]:
    flux_njy = njy_per_count(mag_ab)
    with np.errstate(over="ignore", invalid="ignore"):
        return flux_njy, flux_njy * mag_err * (0.4 * math.log(10))


def flux_from_limits(limit_ab: Floats) -> tuple[Floats, Floats]:
    """A 5σ upper limit, as a flux of zero with that depth's error."""
    return np.zeros(len(limit_ab)), njy_per_count(limit_ab) / DETECTION_SNR


def magnitude_of(flux_njy: float) -> float | None:
    """AB, or None for a flux that is not positive."""
    return NJY_ZERO_POINT - 2.5 * math.log10(flux_njy) if flux_njy > 0 else None
