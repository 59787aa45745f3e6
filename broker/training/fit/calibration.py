"""Turn a network's logits into probabilities that hold for a stated mix of classes.

Examples are drawn in the mix that teaches best, so each class's logit is shifted to the wanted one.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from broker.base.arrays import Floats, Ints
from broker.training.fit.outputs import log_loss
from broker.training.score.metrics import weights_for_prior

TEMPERATURES = np.geomspace(0.7, 4.0, 60)
LEAST_DRAWN_SHARE = 1e-3  # the logit of a class that is hardly ever drawn cannot be trusted upwards


class Calibration(NamedTuple):
    temperature: float
    offsets: Floats
    loss: float  # on the validation examples, under the wanted mix

    def applied(self, logits: Any) -> Any:
        """To an array or a tensor."""
        return logits / self.temperature + self.offsets.astype(np.float32)


def offsets_for(counts: Ints, mix: Mapping[str, float]) -> Floats:
    """From a mix with these counts of examples to the one that is wanted."""
    drawn = np.maximum(counts / max(counts.sum(), 1), LEAST_DRAWN_SHARE)
    return np.asarray(np.log(np.array(list(mix.values())) / drawn))


def calibrate(logits: Floats, labels: Ints, counts: Ints, mix: Mapping[str, float]) -> Calibration:
    """Choose the temperature that gives the lowest loss on these validation examples."""
    offsets, weights = offsets_for(counts, mix), weights_for_prior(labels, list(mix.values()))
    loss, temperature = min(
        (log_loss(labels, logits / t + offsets, weights), t) for t in TEMPERATURES.tolist()
    )
    return Calibration(temperature, offsets, loss)
