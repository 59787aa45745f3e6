"""Train a live model's network, afresh or from earlier weights, and then calibrate it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from broker.base.arrays import Bools, Floats, Ints
from broker.classifier.card import Card, Stage
from broker.classifier.live import LiveRecipe
from broker.training.data.samples import Batch
from broker.training.data.shards import Columns, Examples
from broker.training.fit import estimates
from broker.training.fit.calibration import Calibration, calibrate, offsets_for
from broker.training.fit.export import export
from broker.training.fit.fitting import Judge, Lesson, Tensor, class_counts, class_losses, fit_stage
from broker.training.fit.networks import KerasModel, freeze_convolutions, live_network
from broker.training.fit.outputs import outputs_of
from broker.training.fit.run import Run, save_arrays
from broker.training.fit.runtime import keras, tf
from broker.training.fit.schedule import Schedule
from broker.training.fit.starts import WEIGHTS_FILE, Start
from broker.training.fit.teacher import TAUGHT, Teacher, taught_losses
from broker.training.kinds import STRANGE

NETWORK_FILE = "network.tflite"
FROZEN_STEPS = 150
WEIGHT_DECAY = 0.05
SERVED_AT_ONCE = 8  # inputs, which then share each reading of the weights from memory
FIRST_NIGHT = "is_first_night"  # the feature by which the network chooses between two priors


class Trained(NamedTuple):
    """A network, and all that it went through."""

    network: KerasModel
    stages: Sequence[Stage]


def schedule(steps: int, rate: float, batch_size: int = 512) -> Schedule:
    rounds = min(max(steps // 100, 1), 10)
    return Schedule(steps, rate, batch_size, "muon", WEIGHT_DECAY, "cosine", rounds)


def new_network(
    like: Columns, n_outputs: int, seed: int, features: Sequence[str] = ()
) -> KerasModel:
    """With random weights, for examples of those shapes."""
    keras.utils.set_random_seed(seed)
    return live_network(like["images"].shape[1:], like["scalars"].shape[1], n_outputs, features)


def on_first_night(scalars: Floats, recipe: LiveRecipe) -> Bools:
    return np.asarray(scalars[:, recipe.features.index(FIRST_NIGHT)] > 0)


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
    # What they shall assume instead while all of an object's detections are of one night.
    first_night_mix: Mapping[str, float] | None = None

    @property
    def _has_extras(self) -> bool:
        return STRANGE in self.mix

    @cached_property
    def _counts(self) -> Ints:
        return class_counts(self.examples, len(self.mix))

    def _losses(self, rows: Tensor, batch: Mapping[str, Tensor]) -> Tensor:
        """A redshift's estimate should lean to the classes as they are, not as they are drawn."""
        of_classes = taught_losses if TAUGHT in batch else class_losses
        losses = of_classes(rows[:, : len(self.mix)], batch)
        if not self._has_extras:
            return losses
        by_class = np.exp(offsets_for(self._counts, self.mix) / 2).astype(np.float32)
        weights = tf.gather(by_class, batch["labels"])
        return losses + weights * estimates.redshift_losses(rows, batch["redshifts"])

    def validation_loss(self, network: KerasModel) -> float:
        """Under the wanted mix, at the best temperature."""
        logits = outputs_of(network, self.validation)[:, : len(self.mix)]
        return calibrate(logits, self.validation.labels, self._counts, self.mix).loss

    def train(self, start: Start | None, teacher: Teacher | None = None) -> Trained:
        """If the start lacks some outputs, the convolutions are frozen while those settle."""
        seed, name = 1000 * self.run.seed, self.name
        features = self.recipe.features
        outputs = [*self.mix, *(estimates.TERMS if self._has_extras else ())]
        network = new_network(
            self.examples[0], len(self.mix), seed, features if self._has_extras else ()
        )
        data = {**self.objects, "examples": int(self._counts.sum())}
        examples = self.examples
        if teacher:
            examples = teacher.beside(examples, self.run, features, list(self.mix), self._counts)
        lesson = Lesson(examples, self._losses, self.schedule, seed)
        stages, origin = ([*start.stages], start.name) if start else ([], None)

        if start:
            start.pass_to(network, features, outputs)
        if start and list(start.outputs) != outputs:
            steps = min(self.schedule.steps // 4 + 1, FROZEN_STEPS)
            short = replace(lesson, schedule=replace(self.schedule, steps=steps, rounds=1))
            freeze_convolutions(network, frozen=True)
            stages.append(fit_stage(self.run, f"{name}-frozen", network, short, data, origin))
            freeze_convolutions(network, frozen=False)
            origin = stages[-1].name

        def said_loss(candidate: KerasModel) -> float:
            loss = self.validation_loss(candidate)
            self.run.say(f"{name}: validation loss {loss:.4f}")
            return loss

        judge = Judge(said_loss, inputs=(self.validation, dict(self.mix)))
        lesson = replace(lesson, seed=seed + 500, judge=judge)
        stage = fit_stage(self.run, name, network, lesson, data, origin)
        if teacher:
            note = f"On well-observed examples it also learnt from the answers of {teacher.name}."
            stage = stage.model_copy(update={"note": note})
        return Trained(network, [*stages, stage])

    def _calibrations(self, logits: Floats) -> tuple[Calibration, Calibration | None]:
        """The usual one, and that of the first night if it has a mix of its own."""
        labels = self.validation.labels
        if self.first_night_mix is None:
            return calibrate(logits, labels, self._counts, self.mix), None
        first_labels = (
            {"labels": shard["labels"][on_first_night(shard["scalars"], self.recipe)]}
            for shard in self.examples
        )
        first_counts = class_counts(list(first_labels), len(self.mix))
        first = on_first_night(self.validation.scalars, self.recipe)
        return (
            calibrate(logits[~first], labels[~first], self._counts - first_counts, self.mix),
            calibrate(logits[first], labels[first], first_counts, self.first_night_mix),
        )

    def write(
        self, folder: Path, trained: Trained, *, redshift: bool = True, **fields: Any
    ) -> None:
        """Export the network, calibrated on the validation objects. `fields` go on the card."""
        network, features, n_logits = trained.network, self.recipe.features, len(self.mix)
        rows, extras = outputs_of(network, self.validation), None
        usual, first_night = self._calibrations(rows[:, :n_logits])
        if self._has_extras:
            factor = estimates.error_factor(rows, self.validation)
            extras = estimates.Extras(list(self.mix), features, factor)

        def finish(rows: Tensor, scalars: Tensor) -> Tensor:
            logits = usual.applied(rows[:, :n_logits])
            if first_night:
                is_first = estimates.column(scalars, features, FIRST_NIGHT)
                logits += is_first * (first_night.applied(rows[:, :n_logits]) - logits)
            if extras is None:
                return keras.ops.softmax(logits)
            return extras.served(logits, rows[:, n_logits:], scalars)

        export(network, folder / NETWORK_FILE, self.validation, finish, SERVED_AT_ONCE)
        save_arrays(folder / WEIGHTS_FILE, [a.astype(np.float16) for a in network.get_weights()])
        training: dict[str, Any] = {"networks": 1, "temperature": round(usual.temperature, 3)}
        if first_night:
            temperature = round(first_night.temperature, 3)
            training["first_night"] = {"temperature": temperature, "mix": self.first_night_mix}
        Card(
            name=self.name,
            recipe=self.recipe,
            network=NETWORK_FILE,
            redshift_network=NETWORK_FILE if redshift else None,
            embedding_size=extras.embedding_size if extras else 0,
            training=training,
            stages=list(trained.stages),
            seed=self.run.seed,
            **fields,
        ).write(folder)
