"""Which of the galaxies that reach an object is its host, and what that says of its redshift."""

from collections.abc import Mapping, Sequence
from typing import Any

from broker.context.angles import designation
from broker.context.catalog import Match, arcsec_between
from broker.context.kinds import NO_GALAXY
from broker.context.merging import better_redshift
from broker.context.record import NO_CONTEXT, PHOTOMETRIC, SPECTROSCOPIC, Context
from broker.context.sighting import Sighting

# Catalogues place one galaxy a little differently, and a large one more so.
SAME_GALAXY_ARCSEC = 3.0
SAME_GALAXY_RADII = 0.03


def host_facts(matches: Sequence[Match], told: Context, sighting: Sighting) -> dict[str, Any]:
    """The matches come in their catalogues' order of precedence, and the nearest first in each."""
    # Release 0.2.0 indexed other things than galaxies too.
    near = [match for match in matches if not (match.type and NO_GALAXY.fullmatch(match.type))]
    galaxies = [match for match in near if not _objection_to(match, sighting)]
    if not galaxies:
        is_missed = near and told.redshift is None and told.redshift_set_aside is None
        return {"redshift_set_aside": _objection_to(near[0], sighting)} if is_missed else {}
    host = _host_among(galaxies)
    entries = [match for match in galaxies if match is host or _is_same_galaxy(match, host)]
    name = next((entry.name for entry in entries if entry.name), None)
    facts = {
        "host_name": name or designation(host.ra, host.dec),
        "host_arcsec": round(host.arcsec, 2),
    }
    return with_what_was_told(facts | _redshift_facts(entries), told, _tolerance_arcsec(host))


def with_what_was_told(
    found: Mapping[str, Any], told: Context, tolerance_arcsec: float = SAME_GALAXY_ARCSEC
) -> dict[str, Any]:
    """Nothing, if a user or a broker named another galaxy: this one's redshift isn't that host's.

    A galaxy has many names, so another name at the same separation is the same galaxy.
    """
    if told.host_arcsec is None:
        is_same = told.host_name in (None, found["host_name"])
    else:
        is_as_far = abs(told.host_arcsec - found["host_arcsec"]) <= tolerance_arcsec
        is_same = is_as_far or told.host_name == found["host_name"]
    if not is_same:
        return {}
    facts = dict(found)
    if told.host_name is not None:
        facts["host_name"] = told.host_name
    if told.host_arcsec is not None:
        facts["host_arcsec"] = told.host_arcsec
    if told.redshift is not None:
        facts |= better_redshift(NO_CONTEXT.updated(found), told)
    return facts


def _objection_to(match: Match, sighting: Sighting) -> str | None:
    return None if match.redshift is None else sighting.objection_to(match.redshift, match.catalog)


def _host_among(galaxies: Sequence[Match]) -> Match:
    """The nearest, in units of the galaxies' own sizes where those are known.

    Within a large galaxy, the small ones are its own knots, or lie behind it.
    """
    around = [one for one in galaxies if one.radius_arcsec and one.arcsec <= one.radius_arcsec]
    if around:
        return min(around, key=lambda one: one.arcsec / (one.radius_arcsec or 1))
    host = galaxies[0]
    for other in galaxies[1:]:
        if other.arcsec < host.arcsec - SAME_GALAXY_ARCSEC:
            host = other
    measured = [one for one in galaxies if one.size_arcsec]
    if any(one is host or _is_same_galaxy(one, host) for one in measured):
        return min(measured, key=lambda one: one.arcsec / (one.size_arcsec or 1))
    return host


def _tolerance_arcsec(host: Match) -> float:
    return max(SAME_GALAXY_ARCSEC, SAME_GALAXY_RADII * (host.radius_arcsec or 0))


def _is_same_galaxy(match: Match, host: Match) -> bool:
    apart = arcsec_between(match.ra, match.dec, host.ra, host.dec)
    return match.catalog != host.catalog and apart < _tolerance_arcsec(host)


def _redshift_facts(entries: Sequence[Match]) -> dict[str, Any]:
    """The first catalogue's, unless that is photometric and another's is spectroscopic."""
    measured = [entry for entry in entries if entry.redshift is not None]
    if measured and measured[0].redshift_kind == PHOTOMETRIC:
        measured.sort(key=lambda entry: entry.redshift_kind != SPECTROSCOPIC)
    if not measured or (best := measured[0]).redshift is None:
        return {}
    return {
        "redshift": round(best.redshift, 5),
        "redshift_source": best.catalog,
        "redshift_err": best.redshift_err,
        "redshift_kind": best.redshift_kind,
    }
