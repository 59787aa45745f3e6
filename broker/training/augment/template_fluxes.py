"""The flux in Rubin's template, in each band, for examples.

No training set has it. Under a transient it is what a PSF takes in of the host. For a variable, its
ratio to the largest change is drawn from broad distributions, which follow from how much each kind
of source changes.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from broker.classifier.classes import ARTEFACT
from broker.context.record import AGN, STAR, TEMPLATE_FACTS
from broker.photometry.bands import BY_NAME, LSST_AA
from broker.photometry.curve import LightCurve
from broker.photometry.units import NJY_ZERO_POINT
from broker.training.augment.chance import choose, jittered, quantile
from broker.training.kinds import ASTEROID, CV, KILONOVA, TDE

R_BAND_AA = LSST_AA[2]
LATEST_ONLY, BY_BAND_ONLY = 0.2, 0.05  # a user's table may have either sort of column alone
_FACTS = tuple(TEMPLATE_FACTS.values())
_BANDS_AA = np.array([BY_NAME[name].wavelength_aa for name in TEMPLATE_FACTS])


class Light(NamedTuple):
    """A spectrum that is a power of the wavelength."""

    r_njy: float
    slope: float


class _Ratios(NamedTuple):
    """A normal distribution of the logarithm of the template's flux over the largest change."""

    mean_dex: float
    spread_dex: float


class _Variable(NamedTuple):
    ratios: dict[_Ratios, float]  # with their shares
    slope: float  # its usual one, for when one band does not show the change's colour
    redder: float  # how much the slope exceeds that of the change


# These figures describe exponential discs in seeing of 1″, with the magnitudes and offsets of the
# training objects' hosts: ZTF's real ones nearby, and ELAsTiCC's to a redshift of 1.
HOST_R_MAG, HOST_MAG_PER_DEX = 21.2, 13.0  # at no redshift, and for each decade of 1 + z
HOST_SPREAD_MAG = 2.2  # it shrinks with distance, as the PSF takes in more of each galaxy
HOST_G_I, HOST_G_I_PER_REDSHIFT, REDDEST_AT = 0.9, 1.4, 0.7
HOSTLESS = 0.08
_FAINTER_MAG = {"SLSN-I": 2.0, TDE: -2.3, KILONOVA: 1.5}  # the last is a guess: they lie far out

_EMPTY = _Ratios(-4.0, 0.0)
VARIABLES = {
    AGN: _Variable({_Ratios(0.75, 0.42): 0.95, _Ratios(0.0, 0.5): 0.05}, 0.8, 0.8),
    # The second are flares and Miras.
    STAR: _Variable({_Ratios(0.9, 0.6): 0.82, _Ratios(-0.1, 0.6): 0.18}, 1.8, 0.7),
    CV: _Variable({_Ratios(-1.1, 0.7): 0.55, _Ratios(0.1, 0.4): 0.35, _EMPTY: 0.1}, 0.3, 0.8),
    # A wrong flux scale leaves a tenth to a half of a star, and a poor PSF less of a bright one.
    ARTEFACT: _Variable(
        {_Ratios(0.7, 0.35): 0.42, _Ratios(1.5, 0.6): 0.33, _EMPTY: 0.25}, 1.8, 0.0
    ),
    ASTEROID: _Variable({_EMPTY: 0.93, _Ratios(-0.8, 0.7): 0.07}, 1.8, 0.0),
}


def light_of_host(label: str, redshift: float, rng: Generator) -> Light:
    if label != TDE and rng.random() < HOSTLESS:
        return Light(0.0, 0.0)
    usual_mag = HOST_R_MAG + HOST_MAG_PER_DEX * math.log10(1 + redshift)
    spread_mag = max(HOST_SPREAD_MAG / (1 + redshift) ** 2, 1.0)
    r_mag = rng.normal(usual_mag + _FAINTER_MAG.get(label, 0.0), spread_mag)
    g_i = rng.normal(HOST_G_I + HOST_G_I_PER_REDSHIFT * min(redshift, REDDEST_AT), 0.4)
    slope = 0.4 * g_i / math.log10(LSST_AA[3] / LSST_AA[1])
    return Light(10 ** (0.4 * (NJY_ZERO_POINT - r_mag)), slope)


def light_of_variable(label: str, whole: LightCurve, rng: Generator) -> Light:
    """A variable changes by a like share of its light in all bands, or more in the blue."""
    kind, seen = VARIABLES[label], whole.detections()
    changes_njy, colours = np.abs(seen.flux_njy) + 1.0, np.log(seen.wavelength_aa / R_BAND_AA)
    spread = colours - colours.mean()
    slope = kind.slope
    if (weight := float(spread @ spread)) > 0.01:
        slope = min(max(float(spread @ np.log(changes_njy)) / weight + kind.redder, -2.0), 6.0)
    slope = rng.normal(slope, 0.7)
    peak = changes_njy.argmax()
    ratio = 10 ** rng.normal(*choose(kind.ratios, rng))
    return Light(float(ratio * changes_njy[peak] * math.exp(-slope * colours[peak])), slope)


def template_facts(light: Light, known: LightCurve, rng: Generator) -> dict[str, float]:
    """Rubin gives the template's flux with each detection, and so only in those bands."""
    bands = np.abs(known.wavelength_aa[known.detected, None] - _BANDS_AA).argmin(axis=1).tolist()
    colour = np.log(_BANDS_AA / R_BAND_AA)
    flattened = np.where(colour > 0.2, 0.1 + colour / 2, colour)  # stars' spectra turn over past i
    scatter, noise = rng.standard_normal((2, len(colour)))
    fluxes = light.r_njy * np.exp(light.slope * flattened + 0.12 * scatter)
    fluxes = (fluxes + jittered(0.4, 0.7, rng) * quantile(known.flux_err_njy) * noise).tolist()
    by_band = {_FACTS[band]: fluxes[band] for band in set(bands)}
    latest, draw = {"template_flux_njy": fluxes[bands[-1]]}, rng.random()
    return (
        latest if draw < LATEST_ONLY else by_band if draw > 1 - BY_BAND_ONLY else by_band | latest
    )
