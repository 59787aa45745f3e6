"""The one training loop. It is Keras's, which compiles each step with XLA where there is a GPU."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from broker.base.arrays import Ints
from broker.base.errors import FluxbrokerError
from broker.base.release import RELEASE
from broker.classifier.card import Stage
from broker.training.data.shards import Examples
from broker.training.fit import feeding
from broker.training.fit.fingerprint import FITTING
from broker.training.fit.networks import KerasModel
from broker.training.fit.run import Arrays, Run, load_arrays, save_arrays
from broker.training.fit.runtime import device_name, keras, tf
from broker.training.fit.schedule import Schedule

Tensor = Any
# Each example's loss, from the network's outputs and the batch's columns.
Losses = Callable[[Tensor, Mapping[str, Tensor]], Tensor]

STEPS_PER_CALL = 32  # that the device takes before Python is asked again


@dataclass(frozen=True)
class Judge:
    """Scores a network after each round. The weights with the lowest score are kept."""

    loss_of: Callable[[KerasModel], float]
    inputs: object = None  # the data that it reads


@dataclass(frozen=True)
class Lesson:
    """What a network is taught, and how."""

    examples: Examples  # with a column for each of the network's inputs, by its name
    losses: Losses
    schedule: Schedule
    seed: int
    judge: Judge | None = None  # without one, the last weights are kept


def class_losses(logits: Tensor, batch: Mapping[str, Tensor]) -> Tensor:
    return tf.nn.sparse_softmax_cross_entropy_with_logits(batch["labels"], logits)


def class_counts(examples: Examples, n_classes: int) -> Ints:
    return np.asarray(sum(np.bincount(shard["labels"], minlength=n_classes) for shard in examples))


def balanced_losses(counts: Ints) -> Losses:
    """Cross-entropy with the class weights of §4.2: N / (classes × N_j)."""
    weights = counts.sum() / (np.count_nonzero(counts) * np.maximum(counts, 1))
    return lambda logits, batch: (
        class_losses(logits, batch) * tf.gather(weights.astype(np.float32), batch["labels"])
    )


class _Learner(keras.Model):  # type: ignore[misc]
    """A network with its loss, as Keras's `fit` takes them."""

    def __init__(self, network: KerasModel, losses: Losses) -> None:
        super().__init__(name="learner")
        self.network, self._losses_of = network, losses
        self.built = True

    def call(self, batch: Mapping[str, Tensor], training: bool = False) -> Tensor:
        inputs = [tf.cast(batch[one.name], tf.float32) for one in self.network.inputs]
        return self.network(inputs, training=training)

    def compute_loss(
        self, x: Mapping[str, Tensor], y: None, y_pred: Tensor, sample_weight: None, training: bool
    ) -> Tensor:
        return tf.reduce_mean(self._losses_of(y_pred, x)) + sum(self.network.losses)


def fit(network: KerasModel, lesson: Lesson, checkpoint: Path | None = None) -> None:
    """Train the network in place, going on from the checkpoint if that exists."""
    schedule, learner = lesson.schedule, _Learner(network, lesson.losses)
    optimiser = schedule.new_optimiser()
    optimiser.build(network.trainable_weights)
    learner.compile(optimiser, steps_per_execution=STEPS_PER_CALL, jit_compile="auto")

    state = [*network.variables, *optimiser.variables]  # dropout's random numbers among them
    done, lowest, best = 0, math.inf, network.get_weights()
    if checkpoint and checkpoint.exists():
        progress, *saved = load_arrays(checkpoint)
        done, lowest, best = int(progress[0]), float(progress[1]), saved[len(state) :]
        for variable, value in zip(state, saved, strict=False):
            variable.assign(value)

    n_rounds = min(schedule.rounds, schedule.steps)
    bounds = np.linspace(0, schedule.steps, n_rounds + 1).astype(int).tolist()
    for number in range(done, n_rounds):
        count, seed = bounds[number + 1] - bounds[number], (lesson.seed, number)
        batches = feeding.batches(lesson.examples, schedule.batch_size, count, seed)
        (loss,) = learner.fit(batches, shuffle=False, verbose=0).history["loss"]
        weights = network.get_weights()
        score = lesson.judge.loss_of(network) if lesson.judge else -number
        if not all(np.isfinite(values).all() for values in (loss, score, *weights)):
            raise FluxbrokerError(
                f"the loss was no longer a finite number by step {bounds[number + 1]:,} of "
                f"{schedule.steps:,}: an example holds NaN or infinity, or the rate is too high"
            )
        if score < lowest:
            lowest, best = score, weights
        if checkpoint:
            values = [variable.numpy() for variable in state]
            save_arrays(checkpoint, [np.array([number + 1, lowest]), *values, *best])
    network.set_weights(best)


def fit_stage(
    run: Run,
    name: str,
    network: KerasModel,
    lesson: Lesson,
    data: Mapping[str, int],
    start: str | None = None,
) -> Stage:
    """Train the network as a step of the run, and describe that for its card.

    `data` counts what the examples were made of, and `start` names the weights that it has now.
    """
    step = run.step(
        name,
        network.get_weights(),
        len(network.trainable_weights),
        lesson.examples,
        lesson.schedule,
        lesson.seed,
        lesson.judge and lesson.judge.inputs,
        code=FITTING,
    )

    def make() -> Arrays:
        fit(network, lesson, step.checkpoint)
        return [np.array(device_name()), *network.get_weights()]

    device, *weights = step.arrays(make)
    network.set_weights(weights)
    return Stage(
        name=name,
        release=RELEASE,
        command=run.command,
        data=dict(data),
        seed=lesson.seed,
        device=device.item(),
        start=start,
        schedule=asdict(lesson.schedule),
    )
