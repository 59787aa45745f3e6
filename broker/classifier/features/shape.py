"""What the Gaussian process found."""

from typing import NamedTuple

import numpy as np

from broker.base.arrays import Array
from broker.classifier.features.evidence import Evidence

USUAL_PEAK_NJY = 1e4  # AB magnitude 21.4
USUAL_TIME_SCALE_DAYS = 30.0
LEAST_VARIANCE = 1e-3
WORST_LIKELIHOOD = -300.0  # logarithm, per point
MOST_BANDS = 6


class Shape(NamedTuple):
    brightness: Array
    time_scale: Array
    amplitude: Array
    goodness_of_fit: Array
    n_bands: Array


def measure(evidence: Evidence) -> Shape:
    fits = evidence.fits
    likelihood = fits.log_likelihood / evidence.fitted.lengths
    return Shape(
        brightness=np.clip(np.log10(evidence.scale_njy / USUAL_PEAK_NJY), -2.0, 3.0),
        time_scale=np.log(fits.time_scale_days / USUAL_TIME_SCALE_DAYS),
        amplitude=np.log(fits.variance + LEAST_VARIANCE) / 2 + 1,
        goodness_of_fit=np.arcsinh(np.maximum(likelihood, WORST_LIKELIHOOD)) / 2,
        n_bands=evidence.fitted.n_bands(MOST_BANDS) / 3 - 1,
    )
