"""The last visit that saw nothing, before the first detection. All are zero without one."""

from typing import NamedTuple

import numpy as np

from broker.base.arrays import Array
from broker.classifier.features.evidence import Evidence
from broker.photometry.units import DETECTION_SNR

LIMIT_DAYS = (0.01, 100.0)
USUAL_LIMIT_DAYS = 3.0
JUMPS = (0.1, 100.0)


class LastLimit(NamedTuple):
    has_limit: Array
    limit_days: Array  # before the first detection
    jump: Array  # the first detection, against what that visit could have seen
    limit_is_in_band: Array  # of the first detection


def measure(evidence: Evidence) -> LastLimit:
    curves = evidence.measured
    points = curves.points
    first = curves.argmax(-points.mjd, points.detected)
    limit = curves.argmax(points.mjd, points.mjd < curves.per_point(points.mjd[first]))
    has_limit = limit >= 0
    days = np.where(has_limit, points.mjd[first] - points.mjd[limit], np.nan)
    limit_njy = np.where(has_limit, DETECTION_SNR * points.flux_err_njy[limit], np.nan)
    return LastLimit(
        has_limit=has_limit,
        limit_days=np.log10(np.clip(days, *LIMIT_DAYS) / USUAL_LIMIT_DAYS),
        jump=np.log(np.clip(np.abs(points.flux_njy[first]) / limit_njy, *JUMPS)),
        limit_is_in_band=has_limit & (points.wavelength_aa[limit] == points.wavelength_aa[first]),
    )
