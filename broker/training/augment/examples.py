"""Turn objects and simulators into arrays, through the recipe that serving uses."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from broker.base.arrays import Ints
from broker.base.errors import FluxbrokerError
from broker.classifier.choice import ROWS_AT_ONCE
from broker.classifier.live import LiveRecipe
from broker.classifier.paper import PaperRecipe
from broker.classifier.questions import Question, Questions
from broker.training.augment.chunks import drawn_chunks
from broker.training.augment.simulate import Simulator
from broker.training.data.samples import Batch, Labelled
from broker.training.data.shards import Columns, joined

MAX_TRIES = 2_000


class Example(NamedTuple):
    question: Question
    label: int
    redshift: float | None = None  # the true one


@dataclass(frozen=True)
class Plan:
    """What to draw: each simulator's weight for each class that it supplies."""

    recipe: LiveRecipe | PaperRecipe
    classes: Sequence[str]
    sources: Sequence[tuple[Simulator, Mapping[str, float]]]

    def chunk(self, size: int, rng: Generator) -> Columns:
        options = [(simulator, name) for simulator, odds in self.sources for name in odds]
        weights = np.array([weight for _, odds in self.sources for weight in odds.values()])
        chosen = rng.choice(len(options), size, p=weights / weights.sum())
        missing = {place: options[option] for place, option in enumerate(chosen)}
        parts, places = [], []
        for _ in range(MAX_TRIES):  # what cannot be drawn or classified is drawn again
            tried = {
                place: self._example(simulator, label, rng)
                for place, (simulator, label) in missing.items()
            }
            drawn = {place: example for place, example in tried.items() if example}
            part, kept = prepared(list(drawn.values()), self.recipe)
            parts.append(part)
            for place in np.array(list(drawn), int)[kept].tolist():
                places.append(place)
                del missing[place]
            if not missing:
                return vars(Batch.joined(parts)[np.argsort(places)])
        _, label = next(iter(missing.values()))
        raise FluxbrokerError(f"no object of class {label} has enough detections to learn from")

    def _example(self, simulator: Simulator, label: str, rng: Generator) -> Example | None:
        drawn = simulator.draw(label, rng)
        if drawn is None:
            return None
        question = Question(drawn.curve, drawn.context)
        return Example(question, self.classes.index(label), drawn.redshift)


def prepared(examples: Sequence[Example], recipe: LiveRecipe | PaperRecipe) -> tuple[Batch, Ints]:
    """The examples that the recipe accepts, and which those are."""
    labels = np.array([one.label for one in examples], int)
    redshifts = np.array([one.redshift or np.nan for one in examples], np.float32)
    parts, kept = [], []
    for start in range(0, len(examples) or 1, ROWS_AT_ONCE):
        own = examples[start : start + ROWS_AT_ONCE]
        inputs = recipe.prepare(Questions.of([one.question for one in own]))
        kept.append(rows := start + inputs.rows)
        images = inputs.images.astype(np.float16)  # half the memory
        parts.append(Batch(images, inputs.scalars, labels[rows], redshifts[rows]))
    return Batch.joined(parts), np.concatenate(kept)


def draw(plan: Plan, count: int, seed: int, workers: int = 1) -> Batch:
    """For as many examples as fit in memory."""
    return Batch(**joined(list(drawn_chunks(plan, count, seed, workers))))


def whole(
    objects: Sequence[Labelled],
    recipe: LiveRecipe | PaperRecipe,
    classes: Sequence[str],
) -> Batch:
    """The objects as they are, less those of other classes and those that the recipe declines."""
    examples = [
        Example(Question(item.curve, item.context), classes.index(item.label))
        for item in objects
        if item.label in classes
    ]
    return prepared(examples, recipe)[0]


def at_alerts(
    objects: Sequence[Labelled], recipe: LiveRecipe, classes: Sequence[str], per_object: int = 6
) -> Batch:
    """Each object whole, at its first answer, and at a few evenly spread alerts."""

    def examples() -> Iterator[Example]:
        for item in objects:
            alerts = item.curve.mjd[item.curve.detected][recipe.min_detections - 1 :]
            if item.label not in classes or not len(alerts):
                continue
            shares = (np.arange(per_object - 1) + 0.5) / (per_object - 1)
            for mjd in (alerts[0], *alerts[(shares * len(alerts)).astype(int)], np.inf):
                known = item.until(mjd)
                question = Question(known.curve, known.context)
                yield Example(question, classes.index(item.label), item.true_redshift)

    return prepared(list(examples()), recipe)[0]
