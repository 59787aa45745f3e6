"""Which of the surveys' own warnings mean a bad flux, in packets and in tables alike."""

import numpy as np

from broker.base.arrays import Bools, Floats
from broker.photometry.units import DETECTION_SNR

# A packet's forced points have none. Saturation and the like count only at the centre, since a
# supernova's footprint may take in its host's core. A failed shape is harmless.
#
# So is `isDipole`, which 486 of 1,894 real detections had, nearly all in four deep-field objects.
# Against the other visits of the same night and band, their dipoles were off by a median of 1.3σ
# (5.8% beyond 5σ), and their other detections by 1.2σ (5.3%). In three of the four, dipoles scatter
# up to twice as much and are 7–9% nearer zero, which does less harm than losing whole nights.
# None of the four is a known supernova.
RUBIN_FLAGS = (
    "psfFlux_flag",
    "psfFlux_flag_edge",
    "psfFlux_flag_noGoodPixels",
    "centroid_flag",
    "glint_trail",
    "pixelFlags_bad",
    "pixelFlags_cr",
    "pixelFlags_crCenter",
    "pixelFlags_edge",
    "pixelFlags_offimage",
    "pixelFlags_interpolatedCenter",
    "pixelFlags_nodataCenter",
    "pixelFlags_saturatedCenter",
    "pixelFlags_streakCenter",
    "pixelFlags_suspectCenter",
    "pixelFlags_spike",  # from schema 11.2: on a bright star's diffraction spike
)
# The forced sources of a data release have some of those, and these too.
RUBIN_RELEASE_FLAGS = ("psfDiffFlux_flag", "diff_PixelFlags_nodataCenter", "invalidPsfFlag")

# A `procstatus` lists codes in rising order. 57 and 58 only say that the reference catalogue has
# nothing nearby, and 62 concerns the request.
_HARMLESS = ("57", "58", "62", "57,58", "57,62", "58,62")
ZTF_SOUND_STATUSES = ("0", *_HARMLESS)
# 56 warns of a bad pixel near the source. Some places have it in every image, with sound fluxes.
ZTF_BAD_PIXEL_STATUSES = ("56", *(f"56,{codes}" for codes in _HARMLESS))
BLANK_SNR = 3.0
BLANK_REACH_DAYS = 20.0

# ZTF names any asteroid within 30″, and at that distance the source is seldom the asteroid.
ASTEROID_ARCSEC = 5.0
ASTEROID_HARMLESS_MAGNITUDES = 2.5  # so much fainter than the source, it adds a tenth at most


def is_unmeasured_by_rubin(flux: Floats) -> Bools:
    """Rubin writes a flux of exactly 0 where its data is missing."""
    return np.asarray(flux == 0)


def blanked(has_bad_pixel: Bools, mjd: Floats, flux: Floats, err: Floats) -> Bools:
    """Which of one object's points have lost their flux to a bad pixel. They may be in any order.

    Such a point shows nothing, although the detections on both sides of it are surely brighter.
    """
    if not has_bad_pixel.any():
        return has_bad_pixel
    seen = np.flatnonzero(flux >= DETECTION_SNR * err)
    seen = seen[np.argsort(mjd[seen])]
    times, fluxes = np.r_[-np.inf, mjd[seen], np.inf], np.r_[0.0, flux[seen], 0.0]
    after = np.searchsorted(mjd[seen], mjd) + 1
    is_between = np.maximum(mjd - times[after - 1], times[after] - mjd) < BLANK_REACH_DAYS
    is_fainter = flux + BLANK_SNR * err < np.minimum(fluxes[after - 1], fluxes[after])
    is_blank = np.abs(flux) < BLANK_SNR * err
    return np.asarray(has_bad_pixel & is_blank & is_between & is_fainter)


def holds_asteroid(arcsec: Floats, asteroid_magnitude: Floats, magnitude: Floats) -> Bools:
    is_close = (arcsec >= 0) & (arcsec <= ASTEROID_ARCSEC)
    return np.asarray(is_close & (asteroid_magnitude - magnitude < ASTEROID_HARMLESS_MAGNITUDES))
