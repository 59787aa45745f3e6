"""Dust, by the law of Fitzpatrick 1999 (PASP 111, 63) for R_V = 3.1."""

import numpy as np

from broker.base.arrays import Floats
from broker.photometry.curve import LightCurve

# Its spline's anchors, as Å and A / E(B−V). They are joined here by straight lines in 1 / λ, and
# the last holds for the far ultraviolet.
_ANCHORS = np.array(
    [
        (np.inf, 0.0),
        (26_500, 0.265),
        (12_200, 0.829),
        (6_000, 2.688),
        (5_470, 3.055),
        (4_670, 3.806),
        (4_110, 4.315),
        (2_700, 6.265),
        (2_600, 6.591),
    ]
)
_PER_AA, _MAGNITUDES = 1 / _ANCHORS[:, 0], _ANCHORS[:, 1].copy()
_LOG_PER_MAGNITUDE = -0.4 * np.log(10)
# Behind more dust than this, a source that is seen at all most likely lies in front of it.
MOST_CORRECTED_EBV = 1.5


def transmission(wavelength_aa: Floats, ebv: float | Floats) -> Floats:
    magnitudes = np.interp(1 / wavelength_aa, _PER_AA, _MAGNITUDES)
    return np.asarray(np.exp(_LOG_PER_MAGNITUDE * ebv * magnitudes))


def dereddened(curve: LightCurve, ebv: float | Floats | None) -> LightCurve:
    """Correct points for dust, with one reddening for all or one for each."""
    if ebv is None or not np.any(ebv):
        return curve
    passed = transmission(curve.wavelength_aa, np.minimum(ebv, MOST_CORRECTED_EBV))
    return curve.with_fluxes(curve.flux_njy / passed, curve.flux_err_njy / passed)
