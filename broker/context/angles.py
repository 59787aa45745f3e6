"""Positions as people write them."""

import math
import warnings
from typing import Literal

SEXAGESIMAL = r"\d\s*[:hd° ]\s*\d"  # finds an angle that is no plain number


def from_sexagesimal(text: str, axis: Literal["ra", "dec"]) -> float:
    """Degrees, or NaN. A right ascension counts hours unless it says otherwise."""
    from astropy.coordinates import Angle

    try:
        with warnings.catch_warnings(action="ignore"):  # of 60 seconds, which rounding gives
            return float(Angle(text.replace(",", "."), "hourangle" if axis == "ra" else "deg").deg)
    except ValueError:
        return math.nan


def designation(ra_degrees: float, dec_degrees: float) -> str:
    """A name made of a position, cut off and not rounded, as the IAU asks: J123456.7+012345."""
    hours, tenths = divmod(int(ra_degrees * 2400), 36_000)
    degrees, arcsec = divmod(int(abs(dec_degrees) * 3600), 3600)
    return (
        f"J{hours:02}{tenths // 600:02}{tenths % 600 / 10:04.1f}"
        f"{'-' if dec_degrees < 0 else '+'}{degrees:02}{arcsec // 60:02}{arcsec % 60:02}"
    )
