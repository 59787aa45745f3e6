"""An object's redshifts in words, each with its source, for lists, pages and sheets alike."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from broker.context.record import FROM_USER, PHOTOMETRIC
from broker.objects.estimates import estimate_text

Facts = Mapping[str, Any]


class Distance(NamedTuple):
    redshift: str  # only a measured one is a bare number
    source: str

    def __str__(self) -> str:
        return f"{self.redshift} ({self.source})"


def distances_of(facts: Facts) -> list[Distance]:
    """All that are known, the best first.

    The model's estimate outranks a photo-z, as it does for the absolute magnitude.
    """
    team, estimate, told = facts["team_redshift"], estimate_text(facts), told_distance(facts)
    own = None if team is None else Distance(f"{team:g}", "your team")
    modelled = Distance(estimate, "model") if estimate else None
    rest = (modelled, told) if facts["redshift_kind"] == PHOTOMETRIC else (told, modelled)
    return [one for one in (own, *rest) if one]


def best_distance(facts: Facts) -> Distance | None:
    return next(iter(distances_of(facts)), None)


def told_distance(facts: Facts) -> Distance | None:
    """The column `redshift`, which is from a catalogue, a broker, the survey or `add`."""
    redshift, error, source = facts["redshift"], facts["redshift_err"], facts["redshift_source"]
    if redshift is None:
        return None
    source = "added by you" if source in (None, FROM_USER) else source
    if facts["redshift_kind"] != PHOTOMETRIC:
        return Distance(f"{redshift:.3f}", source)
    if not error:
        return Distance(f"{redshift:.2f} photo-z", source)
    digits = 3 if error < 0.1 else 2
    return Distance(f"{redshift:.{digits}f} ± {error:.{digits}f} photo-z", source)
