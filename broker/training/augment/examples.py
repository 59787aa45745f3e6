"""Turn objects and simulators into arrays, through the recipe that serving uses."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from broker.base.errors import FluxbrokerError
from broker.classifier.answer import Status
from broker.classifier.live import LiveRecipe
from broker.classifier.paper import PaperRecipe
from broker.gp.compiled import CompiledFit
from broker.training.augment.chunks import drawn_chunks
from broker.training.augment.simulate import Simulator
from broker.training.data.samples import Batch, Labelled, Row
from broker.training.data.shards import Columns, joined

MAX_TRIES = 2_000


@dataclass(frozen=True)
class Plan:
    """What to draw: each simulator's weight for each class that it supplies."""

    recipe: LiveRecipe | PaperRecipe
    classes: Sequence[str]
    sources: Sequence[tuple[Simulator, Mapping[str, float]]]

    def chunk(self, size: int, rng: Generator) -> Columns:
        options = [(sim, name, odds[name]) for sim, odds in self.sources for name in odds]
        weights = np.array([weight for *_, weight in options])
        chosen = (options[i] for i in rng.choice(len(options), size, p=weights / weights.sum()))
        return vars(Batch.of(self._example(simulator, name, rng) for simulator, name, _ in chosen))

    def _example(self, simulator: Simulator, label: str, rng: Generator) -> Row:
        for _ in range(MAX_TRIES):
            if (example := simulator.draw(label, rng)) is None:
                continue
            inputs = self.recipe.prepare(example.curve, example.context, CompiledFit)
            if not isinstance(inputs, Status):
                return Row(inputs, self.classes.index(label), example.redshift)
        raise FluxbrokerError(f"no object of class {label} has enough detections to learn from")


def draw(plan: Plan, count: int, seed: int, workers: int = 1) -> Batch:
    """For as many examples as fit in memory."""
    return Batch(**joined(list(drawn_chunks(plan, count, seed, workers))))


def whole(
    objects: Sequence[Labelled],
    recipe: LiveRecipe | PaperRecipe,
    classes: Sequence[str],
) -> Batch:
    """The objects as they are, less those of other classes and those that the recipe declines."""
    prepared = (
        (
            recipe.prepare(item.curve, item.context, CompiledFit),
            classes.index(item.label),
        )
        for item in objects
        if item.label in classes
    )
    return Batch.of(Row(i, label) for i, label in prepared if not isinstance(i, Status))


def at_alerts(
    objects: Sequence[Labelled], recipe: LiveRecipe, classes: Sequence[str], per_object: int = 6
) -> Batch:
    """Each object whole, and as it stood at a few evenly spread alerts."""

    def rows() -> Iterator[Row]:
        for item in objects:
            alerts = item.curve.mjd[item.curve.detected][1:]
            if item.label not in classes or not len(alerts):
                continue
            spread = ((np.arange(per_object - 1) + 0.5) / (per_object - 1) * len(alerts)).astype(
                int
            )
            for mjd in (*alerts[spread], np.inf):
                inputs = recipe.prepare(item.curve.until(mjd), item.context, CompiledFit)
                if not isinstance(inputs, Status):
                    yield Row(inputs, classes.index(item.label), item.true_redshift)

    return Batch.of(rows())
