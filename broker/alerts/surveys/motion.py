"""How far a source has moved between the detections in one packet."""

import math

from broker.alerts.fields import DETECTION, TRIGGER, Fields
from broker.base.arrays import Floats
from broker.base.jit import compiled
from broker.context.catalog import arcsec_between

COLUMNS = ("ra", "dec")


def motion_arcsec(fields: Fields, time_column: str, ra: float, dec: float) -> float:
    """From the packet's first detection to the trigger's position. NaN if there is no earlier."""
    times, ras, decs = map(fields.column, (time_column, *COLUMNS))
    return _from_first(fields.groups, times, ras, decs, ra, dec)


@compiled
def _from_first(
    groups: Floats, times: Floats, ras: Floats, decs: Floats, ra: float, dec: float
) -> float:
    first, first_time = -1, math.nan
    for row in range(len(groups)):
        if groups[row] == TRIGGER:
            first_time = times[row]
    for row in range(len(groups)):
        has_position = math.isfinite(ras[row] + decs[row])
        if groups[row] == DETECTION and has_position and times[row] < first_time:
            first, first_time = row, times[row]
    return math.nan if first < 0 else arcsec_between(ra, dec, ras[first], decs[first])
