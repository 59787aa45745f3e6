"""One context from what two alerts, or an alert and a user, have said of an object."""

import math
from enum import IntEnum, auto
from typing import Any

from broker.context.record import FROM_USER, PHOTOMETRIC, REDSHIFT_FACTS, SPECTROSCOPIC, Context

# One poor image doesn't make a supernova an artefact, so the best score stands.
_EXTREMES = {"real_bogus": max, "n_times_seen": max, "asteroid_arcsec": min}


class _Rank(IntEnum):
    """Of redshifts, worst first."""

    NONE = auto()
    PHOTO_Z = auto()
    OF_NO_STATED_KIND = auto()  # as in most lists of galaxies, and mostly from spectra
    SPECTRUM = auto()
    USERS_EXACT = auto()


def merged(older: Context, newer: Context) -> Context:
    """The newer facts, with gaps filled from the older, but for extremes and a better redshift."""
    facts = newer.known
    for name, extreme in _EXTREMES.items():
        if name in facts and (before := getattr(older, name)) is not None:
            facts[name] = extreme(facts[name], before)
    if newer.host_name not in (None, older.host_name):  # the older distance is to another galaxy
        facts["host_arcsec"] = newer.host_arcsec
    if older.redshift is not None or newer.redshift is not None:
        facts |= better_redshift(older, newer)
    return older.updated(facts)


def better_redshift(first: Context, second: Context) -> dict[str, Any]:
    """The facts of the one that ranks higher. Of equals, the second holds.

    Of two photo-z the one with the smaller error is better, unless the second revises the first.
    """
    best = max((second, first), key=_rank)
    are_photo_zs = first.redshift_kind == second.redshift_kind == PHOTOMETRIC
    if are_photo_zs and first.redshift_source != second.redshift_source:
        best = min((second, first), key=lambda context: context.redshift_err or math.inf)
    return {name: getattr(best, name) for name in REDSHIFT_FACTS}


def _rank(context: Context) -> _Rank:
    if context.redshift is None:
        return _Rank.NONE
    if context.redshift_kind == PHOTOMETRIC:
        return _Rank.PHOTO_Z
    if context.redshift_source == FROM_USER:
        return _Rank.USERS_EXACT
    return _Rank.SPECTRUM if context.redshift_kind == SPECTROSCOPIC else _Rank.OF_NO_STATED_KIND
