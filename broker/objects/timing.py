"""A date in the future would hold an object's current answer there for good."""

import math

from broker.alerts.alert import Alert, Unreadable
from broker.alerts.limits import latest_real_mjd
from broker.objects.ages import Clock
from broker.objects.tracking import AlertIds, Tracked

LIVE_SURVEYS = ("rubin", "ztf")
LONGEST_LEAP_DAYS = 20 * 365.25  # longer than any survey that is simulated


def believable(alert: Alert, newest_mjd: float) -> Alert:
    """The alert without its impossible points. `newest_mjd` is its object's, or 0 for a new one."""
    now = latest_real_mjd()
    if max([alert.mjd, *alert.curve.mjd[-1:]]) <= now:
        return alert
    latest = _latest_possible(alert, newest_mjd, now)
    if alert.mjd > latest:
        raise Unreadable(f"the alert's MJD, {alert.mjd:g}, is in the future")
    curve = alert.curve.until(latest)
    return alert._replace(curve=curve, n_dropped=alert.n_dropped + len(alert.curve) - len(curve))


def _latest_possible(alert: Alert, newest_mjd: float, now: float) -> float:
    """An object that a live survey has seen in the past is real. Any other may be simulated."""
    is_live = alert.survey in LIVE_SURVEYS and not alert.context.simulated
    if is_live and (newest_mjd or alert.mjd) <= now:
        return now
    return max(now, newest_mjd) + LONGEST_LEAP_DAYS if is_live or newest_mjd else math.inf


def forget_the_far_future(tracked: Tracked) -> None:
    """Release 0.1.0 took any date. Where a real object has one that no survey can, it goes."""
    now = latest_real_mjd()
    if tracked.newest.mjd <= now + LONGEST_LEAP_DAYS:
        return
    surveyed = tracked.points.surveyed
    past = surveyed.until(now).detections()
    if tracked.survey in LIVE_SURVEYS and not tracked.told.simulated and len(past):
        tracked.points = tracked.points.without_surveyed(surveyed.mjd > now)
        tracked.newest = AlertIds(mjd=float(past.mjd[-1]))


def clock_of(alert: Alert) -> Clock:
    is_real = alert.survey not in LIVE_SURVEYS or alert.mjd <= latest_real_mjd()
    return Clock(is_real=is_real, mjd=alert.mjd, sent_ms=alert.sent_ms or 0)
