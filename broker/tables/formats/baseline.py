"""The level that forced photometry has without the transient.

Each template leaves an offset of its own. It is far below zero if the template holds some of the
transient's light.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from broker.base.arrays import Bools, Floats, Ints

# From the peak. The baseline is measured outside these, as the Bright Transient Survey does it.
QUIET_DAYS = (-100.0, 500.0)
LEAST_QUIET_POINTS = 10
# Nearer the peak the transient may still add light, so only a level below zero is believed.
FAINT_DAYS = (QUIET_DAYS, (-50.0, 200.0), (-25.0, 70.0))
LEAST_FAINT_POINTS = 3
SURE_SIGMAS = 3.0
PEAK_NIGHTS = 5  # in a running median, so that one bad night is no peak
_SIGMA_PER_MAD = 1.4826


class Forced(NamedTuple):
    """One object's points."""

    mjd: Floats
    flux: Floats
    err: Floats
    is_sound: Bools
    template: Ints  # a number for each

    def of_rows(self, rows: Ints | Bools) -> "Forced":
        return Forced._make(column[rows] for column in self)


class Baseline(NamedTuple):
    """For each point."""

    level: Floats
    scatter: Floats  # of its template's quiet points, in their stated errors, and at least 1


def baseline_of(points: Forced) -> Baseline:
    level, scatter = np.zeros(len(points.mjd)), np.ones(len(points.mjd))
    sound = points.of_rows(points.is_sound)
    if not len(sound.mjd):
        return Baseline(level, scatter)
    peak_mjd = _peak_mjd(sound)
    for template in np.unique(sound.template):
        own, is_own = sound.of_rows(sound.template == template), points.template == template
        level[is_own], scatter[is_own] = _measured(own.mjd - peak_mjd, own.flux, own.err)
    return Baseline(level, scatter)


def _peak_mjd(points: Forced) -> float:
    flux = pd.Series(points.flux)
    above = flux - flux.groupby(points.template).transform("median")
    nights = above.groupby([np.floor(points.mjd), points.template]).median()
    middle = nights.rolling(PEAK_NIGHTS, min_periods=1, center=True).median().argmax()
    night, _ = nights.iloc[
        max(middle - PEAK_NIGHTS // 2, 0) : middle + PEAK_NIGHTS // 2 + 1
    ].idxmax()
    return float(night)


def _measured(days: Floats, flux: Floats, err: Floats) -> tuple[float, float]:
    """One template's level and scatter. The time before the transient is the safest."""
    is_before = days < QUIET_DAYS[0]
    for is_quiet in (is_before, is_before | (days > QUIET_DAYS[1])):
        if is_quiet.sum() >= LEAST_QUIET_POINTS:
            level = float(np.median(flux[is_quiet]))
            spread = float(np.median(np.abs((flux - level) / err)[is_quiet]))
            return level, max(1.0, _SIGMA_PER_MAD * spread)
    windows = ((days < start) | (days > stop) for start, stop in FAINT_DAYS)
    return min(_negative_level(flux[is_faint], err[is_faint]) for is_faint in windows), 1.0


def _negative_level(flux: Floats, err: Floats) -> float:
    """The median if it is surely below zero, and otherwise 0."""
    if len(flux) < LEAST_FAINT_POINTS:
        return 0.0
    level, noise = float(np.median(flux)), np.median(err) / np.sqrt(len(flux))
    return level if level < -SURE_SIGMAS * noise else 0.0
