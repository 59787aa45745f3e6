"""When an object was seen, and how bright: what tells this event from others at its place."""

import math
from functools import cached_property

import numpy as np

from broker.context.record import FROM_USER, REDSHIFT_FACTS, Context
from broker.photometry.cosmology import absolute_magnitude
from broker.photometry.curve import LightCurve

# Of peaks. The brightest supernova ever claimed had −23.5, and the faintest about −12.5, to which
# the host's dust may add.
BRIGHTEST_MAGNITUDE, FAINTEST_MAGNITUDE = -23.5, -11.0
INFANT_DAYS = 3.0  # until it has been watched this long, a supernova can be fainter than that


class Sighting:
    """Most objects match nothing, so nothing is worked out until it is asked for."""

    def __init__(self, context: Context, curve: LightCurve) -> None:
        self._context, self._curve = context, curve

    @cached_property
    def span_mjd(self) -> tuple[float, float]:
        """From when it was first seen to when it last was. What is unknown is infinite."""
        detections = self._curve.mjd[self._curve.detected].tolist()
        reported = [] if self._context.first_seen_mjd is None else [self._context.first_seen_mjd]
        first_mjd = min(detections[:1] + reported, default=-math.inf)
        return first_mjd, detections[-1] if detections else math.inf

    @cached_property
    def _peak_and_days(self) -> tuple[float, float]:
        """The second largest flux, since one point can be wrong, and the detections' span."""
        is_sound = self._curve.detected & ~self._curve.flagged
        if not len(mjd := self._curve.mjd[is_sound]):
            return 0.0, 0.0
        fluxes = np.sort(np.abs(self._curve.flux_njy[is_sound]))
        return float(fluxes[-2:][0]), float(mjd[-1] - mjd[0])

    def objection_to(self, redshift: float, source: str) -> str | None:
        """Why the light curve cannot be at this redshift, in words, or None if it can."""
        peak_njy, days = self._peak_and_days
        if not peak_njy:
            return None
        magnitude = absolute_magnitude(peak_njy, redshift)
        is_too_faint = magnitude > FAINTEST_MAGNITUDE and days > INFANT_DAYS
        if not (is_too_faint or magnitude < BRIGHTEST_MAGNITUDE):
            return None
        return f"{redshift:.4g} from {source}, which would mean absolute magnitude {magnitude:.1f}"


def without_contradicted_redshift(context: Context, sighting: Sighting) -> Context:
    """Set aside a redshift that the light curve rules out, unless it is the user's own."""
    if context.redshift is None or context.redshift_source in (None, FROM_USER):
        return context
    if objection := sighting.objection_to(context.redshift, str(context.redshift_source)):
        return context.updated(dict.fromkeys(REDSHIFT_FACTS) | {"redshift_set_aside": objection})
    return context
