"""Train a live model: start from earlier weights, learn with the convolutions frozen, then all."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from broker.base.arrays import Floats
from broker.base.errors import FluxbrokerError
from broker.classifier.card import Card
from broker.classifier.features.distance import Distance
from broker.classifier.live import LiveRecipe
from broker.training.data.samples import Batch
from broker.training.fit.export import export
from broker.training.fit.fitting import Schedule, fit, log_loss, logits_of, with_zeros
from broker.training.fit.networks import KerasModel, freeze_convolutions, live_network
from broker.training.fit.run import Arrays, Run, load_arrays, save_arrays
from broker.training.fit.runtime import keras
from broker.training.score.metrics import weights_for_prior

MEMBERS = 2  # networks, whose logits are averaged
WEIGHTS_FILE = "weights.npz"  # Keras's, to transfer from; serving never reads it


@dataclass(frozen=True)
class Start:
    """A network's weights, and the classes that its last layer gives."""

    weights: Arrays
    classes: Sequence[str]


def starts_from(folder: Path) -> list[Start]:
    classes = Card.read(folder).classes
    try:
        arrays = [array.astype(np.float32) for array in load_arrays(folder / WEIGHTS_FILE)]
    except (OSError, ValueError) as error:
        raise FluxbrokerError(f"cannot read {folder / WEIGHTS_FILE}: {error}") from None
    size = len(arrays) // MEMBERS
    return [Start(arrays[i * size : (i + 1) * size], classes) for i in range(MEMBERS)]


def schedule(recipe: LiveRecipe, steps: int, rate: float) -> Schedule:
    rounds = min(max(steps // 300, 1), 12)
    columns = tuple(i for i, name in enumerate(recipe.features) if name in Distance._fields)
    return Schedule(
        steps, rate, rounds, weight_decay=0.05, redshift_dropout=0.5, redshift_columns=columns
    )


def new_network(like: Batch, n_classes: int, seed: int) -> KerasModel:
    keras.utils.set_random_seed(seed)
    return live_network(like.images.shape[1:], like.scalars.shape[1], n_classes)


@dataclass(frozen=True)
class LiveTraining:
    name: str
    run: Run
    recipe: LiveRecipe
    prior: Mapping[str, float]  # what the probabilities shall assume; its keys are the classes
    examples: Batch
    validation: Batch
    schedule: Schedule

    @property
    def classes(self) -> list[str]:
        return list(self.prior)

    @property
    def _offsets(self) -> Floats:
        """From the mix of classes among the examples to the prior."""
        drawn = np.bincount(self.examples.labels, minlength=len(self.prior)) + 1.0
        return np.asarray(np.log(np.array(list(self.prior.values())) / drawn * drawn.sum()))

    def _losses(self, members: Sequence[KerasModel]) -> Callable[[float], float]:
        """The validation loss under the prior, with and without redshifts, by temperature."""
        both = Batch.joined(
            [self.validation, with_zeros(self.validation, self.schedule.redshift_columns)]
        )
        logits = np.mean([logits_of(member, both) for member in members], axis=0)
        weights, offsets = weights_for_prior(both.labels, list(self.prior.values())), self._offsets
        return lambda temperature: log_loss(both.labels, logits / temperature + offsets, weights)

    def member(self, index: int, start: Start) -> KerasModel:
        seed = 1000 * self.run.seed + index
        network = new_network(self.examples, len(self.prior), seed)

        step = self.run.step(f"{self.name}-weights-{index}", self.examples, self.validation, start)

        def judge(candidate: KerasModel) -> float:
            losses = self._losses([candidate])
            loss = min(map(losses, (1.0, 1.15, 1.3, 1.6, 2.0)))
            self.run.say(
                f"{self.name}, network {index + 1} of {MEMBERS}: validation loss {loss:.4f}"
            )
            return loss

        def train() -> Arrays:
            *_, kernel, bias = network.get_weights()
            for i, name in enumerate(self.classes):  # a class that both know keeps its output
                if name in start.classes:
                    kernel[:, i] = start.weights[-2][:, start.classes.index(name)]
            network.set_weights([*start.weights[:-2], kernel, bias])
            freeze_convolutions(network, frozen=True)
            frozen = replace(self.schedule, steps=min(self.schedule.steps // 4 + 1, 400), rounds=1)
            fit(network, self.examples, frozen, seed)
            freeze_convolutions(network, frozen=False)
            return fit(network, self.examples, self.schedule, seed + 500, judge, step.checkpoint)

        network.set_weights(step.arrays(train))
        return network

    def write(
        self,
        folder: Path,
        starts: Sequence[Start],
        *,
        redshift: bool = True,
        default_for_bands: Sequence[str] = (),
        **fields: Any,
    ) -> None:
        """Train, calibrate on the validation objects, and write the model."""
        members = [self.member(index, start) for index, start in enumerate(starts)]
        temperature = float(min(np.geomspace(0.7, 4.0, 60), key=self._losses(members)))
        export(members, folder / "network.tflite", self.validation, temperature, self._offsets)
        weights = [array.astype(np.float16) for member in members for array in member.get_weights()]
        save_arrays(folder / WEIGHTS_FILE, weights)
        Card(
            default_for_bands=list(default_for_bands),
            name=self.name,
            classes=self.classes,
            prior=dict(self.prior),
            recipe=self.recipe,
            network="network.tflite",
            redshift_network="network.tflite" if redshift else None,
            training={
                "networks": len(members),
                "examples": len(self.examples),
                "schedule": asdict(self.schedule),
                "temperature": round(temperature, 3),
            },
            seed=self.run.seed,
            **fields,
        ).write(folder)
