"""What a network may give after its probabilities: a redshift, a strangeness and an embedding."""

from typing import Any

import numpy as np

from broker.base.arrays import Floats

N_ESTIMATES = 3  # that come before the embedding
# With this, ordinary alerts' log odds of being strange spread out over the range from 0 to 1.
STRANGENESS_SCALE = 2.0
EMBEDDING_TYPE = np.dtype("<f2")  # three digits tell look-alikes well enough


def extras_of(outputs: Floats, trust: Floats) -> dict[str, list[Any]]:
    """Some fields of `Answer`, each with a value for each row of outputs.

    `trust` is below 1 where the context shows an object to be junk, which is never unusual.
    """
    log_redshift, log_relative_error, strangeness = outputs[:, :N_ESTIMATES].T.copy()
    redshift = np.exp(log_redshift)
    return {
        "z_estimate": redshift.tolist(),
        "z_estimate_err": (redshift * np.exp(log_relative_error)).tolist(),
        "unusual": (trust * (1 + np.tanh(strangeness / (2 * STRANGENESS_SCALE))) / 2).tolist(),
        "embedding": list(map(tuple, outputs[:, N_ESTIMATES:].astype(EMBEDDING_TYPE).tolist())),
    }
