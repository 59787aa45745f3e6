"""What the shipped network gives beside its classes: a redshift, a strangeness and an embedding.

In training, a network's row is its logits, then the logarithm of the redshift, and the logarithm
of that one's error. What is served is the row that `classifier/extras.py` reads.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from broker.base.arrays import Floats
from broker.classifier.features.distance import USUAL_REDSHIFT
from broker.training.data.samples import Batch
from broker.training.fit.runtime import keras, tf
from broker.training.kinds import KILONOVA, STRANGE

Tensor = Any
ops = keras.ops

ONE_SIGMA = 0.6827
TERMS = ("own redshift", "trust in a given one", "its error")  # of the last layer, after the logits
N_REDSHIFT_COLUMNS = 2
USUAL_LOG_ERROR = math.log(0.25)
LEAST_ERROR = 0.01  # as a share of the redshift
VALUE_WEIGHT, ERROR_WEIGHT = 1.0, 0.15  # in the loss, against one for the classes
UNUSUAL_OUTPUTS = (STRANGE, KILONOVA)
AXIS_SCALE = 3.0  # in the embedding, of the redshift's logarithm and of the age, against a logit
N_OTHER_AXES = 2


def column(scalars: Tensor, features: Sequence[str], name: str) -> Tensor:
    place = features.index(name)
    return scalars[:, place : place + 1]


def with_redshift(terms: Tensor, scalars: Tensor, features: Sequence[str]) -> Tensor:
    """The estimate lies between the network's own and the one that it was given, if any."""
    logits, own, trust, log_error = ops.split(terms, [terms.shape[1] - n for n in (3, 2, 1)], 1)
    weight = ops.sigmoid(trust) * column(scalars, features, "has_redshift")
    mixed = own + weight * (column(scalars, features, "log_redshift") - own)
    return ops.concatenate(
        [logits, mixed + math.log(USUAL_REDSHIFT), log_error + USUAL_LOG_ERROR], axis=1
    )


def redshift_losses(rows: Tensor, redshifts: Tensor) -> Tensor:
    """They make the estimate a median, and its error the 68th percentile of the miss."""
    is_known = tf.math.is_finite(redshifts)
    miss = tf.abs(rows[:, -2] - tf.math.log(tf.where(is_known, redshifts, 1.0)))
    excess = tf.math.log(tf.stop_gradient(miss) + LEAST_ERROR / 2) - rows[:, -1]
    pinball = tf.maximum(ONE_SIGMA * excess, (ONE_SIGMA - 1) * excess)
    return tf.where(is_known, VALUE_WEIGHT * miss + ERROR_WEIGHT * pinball, 0.0)


def error_factor(rows: Floats, validation: Batch) -> float:
    """What the errors must be multiplied by to hold 68% of the misses, where those matter."""
    misses, errors = np.abs(rows[:, -2] - np.log(validation.redshifts)), np.exp(rows[:, -1])
    counted = np.isfinite(misses) & (errors > 3 * LEAST_ERROR)
    return float(np.quantile((misses / errors)[counted], ONE_SIGMA)) if counted.any() else 1.0


@dataclass(frozen=True)
class Extras:
    outputs: Sequence[str]  # of which the last is `STRANGE`
    features: Sequence[str]
    error_factor: float

    @property
    def embedding_size(self) -> int:
        return len(self.outputs) + N_OTHER_AXES

    def served(self, logits: Tensor, redshift_columns: Tensor, scalars: Tensor) -> Tensor:
        """The embedding is the calibrated logits, with the redshift and the age."""
        log_redshift, log_error = ops.split(redshift_columns, N_REDSHIFT_COLUMNS, 1)
        variance = (self.error_factor * ops.exp(log_error)) ** 2 + LEAST_ERROR**2
        centred = logits - ops.mean(logits, axis=1, keepdims=True)
        is_unusual = np.isin(self.outputs, UNUSUAL_OUTPUTS)
        unusual, ordinary = (
            ops.logsumexp(centred - np.float32(1e4) * ~chosen, axis=1, keepdims=True)
            for chosen in (is_unusual, ~is_unusual)
        )
        age = column(scalars, self.features, "active_days")
        columns = [ops.softmax(logits[:, :-1]), log_redshift, ops.log(variance) / 2]
        embedding = [centred, AXIS_SCALE * log_redshift, AXIS_SCALE * age]
        return ops.concatenate([*columns, unusual - ordinary, *embedding], axis=1)
