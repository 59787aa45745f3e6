"""From a fit's flux and uncertainty to the image that a live network reads."""

import math

import numpy as np

from broker.base.arrays import Floats
from broker.base.jit import compiled, nogil

SOFTENING = 0.05  # of the peak: above it, the second channel is logarithmic
FADE_IN_DAYS = 5.0  # of the mask, after the last point


@compiled
def _asinh(x: float) -> float:
    """Exact to float32, and quicker than the library's."""
    return math.copysign(math.log(abs(x) + math.sqrt(x * x + 1)), x)


@nogil
def channels(mean: Floats, std: Floats, scale_njy: Floats, days_ahead: Floats) -> Floats:
    """Flux, flux on a magnitude-like scale, its uncertainty, and a mask of the future.

    Fluxes are in units of `scale_njy`. `days_ahead` runs from the last point to the grid's times.
    """
    images = np.empty((*mean.shape, 4), dtype=np.float32)
    for row in range(mean.shape[0]):
        for t in range(mean.shape[1]):
            future = min(max(days_ahead[row, t] / FADE_IN_DAYS, 0.0), 1.0)
            for w in range(mean.shape[2]):
                flux = mean[row, t, w] / scale_njy[row]
                images[row, t, w, 0] = flux
                images[row, t, w, 1] = _asinh(flux / SOFTENING) / 3
                images[row, t, w, 2] = math.sqrt(min(std[row, t, w] / scale_njy[row], 2.0))
                images[row, t, w, 3] = future
    return images
