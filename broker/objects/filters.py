"""Filters and watchlists: a selection with an output topic of its own."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import Field, StringConstraints, model_validator

from broker.base.arrays import Array
from broker.base.errors import FluxbrokerError
from broker.classifier.answer import Answer
from broker.objects.selection import MAX_POSITIONS, Dec, Ra, Selection
from broker.photometry.summary import Summary

Topic = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9._-]{1,249}$")]


class Filter(Selection):
    topic: Topic
    positions: list[tuple[Ra, Dec]] = Field([], max_length=MAX_POSITIONS)
    watchlist: Path | None = None  # a table with ra and dec

    @model_validator(mode="after")
    def _read_watchlist_now(self) -> Self:
        _ = self.centres  # so that a bad file stops the start, and not a batch
        return self

    @cached_property
    def centres(self) -> Array | None:
        places = [*self.positions, *([] if self.ra is None else [(self.ra, self.dec)])]
        if self.watchlist is not None:
            from broker.tables.watchlist import read_positions

            places += read_positions(self.watchlist)
        if len(places) > MAX_POSITIONS:
            raise FluxbrokerError(
                f"a filter has more than the limit of {MAX_POSITIONS:,} positions"
            )
        return np.array(sorted(places, key=lambda place: place[1] or 0)) if places else None

    def passes(
        self,
        survey: str,
        position: tuple[float | None, float | None],
        summary: Summary,
        answer: Answer,
        now_mjd: float,
    ) -> bool:
        """The same test as `store.search` makes in SQL."""
        top, first = (answer.top_class or "").lower(), summary.first_mjd

        def ordered(low: float | None, high: float | None) -> bool:
            return low is not None and high is not None and low <= high

        return (
            (not self.classes or top in [name.lower() for name in self.classes])
            and self.survey in (None, survey)
            and self.trend in (None, summary.trend)
            and (
                self.min_probability is None
                or ordered(self.min_probability, answer.top_probability)
            )
            and (self.max_age_days is None or ordered(now_mjd - self.max_age_days, first))
            and (self.max_magnitude is None or ordered(summary.magnitude, self.max_magnitude))
            and (self.since is None or ordered(self.since, summary.last_mjd))
            and (self.until is None or ordered(summary.last_mjd, self.until))
            and self.is_near(*position)
        )
