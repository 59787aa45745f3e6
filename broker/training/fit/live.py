"""Train a live model: several networks, afresh or from earlier weights, then calibrated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from broker.base.arrays import Floats, Ints
from broker.base.errors import FluxbrokerError
from broker.classifier.card import Card, Stage
from broker.classifier.live import LiveRecipe
from broker.training.data.samples import Batch
from broker.training.data.shards import Columns, Examples
from broker.training.fit import estimates
from broker.training.fit.export import export
from broker.training.fit.fingerprint import named_with_hash
from broker.training.fit.fitting import Judge, Lesson, Tensor, class_counts, class_losses, fit_stage
from broker.training.fit.networks import KerasModel, freeze_convolutions, live_network
from broker.training.fit.outputs import log_loss, mean_outputs
from broker.training.fit.run import Arrays, Run, load_arrays, save_arrays
from broker.training.fit.runtime import keras, tf
from broker.training.fit.schedule import Schedule
from broker.training.kinds import STRANGE
from broker.training.score.metrics import weights_for_prior

WEIGHTS_FILE = "weights.npz"  # Keras's, to transfer from; serving never reads it
NETWORK_FILE = "network.tflite"
TEMPERATURES = np.geomspace(0.7, 4.0, 60)
FROZEN_STEPS = 150
WEIGHT_DECAY = 0.05
SERVED_AT_ONCE = 8  # inputs, which then share each reading of the weights from memory


@dataclass(frozen=True)
class Start:
    """A network's weights, what its last layer gives, and where they came from."""

    weights: Arrays
    outputs: Sequence[str]
    name: str
    stages: Sequence[Stage]


class Member(NamedTuple):
    """One of a model's networks, and all that it went through."""

    network: KerasModel
    stages: Sequence[Stage]


def starts_from(folder: Path) -> list[Start]:
    """One for each of a model's networks."""
    card, path = Card.read(folder), folder / WEIGHTS_FILE
    try:
        arrays = [array.astype(np.float32) for array in load_arrays(path)]
    except (OSError, ValueError) as error:
        raise FluxbrokerError(f"cannot read {path}: {error}") from None
    size = len(arrays) // card.training["networks"]
    outputs = [*card.output_shares, *([STRANGE] if card.embedding_size else [])]
    name = named_with_hash(path)
    return [
        Start(arrays[first : first + size], outputs, f"network {index} of {name}", card.stages)
        for index, first in enumerate(range(0, len(arrays), size))
    ]


def schedule(steps: int, rate: float, batch_size: int = 512) -> Schedule:
    rounds = min(max(steps // 100, 1), 10)
    return Schedule(steps, rate, batch_size, "muon", WEIGHT_DECAY, "cosine", rounds)


def new_network(
    like: Columns, n_outputs: int, seed: int, features: Sequence[str] = ()
) -> KerasModel:
    """With random weights, for examples of those shapes."""
    keras.utils.set_random_seed(seed)
    return live_network(like["images"].shape[1:], like["scalars"].shape[1], n_outputs, features)


def _shapes(weights: Arrays) -> list[tuple[int, ...]]:
    return [array.shape for array in weights]


@dataclass(frozen=True)
class LiveTraining:
    name: str
    run: Run
    recipe: LiveRecipe
    mix: Mapping[str, float]  # what the probabilities shall assume; its keys are the outputs
    examples: Examples
    objects: Mapping[str, int]  # how many of each set the examples were made of
    validation: Batch
    schedule: Schedule

    @property
    def _has_extras(self) -> bool:
        return STRANGE in self.mix

    def _losses(self, rows: Tensor, batch: Mapping[str, Tensor]) -> Tensor:
        """A redshift's estimate should lean to the classes as they are, not as they are drawn."""
        losses = class_losses(rows[:, : len(self.mix)], batch)
        if not self._has_extras:
            return losses
        weights = tf.gather(np.exp(self._offsets / 2).astype(np.float32), batch["labels"])
        return losses + weights * estimates.redshift_losses(rows, batch["redshifts"])

    @cached_property
    def _counts(self) -> Ints:
        return class_counts(self.examples, len(self.mix))

    @property
    def _offsets(self) -> Floats:
        """From the mix among the examples to the one that is wanted."""
        drawn = self._counts + 1.0
        return np.asarray(np.log(np.array(list(self.mix.values())) / drawn * drawn.sum()))

    def calibrated(self, members: Sequence[KerasModel]) -> tuple[float, float]:
        """The lowest validation loss under the wanted mix, and the temperature that gives it."""
        logits = mean_outputs(members, self.validation)[:, : len(self.mix)]
        labels, offsets = self.validation.labels, self._offsets
        weights = weights_for_prior(labels, list(self.mix.values()))
        return min(
            (log_loss(labels, logits / t + offsets, weights), t) for t in TEMPERATURES.tolist()
        )

    def member(self, index: int, start: Start | None) -> Member:
        """Train one network, with its own seed.

        If a start has other outputs, the convolutions are frozen while the new ones settle.
        """
        seed, name = 1000 * self.run.seed + index, f"{self.name}-{index}"
        features = self.recipe.features if self._has_extras else ()
        network = new_network(self.examples[0], len(self.mix), seed, features)
        data = {**self.objects, "examples": int(self._counts.sum())}
        lesson = Lesson(self.examples, self._losses, self.schedule, seed)
        stages, origin = ([*start.stages], start.name) if start else ([], None)

        if start and self._continues(start, network):
            network.set_weights(start.weights)
        elif start:
            self._adopt(start, network)
            steps = min(self.schedule.steps // 4 + 1, FROZEN_STEPS)
            short = replace(lesson, schedule=replace(self.schedule, steps=steps, rounds=1))
            freeze_convolutions(network, frozen=True)
            stages.append(fit_stage(self.run, f"{name}-frozen", network, short, data, origin))
            freeze_convolutions(network, frozen=False)
            origin = stages[-1].name

        def validation_loss(candidate: KerasModel) -> float:
            loss, _ = self.calibrated([candidate])
            self.run.say(f"{name}: validation loss {loss:.4f}")
            return loss

        judge = Judge(validation_loss, inputs=(self.validation, dict(self.mix)))
        lesson = replace(lesson, seed=seed + 500, judge=judge)
        return Member(network, [*stages, fit_stage(self.run, name, network, lesson, data, origin)])

    def _continues(self, start: Start, network: KerasModel) -> bool:
        has_same_layers = _shapes(start.weights) == _shapes(network.get_weights())
        return has_same_layers and list(start.outputs) == list(self.mix)

    def _adopt(self, start: Start, network: KerasModel) -> None:
        """Take all but the last layer, and of that, the outputs of the classes that both know."""
        *own, kernel, bias = network.get_weights()
        *shared, their_kernel, _ = start.weights
        if _shapes(shared) != _shapes(own):
            raise FluxbrokerError(f"cannot start from {start.name}: it has other inputs or layers")
        for i, name in enumerate(self.mix):
            if name in start.outputs:
                kernel[:, i] = their_kernel[:, start.outputs.index(name)]
        network.set_weights([*shared, kernel, bias])

    def write(
        self, folder: Path, trained: Sequence[Member], *, redshift: bool = True, **fields: Any
    ) -> None:
        """The members' mean, calibrated on the validation objects. `fields` go on the card."""
        members = [member.network for member in trained]
        stages: list[Stage] = []  # the members may share their earliest
        for member in trained:
            stages += [stage for stage in member.stages if stage not in stages]
        _, temperature = self.calibrated(members)
        n_logits, offsets, extras = len(self.mix), self._offsets.astype(np.float32), None
        if self._has_extras:
            factor = estimates.error_factor(mean_outputs(members, self.validation), self.validation)
            extras = estimates.Extras(list(self.mix), self.recipe.features, factor)

        def finish(mean: Tensor, scalars: Tensor) -> Tensor:
            logits = mean[:, :n_logits] / temperature + offsets
            if extras is None:
                return keras.ops.softmax(logits)
            return extras.served(logits, mean[:, n_logits:], scalars)

        export(members, folder / NETWORK_FILE, self.validation, finish, SERVED_AT_ONCE)
        weights = [array.astype(np.float16) for member in members for array in member.get_weights()]
        save_arrays(folder / WEIGHTS_FILE, weights)
        Card(
            name=self.name,
            recipe=self.recipe,
            network=NETWORK_FILE,
            redshift_network=NETWORK_FILE if redshift else None,
            embedding_size=extras.embedding_size if extras else 0,
            training={"networks": len(members), "temperature": round(temperature, 3)},
            stages=stages,
            seed=self.run.seed,
            **fields,
        ).write(folder)
