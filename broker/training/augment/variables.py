"""Variables that were measured in total flux, as difference imaging would show them."""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from broker.photometry.curve import LightCurve
from broker.photometry.units import DETECTION_SNR
from broker.training.augment.cadences import observed
from broker.training.augment.chance import (
    pick_number,
    quantile,
)
from broker.training.augment.invented import in_outburst
from broker.training.augment.relocate import Source

TEMPLATE_DAYS = 200.0  # a template is made from one season
LEAST_TEMPLATE_POINTS = 3
QUIET_SNR = 3.0
LONGEST_GAP_DAYS = 6.0  # over which an outburst can be interpolated


def less_template(curve: LightCurve, total: LightCurve, template_mjd: float) -> LightCurve:
    """`curve`, less the mean of each of `total`'s bands around that time."""
    flux = curve.flux_njy.copy()
    for band in np.unique(curve.wavelength_aa):
        own = total[total.wavelength_aa == band]
        days = np.abs(own.mjd - template_mjd)
        reach = max(TEMPLATE_DAYS / 2, np.sort(days)[:LEAST_TEMPLATE_POINTS][-1])
        flux[curve.wavelength_aa == band] -= own.flux_njy[days <= reach].mean()
    return replace(curve, flux_njy=flux, detected=np.abs(flux) > DETECTION_SNR * curve.flux_err_njy)


def as_measured(total: LightCurve, rng: Generator) -> LightCurve:
    """A year or so of the object's own points."""
    part = total[np.abs(total.mjd - pick_number(total.mjd, rng)) < 100 * 5 ** rng.random()]
    part = part[:: len(part) // 300 + 1]
    return less_template(part, total, pick_number(total.mjd, rng))


def quasar_in(source: Source, cadence: LightCurve, rng: Generator) -> LightCurve:
    """A real quasar's slow changes, at a brightness at which this survey would notice them."""
    own = source.item.curve.mjd
    start = rng.uniform(own[0], max(own[-1] - 200, own[0]))
    cadence = cadence.until(cadence.mjd[0] + own[-1] - start)
    times = cadence.mjd - cadence.mjd[0] + start
    template_times = np.full(len(cadence), pick_number(own, rng))
    template = source.flux(template_times, cadence.wavelength_aa) * math.exp(
        rng.normal(-0.05, 0.15)
    )
    change = source.flux(times, cadence.wavelength_aa) - template
    wanted_njy = quantile(cadence.flux_err_njy) * 4 * 25 ** rng.random() ** 1.7
    return observed(cadence, change * wanted_njy / np.abs(change).max(), rng)


def periodic_in(total: LightCurve, cadence: LightCurve, rng: Generator) -> LightCurve:
    """A star that changes within hours: each night shows it as on one of its own, at random."""
    _, night = np.unique(cadence.mjd.round(), return_inverse=True)
    phase = rng.random(len(cadence))
    phase = (phase[night] + 3 * (cadence.mjd % 1)) % 1
    bands = np.unique(total.wavelength_aa)
    nearest = np.abs(cadence.wavelength_aa[:, None] - bands).argmin(axis=1)
    change, template_phase = np.zeros(len(cadence)), rng.uniform(0.2, 0.7)
    for index in np.unique(nearest):
        levels = np.sort(total.flux_njy[total.wavelength_aa == bands[index]])
        chosen = (np.abs(2 * phase[nearest == index] - 1) * (len(levels) - 1)).astype(int)
        change[nearest == index] = levels[chosen] - levels[int(template_phase * len(levels))]
    wanted_njy = quantile(cadence.flux_err_njy) * 6 * 40 ** rng.random()
    return observed(cadence, change * wanted_njy / (np.abs(change).max() + 1e-9), rng)


def dwarf_nova_in(one_band: LightCurve, cadence: LightCurve, rng: Generator) -> LightCurve:
    """A real one's outbursts, with the blue colour that such stars have at their peaks."""
    outburst_mjd = rng.choice(one_band.mjd[one_band.flux_njy > 0.4 * one_band.flux_njy.max()])
    times = cadence.mjd - pick_number(cadence.mjd, rng) + outburst_mjd + rng.uniform(-1, 1)
    is_noise = np.abs(one_band.flux_njy) < QUIET_SNR * one_band.flux_err_njy
    flux = np.interp(times, one_band.mjd, np.where(is_noise, 0.0, one_band.flux_njy), 0.0, 0.0)
    flux /= np.abs(flux).max() + 1e-9
    after = np.clip(one_band.mjd.searchsorted(times), 1, len(one_band) - 1)
    is_known = (one_band.mjd[after] - one_band.mjd[after - 1] < LONGEST_GAP_DAYS) | (flux == 0)
    return observed(cadence, in_outburst(flux, cadence, rng), rng)[is_known]
