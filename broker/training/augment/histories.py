"""How much of a light curve a survey sends. Each style is drawn alike for every class."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from broker.photometry.bands import BY_NAME, ZTF_AA
from broker.photometry.curve import LightCurve
from broker.training.augment import degrade
from broker.training.augment.chance import (
    choose,
    pick_number,
)

PACKET_DAYS = 30.0  # of history in a ZTF packet, and of the earlier photometry that Rubin plans
SEASON_DAYS = 100.0
_ATLAS_AA = tuple(BY_NAME[name].wavelength_aa for name in ("atlasc", "atlaso"))
_TELESCOPES = {(): 0.48, _ATLAS_AA: 0.32, ZTF_AA: 0.12, (*_ATLAS_AA, *ZTF_AA): 0.08}  # () is all


def as_rubin_sends(curve: LightCurve) -> LightCurve:
    """Forced photometry starts at the second detection."""
    seen = curve.mjd[curve.detected]
    return curve[curve.detected | (curve.mjd >= (seen[1] if len(seen) > 1 else np.inf))]


def in_packets(curve: LightCurve) -> LightCurve:
    """Only the points that come with some detection: those of the 30 days before it."""
    seen = np.append(curve.mjd[curve.detected], np.inf)
    return curve[seen[seen.searchsorted(curve.mjd)] - curve.mjd <= PACKET_DAYS]


def joined_late(curve: LightCurve, rng: Generator) -> LightCurve:
    """As known to a broker that started, or a survey that came, in the middle of it."""
    return curve[
        curve.mjd >= pick_number(curve.mjd[curve.detected], rng) - rng.uniform(0, PACKET_DAYS)
    ]


def one_season(curve: LightCurve, rng: Generator) -> LightCurve:
    start = pick_number(curve.mjd[curve.detected], rng) - rng.uniform(0, 0.8 * SEASON_DAYS)
    return curve[(curve.mjd >= start) & (curve.mjd < start + SEASON_DAYS * rng.uniform(0.8, 1.8))]


def _last_packet(curve: LightCurve) -> LightCurve:
    return curve[curve.mjd >= curve.mjd[curve.detected][-1] - PACKET_DAYS]


def _as_forced(curve: LightCurve, rng: Generator) -> LightCurve:
    """A limit well away from any detection would have been a measurement of nothing."""
    seen = curve.mjd[curve.detected]
    is_dark = (curve.flux_njy == 0) & (curve.mjd < seen[0] - 10)
    noise = curve.flux_err_njy * rng.normal(size=len(curve))
    return replace(curve, flux_njy=np.where(is_dark, noise, curve.flux_njy))


def ztf_history(curve: LightCurve, whole: bool, rng: Generator) -> LightCurve:
    if rng.random() < 0.18:
        curve = _as_forced(curve, rng)
    else:
        curve = degrade.as_limits(curve)
        if rng.random() < 0.35:  # tables of magnitudes lose the subtraction's sign
            curve = replace(curve, flux_njy=np.abs(curve.flux_njy))
    curve = in_packets(curve)
    if not whole and rng.random() < 0.8:
        curve = degrade.cut(curve, rng)
    return _last_packet(curve) if rng.random() < 0.2 else curve


def lsst_history(curve: LightCurve, whole: bool, rng: Generator) -> LightCurve:
    draw = rng.random()
    if draw < 0.58:
        curve = as_rubin_sends(curve)
    elif draw < 0.7:
        curve = curve[curve.mjd >= curve.mjd[curve.detected][0] - PACKET_DAYS]
    elif draw < 0.74:
        curve = degrade.as_limits(curve)
    return curve if whole else degrade.cut(curve, rng)


def rubin_history(curve: LightCurve, whole: bool, rng: Generator) -> LightCurve:
    if rng.random() < 0.85:
        curve = as_rubin_sends(curve)
    return curve if whole or rng.random() < 0.15 else degrade.cut(curve, rng)


def followed_history(curve: LightCurve, whole: bool, rng: Generator) -> LightCurve:
    """Forced photometry, from some or all of the telescopes that followed it."""
    if bands := choose(_TELESCOPES, rng):
        part = curve[(curve.wavelength_aa[:, None] == bands).any(axis=1)]
        curve = part if part.detected.any() else curve
    if rng.random() < 0.1:
        curve = degrade.as_limits(curve)
    return curve if whole or rng.random() < 0.35 else degrade.cut(curve, rng)


def griz_history(curve: LightCurve, whole: bool, rng: Generator) -> LightCurve:
    draw = rng.random()
    if draw < 0.2:
        curve = as_rubin_sends(curve)
    elif draw < 0.27:
        curve = degrade.as_limits(curve)
    return curve if whole or rng.random() < 0.15 else degrade.cut(curve, rng)
