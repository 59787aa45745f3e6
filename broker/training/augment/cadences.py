"""When, in which bands and how deeply a survey looks.

A cadence is a `LightCurve` whose errors are the sky's, and whose fluxes mean nothing.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from broker.base.arrays import Floats
from broker.photometry.bands import BY_NAME, LSST_AA, ZTF_AA
from broker.photometry.curve import LightCurve
from broker.photometry.times import NIGHT_DAYS
from broker.photometry.units import DETECTION_SNR
from broker.training.augment import degrade
from broker.training.augment.chance import (
    jittered,
    log_uniform,
    pick,
    pick_number,
    quantile,
)
from broker.training.data.samples import Labelled

LEAST_POINTS = 15
STITCHED_DAYS = 450.0
LONGEST_GAP_DAYS = 200.0
N_STITCHED, N_RUBIN = 1_500, 4_000
CAMPAIGNS = 0.35  # of the cadences in griz
_CAMPAIGN_BANDS = [f"sdss{letter}" for letter in "ugriz"] + [
    f"bessell{letter}" for letter in "bvri"
]
_CAMPAIGN_AA = np.array([BY_NAME[name].wavelength_aa for name in (*_CAMPAIGN_BANDS, "ps1::y")])
MOST_VISITS = 200  # in one of Rubin's cadences; more in a night add nothing once they are combined


def _sky_only(curve: LightCurve) -> LightCurve:
    """A bright point's error is mostly its own noise: cap each band's at its usual faint one."""
    sky, is_faint = curve.flux_err_njy.copy(), ~curve.detected
    for band in np.unique(curve.wavelength_aa):
        own = curve.wavelength_aa == band
        faint = sky[own & is_faint]
        usual = np.median(faint) if len(faint) else np.percentile(sky[own], 25)
        sky[own & curve.detected] = np.minimum(sky[own & curve.detected], 1.2 * usual)
    return replace(curve, flux_err_njy=sky)


def _stitched(parts: Sequence[LightCurve], rng: Generator) -> LightCurve:
    cadence = parts[rng.integers(len(parts))]
    while cadence.mjd[-1] - cadence.mjd[0] < STITCHED_DAYS:
        part = parts[rng.integers(len(parts))]
        gap = 2.0 if rng.random() < 0.7 else LONGEST_GAP_DAYS ** rng.random()
        shift = round(cadence.mjd[-1] + gap - part.mjd[0])
        cadence = cadence.merged(replace(part, mjd=part.mjd + shift))
    return cadence.until(cadence.mjd[0] + STITCHED_DAYS)


def _like_rubins(real: Sequence[LightCurve], rng: Generator) -> LightCurve:
    """One real object's visits, or two objects' with a gap, with fewer in each night and band."""
    cadence = pick(real, rng)
    if cadence.mjd[-1] - cadence.mjd[0] < 60 and rng.random() < 0.6:
        later = pick(real, rng)
        shift = round(cadence.mjd[-1] + log_uniform(2.0, 150.0, rng) - later.mjd[0])
        cadence = cadence.merged(replace(later, mjd=later.mjd + shift))
    night = np.cumsum(np.diff(cadence.mjd, prepend=0.0) > NIGHT_DAYS / 2)
    group = night * 1e5 + cadence.wavelength_aa
    order = np.argsort(group, kind="stable")
    rank = np.empty(len(cadence), int)  # among the visits of its night and band
    rank[order] = np.arange(len(cadence)) - group[order].searchsorted(group[order])
    if rng.random() < 0.35:  # as a table of nightly means
        return _deeper(cadence[rank == 0], log_uniform(0.3, 1.0, rng))
    return cadence[rank < max(MOST_VISITS // np.count_nonzero(rank == 0), 2)]


def _deeper(cadence: LightCurve, factor: float) -> LightCurve:
    return cadence.with_fluxes(cadence.flux_njy, cadence.flux_err_njy * factor)


class Cadences:
    def __init__(
        self,
        ztf: Sequence[Labelled],
        lsst: Sequence[Labelled],
        griz: Sequence[Labelled],
        followed: Sequence[Labelled],
        rubin_visits: Sequence[LightCurve],
    ) -> None:
        def usable(objects: Sequence[Labelled]) -> list[LightCurve]:
            curves = (item.curve for item in objects)
            return [_sky_only(c) for c in curves if np.count_nonzero(~c.detected) >= LEAST_POINTS]

        # One supernova's points cover only its own life, so several are joined.
        parts, rng = usable(ztf), np.random.default_rng(0)
        self._ztf = [_stitched(parts, rng) for _ in range(min(N_STITCHED, len(parts)))]
        self._lsst, self._griz = usable(lsst), usable(griz)
        self._followed = usable(followed)
        nights = [_sky_only(visits) for visits in rubin_visits if np.ptp(visits.mjd) > NIGHT_DAYS]
        self._rubin = [_like_rubins(nights, rng) for _ in range(N_RUBIN if nights else 0)]
        self._deep_fields = [_deep_field(rng) for _ in range(N_STITCHED)]

    def ztf(self, rng: Generator) -> LightCurve:
        cadence = pick(self._ztf, rng)
        if rng.random() < 0.2:  # our real supernovae have no i band
            bands = np.where(rng.random(len(cadence)) < 0.2, ZTF_AA[2], cadence.wavelength_aa)
            cadence = replace(cadence, wavelength_aa=bands)
        return cadence

    def lsst(self, rng: Generator) -> LightCurve:
        if rng.random() < 0.25:
            return pick(self._deep_fields, rng)
        cadence = pick(self._lsst, rng)
        return _deeper(cadence, math.exp(rng.normal(0.1, 0.45)))

    def rubin(self, rng: Generator) -> LightCurve:
        return _deeper(pick(self._rubin, rng), jittered(1.0, 0.2, rng))

    def followed(self, rng: Generator) -> LightCurve:
        """ZTF's and ATLAS's forced photometry, and often Swift's."""
        return _deeper(pick(self._followed, rng), jittered(1.0, 0.2, rng))

    def griz(self, rng: Generator) -> LightCurve:
        """Pan-STARRS's, SNLS's or SDSS's, a wide and shallow survey's, or a campaign's."""
        if rng.random() < CAMPAIGNS:
            return _campaign(rng)
        cadence = pick(self._griz, rng)
        middle = pick_number(cadence.mjd, rng)
        cadence = cadence[np.abs(cadence.mjd - middle) < STITCHED_DAYS * rng.uniform(0.4, 1.2)]
        if rng.random() < 0.5:
            return _deeper(cadence, math.exp(rng.normal(0, 0.3)))
        shallow_njy = 1_800 * math.exp(rng.normal(0, 0.4))
        cadence = _deeper(cadence, shallow_njy / quantile(cadence.flux_err_njy))
        return cadence[rng.random(len(cadence)) < rng.uniform(0.4, 1.0)]


def _campaign(rng: Generator) -> LightCurve:
    """Nightly follow-up in many bands. Without it, only real supernovae would be seen so well."""
    nights = np.arange(int(log_uniform(6, 80, rng)))
    nights = nights[rng.random(len(nights)) < rng.uniform(0.5, 1.0)]
    bands = _CAMPAIGN_AA[rng.random(len(_CAMPAIGN_AA)) < rng.uniform(0.4, 1.0)]
    night, band = (grid.ravel() for grid in np.meshgrid(nights, bands))
    sky = log_uniform(700, 6_000, rng) * np.exp(rng.normal(0, 0.4, len(band)))
    cadence = LightCurve.of(61_000 + night + rng.uniform(0, 0.3, len(sky)), band, sky, sky, 0 * sky)
    return cadence[rng.random(len(cadence)) < 0.8]


def _deep_field(rng: Generator) -> LightCurve:
    """Runs of nights in a row, in two to six bands, with each night's visits already combined."""
    nights = np.arange(180)
    is_open = np.repeat(rng.random(30) < 0.65, 6) & (
        rng.random(len(nights)) < rng.uniform(0.3, 0.8)
    )
    bands = np.array(LSST_AA)[rng.random(6) < (0.15, 0.9, 0.9, 0.95, 0.85, 0.2)]
    night, band = (grid.ravel() for grid in np.meshgrid(nights[is_open], bands))
    sky = np.interp(band, LSST_AA, (550, 230, 260, 350, 500, 1500)) * rng.uniform(0.3, 1.2)
    sky *= np.exp(rng.normal(0, 0.3, len(sky)))
    cadence = LightCurve.of(61_000 + night + band / 1e5, band, sky, sky, 0 * sky)
    return cadence[rng.random(len(cadence)) < 0.75]


def observed(cadence: LightCurve, true_njy: Floats, rng: Generator) -> LightCurve:
    flux = true_njy + cadence.flux_err_njy * rng.normal(size=len(cadence))
    detected = np.abs(flux) > DETECTION_SNR * cadence.flux_err_njy
    return replace(cadence, flux_njy=flux, detected=detected)


def with_real_errors(curve: LightCurve, floor: float, rng: Generator) -> LightCurve:
    """Real errors have a floor, as a share of the flux, and are not quite right, or not normal."""
    curve = degrade.redetect(curve, rng)
    extra = floor * np.abs(curve.flux_njy) * np.exp(rng.normal(0, 0.35, len(curve)))
    unreported = curve.flux_err_njy * max(rng.normal(0, 0.5), 0.0)
    scatter = rng.standard_t(3, len(curve)) if rng.random() < 0.3 else rng.normal(size=len(curve))
    noise = np.hypot(rng.uniform(0.4, 1.0) * extra, unreported) * scatter
    return curve.with_fluxes(curve.flux_njy + noise, np.hypot(curve.flux_err_njy, extra))
