"""How far a bare upper limit can be trusted.

A limit is held as a flux of zero, which is far off while the source shines. ZTF also reports a
deep limit where it merely missed a bright source, and a fit would dive to zero there.
"""

import math

import numpy as np

from broker.base.jit import compiled
from broker.photometry.curve import Columns, points_at
from broker.photometry.times import NIGHT_DAYS

NEAR_DAYS = 30.0
WIDENING = 2.5  # near a detection, the error becomes half of the 5σ limit
RISE_DAYS = 10.0  # how long before a detection the source may already be just under the limit
FADING_DAYS = 8.0  # after one, the flux that a single limit can deny falls off on this scale


@compiled
def with_doubted_limits(points: Columns) -> Columns:
    """Limits between detections go, and those just before or after count for less."""
    mjd, wavelength, flux, err, detected = points
    seen, out = np.nonzero(detected)[0], err.copy()
    for i in np.nonzero((flux == 0) & ~detected)[0]:
        following = np.searchsorted(seen, i)
        since = mjd[i] - mjd[seen[following - 1]] if following else math.inf
        until = mjd[seen[following]] - mjd[i] if following < len(seen) else math.inf
        if max(since, until) < NEAR_DAYS or min(since, until) < NIGHT_DAYS:
            out[i] = math.inf
        elif since < NEAR_DAYS:
            expected = abs(flux[seen[following - 1]]) * math.exp(-since / FADING_DAYS)
            out[i] = max(WIDENING * err[i], expected)
        elif until < RISE_DAYS:
            out[i] = err[i] * WIDENING ** (1 - until / RISE_DAYS)
    return points_at((mjd, wavelength, flux, out, detected), np.flatnonzero(out < math.inf))
