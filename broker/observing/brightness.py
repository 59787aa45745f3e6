"""How bright a stored object is on a given night."""

import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from broker.classifier.forecast import DAYS, Forecast
from broker.objects.conditions import RISING_LAPSES_DAYS
from broker.photometry.bands import band_name
from broker.photometry.cleaning import clean
from broker.photometry.curve import LightCurve
from broker.photometry.units import magnitude_of

# Past any forecast, a supernova is taken to fade at this rate, give or take as much.
FADING_PER_DAY = 0.04
LEAST_ERROR = 0.1
WIDEST_ERROR = 3.0  # a magnitude that is less sure says nothing
MEASURED_WITHIN_DAYS = 15.0


class Brightness(NamedTuple):
    magnitude: float
    error: float
    band: str
    basis: Literal["forecast", "extrapolated", "measured", "latest"]

    @property
    def at_best(self) -> float:
        """A forecast is wide where the kinds disagree, and the brighter kind may be right."""
        return self.magnitude - self.error * (self.basis == "forecast")

    def in_words(self) -> str:
        if self.error > WIDEST_ERROR and self.basis == "extrapolated":
            return "unknown: not seen for too long"
        return f"{self.magnitude:.2f} ± {self.error:.2f} {self.band}, {self.basis}"


def ahead(facts: Mapping[str, Any], mjd: float) -> Brightness | None:
    """After its last detection. None if that was negative.

    A forecast rests on the kind, which can be wrong, so it never overrules a measured rise.
    """
    expected = _expected(facts, mjd)
    is_rising = facts["trend"] == "rising" and mjd - facts["last_mjd"] <= RISING_LAPSES_DAYS
    if expected and is_rising and expected.magnitude > facts["magnitude"] + LEAST_ERROR:
        error = math.hypot(LEAST_ERROR, FADING_PER_DAY * (mjd - facts["last_mjd"]))
        return Brightness(facts["magnitude"], error, facts["band"], "latest")
    return expected


def _expected(facts: Mapping[str, Any], mjd: float) -> Brightness | None:
    if forecast := Forecast.from_json(facts["forecast"]):
        days = max(mjd - forecast.mjd, 0.0)
        if estimate := forecast.after(days):
            return Brightness(*estimate, forecast.band, "forecast")
        fading_days = max(mjd - max(forecast.peak_mjd, forecast.mjd + DAYS[-1]), 0.0)
        return Brightness(
            forecast.magnitudes[-1] + FADING_PER_DAY * fading_days,
            math.hypot(forecast.magnitude_errors[-1], FADING_PER_DAY * (days - DAYS[-1])),
            forecast.band,
            "extrapolated",
        )
    if facts["magnitude"] is None:
        return None
    faded = FADING_PER_DAY * max(mjd - facts["last_mjd"], 0.0)
    error = math.hypot(LEAST_ERROR, faded)
    return Brightness(facts["magnitude"] + faded, error, facts["band"], "extrapolated")


def looking_back(curve: LightCurve, mjd: float) -> Brightness | None:
    """For a night before its last detection: the nearest in time, if any is near."""
    seen = clean(curve).curve.detections()
    if not len(seen):
        return None
    nearest = int(np.abs(seen.mjd - mjd).argmin())
    days, magnitude = abs(seen.mjd[nearest] - mjd), magnitude_of(float(seen.flux_njy[nearest]))
    if days > MEASURED_WITHIN_DAYS or magnitude is None:
        return None
    error = math.hypot(LEAST_ERROR, FADING_PER_DAY * days)
    return Brightness(magnitude, error, band_name(float(seen.wavelength_aa[nearest])), "measured")
