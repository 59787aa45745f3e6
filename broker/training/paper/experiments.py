"""The paper's experiments (§5, §7). Each run is kept, so that an interrupted series resumes."""

from dataclasses import asdict, dataclass
from functools import cached_property

import joblib
import numpy as np

from broker.base.arrays import Floats
from broker.training.data.samples import Batch
from broker.training.fit import networks
from broker.training.fit.fitting import balanced_loss_on, fit, logits_of, softmax
from broker.training.fit.runtime import keras
from broker.training.paper.models import CLASSES, IMAGE_SHAPE, PaperTraining, without_scalars

STEPS = 900  # of 64 objects, with transfer or without: 31 epochs of the original set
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

    @cached_property
    def tests(self) -> list[Batch]:
        return [self.training.plasticc_batch("test", name) for name in ("plasticc", "wfd")]

    @cached_property
    def _inputs(self) -> str:
        data = self.training.data
        return str(joblib.hash((data.catalog, data.plasticc, data.wfd)))

    def catalog_probabilities(self) -> Floats:
        network = self.training.catalog_network[1]
        return softmax(logits_of(network, self.training.catalog_batch("test")))

    def probabilities(self, setup: Setup) -> list[Floats]:
        """For each of `tests`."""
        name = "-".join(f"{key}={value}" for key, value in asdict(setup).items())
        return self.training.run.step(name, self._inputs).arrays(lambda: self._run(setup))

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
        batches = [self._training_set(setup), training.plasticc_batch("validation"), *self.tests]
        if not setup.redshift:
            batches = list(map(without_scalars, batches))
        n_features = training.catalog_network[0].output_shape[1]
        keras.utils.set_random_seed(setup.seed)
        network = networks.paper_head(n_features, int(setup.redshift), len(CLASSES))
        if setup.transfer:
            batches = list(map(training.features, batches))
        else:
            network = networks.stacked(networks.paper_blocks(IMAGE_SHAPE), network)
        train, validation, *tests = batches
        schedule = training.schedule(round(STEPS * setup.fraction**0.5), batch_size=64)
        fit(network, train, schedule, setup.seed, balanced_loss_on(validation))
        return [softmax(logits_of(network, test)) for test in tests]
