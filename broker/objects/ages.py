"""When an object started, and what lapses with time."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from broker.context.record import Context
from broker.objects.conditions import RISING_LAPSES_DAYS
from broker.photometry.onset import Onset
from broker.photometry.times import NIGHT_DAYS

# ZTF's first sighting is any 3σ blip at the place. Of 182 real supernovae, 8 had one that was
# this long before, with this few others.
STRAY_DAYS, STRAY_SIGHTINGS = 100.0, 10
DATING_DAYS = 15.0  # a non-detection at most this long before the start dates the event


class Start(NamedTuple):
    start_mjd: float | None  # when it was first seen, by the light curve or by a packet's word
    non_detection_mjd: float | None  # the last one before that


def start_of(onset: Onset, context: Context) -> Start:
    """Date an object by its light curve, or by the earlier sighting that its packets tell of."""
    first, told, quiet = onset.first_light_mjd, context.first_seen_mjd, onset.non_detection_mjd
    if first is None or told is None or told > first - NIGHT_DAYS:
        return Start(first, quiet)
    was_gone_since = quiet is not None and quiet > told
    if context.n_times_seen is not None:
        n_unknown = context.n_times_seen - onset.n_detections
        is_lone_blip = n_unknown <= 1 and (was_gone_since or told < first - DATING_DAYS)
        are_old_blips = n_unknown < STRAY_SIGHTINGS and was_gone_since and told < first - STRAY_DAYS
        if is_lone_blip or are_old_blips:
            return Start(first, quiet)
    return Start(told, None if was_gone_since else quiet)


def as_of(facts: Mapping[str, Any], now_mjd: float) -> dict[str, Any]:
    """The facts that depend on the time at which one looks."""
    start, quiet, last = facts["start_mjd"], facts["non_detection_mjd"], facts["last_mjd"]
    exploded = facts["exploded_after_mjd"]
    is_stale = last is None or last < now_mjd - RISING_LAPSES_DAYS
    return {
        "age_days": None if start is None else max(now_mjd - start, 0.0),
        "age_is_lower_limit": start is not None and (quiet is None or quiet < start - DATING_DAYS),
        "non_detection_days": None if quiet is None else max(now_mjd - quiet, 0.0),
        "max_days_since_explosion": None if exploded is None else max(now_mjd - exploded, 0.0),
        "trend": None if is_stale and facts["trend"] == "rising" else facts["trend"],
        "rise_rate": None if is_stale else facts["rise_rate"],
    }


def age_in_words(facts: Mapping[str, Any]) -> str:
    at_least = "at least " if facts["age_is_lower_limit"] else ""
    return f"{at_least}{facts['age_days']:.1f} days"
