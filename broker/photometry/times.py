"""Conversions into the one scale of time, MJD (TAI)."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING, TypeVar

from broker.base.errors import FluxbrokerError

if TYPE_CHECKING:  # `--help` reads this module, and numpy is slow to import
    from broker.base.arrays import Floats

TAI_MINUS_UTC_DAYS = 37 / 86_400  # since 2017, which covers every survey that sends alerts
JD_MINUS_MJD = 2_400_000.5
NIGHT_DAYS = 0.5  # points closer than this are of one night
CALENDAR_MJD = (15_020.0, 88_069.0)  # the years 1900 to 2100

_MJD_ZERO = datetime(1858, 11, 17, tzinfo=UTC)
_Times = TypeVar("_Times", float, "Floats")


def mjd_from_jd(jd_utc: _Times) -> _Times:
    return jd_utc - JD_MINUS_MJD + TAI_MINUS_UTC_DAYS


def mjd_from_utc(mjd_utc: "Floats") -> "Floats":
    """By way of the Julian date, so that a broker's copy of an epoch has the packet's very bits."""
    return mjd_from_jd(mjd_utc + JD_MINUS_MJD)


def mjd_from_datetime(moment: datetime) -> float:
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return (aware - _MJD_ZERO) / timedelta(days=1) + TAI_MINUS_UTC_DAYS


def datetime_from_mjd(mjd_tai: float) -> datetime:
    return _MJD_ZERO + timedelta(days=mjd_tai - TAI_MINUS_UTC_DAYS)


def parse_time(text: str, *, end_of_day: bool = False) -> float:
    """The MJD (TAI) of a typed MJD, `now`, or a year-first date (UTC unless it says otherwise).

    With `end_of_day`, a date without a time includes that whole day.
    """
    text = text.strip()
    if text.lower() == "now":
        return mjd_from_datetime(datetime.now(UTC))
    try:
        if 10_000 <= (mjd := float(text.lower().removeprefix("mjd"))) < 100_000:
            return mjd
    except ValueError:
        pass
    bare, n_zones = re.subn(r"\s*(UTC?|GMT)[.,]?$", "", text, flags=re.IGNORECASE)
    try:
        moment = _date(bare) or datetime.fromisoformat(bare.replace("/", "-") + "Z" * n_zones)
    except ValueError:
        raise FluxbrokerError(
            f"cannot read the time {text!r}: give an MJD such as 60200.5, "
            "or a date with the year first, such as 2023-09-13 or 2023-09-13T12:00"
        ) from None
    return mjd_from_datetime(moment) + (1.0 if end_of_day and _date(bare) else 0.0)


def parse_date(given: str | date) -> date:
    if isinstance(given, date):
        return date(given.year, given.month, given.day)  # a datetime is a date too
    if (moment := _date(given.strip())) is None:
        raise FluxbrokerError(f"date: cannot read {given[:40]!r}; write it as 2023-09-13")
    return moment.date()


def _date(text: str) -> datetime | None:
    """A date without a time, in the spellings that can be read only one way."""
    words = " ".join(re.split(r"[\s,./-]+", text))
    for form in ("%Y %m %d", "%Y%m%d", "%Y %b %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"):
        with suppress(ValueError):
            return datetime.strptime(words, form) if len(words) > 7 else None
    return None
