"""Real objects as `Source`s, which can be shown at other redshifts and in other surveys."""

import math
from dataclasses import replace

import numpy as np

from broker.base.arrays import Floats
from broker.photometry.bands import LSST_AA
from broker.photometry.cleaning import clean
from broker.photometry.curve import LightCurve
from broker.photometry.extinction import dereddened
from broker.photometry.peak import main_peak
from broker.photometry.times import NIGHT_DAYS
from broker.training.augment import spectra
from broker.training.augment.relocate import Source
from broker.training.augment.rises import Join, join_of
from broker.training.augment.tails import with_tail
from broker.training.data.samples import Labelled
from broker.training.kinds import IIN, TDE

OPTICAL_AA = (3_300.0, 10_000.0)
EVENT_DAYS = (-120.0, 350.0)  # from the peak
LEAST_NIGHTS = 8
LEAST_PEAK_SNR = 10.0
DARK_BEFORE_DAYS, DARK_AFTER_DAYS = 30.0, 150.0
WIDE_BANDS_AA = (1_500.0, 2_000.0, 2_400.0, 2_800.0, 3_250.0, *LSST_AA)
BEYOND_BANDS = (0.93, 1.08)  # how far past its bluest and reddest band the GP is believed
COLOUR_BASELINE = 1.25  # the ratio of two wavelengths whose colour gives a temperature
MOST_STRETCH, MOST_STRETCH_IF_SUPERLUMINOUS = 1.8, 2.6
RISE_DAYS, RISE_WARP = 4.0, 3.0  # time runs up to this much slower, this near the first detection
RISE_BAND_AA, RECENT_LIMIT_DAYS = 5_600.0, 5.0
LEAST_ULTRAVIOLET_SNR, MOST_EXCESS = 3.0, 3.0  # the second is a logarithm
# Stripe 82's three dense autumns.
DENSE_MJD = (53_600.0, 54_450.0)


def _corrected(item: Labelled) -> LightCurve:
    return dereddened(clean(item.curve).curve, item.context.mwebv)


def _optical(curve: LightCurve) -> LightCurve:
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
    corrected = _corrected(item)
    if not len(curve := _optical(corrected)):
        return None
    ultraviolet = corrected[corrected.wavelength_aa <= OPTICAL_AA[0]]
    days = curve.mjd - curve.mjd[main_peak(curve.mjd, curve.flux_njy, curve.flux_err_njy)]
    curve = curve[(days > EVENT_DAYS[0]) & (days < EVENT_DAYS[1])]
    seen = curve.detections()
    bands, sizes = np.unique(seen.wavelength_aa, return_counts=True)
    bands = bands[sizes >= 3]
    if len(bands) < 2 or len(np.unique(seen.mjd.round())) < LEAST_NIGHTS:
        return None

    def warp(mjd: Floats) -> Floats:
        return np.asarray(mjd + RISE_WARP * RISE_DAYS * np.tanh((mjd - seen.mjd[0]) / RISE_DAYS))

    source = Source.of(replace(item, curve=_with_dark_ends(curve)), warp)
    if source.peak_snr < LEAST_PEAK_SNR or bands[-1] < 1.1 * bands[0]:
        return None
    source = in_all_bands(source, float(bands[0]), float(bands[-1]))
    source = with_ultraviolet(source, ultraviolet, float(bands[0]))
    return replace(with_tail(source, seen.mjd[-1]), join=_join_of(source, curve))


def _join_of(source: Source, curve: LightCurve) -> Join | None:
    first_mjd, start_mjd = curve.mjd[curve.detected][0], source.item.curve.mjd[0]
    days = start_mjd + np.arange(math.ceil(source.peak_mjd - start_mjd) + 1.0)
    flux = source.flux(days, np.full(len(days), RISE_BAND_AA))
    days_before = first_mjd - curve.mjd
    has_limit = ((days_before > NIGHT_DAYS) & (days_before < RECENT_LIMIT_DAYS)).any()
    return join_of(days, flux, first_mjd, is_new=source.item.label == "II" and bool(has_limit))


def with_ultraviolet(source: Source, measured: LightCurve, bluest_aa: float) -> Source:
    """Scale the guess at its ultraviolet to Swift's points, where a band has two good ones."""
    measured = measured[measured.flux_njy > LEAST_ULTRAVIOLET_SNR * measured.flux_err_njy]
    guess_njy = source.flux(measured.mjd, measured.wavelength_aa)
    measured, guess_njy = measured[guess_njy > 0], guess_njy[guess_njy > 0]
    excess = np.clip(np.log(measured.flux_njy / guess_njy), -MOST_EXCESS, MOST_EXCESS)
    days = source.item.curve.mjd[0] + np.arange(len(source.surface))
    by_band = {
        band: np.interp(days, measured.mjd[own], excess[own])
        for band in np.unique(measured.wavelength_aa)
        if np.count_nonzero(own := measured.wavelength_aa == band) > 1
    }
    if not by_band:
        return source
    by_band[bluest_aa] = np.zeros(len(days))  # from here on, the GP has real points
    each_band = np.eye(len(by_band))
    weights = np.array([np.interp(source.bands_aa, list(by_band), own) for own in each_band])
    gain = np.exp(np.column_stack(list(by_band.values())) @ weights)
    return replace(source, surface=np.arcsinh(np.sinh(source.surface) * gain).astype(np.float32))


def in_all_bands(source: Source, bluest_aa: float, reddest_aa: float) -> Source:
    """Beyond the bands in which it was seen, each end of its spectrum follows its colour there."""
    item, days = source.item, source.item.curve.mjd[0] + np.arange(len(source.surface))
    stretch = 1 + (item.true_redshift or 0.0)

    def flux_at(wavelength_aa: float) -> Floats:
        return source.flux(days, np.full(len(days), wavelength_aa))

    def temperatures(blue_aa: float, red_aa: float) -> Floats:
        blue, red = (np.maximum(flux_at(aa), 0) for aa in (blue_aa, red_aa))
        faint = source.softening_njy / 4  # where it is this faint, its colour is noise
        ratio = (blue + faint) / (red + faint)
        return spectra.temperatures(item.label, blue_aa / stretch, red_aa / stretch, ratio)

    blue_end = bluest_aa, temperatures(bluest_aa, min(bluest_aa * COLOUR_BASELINE, reddest_aa))
    red_end = reddest_aa, temperatures(max(reddest_aa / COLOUR_BASELINE, bluest_aa), reddest_aa)
    columns = []
    for band in WIDE_BANDS_AA:
        if band >= LSST_AA[0] and BEYOND_BANDS[0] * bluest_aa < band < BEYOND_BANDS[1] * reddest_aa:
            columns.append(flux_at(band))
        else:
            known_aa, kelvin = blue_end if band < reddest_aa else red_end
            ratios = spectra.flux_ratios(item.label, band / stretch, known_aa / stretch, kelvin)
            columns.append(flux_at(known_aa) * ratios)
    is_superluminous = item.label in ("SLSN-I", IIN, TDE)
    return replace(
        source,
        surface=np.arcsinh(np.column_stack(columns) / source.softening_njy).astype(np.float32),
        bands_aa=WIDE_BANDS_AA,
        most_stretch=MOST_STRETCH_IF_SUPERLUMINOUS if is_superluminous else MOST_STRETCH,
    )


def dense_part(curve: LightCurve) -> LightCurve:
    return curve[(curve.mjd > DENSE_MJD[0]) & (curve.mjd < DENSE_MJD[1])]


def quasar_source(item: Labelled) -> Source | None:
    """In total flux."""
    curve = dense_part(_optical(_corrected(item)))
    return Source.of(replace(item, curve=curve)) if len(curve) > 10 * LEAST_NIGHTS else None
