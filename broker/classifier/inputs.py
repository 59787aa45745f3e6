"""What a recipe makes of light curves: a network's input, or the reason why there is none."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from broker.base.arrays import Floats, Ints
from broker.classifier.answer import Status
from broker.gp.process import MAX_BANDS, Fit
from broker.photometry.curve import LightCurve
from broker.photometry.curves import Curves


@dataclass(frozen=True, eq=False)
class Inputs:
    """One light curve's part of `Prepared`."""

    image: Floats  # (time, wavelength, channel); channel 0 is the flux
    scalars: Floats  # joins the flattened features; may be empty
    used: LightCurve
    fit: Fit
    origin_mjd: float  # the grid's day 0
    fitted: LightCurve  # the points that the GP was given


@dataclass(frozen=True, eq=False)
class Prepared:
    """A batch's inputs. All but the statuses have an entry for each of `rows`."""

    statuses: list[Status]
    rows: Ints  # of the batch: those whose status is `CLASSIFIED`
    images: Floats
    scalars: Floats
    used: Curves
    fitted: Curves
    origin_mjd: Floats
    fit_of: Callable[[int], Fit]

    def __getitem__(self, row: int) -> Inputs | Status:
        """For a row of the batch."""
        if self.statuses[row] is not Status.CLASSIFIED:
            return self.statuses[row]
        i = int(self.rows.searchsorted(row))
        return Inputs(
            image=self.images[i],
            scalars=self.scalars[i],
            used=self.used[i],
            fit=self.fit_of(i),
            origin_mjd=float(self.origin_mjd[i]),
            fitted=self.fitted[i],
        )


@dataclass(frozen=True)
class Cuts:
    """The defaults are the paper's (§2.3)."""

    min_points: int = 6
    min_bands: int = 2
    min_points_per_band: float = 2.0
    min_span_days: float = 20.0

    def check(self, detections: LightCurve) -> Status:
        if len(detections) < self.min_points:
            return Status.TOO_FEW_DETECTIONS
        bands = len(np.unique(detections.wavelength_aa))
        if bands < self.min_bands:
            return Status.TOO_FEW_BANDS
        if bands > MAX_BANDS:
            return Status.TOO_MANY_BANDS
        if len(detections) < self.min_points_per_band * bands:
            return Status.TOO_FEW_DETECTIONS
        if detections.mjd[-1] - detections.mjd[0] < self.min_span_days:
            return Status.TOO_SHORT
        if detections.flux_njy.max() <= 0:
            return Status.NO_POSITIVE_FLUX
        return Status.CLASSIFIED
