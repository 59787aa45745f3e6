"""Lists and look-alikes with many objects stored, beside the same with ten thousand."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from broker.bench.measure import Measure, in_turn, ratios
from broker.bench.workload import filled_database
from broker.local.postgres import Postgres
from broker.local.services import scratch_folder
from broker.objects.facts import name_of
from broker.objects.listing import Page
from broker.observing.notebook import tonight
from broker.service.client import Client

NEWEST_NIGHT = "2024-02-25"  # of the made-up objects
LISTS: dict[str, dict[str, Any]] = {
    "newest": {},
    "newest, half a year back": {"after": "60180.0_1"},
    "a rare class, by probability": {"classes": "SLSN-I", "sort": "probability"},
    "`other`, brightest": {"classes": "other", "sort": "brightest"},
    "ranked by a rare class's probability": {"probability_of": "SLSN-I"},
    "Ia with a host": {"classes": "Ia", "has_host": True},
    "two classes, brightest": {"classes": "SLSN-I,II", "sort": "brightest"},
    "Ia above 0.9, rising": {"classes": "Ia", "min_probability": 0.9, "trend": "rising"},
    "SLSN-I above 0.7, under 10 days old": {
        "classes": "SLSN-I",
        "min_probability": 0.7,
        "max_age_days": 10,
    },
    "under 30 days old, brightest": {"max_age_days": 30, "sort": "brightest"},
    "brighter than 20, youngest": {"max_magnitude": 20, "sort": "youngest"},
    "the smaller survey, under 15 days old": {"survey": "ztf", "max_age_days": 15},
    "any supernova above 0.9": {"probability_of": "supernova", "min_probability": 0.9},
    "not there 10 days ago": {"max_non_detection_days": 10, "sort": "non-detection"},
    "the fastest to rise": {"sort": "rising"},
    "blue and off the plane, bluest": {"min_galactic_latitude": 20, "sort": "bluest"},
    "the nearest Ia": {"classes": "Ia", "sort": "nearest"},
    "the page before": {"before": "60180.0_1"},
    "a time window": {"since": 60_100, "until": 60_110},
    "a cone of 1°": {"ra": 10, "dec": -30, "radius_arcsec": 3600},
    "ranked by a rare kind's probability": {"probability_of": "TDE"},
    "ranked by a common kind's probability": {"probability_of": "star"},
    "the most unusual": {"sort": "unusual"},
    "the nearest by estimate, with a host": {"sort": "nearest-estimate", "has_host": True},
    "more luminous than −20, newest": {"max_absolute_magnitude": -20},
    "marked good": {"mark": "good"},
    "typed Ia by the team, brightest": {"team_type": "SN Ia", "sort": "brightest"},
    "with a note": {"has_note": True},
    "unmarked, by probability": {"mark": "none", "has_team_type": False, "sort": "probability"},
}
FEW_OBJECTS = 10_000
N_WORST = 3  # of the lists, whose ratios are shown
N_MARKED = 300
LOOK_ALIKES: dict[str, dict[str, Any]] = {
    "look-alikes of one object": {},
    "… of a rare class": {"classes": "SLSN-I"},
}


def _mark_the_likeliest(client: Client) -> None:
    """They stand at the head of a list by probability, and lie anywhere in the others."""
    for row in client.page(Page(), "probability", N_MARKED).rows:
        client.mark(name_of(row), "good", type="SN Ia", note="made up", author="bench")


def _look_alikes(client: Client, repeats: int) -> Iterator[Measure]:
    (row,) = client.page(Page(), "unusual", 1).rows
    for name, given in LOOK_ALIKES.items():
        page = Page.of(like=name_of(row), **given)
        (seconds,) = in_turn([partial(client.page, page, None, page.limit)], repeats)
        yield Measure(name, seconds, "s", at_most=1)


def _pages(large: Client, small: Client, repeats: int) -> Iterator[Measure]:
    slowdowns, times = [], []
    for name, given in LISTS.items():
        page = Page.of(**given)
        asked = page, page.sort, page.limit, page.after, page.before
        many, few = in_turn([partial(client.page, *asked) for client in (large, small)], repeats)
        slowdowns.append(Measure(name, ratios(many, few), "×", at_most=3))
        times.append(Measure(f"the slowest page: {name}", [1e3 * s for s in many], "ms"))
    yield max(times, key=lambda one: one.median)
    slowdowns.sort(key=lambda one: -one.median)
    title = f"the middle one of {len(LISTS)} lists, of its time with ten thousand objects"
    yield replace(slowdowns[len(LISTS) // 2], name=title)
    for one in slowdowns[:N_WORST]:
        yield replace(one, name=f"… among the worst: {one.name}")


def run(repeats: int, count: int) -> Iterator[Measure]:
    with (
        scratch_folder() as folder,
        Postgres(folder) as postgres,
        Client(filled_database(postgres, FEW_OBJECTS)) as small,
        Client(filled_database(postgres, count)) as large,
    ):
        yield Measure("objects stored", [count], "")
        for client in (small, large):
            _mark_the_likeliest(client)
        yield from _pages(large, small, repeats)
        yield from _look_alikes(large, repeats)
        (seconds,) = in_turn([partial(tonight, large, "palomar", NEWEST_NIGHT)], repeats)
        yield Measure("tonight's targets", seconds, "s")
