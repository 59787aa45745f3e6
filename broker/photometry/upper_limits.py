"""Which bare upper limits a fit can trust."""

from dataclasses import replace

import numpy as np

from broker.photometry.curve import LightCurve

NEAR_DAYS = 30.0
WIDENING = 2.5  # the error becomes half of the 5σ limit


def doubting_limits(curve: LightCurve) -> LightCurve:
    """A limit is held as a flux of zero, which is far off while the source shines.

    ZTF also reports a deep limit where it merely missed a bright source, and a fit would dive to
    zero there. So limits between detections go, and those just after the last count for less.
    """
    is_limit = (curve.flux_njy == 0) & ~curve.detected
    if not is_limit.any():
        return curve
    seen = np.concatenate([[-np.inf], curve.mjd[curve.detected], [np.inf]])
    following = seen.searchsorted(curve.mjd)
    since, until = curve.mjd - seen[following - 1], seen[following] - curve.mjd
    after = is_limit & (since < NEAR_DAYS)
    inner = (after & (until < NEAR_DAYS)) | (is_limit & (np.minimum(since, until) < 0.5))
    err = np.where(after, WIDENING, 1.0) * curve.flux_err_njy
    return replace(curve, flux_err_njy=err)[~inner]
