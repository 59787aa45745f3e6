"""What a user does to an object. Each can be undone, since what the survey said is kept."""

from broker.alerts.alert import Epoch
from broker.alerts.limits import MAX_POINTS_PER_ALERT, latest_real_mjd
from broker.base.errors import FluxbrokerError
from broker.context.merging import merged
from broker.context.record import FROM_SURVEY, FROM_USER, Context
from broker.objects.points import nearest
from broker.objects.tracking import Tracked
from broker.photometry.curve import LightCurve
from broker.photometry.times import CALENDAR_MJD

TYPED_TIME_DAYS = 0.001  # a time that is given to three decimals finds its point


def add_points(tracked: Tracked, curve: LightCurve) -> None:
    for mjd in (curve.mjd[0], curve.mjd[-1]):
        if not CALENDAR_MJD[0] <= mjd <= CALENDAR_MJD[1]:
            raise FluxbrokerError(f"mjd {mjd} is no MJD; from a Julian date, subtract 2400000.5")
    if not tracked.told.simulated and tracked.newest.mjd <= latest_real_mjd() < curve.mjd[-1]:
        raise FluxbrokerError(f"mjd {curve.mjd[-1]} is in the future")
    tracked.points = tracked.points.with_own(curve)
    if len(tracked.points.own) > MAX_POINTS_PER_ALERT:
        raise FluxbrokerError(f"an object takes at most {MAX_POINTS_PER_ALERT:,} of your points")
    tracked.has_user_data = True


def remove_points(tracked: Tracked, epochs: frozenset[Epoch]) -> None:
    """The user's own at these epochs, or else any that release 0.1.0 put among the survey's."""
    for epoch in sorted(epochs):
        points, wanted = tracked.points, frozenset([epoch])
        if (gone := nearest(points.own, wanted, TYPED_TIME_DAYS)).any():
            tracked.points = points.without_own(gone)
            continue
        gone = nearest(points.surveyed, wanted, TYPED_TIME_DAYS)
        if not (tracked.has_merged_points and gone.any()):
            raise FluxbrokerError(
                f"{tracked.object_id} has no point of yours in that band at MJD {epoch[0]}: "
                "`fluxbroker added` lists them"
            )
        tracked.points = points.without_surveyed(gone)
    _note_what_is_left(tracked)


def set_redshift(tracked: Tracked, redshift: float, source: str = FROM_USER) -> None:
    """A user's redshift outranks any that an alert brings, now or later."""
    tracked.told = merged(tracked.told, Context(redshift=redshift, redshift_source=source))
    tracked.has_user_data = True


def clear_redshift(tracked: Tracked) -> None:
    """Back to the survey's, or else to a catalogue's."""
    if not _has_own_redshift(tracked):
        raise FluxbrokerError(f"{tracked.object_id} has no redshift of yours")
    source = None if tracked.alert_redshift is None else FROM_SURVEY
    facts = {"redshift": tracked.alert_redshift, "redshift_source": source}
    tracked.told = tracked.told.updated(facts)
    _note_what_is_left(tracked)


def _has_own_redshift(tracked: Tracked) -> bool:
    told = tracked.told
    return told.redshift_source == FROM_USER or told.redshift != tracked.alert_redshift


def _note_what_is_left(tracked: Tracked) -> None:
    tracked.has_user_data = (
        len(tracked.points.own) > 0 or tracked.has_merged_points or _has_own_redshift(tracked)
    )
