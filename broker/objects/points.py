"""An object's photometry. A user's points are kept apart, so that they can be changed."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from broker.alerts.alert import Epoch
from broker.alerts.limits import MAX_POINTS_PER_OBJECT
from broker.base.arrays import Bools
from broker.photometry.curve import NO_POINTS, LightCurve

SAME_TIME_DAYS = 1e-5  # a second: one time, written as an MJD and as a date, differs by rounding
KEPT_SHARE = 0.9  # of the limit, so that the next alerts need not cut again


@dataclass(frozen=True, eq=False)
class Points:
    surveyed: LightCurve = field(default_factory=lambda: NO_POINTS)
    withdrawn: frozenset[Epoch] = frozenset()
    own: LightCurve = field(default_factory=lambda: NO_POINTS)
    n_cut: int = 0  # of the survey's that have been deleted since they were loaded

    @cached_property
    def curve(self) -> LightCurve:
        """What is fitted. A user's point hides the survey's of the same time and band."""
        if not len(self.own):
            return self.surveyed
        return self.surveyed.without(self.own.epochs).merged(self.own)

    def with_alert(self, curve: LightCurve, withdrawn: frozenset[Epoch]) -> Self:
        """A withdrawn epoch stays out for good, even when an older packet brings it again."""
        withdrawn |= self.withdrawn
        whole = self.surveyed.merged(curve.without(withdrawn)).without(withdrawn - self.withdrawn)
        if whole is self.surveyed and withdrawn == self.withdrawn:
            return self
        points = type(self)(whole, withdrawn, self.own, self.n_cut)
        return points._newest() if len(whole) + len(withdrawn) > MAX_POINTS_PER_OBJECT else points

    def _newest(self) -> Self:
        times = np.sort(np.append(self.surveyed.mjd, [mjd for mjd, _ in self.withdrawn]))
        last_cut = times[-int(KEPT_SHARE * MAX_POINTS_PER_OBJECT) - 1]
        kept = self.surveyed[self.surveyed.mjd > last_cut]
        withdrawn = frozenset(epoch for epoch in self.withdrawn if epoch[0] > last_cut)
        n_cut = self.n_cut + len(times) - len(kept) - len(withdrawn)
        return type(self)(kept, withdrawn, self.own, n_cut)

    def with_own(self, curve: LightCurve) -> Self:
        """They take the place of the user's earlier points of the same times and bands."""
        return replace(self, own=self.own[~nearest(self.own, curve.epochs)].merged(curve))

    def without_own(self, gone: Bools) -> Self:
        return replace(self, own=self.own[~gone])

    def without_surveyed(self, gone: Bools) -> Self:
        return replace(self, surveyed=self.surveyed[~gone], n_cut=self.n_cut + int(gone.sum()))


def nearest(curve: LightCurve, epochs: frozenset[Epoch], days: float = SAME_TIME_DAYS) -> Bools:
    """Marks the nearest point to each epoch in its band, if that is within `days`."""
    marked = np.zeros(len(curve), bool)
    for mjd, wavelength in epochs:
        start, stop = curve.mjd.searchsorted([mjd - days, mjd + days])
        candidates = start + np.flatnonzero(curve.wavelength_aa[start:stop] == wavelength)
        if len(candidates):
            marked[candidates[np.abs(curve.mjd[candidates] - mjd).argmin()]] = True
    return marked
