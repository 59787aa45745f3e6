"""What is worth a spectrum from one site on one night, best first."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, date, datetime

from broker.base.errors import FluxbrokerError
from broker.classifier.classes import ANY_SUPERNOVA
from broker.context.site import Site
from broker.objects import ages, infants
from broker.objects.conditions import probability_in
from broker.objects.facts import name_of
from broker.objects.listing import MAX_PAGE_SIZE
from broker.objects.remarks import JUNK, UNMARKED
from broker.objects.selection import Selection
from broker.observing import brightness
from broker.observing.brightness import Brightness
from broker.observing.night import Night
from broker.observing.plan import (
    IN_A_CROWD,
    MARKED_JUNK,
    NEVER_CAME_BACK,
    NO_MAGNITUDE,
    NO_POSITION,
    NOT_UP,
    TOO_FAINT,
    TYPED,
    Factors,
    Facts,
    Plan,
    Target,
)
from broker.photometry.times import datetime_from_mjd, parse_date
from broker.service.client import Client
from broker.store.search import Listed

USUAL_PROBABILITY = 0.5  # of being a supernova, unless a class is asked for
LEAST_IN_A_CROWD = 0.01  # of what was asked for, where there are too many candidates to weigh
LONGEST_UNSEEN_DAYS = 60.0
LONGEST_UNCONFIRMED_DAYS = (
    7.0  # most supernovae come back by then, and the junk of each night stays
)
ENOUGH_HOURS = 2.0
EASY_MAGNITUDES = 2.0  # this far above the limit, a spectrum is quick
HALF_WORTH_DAYS = 20.0  # past the peak
MOON_GLARE_DEGREES = 40.0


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
    given, selection = selection, _for_the_night(selection, night)
    events = client.skymaps.in_words(selection)
    found, cut = _candidates(client, selection)
    if _is_usual(given):
        found = _with_infants(client, found, selection)
    if not found.rows:
        why = _why_no_candidate(client, given, selection.since or 0.0)
        return Plan(night, [], Counter(), why_no_candidate=why, events=events)
    placed = [row for row in found.rows if row["ra"] is not None]
    hours = night.visibility(*_positions(placed)).hours
    up = [row for row, own in zip(placed, hours, strict=True) if own]
    known = _brightnesses(client, up, night)
    magnitudes = [light.at_best for light in known.values() if light]
    faintest = night.site.limiting_magnitude
    bright = [row for row in up if (b := known[name_of(row)]) and b.at_best <= faintest]
    sound = [one for one in bright if JUNK in selection.mark or one["mark"] != JUNK]
    suspicions = [_suspicion(one, night, selection) for one in sound]
    trusted = [one for one, suspicion in zip(sound, suspicions, strict=True) if not suspicion]
    asks_for_typed = "typed" in selection.tns or selection.has_team_type or selection.team_type
    keeps_typed = include_typed or asks_for_typed
    wanted = [one for one in trusted if keeps_typed or not (one["tns_type"] or one["team_type"])]
    left_out = {
        NO_POSITION: len(found.rows) - len(placed),
        NOT_UP: len(placed) - len(up),
        NO_MAGNITUDE: len(up) - len(magnitudes),
        TOO_FAINT: len(magnitudes) - len(bright),
        MARKED_JUNK: len(bright) - len(sound),
        **Counter(filter(None, suspicions)),
        TYPED: len(trusted) - len(wanted),
    }
    targets = weigh(night, [(one, known[name_of(one)]) for one in wanted], selection)
    targets.sort(key=lambda target: -target.priority)
    return Plan(
        night,
        targets[:limit],
        Counter(left_out),
        cut=cut,
        ranked=selection.probability_of,
        chance_is=_chance_in_words(selection),
        events=events,
        knows_tns=client.knows_tns(),
        brightest_too_faint=min((m for m in magnitudes if m > faintest), default=None),
    )


def _suspicion(facts: Facts, night: Night, selection: Selection) -> str | None:
    """Why it may be junk, whatever the model says of it alone."""
    # A search of a sky map can afford no miss, and a person's word outranks a suspicion.
    if selection.skymap or facts["mark"] or facts["team_type"] or facts["tns_type"]:
        return None
    if facts["crowd"]:
        return IN_A_CROWD
    is_old = night.midnight_mjd - facts["last_mjd"] > LONGEST_UNCONFIRMED_DAYS
    return NEVER_CAME_BACK if facts["n_nights"] == 1 and is_old else None


def _candidates(client: Client, selection: Selection) -> tuple[Listed, str]:
    """As many as can be weighed, and in words which those are, if they are not all."""
    if selection.skymap:
        found = client.page(selection, None, MAX_PAGE_SIZE)
        return found, f"the {MAX_PAGE_SIZE:,} likeliest" if found.next else ""
    found, which = client.page(selection, "brightest", MAX_PAGE_SIZE), ""
    # Bright stars must not crowd out the one kilonova.
    if found.next and selection.probability_of and selection.min_probability is None:
        likely = selection.changed(min_probability=LEAST_IN_A_CROWD)
        found = client.page(likely, "brightest", MAX_PAGE_SIZE)
        which = f" with a probability of {LEAST_IN_A_CROWD} or more"
    if found.next:
        return found, f"the {MAX_PAGE_SIZE:,} brightest{which}"
    return found, which and f"those{which}"


def _with_infants(client: Client, found: Listed, selection: Selection) -> Listed:
    """Add the likely transients that are too young for the model to be sure of their kind."""
    young = selection.changed(probability_of=None, min_probability=None, infants=True)
    listed = set(map(name_of, found.rows))
    added = [
        row
        for row in client.page(young, None, MAX_PAGE_SIZE).rows
        if name_of(row) not in listed and infants.transient_probability(row) >= USUAL_PROBABILITY
    ]
    return found._replace(rows=found.rows + added)


def _for_the_night(selection: Selection, night: Night) -> Selection:
    return with_usual_classes(selection).changed(
        as_of=selection.as_of or night.end_mjd,
        since=selection.since or night.midnight_mjd - LONGEST_UNSEEN_DAYS,
    )


def _is_chosen_by_people(selection: Selection) -> bool:
    """It asks only for what they have marked, and so for nothing that the model says."""
    asks_model = selection.classes or selection.other_kind or selection.probability_of
    asks_marks = selection.mark and UNMARKED not in selection.mark
    return bool(asks_marks and not asks_model and selection.min_probability is None)


def _asks_only_for_the_unusual(selection: Selection) -> bool:
    """The model's classes mean little for those."""
    asks_class = selection.classes or selection.other_kind or selection.probability_of
    return selection.min_unusual is not None and not asks_class


def _needs_no_probability(selection: Selection) -> bool:
    if _is_chosen_by_people(selection) or _asks_only_for_the_unusual(selection):
        return True
    return bool(selection.classes or selection.other_kind or selection.skymap or selection.infants)


def _is_usual(selection: Selection) -> bool:
    """It says nothing of what its targets should be."""
    asks_probability = {"probability_of", "min_probability", "max_probability"} & {*selection.named}
    return not (asks_probability or _needs_no_probability(selection))


def with_usual_classes(selection: Selection) -> Selection:
    """Likely supernovae, unless it asks for something else, such as a class or a sky map."""
    if _needs_no_probability(selection):
        return selection
    ranked, least = selection.probability_of or ANY_SUPERNOVA, selection.min_probability
    if least is None and ranked == ANY_SUPERNOVA:
        least = USUAL_PROBABILITY
    return selection.changed(probability_of=ranked, min_probability=least)


def _why_no_candidate(client: Client, given: Selection, since_mjd: float) -> str:
    if not client.page(Selection(), "newest", 1).rows:
        return "Nothing is stored yet."
    what = "stored object that meets the conditions" if given.named else "likely supernova"
    since = datetime_from_mjd(since_mjd).date()
    return f"No {what} was detected between {since} and that night."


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
    sky, targets = night.visibility(*_positions([facts for facts, _ in objects])), []
    scores = [facts["match"]["map_score"] for facts, _ in objects if selection.skymap]
    best_score = max(scores, default=0.0) or 1.0
    best_infancy_mjd = max((facts["infancy_mjd"] or 0.0 for facts, _ in objects), default=0.0)
    for (facts, light), *view in zip(objects, *(column.tolist() for column in sky), strict=True):
        hours, best_mjd, best_airmass, moon_degrees, moon_is_up = view
        if light is None:
            continue
        margin = night.site.limiting_magnitude - light.magnitude - light.error
        peak_mjd = (facts["forecast"] or {}).get("peak_mjd", facts["start_mjd"])
        glare = night.moon_lit * moon_is_up * math.exp(-moon_degrees / MOON_GLARE_DEGREES)
        factors = Factors(
            chance=_chance(facts, selection, best_score, best_infancy_mjd),
            brightness=min(max(0.5 + 0.5 * margin / EASY_MAGNITUDES, 0.1), 1.0),
            height=min(hours / ENOUGH_HOURS, 1.0) / math.sqrt(best_airmass),
            moon=1 - glare,
            phase=1 / (1 + max(night.midnight_mjd - peak_mjd, 0.0) / HALF_WORTH_DAYS),
        )
        targets.append(Target(facts, light, hours, best_mjd, best_airmass, moon_degrees, factors))
    return targets


def _chance(
    facts: Facts, selection: Selection, best_score: float, best_infancy_mjd: float
) -> float:
    """That it is what was asked for. For a sky map or infants, beside the best candidate."""
    if selection.skymap:
        return float(facts["match"]["map_score"] / best_score)
    if selection.infants:
        return infants.worth_against(facts, best_infancy_mjd)
    if _is_chosen_by_people(selection):
        return 1.0
    if not facts["probabilities"]:
        return USUAL_PROBABILITY
    if selection.probability_of:
        asked = probability_in(facts, selection.probability_of) or 0.0
        is_added_infant = asked < (selection.min_probability or 0.0)
        return infants.transient_probability(facts) if is_added_infant else asked
    if _asks_only_for_the_unusual(selection):
        return float(facts["unusual"])
    kind = facts["other_kind"] if selection.other_kind else None
    return float(facts["kinds"].get(kind, facts["top_probability"]))


def _chance_in_words(selection: Selection) -> str:
    """What `_chance` gives, which is not always a probability."""
    if selection.skymap:
        return "map score, against the best"
    if selection.infants:
        return "youth, speed and nearness, against the best"
    if _is_chosen_by_people(selection):
        return "your team's choice"
    if selection.probability_of:
        return f"probability of {selection.probability_of}"
    if _asks_only_for_the_unusual(selection):
        return "how unusual it is"
    return "probability of its kind" if selection.other_kind else "probability of its class"


def one_target(client: Client, night: Night, name: str) -> Target:
    """Whether or not it would be on the night's list."""
    facts = client.look_up(name).facts
    if facts["ra"] is None or facts["start_mjd"] is None or not len(night.mjd):
        raise FluxbrokerError("a sheet needs a detection, a position, and a night that gets dark")
    light = _brightnesses(client, [facts], night)[name_of(facts)]
    if light is None:
        raise FluxbrokerError(f"it has no magnitude for the night of {night.evening}")
    return weigh(night, [(facts | ages.as_of(facts, night.end_mjd), light)], Selection())[0]
