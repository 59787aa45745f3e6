"""What features are worked out from."""

from typing import NamedTuple

from broker.context.record import Context
from broker.gp.process import Fit
from broker.photometry.curve import LightCurve


class Evidence(NamedTuple):
    curve: LightCurve
    context: Context
    peak: int  # this and the next two are places in `curve`
    window_start: int
    window_stop: int
    fit: Fit
    n_fitted: int
    n_bands: int
    scale_njy: float  # what the heatmap is divided by: about the peak flux
