"""From Keras to the LiteRT file that is served."""

import contextlib
import io
from collections.abc import Callable
from pathlib import Path

import numpy as np

from broker.base.errors import FluxbrokerError
from broker.base.logs import without_stderr
from broker.classifier.network import Network
from broker.training.data.samples import Batch
from broker.training.fit.fitting import Tensor
from broker.training.fit.networks import KerasModel
from broker.training.fit.outputs import outputs_of
from broker.training.fit.runtime import keras, tf

TOLERANCE = 1e-4  # on a probability, or as a share of a larger number

Finish = Callable[[Tensor, Tensor], Tensor]  # from a network's outputs and the scalars to a row


def _probabilities(logits: Tensor, _scalars: Tensor) -> Tensor:
    return keras.ops.softmax(logits)


def export(
    network: KerasModel,
    path: Path,
    check: Batch,
    finish: Finish = _probabilities,
    batch_size: int = 1,
) -> None:
    """Write the network, finished, once LiteRT agrees with Keras on it."""
    image = keras.Input(batch_shape=(batch_size, *check.images.shape[1:]), name="image")
    scalars = keras.Input(batch_shape=(batch_size, check.scalars.shape[1]), name="scalars")
    served = keras.Model([image, scalars], finish(network([image, scalars]), scalars))
    with contextlib.redirect_stdout(io.StringIO()), without_stderr():
        flatbuffer = tf.lite.TFLiteConverter.from_keras_model(served).convert()

    check = check[np.linspace(0, len(check) - 1, 100).astype(int)]
    expected = np.array(finish(outputs_of(network, check), check.scalars))
    actual = Network(flatbuffer)(check.images, check.scalars)
    error = (np.abs(actual - expected) / np.maximum(np.abs(expected), 1.0)).max()
    if not error < TOLERANCE:
        raise FluxbrokerError(f"the exported network differs from Keras's by {error:.1g}")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(flatbuffer)
