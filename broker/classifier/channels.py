"""From a fit's flux and uncertainty to the image that a live network reads."""

import math

import numpy as np

from broker.base.arrays import Floats
from broker.base.jit import compiled

SOFTENING = 0.05  # of the peak: above it, the second channel is logarithmic
FADE_IN_DAYS = 5.0  # of the mask, after the last point


@compiled
def channels(mean: Floats, std: Floats, scale_njy: float, days_past_end: Floats) -> Floats:
    """Flux, flux on a magnitude-like scale, its uncertainty, and a mask of the future."""
    image = np.empty((*mean.shape, 4), dtype=np.float32)
    for t in range(mean.shape[0]):
        future = min(max(days_past_end[t] / FADE_IN_DAYS, 0.0), 1.0)
        for w in range(mean.shape[1]):
            flux = mean[t, w] / scale_njy
            image[t, w, 0] = flux
            image[t, w, 1] = math.asinh(flux / SOFTENING) / 3
            image[t, w, 2] = math.sqrt(min(std[t, w] / scale_njy, 2.0))
            image[t, w, 3] = future
    return image
