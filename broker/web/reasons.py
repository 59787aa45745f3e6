"""Why an object is in a scanning queue, in words."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from broker.classifier.classes import probability_text
from broker.objects.conditions import Comparison, Condition, probability_in
from broker.objects.listing import SORT_WORDS
from broker.objects.scanning import Facts, Ranking
from broker.objects.selection import Selection
from broker.objects.separations import separation_of
from broker.plots.captions import DAY, date_text


class Reason(NamedTuple):
    asked: str
    found: str = ""  # the object's own value, where that adds anything


def reasons(selection: Selection, ranking: Ranking, facts: Facts) -> list[Reason]:
    """Each condition that it met, and then what it is ranked by."""
    met = [
        _met(rule, value, facts)
        for rule, value in selection.given
        if rule.label and not (rule.of_class and rule.comparison is Comparison.IS_KNOWN)
    ]
    if selection.centres:
        where = "a position on the list" if len(selection.centres) > 1 else "the position"
        away = "".join(f"{arcsec:.1f}″" for arcsec in separation_of(facts, selection).values())
        met.append(Reason(f"Within {selection.radius_arcsec:g}″ of {where}", away))
    if match := facts.get("match"):
        met += _of_a_map(match)
    return [*met, _rank(ranking, facts)]


def _of_a_map(match: Facts) -> Iterator[Reason]:
    percent = max(math.ceil(100 * match["map_level"]), 1)
    event = match["skymap"] + " (a mock event)" * match["is_mock"]
    yield Reason(f"In the map {event}", f"its {percent}% region")
    yield Reason("First seen after the event by", f"{match['days_after_event']:.1f} d")
    if (sigmas := match["distance_sigma"]) is not None:
        yield Reason("Off the event's distance by", f"{abs(sigmas):.1f}σ")


def now_mjd(facts: Facts) -> float | None:
    """The time to which its age counts."""
    return None if facts["age_days"] is None else float(facts["start_mjd"] + facts["age_days"])


def _met(rule: Condition, value: Any, facts: Facts) -> Reason:
    fact = probability_in(facts, rule.of_class) if rule.of_class else facts.get(rule.fact)
    match rule.comparison:
        case Comparison.IS_KNOWN:
            return Reason(rule.label, "yes" if value else "no")
        case Comparison.EQUALS | Comparison.ONE_OF:
            return Reason(rule.label, str(fact or rule.unknown_as or value))
        case _ if fact is None:
            return Reason(f"{rule.label} {value}")
        case Comparison.WITHIN_DAYS:
            now = now_mjd(facts)
            return Reason(f"{rule.label} {value:g} d", f"{now - fact:.1f} d" if now else "")
        case _ if rule.fact.endswith("_mjd"):
            return Reason(f"{rule.label} {date_text(value, DAY)}", date_text(fact, DAY))
        case _ if "probabilit" in rule.fact:
            label = rule.label.replace(" ", f" of {rule.of_class} ", 1 if rule.of_class else 0)
            return Reason(f"{label} {value:g}", probability_text(fact))
        case _:
            return Reason(f"{rule.label} {value:g}", f"{fact:.3g}")


def _rank(ranking: Ranking, facts: Facts) -> Reason:
    if ranking.sort is None and "match" in facts:
        return Reason("Ranked by its score on the map", f"{facts['match']['map_score']:.2g}")
    if ranking.sort is None:
        return Reason("Ranked by its likeness to", str(ranking.selection.like))
    if ranking.sort != "probability":
        return Reason("Ranked by", SORT_WORDS[ranking.sort])
    name = ranking.selection.probability_of
    share = probability_in(facts, name) if name else facts["top_probability"]
    asked = f"Ranked by probability of {name or facts['top_class'] or 'its class'}"
    return Reason(asked, "none yet" if share is None else probability_text(share))
