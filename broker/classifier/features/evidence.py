"""What features are worked out from."""

from typing import NamedTuple

from broker.base.arrays import Floats, Ints
from broker.classifier.questions import Questions
from broker.gp.together import Fits
from broker.photometry.curves import Curves


class Evidence(NamedTuple):
    """Each array has an entry for each light curve of the batch."""

    batch: Questions  # for the contexts, and for what cleaning did
    measured: Curves  # without flagged points
    curves: Curves  # as they were fitted, but also outside the window
    peak: Ints  # this and the next two are places in `curves`
    window_start: Ints
    window_stop: Ints
    fitted: Curves
    fits: Fits
    scale_njy: Floats  # what the heatmap is divided by: about the peak flux
