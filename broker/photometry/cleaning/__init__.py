"""From a light curve as measured to one that bad points cannot steer.

Models, plots, spectra and summaries all start from this. Nothing here is stored.
"""

from typing import NamedTuple

from broker.photometry.cleaning.limits import with_doubted_limits
from broker.photometry.cleaning.nights import by_night
from broker.photometry.cleaning.template import without_template_light
from broker.photometry.cleaning.wild import find_wild
from broker.photometry.curve import NO_POINTS, LightCurve


class Cleaned(NamedTuple):
    curve: LightCurve  # empty only if every point is flagged
    wild: LightCurve = NO_POINTS
    lift_njy: float = 0.0  # the most that was added to a band, for light in its template


def clean(curve: LightCurve) -> Cleaned:
    curve = curve.unflagged()
    if len(curve) < 2:
        return Cleaned(curve)
    curve = by_night(curve)
    is_wild = find_wild(curve)
    curve, wild = (curve[~is_wild], curve[is_wild]) if is_wild.any() else (curve, NO_POINTS)
    curve, lift_njy = without_template_light(with_doubted_limits(curve))
    return Cleaned(curve, wild=wild, lift_njy=lift_njy)
