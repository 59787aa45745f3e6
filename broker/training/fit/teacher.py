"""Learn from an earlier model's answers as well as from the labels (distillation).

One network so keeps much of what several knew. The teacher is asked only about well-observed light
curves: on the others it may have the very faults that new examples are meant to mend.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import softmax

from broker.base.arrays import Bools, Floats, Ints
from broker.classifier.card import Card
from broker.classifier.extras import N_ESTIMATES
from broker.classifier.features.visits import MOST_NIGHTS
from broker.classifier.live import LiveRecipe
from broker.classifier.network import Network
from broker.training.data.shards import Columns, Examples
from broker.training.fit.calibration import offsets_for
from broker.training.fit.fingerprint import FITTING, named_with_hash
from broker.training.fit.fitting import Tensor
from broker.training.fit.run import Run
from broker.training.fit.runtime import tf
from broker.training.kinds import STRANGE

TAUGHT = "taught"  # the column of the teacher's probabilities, times its share of the target
TEACHERS_SHARE = 0.7
LEAST_NIGHTS = 4
SHALLOW_BRIGHTNESS = 0.4  # magnitude 20.4. Brighter objects are usually seen in two bands only.


def is_well_observed(features: Mapping[str, Floats]) -> Bools:
    """Seen to rise, on several nights, in the bands that are usual at its depth."""
    has_nights = features["n_nights"] > math.log((LEAST_NIGHTS - 0.5) / MOST_NIGHTS)
    has_bands = (features["n_bands"] >= 0) | (features["brightness"] > SHALLOW_BRIGHTNESS)
    is_optical = features["has_ultraviolet"] == 0
    return np.asarray(has_nights & has_bands & is_optical & (features["rise_days"] > 0))


def taught_losses(logits: Tensor, batch: Mapping[str, Tensor]) -> Tensor:
    """Cross-entropy with a blend of the teacher's probabilities and the label."""
    taught = batch[TAUGHT]
    rest = 1 - tf.reduce_sum(taught, axis=1, keepdims=True)
    targets = taught + rest * tf.one_hot(batch["labels"], logits.shape[1])
    return tf.nn.softmax_cross_entropy_with_logits(targets, logits)


@dataclass(frozen=True)
class _Beside:
    """The columns of two sets of shards."""

    left: Examples
    right: Examples

    def __len__(self) -> int:
        return len(self.left)

    def __getitem__(self, index: int) -> Columns:
        return self.left[index] | self.right[index]

    def __iter__(self) -> Iterator[Columns]:
        return map(self.__getitem__, range(len(self)))


class Teacher:
    """A model like `lsst`, whose embedding begins with its logits."""

    def __init__(self, folder: Path, strange_share: float) -> None:
        card = Card.read(folder)
        assert isinstance(card.recipe, LiveRecipe)
        self.name = named_with_hash(folder / card.network)
        self._network = Network((folder / card.network).read_bytes())
        self._features = card.recipe.features
        self._mix = card.output_shares | {STRANGE: strange_share}

    def taught(
        self, shard: Columns, features: Sequence[str], outputs: Sequence[str], counts: Ints
    ) -> Floats:
        """A row for each example, under the mix in which they were drawn. Unasked ones are 0."""
        by_name = dict(zip(features, shard["scalars"].T, strict=True))
        rows = np.flatnonzero(is_well_observed(by_name))
        scalars = np.column_stack([by_name[name][rows] for name in self._features])
        first = len(self._mix) - 1 + N_ESTIMATES
        logits = self._network(shard["images"][rows], scalars)[:, first : first + len(self._mix)]
        known = np.array([outputs.index(name) for name in self._mix])
        as_drawn = softmax(logits - offsets_for(counts[known], self._mix), axis=1)
        taught = np.zeros((len(shard["labels"]), len(outputs)), np.float32)
        taught[np.ix_(rows, known)] = TEACHERS_SHARE * as_drawn
        return taught

    def beside(
        self,
        examples: Examples,
        run: Run,
        features: Sequence[str],
        outputs: Sequence[str],
        counts: Ints,
    ) -> Examples:
        """The examples with the column `TAUGHT`, which is worked out as a step of the run."""

        def make(numbers: list[int]) -> Iterator[Columns]:
            return ({TAUGHT: self.taught(examples[n], features, outputs, counts)} for n in numbers)

        step = run.step("teacher", examples, self.name, self._mix, code=FITTING)
        return _Beside(examples, step.shards(len(examples), make))
