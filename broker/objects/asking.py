"""The questions that are put to the classifier, each with the revision that its answer will be."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from broker.alerts.alert import Alert
from broker.alerts.classification import Trigger
from broker.objects.linking import Joint, joint_of
from broker.objects.points import SAME_TIME_DAYS
from broker.objects.tracking import AlertIds, Tracked
from broker.photometry.curve import LightCurve


class Asked(NamedTuple):
    tracked: Tracked
    joint: Joint  # all that its object knew then
    curve: LightCurve  # the part of that to classify
    as_of: AlertIds
    trigger: Trigger
    is_current: bool
    revision: int
    other_ids: tuple[str, ...]
    now_mjd: float  # to which filters count ages
    sent_ms: int | None = None


def ask_at(tracked: Tracked, alert: Alert, now_mjd: float) -> Asked:
    """Ask for the answer as of an alert's time."""
    joint, end = joint_of(tracked), alert.mjd + SAME_TIME_DAYS
    known = joint.curve.until(end)
    return Asked(
        tracked=tracked,
        joint=joint,
        curve=known,
        as_of=AlertIds(alert.mjd, alert.alert_id, alert.packet_id),
        trigger="alert",
        is_current=known is joint.curve and end >= joint.newest_mjd,
        revision=tracked.next_revision(),
        other_ids=tracked.other_ids,
        now_mjd=max(now_mjd, joint.newest_mjd),
        sent_ms=alert.sent_ms,
    )


def ask_current(now_mjds: Mapping[Tracked, float], trigger: Trigger) -> Iterator[Asked]:
    """Ask for each of these ids' answer from all of its object's points."""
    for tracked, now_mjd in now_mjds.items():
        joint = joint_of(tracked)
        last_point = float(joint.curve.mjd[-1]) if len(joint.curve) else -math.inf
        yield Asked(
            tracked=tracked,
            joint=joint,
            curve=joint.curve,
            as_of=tracked.now.newest._replace(mjd=max(joint.newest_mjd, last_point)),
            trigger=trigger,
            is_current=True,
            revision=tracked.next_revision(),
            other_ids=tracked.other_ids,
            now_mjd=max(now_mjd, joint.newest_mjd),
        )
