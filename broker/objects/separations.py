"""How far an object lies from the position that someone has searched around."""

from collections.abc import Mapping
from typing import Any

from broker.context.catalog import arcsec_between
from broker.objects.selection import Selection

SEPARATION = "separation_arcsec"


def separation_of(facts: Mapping[str, Any], selection: Selection) -> dict[str, float]:
    """The fact that a row gains in a search around one position. Other searches add none."""
    if len(selection.centres) != 1 or facts["ra"] is None:
        return {}
    return {SEPARATION: arcsec_between(facts["ra"], facts["dec"], *selection.centres[0])}
