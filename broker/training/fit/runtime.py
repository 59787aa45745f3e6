"""Import this before Keras: it checks for the `train` extra, and makes runs repeatable."""

import logging
import os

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

__all__ = ["keras", "tf"]
