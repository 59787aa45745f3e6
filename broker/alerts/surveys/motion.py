"""How far a source has moved between the detections in one packet."""

import numpy as np

from broker.alerts.fields import DETECTION, Fields
from broker.base.arrays import Floats
from broker.context.catalog import arcsec_between

COLUMNS = ("ra", "dec")


def motion_arcsec(fields: Fields, time_column: str, ra: Floats, dec: Floats) -> list[float]:
    """From each packet's first detection to the trigger's position. NaN if there is no earlier."""
    times, ras, decs = map(fields.column, (time_column, *COLUMNS))
    is_earlier = times < fields.per_point(fields.of_triggers(times))
    among = (fields.groups == DETECTION) & np.isfinite(ras + decs) & is_earlier
    first_ra, first_dec = (fields.at_latest(-times, angles, among) for angles in (ras, decs))
    return list(map(arcsec_between, *np.array([ra, dec, first_ra, first_dec]).tolist()))
