"""A template that holds some of the supernova's own light lowers a whole band by a constant."""

import numpy as np

from broker.base.arrays import Floats
from broker.base.jit import compiled
from broker.base.ordering import median, rising_order
from broker.photometry.curve import Columns
from broker.photometry.peak import main_peak

QUIET_DAYS = (-25.0, 70.0)  # from the peak: outside these, a supernova adds little
NEGATIVE_SNR = 3.0
LEAST_NEGATIVE_POINTS = 2
MOST_LIFT = 1.5  # times the peak: a source that is lower than that mostly dims, and is left so


@compiled
def without_template_light(points: Columns) -> tuple[Columns, float]:
    """The points with each band's floor raised to zero, and the most that was added."""
    mjd, wavelength, flux, err, detected = points
    if (flux < -NEGATIVE_SNR * err).sum() < LEAST_NEGATIVE_POINTS:
        return points, 0.0
    peak = main_peak(mjd, np.maximum(flux, 0.0), err)
    lift = _lifts(mjd - mjd[peak], wavelength, flux, err)
    most = lift.max()
    if not 0 < most < MOST_LIFT * (flux[peak] - NEGATIVE_SNR * err[peak]):
        return points, 0.0
    return (mjd, wavelength, flux + lift, err, detected), most


@compiled
def _floor(days: Floats, flux: Floats, err: Floats) -> float:
    """One band's level without the supernova, if that is surely below zero."""
    is_negative = flux < -NEGATIVE_SNR * err
    if not is_negative.any():
        return 0.0
    is_before = days < QUIET_DAYS[0]
    is_quiet = is_before if is_before.sum() >= 3 else is_before | (days > QUIET_DAYS[1])
    if is_quiet.sum() >= 3:
        level = median(flux[is_quiet])
        noise = median(err[is_quiet]) / np.sqrt(is_quiet.sum())
        return float(level) if level < -NEGATIVE_SNR * noise else 0.0
    return float((flux + err)[is_negative].min())  # it was never seen to end: at least this low


@compiled
def _lifts(days: Floats, wavelength: Floats, flux: Floats, err: Floats) -> Floats:
    lift, order = np.zeros(len(days)), rising_order(wavelength)
    first = 0
    for last in range(1, len(order) + 1):
        if last == len(order) or wavelength[order[last]] != wavelength[order[first]]:
            own = order[first:last]
            floor = _floor(days[own], flux[own], err[own])
            for place in own:
                lift[place] = -floor
            first = last
    return lift
