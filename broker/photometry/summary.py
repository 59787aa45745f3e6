"""The few facts about a light curve that lists are filtered and sorted by."""

import math
from dataclasses import dataclass
from typing import Self

from broker.base.arrays import Bools, Floats
from broker.base.jit import compiled
from broker.photometry.bands import band_name
from broker.photometry.cleaning import clean
from broker.photometry.curve import LightCurve
from broker.photometry.onset import Onset
from broker.photometry.trend import rise_rate
from broker.photometry.units import magnitude_of

G_BANDS_AA, R_BANDS_AA = (4_500.0, 5_000.0), (6_100.0, 6_500.0)
COLOUR_PAIR_DAYS = 3.0  # between its two detections
COLOUR_RECENT_DAYS = 10.0  # before the latest detection


@dataclass(frozen=True)
class Summary(Onset):
    first_mjd: float | None = None  # this and the next are of detections
    last_mjd: float | None = None
    band: str | None = None  # this and the rest are of the latest detection, after cleaning
    magnitude: float | None = None  # None if the flux is negative, as measured or as cleaned
    trend: str | None = None  # from a fit of the recent points in all bands; None if unclear
    rise_rate: float | None = None  # of that trend, in magnitudes a day; negative if fading
    colour: float | None = None  # g − r, as measured

    @classmethod
    def of(cls, curve: LightCurve) -> Self:
        seen = curve.mjd[curve.detected]
        if not len(seen):
            return cls()
        cleaned = clean(curve).curve
        ends_negative = ends_below_template(curve.flux_njy, curve.detected, curve.flagged)
        last, flux_njy, rate, colour = _latest(*cleaned.columns, ends_negative)
        band_aa = cleaned.wavelength_aa[last] if last >= 0 else None
        if ends_negative:  # cleaning may have left that very point out
            band_aa = curve.unflagged().detections().wavelength_aa[-1]
        return cls(
            **vars(Onset.of(curve)),
            first_mjd=float(seen[0]),
            last_mjd=float(seen[-1]),
            band=None if band_aa is None else band_name(float(band_aa)),
            magnitude=magnitude_of(flux_njy),
            trend=None if math.isnan(rate) else "rising" if rate > 0 else "fading",
            rise_rate=_known(rate),
            colour=_known(colour),
        )


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value


@compiled
def ends_below_template(flux: Floats, detected: Bools, flagged: Bools) -> bool:
    """Whether the latest sound detection is negative. Cleaning may lift it, but only by a guess."""
    for i in range(len(flux) - 1, -1, -1):
        if detected[i] and not flagged[i]:
            return bool(flux[i] < 0)
    return False


@compiled
def _latest(
    mjd: Floats, wavelength: Floats, flux: Floats, err: Floats, detected: Bools, ends_negative: bool
) -> tuple[int, float, float, float]:
    """The last detection's place or −1, its flux if it shines, the rise rate, and the colour."""
    last = len(mjd) - 1
    while last >= 0 and not detected[last]:
        last -= 1
    if last < 0 or flux[last] <= 0 or ends_negative:
        return last, 0.0, math.nan, math.nan
    rate = rise_rate(mjd, wavelength, flux, err, detected, last)
    return last, flux[last], rate, _colour(mjd, wavelength, flux, detected, last)


@compiled
def _colour(mjd: Floats, wavelength: Floats, flux: Floats, detected: Bools, last: int) -> float:
    """From the latest pair of detections that are close enough in time."""
    g = r = -1
    for i in range(last, -1, -1):
        if mjd[i] < mjd[last] - COLOUR_RECENT_DAYS:
            break
        if detected[i] and flux[i] > 0:
            g = i if G_BANDS_AA[0] < wavelength[i] < G_BANDS_AA[1] else g
            r = i if R_BANDS_AA[0] < wavelength[i] < R_BANDS_AA[1] else r
            if g >= 0 and r >= 0 and abs(mjd[g] - mjd[r]) <= COLOUR_PAIR_DAYS:
                return 2.5 * math.log10(flux[r] / flux[g])
    return math.nan


def peak_magnitude(curve: LightCurve) -> float | None:
    """Of the brightest detection after cleaning, in whichever band, and not corrected for dust."""
    seen = clean(curve).curve.detections()
    return magnitude_of(float(seen.flux_njy.max())) if len(seen) else None
