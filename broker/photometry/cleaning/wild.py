"""Lone points that their neighbours contradict.

A rise is never wild, however fast: a point must stand out from what follows it too. The newest
point of a young object has nothing after it yet, and stands. An object's first point may be the top
of a fall as steep as a kilonova's.
"""

import math
from typing import NamedTuple

import numpy as np

from broker.base.arrays import Bools
from broker.base.jit import compiled, inlined
from broker.photometry.curve import Columns

SIGNIFICANT_SNR = 4.0
SURE_SIGMAS = 3.0  # a wild point is wild by this many of its errors to spare
REACH_DAYS = 30.0  # neighbours lie within this time ...
REACH_POINTS = 40  # ... and this many points
NEIGHBOURS = 3  # on each side, besides the nearest in the point's own band
NEAR_BAND = 1.45  # as a ratio of wavelengths: g says something of r, and nothing of z
SPIKE = 1.5  # times its brightest neighbour, if that is at the same time and in the same band
COLOUR = 1.4  # further allowed if the point's band has no neighbour
FADING_PER_DAY = 0.06  # further allowed, as a logarithm: a fast supernova's decline
FIRST_FALL_PER_DAY, FIRST_FALL_DAYS = 1.2, 3.0  # likewise, to a second point within that time
FAR_SPIKE = 4.0  # times all other points, for one that has no neighbours
DIP = 0.3  # of its brightest neighbour, below zero
DROPOUT, LAST_DROPOUT = 0.4, 0.15  # of the fainter neighbour in its band, or of the only one
DROPOUT_DAYS, LAST_DROPOUT_DAYS = 20.0, 6.0
ESTABLISHED_DAYS, ESTABLISHED_POINTS = 15.0, 5  # from here on, an object is no longer young
MOST_WILD_SHARE = 0.2  # with more than this, and more than two, the source itself is erratic


class _Side(NamedTuple):
    """What the points before one, or those after it, have to say."""

    n_points: int
    highest: float  # of flux + error
    lowest: float  # of flux − error
    gap_days: float  # to the nearest in a near band
    has_own_band: bool
    own_flux: float  # the least that the nearest significant point in its band can be, or 0
    own_gap_days: float


@inlined
def _look(points: Columns, i: int, step: int, level: float) -> _Side:
    """Points too noisy to show a flux of `level` are passed over."""
    mjd, wavelength, flux, err, _ = points
    count, has_own_band = 0, False
    highest, lowest, gap, own_flux, own_gap = -math.inf, math.inf, math.inf, 0.0, math.inf
    for j in range(i + step, min(max(i + step * REACH_POINTS, -1), len(mjd)), step):
        days, ratio = abs(mjd[j] - mjd[i]), wavelength[j] / wavelength[i]
        if days > REACH_DAYS:
            break
        if SIGNIFICANT_SNR * err[j] > max(level, abs(flux[j])):
            continue
        is_near, is_own = 1 / NEAR_BAND < ratio < NEAR_BAND, ratio == 1
        if count < NEIGHBOURS or (is_own and not has_own_band) or (is_near and gap == math.inf):
            count += 1
            highest, lowest = max(highest, flux[j] + err[j]), min(lowest, flux[j] - err[j])
            gap = min(gap, days) if is_near else gap
        has_own_band |= is_own
        if is_own and not own_flux and flux[j] > SIGNIFICANT_SNR * err[j]:
            own_flux, own_gap = flux[j] - err[j], days
        if own_flux > 0 and count >= NEIGHBOURS:
            break
    return _Side(count, highest, lowest, gap, has_own_band, own_flux, own_gap)


@compiled
def _is_spike(least_flux: float, before: _Side, after: _Side, is_established: bool) -> bool:
    gap = min(before.gap_days, after.gap_days) if is_established else after.gap_days
    highest = max(before.highest, after.highest, 0.0)
    if least_flux <= highest or gap == math.inf or before.n_points + after.n_points < 2:
        return False
    allowed = SPIKE * math.exp(FADING_PER_DAY * gap)
    if not (before.has_own_band or after.has_own_band):
        allowed *= COLOUR
    return least_flux > allowed * highest


@compiled
def _is_dip(most_flux: float, before: _Side, after: _Side) -> bool:
    if before.n_points + after.n_points < 2:
        return False
    lowest, highest = min(before.lowest, after.lowest, 0.0), max(before.highest, after.highest, 0.0)
    return most_flux < 2 * lowest - DIP * highest


@compiled
def _is_dropout(most_flux: float, before: _Side, after: _Side) -> bool:
    """Little or no flux, while its band shines."""
    if max(before.own_gap_days, after.own_gap_days) < DROPOUT_DAYS:
        return most_flux < DROPOUT * min(before.own_flux, after.own_flux)
    is_last = not after.has_own_band and before.own_gap_days < LAST_DROPOUT_DAYS
    return is_last and most_flux < LAST_DROPOUT * before.own_flux


@compiled
def find_wild(points: Columns) -> Bools:
    mjd, _, flux, err, _ = points
    is_wild = np.zeros(len(mjd), np.bool_)
    significant = np.nonzero(np.abs(flux) > SIGNIFICANT_SNR * err)[0]
    if len(significant) < 2:
        return is_wild
    runner_up = brightest = 0.0
    for size in np.abs(flux[significant]):
        runner_up, brightest = max(runner_up, min(size, brightest)), max(size, brightest)
    first_mjd, last_mjd = mjd[significant[0]], mjd[significant[-1]]
    fall_days = mjd[significant[1]] - first_mjd
    does_fall = fall_days < FIRST_FALL_DAYS and flux[significant[1]] > 0
    first_fall = math.exp(FIRST_FALL_PER_DAY * fall_days) if does_fall else 1.0
    n_earlier = n_wild = 0
    for i in range(significant[0], len(mjd)):
        is_significant = abs(flux[i]) > SIGNIFICANT_SNR * err[i]
        if not is_significant and (flux[i] == 0 or mjd[i] > last_mjd + LAST_DROPOUT_DAYS):
            continue  # a bare limit has rules of its own
        if not is_significant and flux[i] + SURE_SIGMAS * err[i] >= DROPOUT * brightest:
            continue  # it could only be a dropout, and nothing shines enough for that
        level = abs(flux[i]) if is_significant else math.inf
        before, after = _look(points, i, -1, level), _look(points, i, 1, level)
        is_established = n_earlier >= ESTABLISHED_POINTS and mjd[i] > first_mjd + ESTABLISHED_DAYS
        least, most = flux[i] - SURE_SIGMAS * err[i], flux[i] + SURE_SIGMAS * err[i]
        if i == significant[0]:
            least /= first_fall
        is_far_spike = (
            before.n_points + after.n_points < 2
            and len(significant) > ESTABLISHED_POINTS
            and (is_established or mjd[i] < last_mjd - ESTABLISHED_DAYS)
            and abs(flux[i]) > FAR_SPIKE * runner_up
        )
        is_wild[i] = (
            is_far_spike
            or (is_significant and _is_spike(least, before, after, is_established))
            or (is_significant and _is_dip(most, before, after))
            or _is_dropout(most, before, after)
        )
        n_earlier, n_wild = n_earlier + is_significant, n_wild + is_wild[i]
        if n_wild > max(2, MOST_WILD_SHARE * len(mjd)):
            return np.zeros_like(is_wild)
    if is_wild[significant].all():
        is_wild[:] = False
    return is_wild
