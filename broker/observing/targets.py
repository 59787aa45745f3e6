"""What is worth a spectrum from one site on one night, best first."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Any

import pandas as pd

from broker.base.errors import FluxbrokerError
from broker.classifier.classes import ANY_SUPERNOVA
from broker.context.site import Site
from broker.objects import ages
from broker.objects.conditions import probability_in
from broker.objects.facts import name_of
from broker.objects.listing import MAX_PAGE_SIZE
from broker.objects.selection import Selection
from broker.observing import brightness, twins
from broker.observing.brightness import Brightness
from broker.observing.night import Night
from broker.observing.plan import Plan, Target
from broker.observing.sites import find_site
from broker.observing.twins import Facts
from broker.photometry.times import datetime_from_mjd, parse_date
from broker.service.client import Client

USUAL_PROBABILITY = 0.5  # of being a supernova, unless a class is asked for
LONGEST_UNSEEN_DAYS = 60.0
ENOUGH_HOURS = 2.0
EASY_MAGNITUDES = 2.0  # this far above the limit, a spectrum is quick
HALF_WORTH_DAYS = 20.0  # past the peak
MOON_GLARE_DEGREES = 40.0

NOT_UP, TOO_FAINT, TYPED = "not up", "too faint", "already typed"


def night_of(site: Site, evening: str | date | None) -> Night:
    if evening is None:
        return Night.at(site, datetime.now(UTC))
    return Night(site, parse_date(evening))


def plan_night(
    client: Client,
    night: Night,
    selection: Selection,
    *,
    include_typed: bool = False,
    limit: int | None = None,
) -> Plan:
    if not len(night.mjd):
        return Plan(night, [], Counter())
    selection = _for_the_night(selection, night)
    found = client.page(selection, "brightest", MAX_PAGE_SIZE)
    placed = [row for row in found.rows if row["ra"] is not None]
    hours = night.visibility(*_positions(placed)).hours
    up = [row for row, own in zip(placed, hours, strict=True) if own]
    known = _brightnesses(client, up, night)
    faintest = night.site.limiting_magnitude
    bright = [row for row in up if (b := known[name_of(row)]) and b.magnitude <= faintest]
    sources = twins.merged(bright, client.around([(row["ra"], row["dec"]) for row in bright]))
    sources = [one | ages.as_of(one, selection.as_of or 0.0) for one in sources]
    if selection.max_age_days is not None:  # a twin may have seen it earlier
        sources = [one for one in sources if one["age_days"] <= selection.max_age_days]
    keeps_typed = include_typed or "typed" in selection.tns
    wanted = [one for one in sources if keeps_typed or not one["tns_type"]]
    left_out = {
        NOT_UP: len(placed) - len(up),
        TOO_FAINT: len(up) - len(bright),
        TYPED: len(sources) - len(wanted),
    }
    targets = weigh(night, [(one, known[name_of(one)]) for one in wanted], selection)
    targets.sort(key=lambda target: -target.priority)
    return Plan(night, targets[:limit], Counter(left_out), is_cut=found.next is not None)


def why_empty(client: Client, night: Night) -> str:
    """A hint, where no survey has been heard from near that night."""
    newest = client.page(Selection(), "newest", 1).now_mjd.values()
    if not newest or max(newest) > night.midnight_mjd - LONGEST_UNSEEN_DAYS:
        return ""
    return f"The newest alert is of {datetime_from_mjd(max(newest)):%Y-%m-%d}: try that date."


def _for_the_night(selection: Selection, night: Night) -> Selection:
    usual: dict[str, Any] = {
        "as_of": selection.as_of or night.end_mjd,
        "since": selection.since or night.midnight_mjd - LONGEST_UNSEEN_DAYS,
    }
    if not (selection.classes or selection.probability_of or selection.other_kind):
        usual["probability_of"] = ANY_SUPERNOVA
    if not (selection.classes or selection.other_kind) and selection.min_probability is None:
        is_any = (selection.probability_of or ANY_SUPERNOVA) == ANY_SUPERNOVA
        usual["min_probability"] = USUAL_PROBABILITY if is_any else None
    return selection.changed(**usual)


def _positions(objects: Sequence[Facts]) -> tuple[list[float], list[float]]:
    return [one["ra"] for one in objects], [one["dec"] for one in objects]


def _brightnesses(
    client: Client, objects: Sequence[Facts], night: Night
) -> dict[str, Brightness | None]:
    known = {name_of(one): brightness.ahead(one, night.midnight_mjd) for one in objects}
    seen_later = [name_of(one) for one in objects if one["last_mjd"] > night.end_mjd + 1]
    for name, curve in zip(seen_later, client.curves(seen_later), strict=True):
        known[name] = brightness.looking_back(curve, night.midnight_mjd)
    return known


def weigh(
    night: Night, objects: Sequence[tuple[Facts, Brightness | None]], selection: Selection
) -> list[Target]:
    """The priority is a product of five factors, each from 0 to 1."""
    sky, targets = night.visibility(*_positions([facts for facts, _ in objects])), []
    for (facts, light), *view in zip(objects, *(column.tolist() for column in sky), strict=True):
        hours, best_mjd, best_airmass, moon_degrees, moon_is_up = view
        if light is None:
            continue
        margin = night.site.limiting_magnitude - light.magnitude - light.error
        peak_mjd = (facts["forecast"] or {}).get("peak_mjd", facts["start_mjd"])
        factors = (
            _chance(facts, selection),
            min(max(0.5 + 0.5 * margin / EASY_MAGNITUDES, 0.1), 1.0),
            min(hours / ENOUGH_HOURS, 1.0) / math.sqrt(best_airmass),
            1 - night.moon_lit * moon_is_up * math.exp(-moon_degrees / MOON_GLARE_DEGREES),
            1 / (1 + max(night.midnight_mjd - peak_mjd, 0.0) / HALF_WORTH_DAYS),
        )
        targets.append(
            Target(facts, light, hours, best_mjd, best_airmass, moon_degrees, math.prod(factors))
        )
    return targets


def _chance(facts: Facts, selection: Selection) -> float:
    """That it is what was asked for."""
    if not (odds := facts["probabilities"]):
        return USUAL_PROBABILITY
    if selection.probability_of:
        return probability_in(odds, selection.probability_of) or 0.0
    return float(facts["top_probability"])


def one_target(client: Client, night: Night, name: str) -> Target:
    """Whether or not it would be on the night's list."""
    facts = client.look_up(name).facts
    if facts["ra"] is None or facts["start_mjd"] is None or not len(night.mjd):
        raise FluxbrokerError("a sheet needs a detection, a position, and a night that gets dark")
    (source,) = twins.merged([facts], client.around([(facts["ra"], facts["dec"])]))
    light = _brightnesses(client, [facts], night)[name_of(facts)]
    if light is None:
        raise FluxbrokerError(f"it has no magnitude for the night of {night.evening}")
    return weigh(night, [(source | ages.as_of(source, night.end_mjd), light)], Selection())[0]


def tonight(
    client: Client,
    site: str,
    date: str | date | None = None,
    *,
    limiting_magnitude: float | None = None,
    max_airmass: float | None = None,
    include_typed: bool = False,
    limit: int | None = None,
    **conditions: Any,
) -> pd.DataFrame:
    """What is worth a spectrum on the night that begins on that date at the site, best first.

    The conditions are those of `Client.objects`. `attrs["night"]` describes the night.
    """
    night = night_of(find_site(site, client.settings.sites, limiting_magnitude, max_airmass), date)
    plan = plan_night(
        client, night, Selection.of(**conditions), include_typed=include_typed, limit=limit
    )
    frame = plan.frame()
    frame.attrs["night"] = plan.summary()
    return frame
