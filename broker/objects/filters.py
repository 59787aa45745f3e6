"""Filters and watchlists: a selection with an output topic of its own."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, StringConstraints, model_validator

from broker.alerts.formats import OutputFormat
from broker.base.errors import FluxbrokerError
from broker.context.cones import Cones
from broker.objects.selection import MAX_POSITIONS, Dec, Ra, Selection

Topic = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9._-]{1,249}$")]


class Filter(Selection):
    topic: Topic
    output_format: OutputFormat | None = None  # by default, the output's
    positions: list[tuple[Ra, Dec]] = Field([], max_length=MAX_POSITIONS)
    watchlist: Path | None = None  # a table with ra and dec

    @model_validator(mode="after")
    def _read_watchlist_now(self) -> Self:
        _ = self.centres  # so that a bad file stops the start, and not a batch
        return self

    @cached_property
    def centres(self) -> list[tuple[float, float]]:
        places = list(self.positions)
        if self.ra is not None and self.dec is not None:
            places.append((self.ra, self.dec))
        if self.watchlist is not None:
            from broker.tables.watchlist import read_positions

            places += read_positions(self.watchlist)
        if len(places) > MAX_POSITIONS:
            raise FluxbrokerError(
                f"a filter has more than the limit of {MAX_POSITIONS:,} positions"
            )
        return places

    @cached_property
    def _cones(self) -> Cones:
        return Cones(self.centres, self.radius_arcsec)

    def passes(self, facts: Mapping[str, Any], now_mjd: float) -> bool:
        """The same test as `store.search` makes in SQL."""
        for condition, value in self.given:
            if not condition.holds(facts, value, now_mjd):
                return False
        if not self.centres:
            return True
        return facts["ra"] is not None and self._cones.contain(facts["ra"], facts["dec"])
