"""The few facts about a light curve that lists are filtered and sorted by."""

import math
from dataclasses import dataclass, replace
from typing import Self

from broker.photometry.bands import band_name
from broker.photometry.cleaning import clean
from broker.photometry.curve import LightCurve
from broker.photometry.units import magnitude_of

TREND_DAYS = (0.3, 60.0)  # how far back the point of comparison may lie
TREND_SIGMAS = 2.0


@dataclass(frozen=True)
class Summary:
    n_detections: int = 0
    first_mjd: float | None = None
    last_mjd: float | None = None
    band: str | None = None  # this and the rest are of the latest detection, after cleaning
    magnitude: float | None = None  # None for a negative flux
    trend: str | None = None  # against the band's previous night; None if unclear

    @classmethod
    def of(cls, curve: LightCurve) -> Self:
        seen = curve.mjd[curve.detected]
        if not len(seen):
            return cls()
        dated = cls(n_detections=len(seen), first_mjd=float(seen[0]), last_mjd=float(seen[-1]))
        cleaned = clean(curve).curve
        if not cleaned.detected.any():
            return dated
        last = int(cleaned.detected.nonzero()[0][-1])
        return replace(
            dated,
            band=band_name(float(cleaned.wavelength_aa[last])),
            magnitude=magnitude_of(float(cleaned.flux_njy[last])),
            trend=_trend(cleaned, last),
        )


def _trend(curve: LightCurve, last: int) -> str | None:
    mjd, wavelength, flux, err, _ = curve.columns
    start, stop = mjd.searchsorted([mjd[last] - TREND_DAYS[1], mjd[last] - TREND_DAYS[0]])
    (earlier,) = (wavelength[start:stop] == wavelength[last]).nonzero()
    if not len(earlier):
        return None
    before = start + earlier[-1]
    change = (flux[last] - flux[before]) / math.hypot(err[last], err[before])
    if abs(change) <= TREND_SIGMAS:
        return None
    return "rising" if change > 0 else "fading"


def peak_magnitude(curve: LightCurve) -> float | None:
    """Of the brightest detection after cleaning, in whichever band, and not corrected for dust."""
    seen = clean(curve).curve.detections()
    return magnitude_of(float(seen.flux_njy.max())) if len(seen) else None
