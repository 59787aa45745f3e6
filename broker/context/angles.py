"""Positions as people write them."""

import math
import re
from typing import Literal

from broker.base.errors import FluxbrokerError

Axis = Literal["ra", "dec"]

SEXAGESIMAL = r"\d\s*[:hd° ]\s*\d"  # finds an angle that is no plain number

MAX_CHARS = 200

_DASHES = re.compile("[\N{MINUS SIGN}\N{HYPHEN}-\N{EM DASH}]")
_LABELS = re.compile(r"\(?j2000(\.0)?\)?(?![\d.])|r\.?a\.?|decl?\.?|[αδ=()\[\];]")
_UNIT = "deg(?:rees)?|[:hdms°º'\"\N{PRIME}″\N{RIGHT SINGLE QUOTATION MARK}”ʰᵐˢ]"
_PART = re.compile(rf"[\s,:]*([+-]?)\s*((?:\d+\.?\d*|\.\d+)(?:e-?\d\d?)?)\s*((?:{_UNIT})*)")
_DESIGNATION = re.compile(r"j?(\d\d)(\d\d)(\d\d(?:\.\d*)?)\s*([+-]\d\d)(\d\d)(\d\d(?:\.\d*)?)")

Part = tuple[str, str, str]  # a number's sign, digits and unit


def _parts(text: str) -> list[Part]:
    """None at all, unless the whole text is numbers with their units."""
    return [] if len(text) > MAX_CHARS or _PART.sub("", text).strip(" ,") else _PART.findall(text)


def _degrees(parts: list[Part], axis: Axis) -> float:
    """A right ascension in several parts counts hours, unless it says otherwise."""
    if not 1 <= len(parts) <= 3:
        return math.nan
    (sign, _, unit), *smaller = parts
    values = [float(digits) for _, digits, _ in parts]
    is_whole = all(value.is_integer() for value in values[:-1])
    if not is_whole or any(own_sign or float(digits) > 60 for own_sign, digits, _ in smaller):
        return math.nan
    in_hours = unit in ("h", "ʰ") or (axis == "ra" and bool(smaller) and unit in ("", ":"))
    size = sum(value / 60**place for place, value in enumerate(values)) * (15 if in_hours else 1)
    return math.nan if in_hours and size > 360 else -size if sign == "-" else size


def _plain(text: str) -> str:
    return " ".join(_DASHES.sub("-", text).lower().split())


def from_sexagesimal(text: str, axis: Axis) -> float:
    """Degrees, or NaN."""
    return _degrees(_parts(_plain(text).replace(",", ".")), axis)


def parse_angle(text: str, axis: Axis) -> float:
    """Degrees, from degrees or from sexagesimal."""
    if math.isnan(degrees := from_sexagesimal(text, axis)):
        example = "0.8142 or 00:03:15.4" if axis == "ra" else "16.1456 or +16:08:44"
        raise FluxbrokerError(f"give degrees or sexagesimal, such as {example}")
    return degrees


def parse_position(text: str) -> tuple[float, float]:
    """Right ascension and declination in degrees, as people paste them."""
    plain = _plain(_LABELS.sub(" ", _plain(text)))
    if name := _DESIGNATION.fullmatch(plain):
        plain = " ".join(name.groups())
    with_points = re.sub(r"(?<=\d),(?=\d)", ".", plain)
    # One comma parts the two angles if it can. Else, and if there are more, they are decimal.
    for reading in (plain, with_points) if plain.count(",") == 1 else (with_points, plain):
        parts = _parts(reading)
        signed = [place for place, (sign, _, _) in enumerate(parts) if sign and place]
        if not signed and len(parts) % 2:
            continue
        middle = signed[0] if signed else len(parts) // 2
        ra, dec = _degrees(parts[:middle], "ra"), _degrees(parts[middle:], "dec")
        if 0 <= ra <= 360 and -90 <= dec <= 90:
            return ra, dec
    raise FluxbrokerError("give a position such as 00:03:15.4 +16:08:44, or 0.8142 16.1456")


def sexagesimal(degrees: float, axis: Axis, separator: str = ":") -> str:
    """To 0.01 s, or to 0.1″."""
    if axis == "ra":
        sign, digits, ticks = "", 2, round(degrees * 24_000) % 8_640_000
    else:
        sign, digits, ticks = "-" if degrees < 0 else "+", 1, round(abs(degrees) * 36_000)
    seconds, fraction = divmod(ticks, 10**digits)
    whole = (seconds // 3600, seconds // 60 % 60, seconds % 60)
    return sign + separator.join(f"{part:02}" for part in whole) + f".{fraction:0{digits}}"


def position_text(ra_degrees: float, dec_degrees: float, separator: str = ":") -> str:
    ra, dec = sexagesimal(ra_degrees, "ra", separator), sexagesimal(dec_degrees, "dec", separator)
    return f"{ra} {dec}"


def designation(ra_degrees: float, dec_degrees: float) -> str:
    """A name made of a position, cut off and not rounded, as the IAU asks: J123456.7+012345."""
    hours, tenths = divmod(int(ra_degrees * 2400), 36_000)
    degrees, arcsec = divmod(int(abs(dec_degrees) * 3600), 3600)
    return (
        f"J{hours:02}{tenths // 600:02}{tenths % 600 / 10:04.1f}"
        f"{'-' if dec_degrees < 0 else '+'}{degrees:02}{arcsec // 60:02}{arcsec % 60:02}"
    )
