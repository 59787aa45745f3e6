"""What goes wrong in real photometry. Each change keeps the class."""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from broker.base.arrays import Floats
from broker.photometry.curve import LightCurve
from broker.photometry.extinction import transmission
from broker.photometry.units import DETECTION_SNR
from broker.training.augment import degrade
from broker.training.augment.chance import (
    pick,
    quantile,
)


def with_wild_point(curve: LightCurve, times_peak: float, rng: Generator) -> LightCurve:
    """One more point, with an ordinary error, at some time among the detections."""
    seen = curve.detections()
    like = seen[rng.integers(len(seen), size=1)]
    mjd = np.clip(like.mjd + rng.uniform(-2, 2), seen.mjd[0], seen.mjd[-1]) - 1e-3
    flux = np.array([times_peak * np.abs(seen.flux_njy).max()])
    return curve.merged(replace(like, mjd=mjd, flux_njy=flux))


def with_false_limits(curve: LightCurve, share: float, rng: Generator) -> LightCurve:
    """That share of the detections were missed, and reported as limits at the usual depth."""
    missed = curve.detected & (rng.random(len(curve)) < share)
    return replace(
        curve,
        flux_njy=np.where(missed, 0.0, curve.flux_njy),
        flux_err_njy=np.where(missed, quantile(curve.flux_err_njy, 0.25), curve.flux_err_njy),
        detected=curve.detected & ~missed,
    )


def with_light_in_template(curve: LightCurve, share: float, rng: Generator) -> LightCurve:
    """Each band is lowered by that share of its own peak. Limits become measurements."""
    noise = curve.flux_err_njy * rng.normal(size=len(curve))
    flux = np.where(curve.flux_njy == 0, noise, curve.flux_njy)
    for band in np.unique(curve.wavelength_aa[curve.detected]):
        own = curve.wavelength_aa == band
        flux[own] -= share * rng.uniform(0.8, 1.2) * max(flux[own & curve.detected].max(), 0)
    return replace(curve, flux_njy=flux, detected=np.abs(flux) > DETECTION_SNR * curve.flux_err_njy)


def scaled(curve: LightCurve, gain: Floats | float) -> LightCurve:
    return replace(curve, flux_njy=curve.flux_njy * gain, flux_err_njy=curve.flux_err_njy * gain)


def behind_dust(curve: LightCurve, ebv: float) -> LightCurve:
    return scaled(curve, transmission(curve.wavelength_aa, ebv))


def in_other_bands(curve: LightCurve, rng: Generator) -> LightCurve:
    """Another telescope's g and r lie a few per cent off, and must give the same answer."""
    band = np.sort(curve.wavelength_aa).searchsorted(curve.wavelength_aa)
    shifts = np.exp(rng.normal(-0.01, 0.025, len(curve)))
    return replace(curve, wavelength_aa=curve.wavelength_aa * shifts[band])


def with_faults(curve: LightCurve, rng: Generator) -> LightCurve:
    """Now and then, any of these. The curve needs a detection."""
    if rng.random() < 0.06:
        curve = degrade.with_stray(curve, rng)
    if rng.random() < 0.1:
        size = math.exp(rng.normal(0.5, 0.9)) * pick((-1, 1), rng)
        curve = with_wild_point(curve, size, rng)
    if rng.random() < 0.08:
        curve = with_light_in_template(curve, rng.uniform(0.05, 0.45), rng)
    if rng.random() < 0.08:
        curve = with_false_limits(curve, rng.uniform(0.05, 0.35), rng)
    return curve
