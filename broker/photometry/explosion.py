"""The earliest time at which a young transient can have exploded.

A non-detection does not give that time, since the source may have been there below the limit.
But a supernova's flux grows no faster than a power of the time since its explosion. So any two
points in a band that show a rise put a limit on how long ago the flux was zero.
"""

import math

from broker.base.jit import compiled
from broker.photometry.curve import Columns
from broker.photometry.units import DETECTION_SNR

STEEPEST_POWER = 2.0  # that of a fireball which expands at a steady temperature
CALIBRATION = 0.02  # of a flux, added to its error
EARLY_DAYS = 10.0  # after the first light. Later points tell nothing of the start.
WIDEST_DAYS = 30.0  # a window that opens longer before the first light says nothing


@compiled
def earliest_explosion(points: Columns, first_light_mjd: float) -> float:
    """The MJD, from a cleaned light curve. NaN if its points show no rise that sets one."""
    mjd, wavelength, flux, err, detected = points
    earliest = -math.inf
    for later in range(len(mjd)):
        if mjd[later] > first_light_mjd + EARLY_DAYS:
            break
        if not detected[later]:
            continue
        least_njy = flux[later] * (1 - CALIBRATION) - err[later]
        for sooner in range(later - 1, -1, -1):
            if mjd[sooner] < first_light_mjd - WIDEST_DAYS:
                break
            most_njy = _at_most(flux[sooner], err[sooner], detected[sooner])
            if wavelength[sooner] != wavelength[later] or least_njy <= most_njy:
                continue
            growth = (least_njy / most_njy) ** (1 / STEEPEST_POWER) - 1
            zero_mjd = mjd[sooner] - (mjd[later] - mjd[sooner]) / growth
            if zero_mjd < first_light_mjd:
                earliest = max(earliest, zero_mjd)
    return earliest if earliest > first_light_mjd - WIDEST_DAYS else math.nan


@compiled
def _at_most(flux_njy: float, err_njy: float, is_detected: bool) -> float:
    """The most light that a point allows. A flux of exactly 0 stands for a limit."""
    if flux_njy == 0:
        return DETECTION_SNR * err_njy
    return max(flux_njy, 0.0) * (1 + CALIBRATION) + (1 if is_detected else 2) * err_njy
