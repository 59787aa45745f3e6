"""Transients of no known sort, spread evenly over pace, colour and luminosity.

Where ordinary objects are rare, these outnumber them. So a network's odds of one of these against
all else tell how unusual an object is, and it needs to have seen no real oddity.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from broker.base.arrays import Floats
from broker.training.augment.chance import log_uniform
from broker.training.augment.glows import Glow, spectral_luminosity
from broker.training.augment.relocate import Move

RISE_DAYS, FALL_DAYS = (0.3, 60.0), (0.7, 200.0)
TEMPERATURES_K = (3_500.0, 40_000.0)
LUMINOSITIES = (1e41, 2e45)  # erg/s


def _bump(rng: Generator) -> Glow:
    rise_days = log_uniform(*RISE_DAYS, rng)
    fall_days = float(np.clip(rise_days * math.exp(rng.normal(0.7, 0.9)), *FALL_DAYS))
    index = rng.uniform(0.8, 3.0) if rng.random() < 0.5 else 30.0  # a high one is exponential
    first_k, luminosity = log_uniform(*TEMPERATURES_K, rng), log_uniform(*LUMINOSITIES, rng)
    last_k = max(first_k * rng.uniform(0.2, 1.2), 2_500.0)
    cooling_days = (rise_days + fall_days) * math.exp(rng.normal(0, 0.7))

    def glow(days: Floats, rest_aa: Floats) -> Floats:
        days = np.maximum(days, 0.0)
        rising = np.tanh((days / rise_days) ** 1.5)
        falling = (1 + np.maximum(days - rise_days, 0) / (index * fall_days)) ** -index
        kelvin = last_k + (first_k - last_k) * np.exp(-days / cooling_days)
        return spectral_luminosity(luminosity * rising * falling, kelvin, rest_aa)

    return glow


def strange_glow(rng: Generator) -> Glow:
    first = _bump(rng)
    if rng.random() < 0.85:
        return first
    delay_days, height = log_uniform(5.0, 100.0, rng), math.exp(rng.normal(-0.3, 0.5))
    return lambda days, rest_aa: first(days, rest_aa) + height * first(days - delay_days, rest_aa)


def strange_move(move: Move, rng: Generator) -> Move:
    """A real supernova at an impossible pace, so that a real look is no sign of the ordinary."""
    pace = rng.uniform(2.5, 8.0) if rng.random() < 0.85 else 1 / rng.uniform(4.0, 8.0)
    return replace(
        move,
        redshift=move.redshift and move.redshift * math.exp(rng.normal(0, 0.6)),
        reddening=rng.normal(-0.05, 0.25),
        pace=pace,
    )
