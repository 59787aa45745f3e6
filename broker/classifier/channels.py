"""From a fit's flux and uncertainty to the image that a live network reads."""

import math

import numpy as np

from broker.base.arrays import Floats
from broker.base.jit import compiled

SOFTENING = 0.05  # of the peak: above it, the second channel is logarithmic
FADE_IN_DAYS = 5.0  # of the mask, after the last point


@compiled
def _asinh(x: float) -> float:
    """Exact to float32, and quicker than the library's."""
    return math.copysign(math.log(abs(x) + math.sqrt(x * x + 1)), x)


@compiled
def channels(
    mean: Floats, std: Floats, least_scale_njy: float, mjd: Floats, last_mjd: float
) -> tuple[Floats, float]:
    """Flux, flux on a magnitude-like scale, its uncertainty, and a mask of the future.

    Also returns the flux that they are in units of.
    """
    scale_njy = max(np.abs(mean).max(), least_scale_njy)
    image = np.empty((*mean.shape, 4), dtype=np.float32)
    for t in range(mean.shape[0]):
        future = min(max((mjd[t] - last_mjd) / FADE_IN_DAYS, 0.0), 1.0)
        for w in range(mean.shape[1]):
            flux = mean[t, w] / scale_njy
            image[t, w, 0] = flux
            image[t, w, 1] = _asinh(flux / SOFTENING) / 3
            image[t, w, 2] = math.sqrt(min(std[t, w] / scale_njy, 2.0))
            image[t, w, 3] = future
    return image, scale_njy
