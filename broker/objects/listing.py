"""The order of a list, and its pages."""

from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator, Field

from broker.objects import typed
from broker.objects.selection import Selection

MAX_PAGE_SIZE = 10_000
USUAL_PAGE_SIZE = 50

# From the fifth on, they list only objects that have the fact, or that are rising.
Sort = Literal[
    "newest",
    "youngest",
    "brightest",
    "probability",
    "non-detection",
    "rising",
    "bluest",
    "nearest",
    "nearest-estimate",
    "luminous",
    "unusual",
    "infants",
]
SORT_WORDS = {name: name for name in get_args(Sort)} | {
    "rising": "fastest rise",
    "nearest": "redshift",
    "nearest-estimate": "estimated redshift",
    "luminous": "most luminous",
    "unusual": "most unusual",
    "infants": "youth, speed and nearness",
}
Mark = Annotated[
    str,
    typed.matching(
        r"-?\d{1,30}(\.\d{1,30})?(e-?\d\d?)?_\d{1,18}",
        "this marks no place in a list; start again from the first page",
    ),
]


class Sorted(Selection):
    sort: Annotated[Sort | None, BeforeValidator(typed.lower)] = Field(
        None,
        description="`nearest` is by redshift. "
        "Default: infants with `infants`, probability with `probability_of`, or else newest.",
    )


class Page(Sorted):
    limit: int = Field(USUAL_PAGE_SIZE, ge=1, le=MAX_PAGE_SIZE)
    after: Mark | None = Field(None, description="The `next` of the page before.")
    before: Mark | None = Field(None, description="The `previous` of the page after.")


_SORTED_BY = {
    "non-detection": "non_detection_mjd",
    "rising": "rise_rate",
    "bluest": "colour",
    "nearest": "redshift",
    "nearest-estimate": "z_estimate",
    "luminous": "absolute_magnitude",
    "unusual": "unusual",
}
_EXTRA_FACTS = (
    *("rise_rate", "colour", "galactic_latitude", "host_arcsec", "real_bogus"),
    *("z_estimate", "absolute_magnitude", "unusual"),
)
_SHOWN_AS = {
    "non_detection_mjd": "non_detection_days",
    "exploded_after_mjd": "max_days_since_explosion",
    "redshift": "catalog_redshift",  # a list's own column has the best redshift of any source
    **{fact: fact for fact in _EXTRA_FACTS},
}


def extra_facts(selection: Selection, sort: Sort | None) -> list[str]:
    """Those that a list shows only when it is sorted or narrowed by them."""
    used = {_SORTED_BY.get(sort or ""), *(condition.fact for condition, _ in selection.given)}
    if selection.infants or sort == "infants":
        used |= {"exploded_after_mjd", "rise_rate"}
    extras = [shown for fact, shown in _SHOWN_AS.items() if fact in used]
    if len(selection.centres) == 1:
        extras.insert(0, "separation_arcsec")
    return ["dissimilarity", *extras] if selection.like else extras


def usual_sort(selection: Selection) -> Sort:
    if selection.infants:
        return "infants"
    return "probability" if selection.probability_of else "newest"
