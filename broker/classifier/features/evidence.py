"""What features are worked out from."""

from typing import NamedTuple

from broker.context.record import Context
from broker.gp.process import Fit
from broker.photometry.cleaning import Cleaned
from broker.photometry.curve import LightCurve


class Evidence(NamedTuple):
    curve: LightCurve  # as it was fitted, but also outside the window
    context: Context
    measured: LightCurve
    cleaned: Cleaned
    peak: int  # this and the next two are places in `curve`
    window_start: int
    window_stop: int
    fit: Fit
    n_fitted: int
    n_bands: int
    scale_njy: float  # what the heatmap is divided by: about the peak flux
