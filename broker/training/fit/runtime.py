"""Import this before Keras: it checks for the `train` extra, and makes runs repeatable."""

import logging
import os
import platform

from broker.base.extras import require_training
from broker.base.logs import without_stderr

require_training("training")
os.environ.setdefault("KERAS_BACKEND", "tensorflow")
# These networks are too small to share out, and one thread adds up in one order on any machine.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("TF_NUM_INTEROP_THREADS", "1")

with without_stderr():  # it looks for a GPU, aloud
    import keras
    import tensorflow as tf

tf.get_logger().setLevel(logging.ERROR)
logging.getLogger("absl").setLevel(logging.ERROR)

__all__ = ["device_name", "keras", "tf"]


def device_name() -> str:
    """The device that Keras trains on: the first GPU that TensorFlow sees, or else the CPU."""
    if gpus := tf.config.get_visible_devices("GPU"):
        return f"GPU, {tf.config.experimental.get_device_details(gpus[0]).get('device_name')}"
    return f"CPU, {platform.machine()}"
