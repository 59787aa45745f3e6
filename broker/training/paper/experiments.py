"""The paper's experiments (§5, §7). Each run is kept, so that an interrupted series resumes."""

import math
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np

from broker.base.arrays import Floats
from broker.training.data.samples import Batch
from broker.training.fit import networks
from broker.training.fit.fitting import fit_stage
from broker.training.fit.outputs import probabilities_of
from broker.training.fit.runtime import keras
from broker.training.paper.models import (
    BATCH_SIZE,
    CLASSES,
    IMAGE_SHAPE,
    PLASTICC_EPOCHS,
    PaperTraining,
    without_scalars,
)

SEEDS = range(5)
FRACTIONS = (0.1, 0.25, 0.5)


@dataclass(frozen=True)
class Setup:
    transfer: bool
    redshift: bool
    augmented: bool = False
    fraction: float = 1.0
    seed: int = 0


class Experiments:
    def __init__(self, training: PaperTraining) -> None:
        self.training = training
        self._probabilities: dict[Setup, list[Floats]] = {}

    @cached_property
    def tests(self) -> list[Batch]:
        return [self.training.plasticc_batch("test", name) for name in ("plasticc", "wfd")]

    def catalog_probabilities(self) -> Floats:
        network = self.training.catalog_network.whole
        return probabilities_of(network, self.training.catalog_batch("test"))

    def probabilities(self, setup: Setup) -> list[Floats]:
        """For each of `tests`."""
        if setup not in self._probabilities:
            self._probabilities[setup] = self._run(setup)
        return self._probabilities[setup]

    def _training_set(self, setup: Setup) -> Batch:
        train = self.training.plasticc_batch("train")
        if setup.augmented:
            extra = [self.training.plasticc_batch(part, "wfd") for part in ("train", "validation")]
            train = Batch.joined([train, *extra])
        rng = np.random.default_rng(setup.seed)
        members = [rng.permutation(np.flatnonzero(train.labels == i)) for i in range(len(CLASSES))]
        return train[np.concatenate([own[: round(setup.fraction * len(own))] for own in members])]

    def _run(self, setup: Setup) -> list[Floats]:
        training = self.training
        batches = [self._training_set(setup), *self.tests]
        if not setup.redshift:
            batches = list(map(without_scalars, batches))
        n_features = training.catalog_network.blocks.output_shape[1]
        keras.utils.set_random_seed(setup.seed)
        network = networks.paper_head(n_features, int(setup.redshift), len(CLASSES))
        if setup.transfer:
            batches = list(map(training.features, batches))
        else:
            network = networks.stacked(networks.paper_blocks(IMAGE_SHAPE), network)
        train, *tests = batches
        steps = PLASTICC_EPOCHS * math.ceil(len(train) / BATCH_SIZE)
        lesson = training.plasticc_lesson([vars(train)], steps, setup.seed)
        name = "-".join(f"{key}={value}" for key, value in asdict(setup).items())
        fit_stage(training.run, name, network, lesson, {"plasticc": len(train)})
        return [probabilities_of(network, test) for test in tests]
