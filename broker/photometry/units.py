"""Conversions into the one unit system: flux in nJy, time in MJD (TAI)."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np

from broker.base.arrays import Floats
from broker.base.errors import FluxbrokerError

NJY_ZERO_POINT = 31.4
PLASTICC_ZERO_POINT = 27.5
DETECTION_SNR = 5.0
TAI_MINUS_UTC_DAYS = 37 / 86_400  # since 2017, which covers every survey that sends alerts
MAX_REDSHIFT = 10.0  # above any host's; catalogues write 99 for "none"

_MJD_ZERO = datetime(1858, 11, 17, tzinfo=UTC)


def njy_per_count(zero_point: Floats | float) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(10.0 ** (0.4 * (NJY_ZERO_POINT - np.asarray(zero_point, dtype=float))))


def flux_from_magnitudes(mag_ab: Floats, mag_err: Floats) -> tuple[Floats, Floats]:
    flux_njy = njy_per_count(mag_ab)
    with np.errstate(over="ignore", invalid="ignore"):
        return flux_njy, flux_njy * mag_err * (0.4 * math.log(10))


def flux_from_limits(limit_ab: Floats) -> tuple[Floats, Floats]:
    """A 5σ upper limit, as a flux of zero with that depth's error."""
    return np.zeros(len(limit_ab)), njy_per_count(limit_ab) / DETECTION_SNR


def usable_redshift(value: float | None) -> float | None:
    """None for the ways catalogues say "none": NaN, −9, −999, 99, and PLAsTiCC's Galactic 0."""
    return float(value) if value is not None and 0 < value <= MAX_REDSHIFT else None


def mjd_from_datetime(moment: datetime) -> float:
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return (aware - _MJD_ZERO) / timedelta(days=1) + TAI_MINUS_UTC_DAYS


def datetime_from_mjd(mjd_tai: float) -> datetime:
    return _MJD_ZERO + timedelta(days=mjd_tai - TAI_MINUS_UTC_DAYS)


def parse_time(text: str, *, end_of_day: bool = False) -> float:
    """The MJD (TAI) of a typed MJD or year-first date (UTC unless it says otherwise).

    With `end_of_day`, a date without a time includes that whole day.
    """
    text = text.strip()
    try:
        if 10_000 <= float(text) < 100_000:
            return float(text)
    except ValueError:
        pass
    try:
        moment = _date(text) or datetime.fromisoformat(text.replace("/", "-"))
    except ValueError:
        raise FluxbrokerError(
            f"cannot read the time {text!r}: give an MJD such as 60200.5, "
            "or a date with the year first, such as 2023-09-13 or 2023-09-13T12:00"
        ) from None
    return mjd_from_datetime(moment) + (1.0 if end_of_day and _date(text) else 0.0)


def _date(text: str) -> datetime | None:
    """A date without a time, in the spellings that can be read only one way."""
    words = " ".join(re.split(r"[\s,./-]+", text))
    for form in ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"):
        with suppress(ValueError):
            return datetime.strptime(words, form) if len(words) > 7 else None
    return None
