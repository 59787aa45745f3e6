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
