"""Filters and watchlists: a selection with an output topic of its own, or people to tell."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StringConstraints, field_validator, model_validator

from broker.alerts.formats import OutputFormat
from broker.base.errors import FluxbrokerError
from broker.classifier.classes import UNCLASSIFIED
from broker.context.cones import Cones
from broker.objects.conditions import Comparison, Condition
from broker.objects.counterparts import match
from broker.objects.events import Event
from broker.objects.map_choice import file_or_name
from broker.objects.selection import MAX_POSITIONS, Selection
from broker.objects.typed import Position

ENDPOINT_NAME = re.compile(r"[\w-]{1,60}")
Topic = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9._-]{1,249}$")]

_OF_THE_ANSWER = {
    *("top_class", "top_probability", "probabilities", "other_kind"),
    *("z_estimate", "absolute_magnitude", "unusual"),
}
_DETECTIONS = Condition("n_detections", Comparison.AT_LEAST, flag="", label="", help="")


def _endpoint_names(value: object) -> object:
    """An address that was put here by mistake is a secret, and so must not be shown."""
    names = [value] if isinstance(value, str) else value
    if not isinstance(names, list) or not all(ENDPOINT_NAME.fullmatch(str(n)) for n in names):
        raise ValueError("give names from the setting `endpoints`, which holds the addresses")
    return [str(name).lower() for name in names]


class Filter(Selection):
    topic: Topic | None = None
    notify: Annotated[list[str], BeforeValidator(_endpoint_names)] = Field([])
    output_format: OutputFormat | None = None  # by default, the output's
    positions: list[Position] = Field([], max_length=MAX_POSITIONS)
    watchlist: Path | None = None  # a table with ra and dec
    first_alerts: bool | None = None  # whether an object with one detection can pass

    @field_validator("skymap", mode="before")
    @classmethod
    def _may_be_a_file(cls, value: object) -> object:
        """Filters come from the settings, and never from the web."""
        return file_or_name(value)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.topic is None and not self.notify:
            raise ValueError("a filter needs a topic, or endpoints to notify")
        if self.as_of is not None:
            raise ValueError("as_of: on the stream, ages count to each survey's newest alert")
        if self.like is not None:
            raise ValueError("like: that ranks stored objects, and is no test for a filter")
        _ = self.centres  # so that a bad file stops the start, and not a batch
        return self

    def _implied(self, tested: set[str]) -> list[tuple[Condition, Any]]:
        """First alerts are most of a stream, so a filter on the answer must ask for them."""
        is_wanted = self.first_alerts
        if is_wanted is None:
            asks_for_new = self.infants or self.max_nights is not None
            is_wanted = asks_for_new or UNCLASSIFIED in self.classes or not tested & _OF_THE_ANSWER
        return super()._implied(tested) + ([] if is_wanted else [(_DETECTIONS, 2)])

    @cached_property
    def centres(self) -> list[tuple[float, float]]:
        places = [*self.positions, *self._own_centre()]
        if self.watchlist is not None:
            from broker.tables.watchlist import read_positions

            places += read_positions(self.watchlist, MAX_POSITIONS)
        if len(places) > MAX_POSITIONS:
            raise FluxbrokerError(
                f"a filter has more than the limit of {MAX_POSITIONS:,} positions"
            )
        return places

    @cached_property
    def _cones(self) -> Cones:
        return Cones(self.centres, self.radius_arcsec)

    def passes(
        self, facts: Mapping[str, Any], now_mjd: float, events: Sequence[Event] = ()
    ) -> bool:
        """The same test as `store.search` makes in SQL. `events` are those of its `skymap`."""
        for condition, value in self.given:
            if not condition.holds(facts, value, now_mjd):
                return False
        if self.skymap and not match(self, events, facts):
            return False
        if not self.centres:
            return True
        return facts["ra"] is not None and self._cones.contain(facts["ra"], facts["dec"])
