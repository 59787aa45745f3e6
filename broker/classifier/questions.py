"""What is to be classified: light curves with their contexts, one at a time or as a batch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from broker.base.arrays import Bools, Floats, Ints
from broker.context.record import NO_CONTEXT, Context
from broker.photometry.cleaning import CleanedCurves, clean_all
from broker.photometry.curve import LightCurve
from broker.photometry.curves import Curves
from broker.photometry.extinction import dereddened


class Question(NamedTuple):
    curve: LightCurve
    context: Context = NO_CONTEXT


@dataclass(frozen=True, eq=False)
class Questions:
    """A batch. Its curves are cleaned once, for the model, the forecast and the summary alike."""

    curves: Curves  # as measured, with their flagged points
    cleaned: CleanedCurves
    contexts: Sequence[Context]

    @classmethod
    def of(cls, questions: Sequence[tuple[LightCurve, Context]]) -> Self:
        curves = Curves.of([curve for curve, _ in questions])
        return cls(curves, clean_all(curves), [context for _, context in questions])

    def __len__(self) -> int:
        return len(self.contexts)

    def chosen(self, rows: Ints) -> Self:
        """The rows must rise."""
        if len(rows) == len(self):
            return self
        contexts = [self.contexts[row] for row in rows.tolist()]
        return type(self)(self.curves.chosen(rows), self.cleaned.chosen(rows), contexts)

    @cached_property
    def without_dust(self) -> Curves:
        """The cleaned curves, corrected for the Milky Way's dust."""
        curves = self.cleaned.curves
        ebv = curves.per_point(np.array([context.mwebv or 0.0 for context in self.contexts]))
        return replace(curves, points=dereddened(curves.points, ebv))

    def numbers(self, fact: str) -> Floats:
        """A fact of each context, with NaN where it is unknown."""
        return np.array([getattr(context, fact) for context in self.contexts], float)

    def is_among(self, fact: str, *values: str | None) -> Bools:
        """Whether each context's fact is one of these values. None stands for unknown."""
        return np.array([getattr(context, fact) in values for context in self.contexts], bool)
