"""Weights to go on from, and how a network with other inputs or outputs takes them over."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from broker.base.arrays import Array
from broker.base.errors import FluxbrokerError
from broker.classifier.card import Card, Stage
from broker.classifier.live import LiveRecipe
from broker.training.fit.estimates import TERMS
from broker.training.fit.fingerprint import named_with_hash
from broker.training.fit.networks import FEATURES_LAYER, KerasModel
from broker.training.fit.run import Arrays, load_arrays
from broker.training.kinds import STRANGE

WEIGHTS_FILE = "weights.npz"  # Keras's, to transfer from; serving never reads it


@dataclass(frozen=True)
class Start:
    """A network's weights, what it reads and gives, and where it came from."""

    weights: Arrays
    features: Sequence[str]
    outputs: Sequence[str]  # the columns of its last layer
    name: str
    stages: Sequence[Stage]

    @classmethod
    def of(cls, folder: Path) -> Self:
        """A model's network, or its first if it has several."""
        card, path = Card.read(folder), folder / WEIGHTS_FILE
        try:
            arrays = [array.astype(np.float32) for array in load_arrays(path)]
        except (OSError, ValueError) as error:
            raise FluxbrokerError(f"cannot read {path}: {error}") from None
        if not isinstance(card.recipe, LiveRecipe):
            raise FluxbrokerError(f"cannot start from {folder}: it is one of the paper's models")
        n_networks, name = card.training["networks"], named_with_hash(path)
        return cls(
            weights=arrays[: len(arrays) // n_networks],
            features=card.recipe.features,
            outputs=[*card.output_shares, *([STRANGE, *TERMS] if card.embedding_size else [])],
            name=name if n_networks == 1 else f"the first network of {name}",
            stages=card.stages,
        )

    def pass_to(self, network: KerasModel, features: Sequence[str], outputs: Sequence[str]) -> None:
        """Copy the weights, matching features and outputs by name.

        A new feature or unit starts without effect, and a new output keeps its random weights.
        """
        *own, kernel, bias = network.get_weights()
        *shared, their_kernel, their_bias = self.weights
        reader = network.get_layer(FEATURES_LAYER).kernel
        place = next(i for i, variable in enumerate(network.weights) if variable is reader)
        rows = dict(zip(self.features, shared[place], strict=True))
        no_effect = np.zeros_like(shared[place][0])
        shared[place] = np.array([rows.get(name, no_effect) for name in features])
        if len(shared) != len(own):
            raise FluxbrokerError(f"cannot start from {self.name}: it has other layers")
        widened = list(map(_widened, shared, own))
        for column, name in enumerate(outputs):
            if name in self.outputs:
                theirs = self.outputs.index(name)
                kernel[:, column], bias[column] = their_kernel[:, theirs], their_bias[theirs]
        network.set_weights([*widened, kernel, bias])


def _widened(learnt: Array, new: Array) -> Array:
    """One layer's weights, with the new ones for any further units. Nothing reads those yet."""
    merged = new.copy()
    merged[..., : learnt.shape[-1]] = 0.0
    merged[tuple(map(slice, learnt.shape))] = learnt
    return merged
