"""The few facts about a light curve that lists are filtered and sorted by."""

import math
from dataclasses import dataclass
from typing import Self

from broker.photometry.bands import band_name
from broker.photometry.curve import LightCurve
from broker.photometry.units import NJY_ZERO_POINT

TREND_DAYS = (0.3, 60.0)  # how far back the point of comparison may lie
TREND_SIGMAS = 2.0


@dataclass(frozen=True)
class Summary:
    n_detections: int = 0
    first_mjd: float | None = None
    last_mjd: float | None = None
    band: str | None = None  # this and the rest are of the latest detection
    magnitude: float | None = None  # None for a negative flux
    trend: str | None = None  # against the band's previous night; None if unclear

    @classmethod
    def of(cls, curve: LightCurve) -> Self:
        (seen,) = curve.detected.nonzero()
        if not len(seen):
            return cls()
        mjd, wavelength, flux, err, _ = curve.columns
        last, trend = seen[-1], None
        start, stop = mjd.searchsorted([mjd[last] - TREND_DAYS[1], mjd[last] - TREND_DAYS[0]])
        (earlier,) = (wavelength[start:stop] == wavelength[last]).nonzero()
        if len(earlier):
            before = start + earlier[-1]
            change = (flux[last] - flux[before]) / math.hypot(err[last], err[before])
            if abs(change) > TREND_SIGMAS:
                trend = "rising" if change > 0 else "fading"
        magnitude = NJY_ZERO_POINT - 2.5 * math.log10(flux[last]) if flux[last] > 0 else None
        band = band_name(float(wavelength[last]))
        return cls(
            n_detections=len(seen),
            first_mjd=float(mjd[seen[0]]),
            last_mjd=float(mjd[last]),
            band=band,
            magnitude=magnitude,
            trend=trend,
        )
