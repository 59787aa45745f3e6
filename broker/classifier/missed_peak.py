"""The peak of a supernova that the survey saw long before the first point that we hold.

The network knows only the points, and would put the peak just before them. The numbers here are
those of ZTF's training supernovae, cut to the 30 days of one packet.
"""

import math

from broker.base.arrays import Floats
from broker.base.jit import compiled
from broker.classifier.forecast import ERROR, PEAK_DATE, PEAK_MAGNITUDE, VALUE

# With less missed, the network does as well. With more, the sighting is often another event's.
MISSED_DAYS = (15.0, 150.0)
RISE_DAYS, RISE_ERROR_DAYS = 15.0, 3.0  # from the first sighting to the peak
ERROR_PER_MISSED_DAY = 0.1  # those that last longer more often rose slowly, or twice
FADING_PER_DAY, FADING_ERROR_PER_DAY = 0.01, 0.016  # in magnitudes, between the two peaks


@compiled
def move_missed_peak(estimates: Floats, first_held_mjd: float, first_seen_mjd: float) -> None:
    """Change one object's estimates in place. `first_seen_mjd` is NaN if it is unknown."""
    values, errors = estimates[VALUE], estimates[ERROR]
    missed_days = first_held_mjd - first_seen_mjd
    shows_the_rise = values[PEAK_DATE] - errors[PEAK_DATE] > first_held_mjd
    if shows_the_rise or not MISSED_DAYS[0] < missed_days <= MISSED_DAYS[1]:
        return
    earlier_days = max(values[PEAK_DATE] - (first_seen_mjd + RISE_DAYS), 0.0)
    values[PEAK_DATE] = first_seen_mjd + RISE_DAYS
    errors[PEAK_DATE] = math.hypot(RISE_ERROR_DAYS, ERROR_PER_MISSED_DAY * missed_days)
    values[PEAK_MAGNITUDE] -= FADING_PER_DAY * earlier_days
    errors[PEAK_MAGNITUDE] = math.hypot(errors[PEAK_MAGNITUDE], FADING_ERROR_PER_DAY * earlier_days)
