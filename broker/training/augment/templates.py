"""Real objects as `Source`s, which can be shown at other redshifts and in other surveys."""

from dataclasses import replace

import numpy as np

from broker.photometry.cleaning import clean
from broker.photometry.curve import LightCurve
from broker.photometry.extinction import dereddened
from broker.photometry.peak import main_peak
from broker.training.augment.relocate import Source
from broker.training.data.samples import Labelled

OPTICAL_AA = (3_300.0, 10_000.0)
EVENT_DAYS = (-120.0, 350.0)  # from the peak
LEAST_NIGHTS = 8
LEAST_PEAK_SNR = 10.0
DARK_BEFORE_DAYS, DARK_AFTER_DAYS = 30.0, 150.0
BEYOND_BANDS = (0.85, 1.2)  # how far past its bluest and reddest band the GP is believed
ULTRAVIOLET_AA = 4_000.0  # with a band below this, the fall into the ultraviolet is known
# Stripe 82's three dense autumns.
DENSE_MJD = (53_600.0, 54_450.0)


def _optical(item: Labelled) -> LightCurve:
    curve = dereddened(clean(item.curve).curve, item.context.mwebv)
    return curve[(curve.wavelength_aa > OPTICAL_AA[0]) & (curve.wavelength_aa < OPTICAL_AA[1])]


def _with_dark_ends(curve: LightCurve) -> LightCurve:
    """Nothing shines well before the first point or long after the last. The gaps stay unknown."""
    bands = np.unique(curve.wavelength_aa)
    ends = np.repeat([curve.mjd[0] - DARK_BEFORE_DAYS, curve.mjd[-1] + DARK_AFTER_DAYS], len(bands))
    zeros = np.zeros(len(ends))
    errors = zeros + np.percentile(curve.flux_err_njy, 25)
    return curve.merged(LightCurve.of(ends, np.tile(bands, 2), zeros, errors, zeros))


def transient_source(item: Labelled) -> Source | None:
    """None if too little of it was seen."""
    if not len(curve := _optical(item)):
        return None
    days = curve.mjd - curve.mjd[main_peak(curve.mjd, curve.flux_njy, curve.flux_err_njy)]
    curve = curve[(days > EVENT_DAYS[0]) & (days < EVENT_DAYS[1])]
    seen = curve.detections()
    bands, sizes = np.unique(seen.wavelength_aa, return_counts=True)
    bands = bands[sizes >= 3]
    if len(bands) < 2 or len(np.unique(seen.mjd.round())) < LEAST_NIGHTS:
        return None
    source = Source.of(replace(item, curve=_with_dark_ends(curve)))
    bluest = float(curve.wavelength_aa.min())
    low = 0.0 if bluest < ULTRAVIOLET_AA else BEYOND_BANDS[0] * bluest
    reach = (low, BEYOND_BANDS[1] * float(curve.wavelength_aa.max()))
    return replace(source, reach_aa=reach) if source.peak_snr > LEAST_PEAK_SNR else None


def dense_part(curve: LightCurve) -> LightCurve:
    return curve[(curve.mjd > DENSE_MJD[0]) & (curve.mjd < DENSE_MJD[1])]


def quasar_source(item: Labelled) -> Source | None:
    """In total flux."""
    curve = dense_part(_optical(item))
    return Source.of(replace(item, curve=curve)) if len(curve) > 10 * LEAST_NIGHTS else None
