"""What the Gaussian process found."""

import math
from typing import NamedTuple

from broker.classifier.features.evidence import Evidence

USUAL_PEAK_NJY = 1e4  # AB magnitude 21.4
USUAL_TIME_SCALE_DAYS = 30.0
LEAST_VARIANCE = 1e-3
WORST_LIKELIHOOD = -300.0  # logarithm, per point
MOST_BANDS = 6


class Shape(NamedTuple):
    brightness: float
    time_scale: float
    amplitude: float
    goodness_of_fit: float
    n_bands: float


def measure(evidence: Evidence) -> Shape:
    found = evidence.fit.hyperparameters
    likelihood = evidence.fit.log_likelihood() / evidence.n_fitted
    return Shape(
        brightness=min(max(math.log10(evidence.scale_njy / USUAL_PEAK_NJY), -2.0), 3.0),
        time_scale=math.log(found.time_scale_days / USUAL_TIME_SCALE_DAYS),
        amplitude=math.log(found.variance + LEAST_VARIANCE) / 2 + 1,
        goodness_of_fit=math.asinh(max(likelihood, WORST_LIKELIHOOD)) / 2,
        n_bands=min(evidence.n_bands, MOST_BANDS) / 3 - 1,
    )
