"""What a Keras network says of a batch, and how good that is."""

import numpy as np
from scipy.special import softmax

from broker.base.arrays import Floats, Ints
from broker.training.data.samples import Batch
from broker.training.fit.networks import KerasModel

ROWS_AT_ONCE = 512


def outputs_of(network: KerasModel, batch: Batch) -> Floats:
    parts = (batch[start : start + ROWS_AT_ONCE] for start in range(0, len(batch), ROWS_AT_ONCE))
    return np.concatenate(
        [network([part.images.astype(np.float32), part.scalars]).numpy() for part in parts]
    )


def probabilities_of(network: KerasModel, batch: Batch) -> Floats:
    """For a network whose outputs are all logits."""
    return np.asarray(softmax(outputs_of(network, batch).astype(np.float64), axis=1))


def log_loss(labels: Ints, logits: Floats, weights: Floats) -> float:
    own = softmax(logits.astype(np.float64), axis=1)[np.arange(len(labels)), labels]
    return float(-np.average(np.log(own + 1e-12), weights=weights))
