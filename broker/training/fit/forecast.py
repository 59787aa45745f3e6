"""Fit the forecaster's network.

Each estimate is a median, and its error the 68th percentile of the distance from it. Neither
assumes a shape for the scatter, whose tails are long.
"""

from typing import Any

import numpy as np

from broker.base.arrays import Floats
from broker.classifier.forecast import DAYS
from broker.classifier.forecaster import N_ESTIMATES, PEAK_DATE, Weights, outputs_of
from broker.training.augment.futures import Futures
from broker.training.fit.fitting import Schedule
from broker.training.fit.muon import Muon
from broker.training.fit.networks import KerasModel
from broker.training.fit.runtime import keras, tf

Tensor = Any

ONE_SIGMA = 0.6827
WIDTH, N_HIDDEN = 128, 2
RATE, WEIGHT_DECAY, BATCH_SIZE = 4e-3, 0.4, 512
EXTREME_PERCENT = 0.02  # of the examples, at either end of a trend's range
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


def _shares(days: Floats) -> Floats:
    """How much each of `DAYS` counts on these days, as `Forecast.after` has it."""
    return np.stack([np.interp(days, DAYS, row) for row in np.eye(len(DAYS))], axis=-1)


def _scaling(trends: Floats) -> Floats:
    low, high = np.percentile(trends, [EXTREME_PERCENT, 100 - EXTREME_PERCENT], axis=0)
    kept = np.clip(trends, low, high)
    return np.array([low, high, kept.mean(axis=0), np.maximum(kept.std(axis=0), 0.01)], np.float32)


def _network(n_trends: int, n_terms: int) -> KerasModel:
    layers, inputs = keras.layers, keras.Input((n_trends,))
    state = layers.Dense(WIDTH)(inputs)
    for _ in range(N_HIDDEN):
        state = state + layers.Dense(WIDTH)(keras.ops.relu(state))
    terms = layers.Dense(n_terms, kernel_initializer="zeros")(keras.ops.relu(state))
    return keras.Model(inputs, terms)


def _losses(values: Tensor, log_errors: Tensor, truth: Tensor) -> Tensor:
    """Zero where the truth is NaN."""
    is_known = tf.math.is_finite(truth)
    distance = tf.abs(values - tf.where(is_known, truth, 0.0))
    excess = tf.math.log(tf.stop_gradient(distance) + 1e-6) - log_errors
    pinball = tf.maximum(ONE_SIGMA * excess, (ONE_SIGMA - 1) * excess)
    in_errors = distance * tf.stop_gradient(tf.exp(-log_errors))
    return tf.where(is_known, 4 * tf.math.log1p(in_errors / 4) + ERROR_WEIGHT * pinball, 0.0)


def fit_forecaster(train: Futures, steps: int, seed: int) -> Weights:
    keras.utils.set_random_seed(seed)
    scaling, spread = _scaling(train.trends), _spread().astype(np.float32)
    offsets = np.concatenate([np.zeros(N_ESTIMATES), np.log(USUAL_ERRORS)]).astype(np.float32)
    network = _network(train.trends.shape[1], len(spread))
    optimiser = Muon(network.trainable_variables, WEIGHT_DECAY)

    def learn(scaled: Tensor, shares: Tensor, later: Tensor, peaks: Tensor, rate: Tensor) -> None:
        with tf.GradientTape() as tape:
            outputs = network(scaled) @ spread + offsets
            values, log_errors = tf.split(outputs, 2, axis=1)
            on_days = (tf.linalg.matvec(shares, own[:, :PEAK_DATE]) for own in (values, log_errors))
            by_day = _losses(next(on_days), next(on_days), later)
            at_peak = _losses(values[:, PEAK_DATE:], log_errors[:, PEAK_DATE:], peaks)
            total = tf.reduce_sum(by_day) / 2 + tf.reduce_sum(at_peak * PEAK_WEIGHTS)
            loss = total / BATCH_SIZE
        optimiser.learning_rate.assign(rate)
        optimiser.apply(tape.gradient(loss, network.trainable_variables))

    step, schedule = tf.function(learn, autograph=False), Schedule(steps, RATE)
    low, high, mean, deviation = scaling
    scaled = (np.clip(train.trends, low, high) - mean) / deviation
    shares, rng = _shares(train.days).astype(np.float32), np.random.default_rng(seed)
    for i in range(steps):
        rows, rate = rng.integers(len(scaled), size=BATCH_SIZE), np.float32(schedule.rate_at(i))
        step(scaled[rows], shares[rows], train.magnitudes[rows], train.peaks[rows], np.array(rate))

    dense = (layer for layer in network.layers if isinstance(layer, keras.layers.Dense))
    first, *hidden, last = (np.vstack(layer.get_weights()) for layer in dense)
    last = last @ spread
    last[-1] += offsets
    return Weights(scaling, first, np.array(hidden), last)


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
    outputs = np.array([outputs_of(row.astype(float), *weights) for row in validation.trends])
    values, log_errors = np.split(outputs, 2, axis=1)
    expected, allowed = (
        np.einsum("nkd,nd->nk", _shares(validation.days), own[:, :PEAK_DATE])
        for own in (values, log_errors)
    )
    laws = [_error_law(expected - validation.magnitudes, allowed)] * len(DAYS)
    for output, truth in enumerate(validation.peaks.T, PEAK_DATE):
        laws.append(_error_law(values[:, output] - truth, log_errors[:, output]))
    (powers, shifts), last = np.array(laws).T, weights.last.copy()
    last[:, N_ESTIMATES:] *= powers
    last[-1, N_ESTIMATES:] += shifts
    return weights._replace(last=last)
