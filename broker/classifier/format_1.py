"""What a model of format 1 was trained with, and so must be given. Its card does not say."""

from dataclasses import replace

import numpy as np

from broker.photometry.curve import LightCurve

FORMAT_1_FEATURES = (
    "has_redshift", "log_redshift", "luminosity", "time_dilation",
    "brightness", "time_scale", "amplitude", "goodness_of_fit", "n_bands",
    "top_snr", "rise_days", "fall_days", "days_since_peak", "active_days", "unseen_days",
    "n_positive", "n_negative", "n_positive_outside", "n_negative_outside", "n_inside", "n_outside",
    "scatter_outside", "top_flux_outside", "deepest_dip", "peak_over_fit",
    "share_quiet", "share_limits", "is_one_night",
)  # fmt: skip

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
