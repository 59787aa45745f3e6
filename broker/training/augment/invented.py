"""Sources of which no multi-band set is public: dwarf novae, novae, artefacts and asteroids.

Each function gives a light curve at the times, bands and depth of a cadence.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from broker.base.arrays import Floats
from broker.photometry.curve import LightCurve
from broker.photometry.times import NIGHT_DAYS
from broker.training.augment.cadences import observed
from broker.training.augment.chance import log_uniform, pick_number, quantile

NEGATIVE_STRAYS = 0.35  # cosmic rays and glints are positive, but peaks of the noise need not be
SOLAR_SLOPE = 1.3  # of an asteroid's reflected light, which is level beyond the i band
CROSSING_DAYS = 0.003  # an asteroid is still too near for a clean non-detection


def _peak_njy(cadence: LightCurve, rng: Generator, brightest_snr: float) -> float:
    return float(quantile(cadence.flux_err_njy) * 6 * (brightest_snr / 6) ** rng.random() ** 1.4)


def _spectrum(cadence: LightCurve, slope: Floats | float) -> Floats:
    return np.asarray((cadence.wavelength_aa / 5_500) ** slope)


def _outburst(days: Floats, plateau_days: float, rng: Generator) -> Floats:
    """Magnitudes below the peak: up in about a day, a slow decline, then a fall of 1 mag a day."""
    rise = np.maximum(-days, 0) * rng.uniform(1.2, 5.0)
    decline = np.clip(days, 0, plateau_days) * rng.uniform(0.05, 0.18)
    past = np.maximum(days - plateau_days, 0)
    tail = rng.uniform(2.0, 6.0) + 0.05 * past
    return np.asarray(rise + decline + np.minimum(past * rng.uniform(0.4, 1.3), tail))


def dwarf_nova(cadence: LightCurve, rng: Generator) -> LightCurve:
    """One superoutburst, or many outbursts of a few days. Either is blue at its peak."""
    start = pick_number(cadence.mjd, rng) - rng.uniform(0, 3)
    is_super = rng.random() < 0.65
    plateau = rng.uniform(6, 28) if is_super else rng.uniform(1, 6)
    flux = 10 ** (-0.4 * _outburst(cadence.mjd - start, plateau, rng))
    if rng.random() < (0.25 if is_super else 0.7):
        interval = 15 * 20 ** rng.random()
        for turn in (-3, -2, -1, 1, 2, 3):
            days = cadence.mjd - start - interval * (turn + rng.normal(0, 0.2))
            flux += 10 ** (-0.4 * (_outburst(days, rng.uniform(1, 6), rng) + rng.uniform(0, 1)))
    return observed(cadence, in_outburst(flux, cadence, rng), rng)


def in_outburst(of_peak: Floats, cadence: LightCurve, rng: Generator) -> Floats:
    """A dwarf nova's fluxes: it flickers, and is the bluer the brighter it is."""
    slope = rng.normal(-0.7, 0.45) + rng.uniform(0, 0.8) * (1 - np.clip(of_peak, 0, 1))
    flicker = np.exp(rng.normal(0, rng.uniform(0, 0.1), len(cadence)))
    return np.asarray(_peak_njy(cadence, rng, 500) * of_peak * flicker * _spectrum(cadence, slope))


def nova(cadence: LightCurve, rng: Generator) -> LightCurve:
    """Up in days, and down as a power of time, reddening as Hα takes over."""
    days = cadence.mjd - pick_number(cadence.mjd, rng) + rng.uniform(0, 3)
    after, fading_days = np.maximum(days, 0), 3 * 8 ** rng.random()
    flux = np.exp(np.minimum(days, 0) / rng.uniform(0.3, 1.5)) * (1 + after / fading_days) ** -1.6
    slope = rng.normal(0.3, 0.6) + after / (after + fading_days)
    flicker = np.exp(rng.normal(0, rng.uniform(0, 0.2), len(cadence)))
    true = _peak_njy(cadence, rng, 100) * flux * flicker * _spectrum(cadence, slope)
    return observed(cadence, true, rng)


def slow_star(cadence: LightCurve, rng: Generator) -> LightCurve:
    """A red giant that pulsates over months, less its level in the template."""
    phase = 2 * np.pi * cadence.mjd / (60 * 8 ** rng.random()) + rng.uniform(0, 2 * np.pi)
    swing = rng.uniform(0.1, 2.0)
    flux = np.exp(swing * (np.sin(phase) - 1)) - math.exp(swing * (rng.uniform(-1, 0.6) - 1))
    true = _peak_njy(cadence, rng, 1_000) * flux * _spectrum(cadence, rng.uniform(1.5, 6))
    return observed(cadence, true, rng)


def moved_star(cadence: LightCurve, rng: Generator) -> LightCurve:
    """A nearby red star that has left its place in the template, and so shines in full."""
    level = quantile(cadence.flux_err_njy) * log_uniform(1_000, 20_000, rng)
    return observed(cadence, level * _spectrum(cadence, rng.uniform(1, 5)), rng)


def flat(cadence: LightCurve, rng: Generator) -> LightCurve:
    """A fault in the template: the same residual every time."""
    if rng.random() < 0.3:
        cadence = replace(cadence, mjd=cadence.mjd * 4 ** rng.random())
    level = _peak_njy(cadence, rng, 200) * (1 if rng.random() < 0.8 else -1)
    return observed(cadence, level * _spectrum(cadence, rng.normal(0.2, 0.9)), rng)


def bad_subtraction(cadence: LightCurve, rng: Generator) -> LightCurve:
    """Residuals of a bright star or nucleus, which change with each night's seeing."""
    _, night = np.unique(cadence.mjd.round(), return_inverse=True)
    shared = rng.uniform(0, 1)
    nightly = shared * rng.standard_t(3, len(cadence))[night]
    residual = rng.normal(0.5, 1.0) + nightly + (1 - shared) * rng.standard_t(3, len(cadence))
    true = 0.3 * _peak_njy(cadence, rng, 60) * residual * _spectrum(cadence, rng.normal(1, 1))
    return observed(cadence, true, rng)


def strays(cadence: LightCurve, rng: Generator) -> LightCurve:
    """A few false detections of either sign, often in visits close together, and else noise."""
    true, reach = np.zeros(len(cadence)), 8 if rng.random() < 0.6 else len(cadence)
    places = rng.integers(len(cadence)) + rng.integers(reach, size=rng.integers(1, 6))
    brightest_snr = 40 if rng.random() < 0.5 else 8
    for place in places % len(cadence):
        sign = -1 if rng.random() < NEGATIVE_STRAYS else 1
        true[place] = sign * _peak_njy(cadence, rng, brightest_snr)
    return observed(cadence, true, rng)


def bad_visits(cadence: LightCurve, rng: Generator) -> LightCurve:
    """A steady star, in a survey whose flux scale is wrong for one night and band."""
    visit = rng.integers(len(cadence))
    is_bad = np.abs(cadence.mjd - cadence.mjd[visit]) < NIGHT_DAYS
    is_bad &= cadence.wavelength_aa == cadence.wavelength_aa[visit]
    level = _peak_njy(cadence, rng, 200) * (1 if rng.random() < 0.8 else -1)
    seeing = np.exp(rng.normal(0, rng.uniform(0.02, 0.25), len(cadence)))
    return observed(cadence, level * seeing * is_bad, rng)


def asteroid(cadence: LightCurve, rng: Generator) -> LightCurve:
    """One detection, most often a faint one, at a place that is dark at every other visit."""
    visit_mjd = pick_number(cadence.mjd, rng)
    days = np.abs(cadence.mjd - visit_mjd)
    cadence = cadence[(days == 0) | (days > CROSSING_DAYS)]
    level = 5 * quantile(cadence.flux_err_njy) / rng.uniform(0.005, 1.0) ** 1.1
    colour = (np.minimum(cadence.wavelength_aa, 7_500) / 5_500) ** SOLAR_SLOPE
    true = np.zeros(len(cadence))
    visit = cadence.mjd.searchsorted(visit_mjd)
    true[visit] = level * colour[visit]
    return observed(cadence, true, rng)
