"""Which objects a scanning queue has, and in what order."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from broker.base.errors import FluxbrokerError
from broker.classifier.classes import ANY_SUPERNOVA
from broker.objects.facts import name_of
from broker.objects.listing import Sort
from broker.objects.remarks import UNMARKED
from broker.objects.selection import Selection

Facts = Mapping[str, Any]

_ABOUT_PROBABILITY = {"classes", "probability_of", "min_probability", "max_probability"}


class Ranking(NamedTuple):
    """A queue is one or more of these, each after the one before."""

    selection: Selection
    sort: Sort | None  # none for a sky map or look-alikes, which have an order of their own


def rankings(selection: Selection, sort: Sort | None = None) -> list[Ranking]:
    """Without a sort, the best come first: the likeliest to be what the selection asks for."""
    if selection.has_team_type or (selection.mark and UNMARKED not in selection.mark):
        raise FluxbrokerError("a queue has only the objects that nobody has marked or typed")
    waiting = selection.changed(mark=[UNMARKED], has_team_type=False)
    if sort or selection.skymap or selection.like:
        return [Ranking(waiting, sort)]
    if selection.infants:
        return [Ranking(waiting, "infants")]
    if _ABOUT_PROBABILITY.intersection(selection.named):
        return [Ranking(waiting, "probability")]
    likely = waiting.changed(probability_of=ANY_SUPERNOVA)
    return [Ranking(likely, "probability"), Ranking(waiting, "newest")]  # then the unclassified


def is_waiting(facts: Facts) -> bool:
    return facts["mark"] is None and facts["team_type"] is None


def names_of(facts: Facts) -> set[str]:
    """A list shows an object under the id that was detected last, which may change at any time."""
    return {name_of(facts), *facts["other_ids"]}
