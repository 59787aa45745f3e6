"""Transients that are given by a formula, and how a survey sees one."""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from broker.base.arrays import Floats
from broker.photometry.cosmology import dimming
from broker.photometry.curve import LightCurve
from broker.training.augment.cadences import observed
from broker.training.augment.chance import (
    pick_number,
    quantile,
)
from broker.training.augment.simulate import Placed
from broker.training.augment.spectra import HC_OVER_K, black_body

# erg/s/Hz, by rest-frame days since its start and by wavelength.
Glow = Callable[[Floats, Floats], Floats]

LIGHT_CM_S, SIGMA_SB = 2.998e10, 5.670e-5
HUBBLE_CM = 1.32e28  # for 70 km/s/Mpc
NJY = 1e-32  # erg/s/cm²/Hz
REDSHIFTS = np.geomspace(0.002, 2.0, 40)
_DIMMINGS = np.array([dimming(z) for z in REDSHIFTS])
_PROBED_DAYS = np.geomspace(0.3, 200.0, 30)
BRIGHTEST_SNR = 1_000.0


def spectral_luminosity(luminosity: Floats, temperature_k: Floats, rest_aa: Floats) -> Floats:
    """A black body's, per Hz."""
    area = math.pi**4 / 15 * (1e4 * temperature_k / HC_OVER_K) ** 4 * LIGHT_CM_S * 1e4
    return np.asarray(luminosity * black_body(rest_aa, temperature_k) / area)


def flux_njy(glow: Glow, days: Floats, wavelength_aa: Floats, redshift: float) -> Floats:
    shining = glow(days / (1 + redshift), wavelength_aa / (1 + redshift))
    return np.asarray(shining / (4 * math.pi * HUBBLE_CM**2 * dimming(redshift) * NJY))


def seen_in(glow: Glow, cadence: LightCurve, rng: Generator) -> Placed:
    """At a distance from which this survey can see it, and most often only just."""
    peak = glow(_PROBED_DAYS, np.full(len(_PROBED_DAYS), 5_500.0)).max()
    snr = 6 * (BRIGHTEST_SNR / 6) ** rng.random() ** 2
    wanted_njy = snr * quantile(cadence.flux_err_njy, 0.4)
    needed = peak / (4 * math.pi * HUBBLE_CM**2 * wanted_njy * NJY)
    redshift = float(np.interp(needed, _DIMMINGS, REDSHIFTS))
    days = cadence.mjd - pick_number(cadence.mjd, rng) + 0.3 * 10 ** rng.random()
    true = flux_njy(glow, days, cadence.wavelength_aa, redshift)
    return Placed(observed(cadence, true, rng), redshift)
