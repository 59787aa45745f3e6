"""Fit the forecaster's network.

Each estimate is a median, and its error the 68th percentile of the distance from it. Neither
assumes a shape for the scatter, whose tails are long.
"""

from collections.abc import Mapping
from itertools import islice

import numpy as np

from broker.base.arrays import Floats
from broker.classifier.forecast import DAYS, N_ESTIMATES, PEAK_DATE
from broker.classifier.forecaster import Weights, outputs_of
from broker.training.augment.futures import Futures
from broker.training.data.shards import Examples
from broker.training.fit.fitting import Lesson, Tensor
from broker.training.fit.networks import KerasModel
from broker.training.fit.runtime import keras, tf
from broker.training.fit.schedule import LAST_LAYER, Schedule

ONE_SIGMA = 0.6827
WIDTH, N_HIDDEN = 128, 2
RATE, WEIGHT_DECAY, BATCH_SIZE = 4e-3, 0.4, 512
EXTREME_PERCENT = 0.02  # of the examples, at either end of a trend's range
SCALING_SHARDS = 50  # the first so many give the range, mean and spread of the trends
ERROR_TERMS = 3  # a magnitude is a cubic in the days ahead, and its error's logarithm a parabola
USUAL_ERRORS = (0.15,) * len(DAYS) + (3.0, 0.1)
PEAK_UNITS = (8.0, 0.5)  # days and magnitudes
PEAK_WEIGHTS = (0.7, 0.3)  # in the loss, against one for the days' magnitudes
ERROR_WEIGHT = 1.5
ERROR_POWERS = np.linspace(0.8, 1.3, 26)  # that calibration tries


def _spread() -> Floats:
    """The matrix from the network's few terms to the forecaster's outputs."""
    x = 2 * np.array(DAYS) / DAYS[-1] - 1
    powers = np.array([x**0, x, (3 * x**2 - 1) / 2, (5 * x**3 - 3 * x) / 2])  # Legendre's
    peaks = np.eye(N_ESTIMATES)[PEAK_DATE:]
    by_day = np.pad(powers, ((0, 0), (0, len(peaks))))
    shrinking = 0.5 ** np.arange(1, len(powers) + 1)[:, None]
    values = np.vstack([shrinking * by_day, np.array(PEAK_UNITS)[:, None] * peaks])
    errors = np.vstack([by_day[:ERROR_TERMS], peaks])
    return np.block([[values, np.zeros_like(values)], [np.zeros_like(errors), errors]])


SPREAD = _spread().astype(np.float32)
OFFSETS = np.concatenate([np.zeros(N_ESTIMATES), np.log(USUAL_ERRORS)]).astype(np.float32)


def _on_days(by_day: Tensor, days: Tensor) -> Tensor:
    """Interpolate the outputs for `DAYS` to each example's own days, as `Forecast.after` does."""
    knots = np.array(DAYS, np.float32)
    progress = tf.clip_by_value((days[..., None] - knots[:-1]) / np.diff(knots), 0.0, 1.0)
    changes = by_day[:, 1 : len(DAYS)] - by_day[:, : len(DAYS) - 1]
    return by_day[:, :1] + tf.linalg.matvec(progress, changes)


def scaling_of(examples: Examples) -> Floats:
    """As `Weights.scaling`."""
    trends = np.concatenate([shard["trends"] for shard in islice(examples, SCALING_SHARDS)])
    low, high = np.percentile(trends, [EXTREME_PERCENT, 100 - EXTREME_PERCENT], axis=0)
    kept = np.clip(trends, low, high)
    return np.array([low, high, kept.mean(axis=0), np.maximum(kept.std(axis=0), 0.01)], np.float32)


def new_network(scaling: Floats, seed: int) -> KerasModel:
    """From an example's trends to a few terms, of which `SPREAD` makes the outputs."""
    keras.utils.set_random_seed(seed)
    low, high, mean, deviation = scaling
    layers, ops, trends = keras.layers, keras.ops, keras.Input((len(low),), name="trends")
    state = layers.Dense(WIDTH)((ops.minimum(ops.maximum(trends, low), high) - mean) / deviation)
    for _ in range(N_HIDDEN):
        state = state + layers.Dense(WIDTH)(ops.relu(state))
    last = layers.Dense(len(SPREAD), kernel_initializer="zeros", name=LAST_LAYER)
    return keras.Model([trends], last(ops.relu(state)))


def weights_of(network: KerasModel, scaling: Floats) -> Weights:
    """As they are served."""
    arrays = network.get_weights()
    first, *hidden, terms = map(np.vstack, zip(arrays[::2], arrays[1::2], strict=True))
    last = terms @ SPREAD
    last[-1] += OFFSETS
    return Weights(scaling, first, np.array(hidden), last)


def network_with(weights: Weights) -> KerasModel:
    """The inverse of `weights_of`, to go on training from served weights."""
    last = weights.last.copy()
    last[-1] -= OFFSETS
    matrices = weights.first, *weights.hidden, last @ np.linalg.pinv(SPREAD)
    network = new_network(weights.scaling, seed=0)
    network.set_weights([part for matrix in matrices for part in (matrix[:-1], matrix[-1])])
    return network


def _losses(values: Tensor, log_errors: Tensor, truth: Tensor) -> Tensor:
    """Zero where the truth is NaN."""
    is_known = tf.math.is_finite(truth)
    distance = tf.abs(values - tf.where(is_known, truth, 0.0))
    excess = tf.math.log(tf.stop_gradient(distance) + 1e-6) - log_errors
    pinball = tf.maximum(ONE_SIGMA * excess, (ONE_SIGMA - 1) * excess)
    in_errors = distance * tf.stop_gradient(tf.exp(-log_errors))
    return tf.where(is_known, 4 * tf.math.log1p(in_errors / 4) + ERROR_WEIGHT * pinball, 0.0)


def _example_losses(terms: Tensor, batch: Mapping[str, Tensor]) -> Tensor:
    values, log_errors = tf.split(terms @ SPREAD + OFFSETS, 2, axis=1)
    days = batch["days"]
    by_day = _losses(_on_days(values, days), _on_days(log_errors, days), batch["magnitudes"])
    at_peak = _losses(values[:, PEAK_DATE:], log_errors[:, PEAK_DATE:], batch["peaks"])
    return tf.reduce_sum(by_day, axis=1) / 2 + tf.reduce_sum(at_peak * PEAK_WEIGHTS, axis=1)


def lesson(examples: Examples, steps: int, seed: int) -> Lesson:
    """The examples have the columns of `Futures`."""
    schedule = Schedule(steps, RATE, BATCH_SIZE, "muon", WEIGHT_DECAY, "cosine")
    return Lesson(examples, _example_losses, schedule, seed)


def _error_law(misses: Floats, log_errors: Floats) -> tuple[float, float]:
    """The power of the errors, and the log of the factor, that best give the 68th percentile."""
    is_known = np.isfinite(misses)
    if not is_known.any():
        return 1.0, 0.0
    log_misses, laws = np.log(np.abs(misses[is_known]) + 1e-6), []
    for power in ERROR_POWERS.tolist():
        excess = log_misses - power * log_errors[is_known]
        excess -= (shift := float(np.quantile(excess, ONE_SIGMA)))
        laws.append((np.maximum(ONE_SIGMA * excess, (ONE_SIGMA - 1) * excess).mean(), power, shift))
    return min(laws)[1:]


def calibrated(weights: Weights, validation: Futures) -> Weights:
    """With errors that hold 68% of these outcomes, whether they are small or large."""
    outputs = np.array(
        [outputs_of(row.astype(float), *weights) for row in validation.trends], np.float32
    )
    values, log_errors = np.split(outputs, 2, axis=1)
    expected, allowed = (_on_days(own, validation.days).numpy() for own in (values, log_errors))
    laws = [_error_law(expected - validation.magnitudes, allowed)] * len(DAYS)
    for output, truth in enumerate(validation.peaks.T, PEAK_DATE):
        laws.append(_error_law(values[:, output] - truth, log_errors[:, output]))
    (powers, shifts), last = np.array(laws).T, weights.last.copy()
    last[:, N_ESTIMATES:] *= powers
    last[-1, N_ESTIMATES:] += shifts
    return weights._replace(last=last)
