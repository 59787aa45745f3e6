"""How long a network is trained, how fast, and by which of Keras's optimisers."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from broker.training.fit.runtime import keras

LAST_LAYER = "last_layer"  # the name of the layer that Muon leaves to Adam
WARMING_SHARE = 0.05  # of the steps


@dataclass(frozen=True)
class Schedule:
    steps: int
    rate: float
    batch_size: int = 128
    optimiser: Literal["adam", "muon"] = "adam"
    weight_decay: float = 0.0
    # The rate stays as it is, or else warms up and then cools along a cosine.
    shape: Literal["constant", "cosine"] = "constant"
    rounds: int = 1  # each ends with a checkpoint, and with a score on validation if one is wanted

    def shortened(self, factor: float) -> Self:
        """With fewer steps at a higher rate, whose product is the same."""
        steps = max(round(self.steps / factor), 1)
        return replace(self, steps=steps, rate=float(f"{self.rate * self.steps / steps:.4g}"))

    def new_optimiser(self) -> Any:
        rate: Any = self.rate
        if self.shape == "cosine":
            warming = int(WARMING_SHARE * self.steps)
            rate = keras.optimizers.schedules.CosineDecay(
                self.rate / (warming + 1),
                self.steps - warming,
                warmup_target=self.rate,
                warmup_steps=warming,
            )
        if self.optimiser == "adam":
            return keras.optimizers.Adam(rate, weight_decay=self.weight_decay or None)
        return keras.optimizers.Muon(
            rate,
            weight_decay=self.weight_decay,
            adam_weight_decay=None,
            exclude_layers=[LAST_LAYER],
        )
