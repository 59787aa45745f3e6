"""The order of a list, and its pages."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, StringConstraints

from broker.objects import typed
from broker.objects.selection import Selection

MAX_PAGE_SIZE = 10_000

# The last four list only objects that have the fact, or that are rising.
Sort = Literal[
    "newest", "youngest", "brightest", "probability", "non-detection", "rising", "bluest", "nearest"
]
Mark = Annotated[str, StringConstraints(pattern=r"^-?\d{1,30}(\.\d{1,30})?(e-?\d\d?)?_\d{1,18}$")]


class Sorted(Selection):
    sort: Annotated[Sort | None, BeforeValidator(typed.lower)] = Field(
        None, description="Default: newest, or with `probability_of`, probability."
    )


class Page(Sorted):
    limit: int = Field(50, ge=1, le=MAX_PAGE_SIZE)
    after: Mark | None = Field(None, description="The `next` of the page before.")
    before: Mark | None = Field(None, description="The `previous` of the page after.")


_EXTRA_FACTS = {  # each with the sort and the conditions that make it of interest
    "non_detection_days": ("non-detection", "max_non_detection_days"),
    "rise_rate": ("rising", "min_rise_rate", "max_rise_rate"),
    "colour": ("bluest", "min_colour", "max_colour"),
    "galactic_latitude": (None, "min_galactic_latitude"),
    "host_arcsec": (None, "min_host_arcsec", "max_host_arcsec"),
    "real_bogus": (None, "min_real_bogus"),
}


def extra_facts(selection: Selection, sort: Sort | None) -> list[str]:
    """Those that a list shows only when it is sorted or narrowed by them."""
    return [
        fact
        for fact, (own_sort, *names) in _EXTRA_FACTS.items()
        if (sort and sort == own_sort) or any(getattr(selection, str(n)) is not None for n in names)
    ]


def usual_sort(selection: Selection) -> Sort:
    return "probability" if selection.probability_of else "newest"
