"""Import this before Keras: it checks for the `train` extra, and makes runs repeatable."""

import logging
import os

from broker.extras import require_training

require_training("training")
os.environ.setdefault("KERAS_BACKEND", "tensorflow")
# These networks are too small to share out, and one thread adds up in one order on any machine.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("TF_NUM_INTEROP_THREADS", "1")

import keras  # noqa: E402
import tensorflow as tf  # noqa: E402

tf.get_logger().setLevel(logging.ERROR)
logging.getLogger("absl").setLevel(logging.ERROR)

__all__ = ["keras", "tf"]
