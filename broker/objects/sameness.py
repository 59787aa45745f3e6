"""The rule for whether two ids are one source, from their positions and their points."""

import numpy as np

from broker.base.jit import compiled
from broker.context.catalog import arcsec_between
from broker.objects.ages import Start, start_of
from broker.objects.points import SAME_TIME_DAYS
from broker.objects.tracking import State
from broker.photometry.curve import Columns
from broker.photometry.onset import Onset

# ZTF starts a new id 1.5″ from an old one, so its second id for one source lies just beyond that.
LINK_ARCSEC = 1.8
SAME_PLACE_ARCSEC = 1.0  # two surveys agree on the position of one source to well within this
BLENDED_ARCSEC = 0.5  # closer than this, two detections in one image are one source measured twice
# One survey may lose a supernova weeks before another looks.
LONGEST_GAP_DAYS = 100.0


def arcsec_apart(one: State, other: State) -> float | None:
    """None unless both are on the real sky."""
    here, there = one.told.real_position, other.told.real_position
    return None if here is None or there is None else arcsec_between(*here, *there)


def may_be_one_source(one: State, other: State) -> bool:
    """Whether they were detected at nearly one place, in one season."""
    arcsec = arcsec_apart(one, other)
    if arcsec is None or arcsec > LINK_ARCSEC:
        return False
    times, other_times = (state.points.curve.detections().mjd for state in (one, other))
    first = np.searchsorted(other_times, times - LONGEST_GAP_DAYS)
    last = np.searchsorted(other_times, times + LONGEST_GAP_DAYS, side="right")
    return bool((last > first).any())


def are_two_sources(one: State, other: State) -> bool:
    """Whether their points prove it."""
    arcsec = arcsec_apart(one, other) or 0.0
    points = one.points.surveyed.columns, other.points.surveyed.columns
    if arcsec > BLENDED_ARCSEC and _differ_in_a_visit(*points):
        return True
    starts = [start for state in (one, other) if (start := _start(state)).start_mjd is not None]
    if len(starts) < 2:
        return False
    older, newer = sorted(starts, key=lambda start: start.start_mjd or 0.0)
    if (newer.start_mjd or 0.0) - (older.start_mjd or 0.0) <= LONGEST_GAP_DAYS:
        return False
    # Another survey can come upon an old source, but then finds it in place and already shining.
    return arcsec > SAME_PLACE_ARCSEC or newer.non_detection_mjd is not None


def _start(state: State) -> Start:
    return start_of(Onset.of(state.points.surveyed), state.told)


@compiled
def _differ_in_a_visit(one: Columns, other: Columns) -> bool:
    """Whether one image has a detection of each, and not one detection that both have.

    ZTF's packets repeat any detection within 1.5″, so two ids of one source share many.
    """
    mjd, wavelength, flux, err, detected = one
    other_mjd, other_wavelength, other_flux, other_err, other_detected = other
    for i in np.flatnonzero(detected):
        first = np.searchsorted(other_mjd, mjd[i] - SAME_TIME_DAYS)
        last = np.searchsorted(other_mjd, mjd[i] + SAME_TIME_DAYS)
        for j in range(first, last):
            is_same_image = other_detected[j] and other_wavelength[j] == wavelength[i]
            if is_same_image and abs(flux[i] - other_flux[j]) > min(err[i], other_err[j]):
                return True
    return False
