"""What surveys and streams do to a light curve, as random changes that keep its class."""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from broker.photometry.curve import LightCurve
from broker.training.augment.chance import (
    pick,
    pick_number,
)


def thin(curve: LightCurve, rng: Generator) -> LightCurve:
    """Lose some nights, and sometimes a band."""
    night = curve.mjd.round()
    keep = (rng.random(len(curve)) < rng.uniform(0.4, 1.2))[night.searchsorted(night)]
    if rng.random() < 0.1:
        keep &= curve.wavelength_aa != pick_number(curve.wavelength_aa, rng)
    return curve[keep]


def in_few_bands(curve: LightCurve, rng: Generator) -> LightCurve:
    """Keep one band or two, each as often as it was observed."""
    bands = curve.wavelength_aa[rng.integers(len(curve), size=pick((1, 2, 2), rng))]
    return curve[(curve.wavelength_aa == bands[0]) | (curve.wavelength_aa == bands[-1])]


def jitter(curve: LightCurve, rng: Generator) -> LightCurve:
    """Slightly other dust, brightness, pace and noise."""
    mjd, wavelength, flux, err, detected = curve.columns
    gain = np.exp(rng.normal(0, 0.15) - rng.normal(0, 0.1) * (5500 / wavelength - 1))
    extra = rng.uniform(0, 0.8)
    noise = np.where(flux == 0, 0.0, extra * err * rng.normal(size=len(mjd)))
    times = mjd[0] + (mjd - mjd[0]) * math.exp(rng.normal(0, 0.04))
    new_err = gain * err * math.hypot(1, extra)
    return LightCurve(times, wavelength, gain * (flux + noise), new_err, detected, curve.flagged)


def redetect(curve: LightCurve, rng: Generator) -> LightCurve:
    """A detection rule with a soft threshold, somewhere between 4σ and 6σ."""
    threshold = rng.uniform(4, 6) + rng.normal(0, 0.5, len(curve))
    return replace(curve, detected=np.abs(curve.flux_njy) > threshold * curve.flux_err_njy)


def as_limits(curve: LightCurve) -> LightCurve:
    """Non-detections as bare upper limits."""
    return replace(curve, flux_njy=np.where(curve.detected, curve.flux_njy, 0.0))


def with_stray(curve: LightCurve, rng: Generator) -> LightCurve:
    """One false detection, such as an asteroid or an artefact, well away from the real ones."""
    seen = curve.mjd[curve.detected]
    offset = rng.uniform(60, 500)
    mjd = seen[0] - offset if rng.random() < 0.7 else seen[-1] + offset
    like = rng.integers(len(curve))
    err = curve.flux_err_njy[like]
    flux = max(5 * err, np.abs(curve.flux_njy).max() * math.exp(rng.normal(-0.7, 1.0)))
    return curve.merged(LightCurve.of([mjd], [curve.wavelength_aa[like]], [flux], [err], [True]))


def with_less_history(curve: LightCurve, rng: Generator) -> LightCurve:
    """Forced photometry is often missing, or reduced to limits, or begins only with the alerts."""
    draw = rng.random()
    if draw < 0.08:
        return curve.detections()
    if draw < 0.13:
        curve = as_limits(curve)
    if rng.random() < 0.15:
        return curve[curve.mjd >= curve.mjd[curve.detected][0] - pick((0, 30, 30), rng)]
    return curve


def cut(curve: LightCurve, rng: Generator) -> LightCurve:
    """The curve as known at some moment from its second detection on, most often early.

    If it has only one detection, the moment may be any after that.
    """
    seen, draw = curve.mjd[curve.detected], rng.random()
    seen = seen[1:] if len(seen) > 1 else seen
    if draw < 0.27:
        return curve
    if draw < 0.45:
        return curve.until(seen[0] + rng.uniform(0, 12))
    if draw < 0.77:
        return curve.until(seen[int(len(seen) * rng.random() ** 1.5)])
    return curve.until(seen[0] + 150 ** rng.random())


def as_streamed(curve: LightCurve, rng: Generator) -> LightCurve:
    """What a broker might hold of the curve, at some moment."""
    if rng.random() < 0.04:
        curve = with_stray(curve, rng)
    return cut(with_less_history(curve, rng), rng)


def flattened(curve: LightCurve, rng: Generator) -> LightCurve:
    """A source that stays at one level, at the times of the given curve."""
    if rng.random() < 0.7:
        curve = curve[curve.mjd >= curve.mjd[curve.detected][0]][: rng.integers(8, 80)]
    mjd, wavelength, _, err, _ = curve.columns
    level = np.median(err) * 6 * 30 ** rng.random() * (wavelength / 6000) ** rng.normal(0, 0.7)
    flux = level + err * rng.normal(size=len(mjd)) * rng.choice([0.0, 1.0, 1.0, 1.5])
    return LightCurve.of(mjd, wavelength, flux, err, flux > 5 * err)


def negated(curve: LightCurve) -> LightCurve:
    return replace(curve, flux_njy=-curve.flux_njy)
