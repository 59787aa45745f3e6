"""Light that is bluer than the heatmap's grid, as Swift sees it. All are zero without any."""

from typing import NamedTuple

import numpy as np

from broker.base.arrays import Array
from broker.classifier.features.evidence import Evidence

ULTRAVIOLET_AA = 3_300.0
USUAL_SHARE, MOST_SHARE = 0.2, 5.0  # of the peak flux


class Ultraviolet(NamedTuple):
    has_ultraviolet: Array
    top_ultraviolet: Array  # against the peak
    latest_ultraviolet: Array
    ultraviolet_days: Array  # from the peak to the brightest ultraviolet point


def measure(evidence: Evidence) -> Ultraviolet:
    curves = evidence.fitted
    points = curves.points
    is_ultraviolet = points.wavelength_aa < ULTRAVIOLET_AA
    top = curves.argmax(points.flux_njy - points.flux_err_njy, is_ultraviolet)
    latest = curves.argmax(points.mjd, is_ultraviolet)

    def level(places: Array) -> Array:
        share = np.clip(points.flux_njy[places] / evidence.scale_njy, 0.0, MOST_SHARE)
        return np.where(places >= 0, np.arcsinh(share / USUAL_SHARE) - 1, 0.0)

    days = points.mjd[top] - evidence.curves.points.mjd[evidence.peak]
    return Ultraviolet(
        has_ultraviolet=top >= 0,
        top_ultraviolet=level(top),
        latest_ultraviolet=level(latest),
        ultraviolet_days=np.where(top >= 0, np.arcsinh(days / 10.0) / 2, 0.0),
    )
