"""From Keras to the LiteRT file that is served."""

import contextlib
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from broker.base.arrays import Floats
from broker.base.errors import FluxbrokerError
from broker.base.logs import without_stderr
from broker.classifier.network import Network
from broker.training.data.samples import Batch
from broker.training.fit.fitting import logits_of, softmax
from broker.training.fit.networks import KerasModel
from broker.training.fit.runtime import keras, tf

TOLERANCE = 1e-4  # on a probability


def export(
    members: Sequence[KerasModel],
    path: Path,
    check: Batch,
    temperature: float = 1.0,
    offsets: Floats | float = 0.0,
    batch_size: int = 1,
) -> None:
    """Write softmax(mean logits / temperature + offsets), once LiteRT agrees with Keras on it."""
    image = keras.Input(batch_shape=(batch_size, *check.images.shape[1:]), name="image")
    scalars = keras.Input(batch_shape=(batch_size, check.scalars.shape[1]), name="scalars")
    logits = sum(member([image, scalars]) for member in members) / (len(members) * temperature)
    served = keras.Model([image, scalars], keras.ops.softmax(logits + np.float32(offsets)))
    with contextlib.redirect_stdout(io.StringIO()), without_stderr():
        flatbuffer = tf.lite.TFLiteConverter.from_keras_model(served).convert()

    check = check[np.linspace(0, len(check) - 1, 100).astype(int)]
    expected = np.mean([logits_of(member, check) for member in members], axis=0)
    actual = Network(flatbuffer)(check.images, check.scalars)
    error = np.abs(actual - softmax(expected / temperature + offsets)).max()
    if not error < TOLERANCE:
        raise FluxbrokerError(f"the exported network differs from Keras's by {error:.1g}")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(flatbuffer)
