"""Muon (Jordan et al. 2024): momentum, with each layer's step made orthogonal.

It moves a layer as far in its weak directions as in its strong ones. Biases and the last layer
are left to Adam.
"""

from collections.abc import Sequence
from typing import Any

from broker.training.fit.runtime import keras, tf

Tensor = Any

MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # the paper's polynomial, applied five times
ADAM_LIKE = 0.2  # the size of Adam's usual step, so that both can share a rate


def _orthogonal(matrix: Tensor) -> Tensor:
    is_tall = matrix.shape[0] > matrix.shape[1]
    x = tf.transpose(matrix) if is_tall else matrix
    x /= tf.norm(x) + 1e-7
    linear, cubic, quintic = NEWTON_SCHULZ
    for _ in range(5):
        gram = tf.matmul(x, x, transpose_b=True)
        x = linear * x + (cubic * gram + quintic * gram @ gram) @ x
    return tf.transpose(x) if is_tall else x


class Muon:
    """Has the few members of a Keras optimiser that `fit` uses."""

    def __init__(self, weights: Sequence[Tensor], weight_decay: float) -> None:
        kernels = [i for i, weight in enumerate(weights) if len(weight.shape) > 1][:-1]
        self._weights, self._decay = list(weights), weight_decay
        self._momenta = {i: tf.Variable(tf.zeros(weights[i].shape)) for i in kernels}
        self._others = [i for i in range(len(weights)) if i not in kernels]
        self._adam = keras.optimizers.Adam()
        self._adam.build([weights[i] for i in self._others])
        self.learning_rate = self._adam.learning_rate
        self.variables = [*self._adam.variables, *self._momenta.values()]

    def apply(self, gradients: Sequence[Tensor]) -> None:
        self._adam.apply([gradients[i] for i in self._others])
        for i, momentum in self._momenta.items():
            weight, gradient = self._weights[i], gradients[i]
            momentum.assign(MOMENTUM * momentum + gradient)
            matrix = tf.reshape(gradient + MOMENTUM * momentum, (-1, weight.shape[-1]))
            step = ADAM_LIKE * max(matrix.shape) ** 0.5 * _orthogonal(matrix)
            change = tf.reshape(step, weight.shape) + self._decay * weight
            weight.assign_sub(self.learning_rate * change)
