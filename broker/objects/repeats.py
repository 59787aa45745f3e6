"""Whether a detection has been answered, though not every broker sends its id."""

import math
from collections.abc import Collection
from typing import NamedTuple

from broker.alerts.alert import Alert
from broker.objects.timing import LIVE_SURVEYS

_SECONDS_PER_DAY = 86_400


def with_an_id(alert: Alert) -> Alert:
    """A detection without one goes by its time in seconds, made negative: no survey's id is."""
    if alert.alert_id or alert.survey not in LIVE_SURVEYS or alert.skipped:
        return alert
    return alert._replace(alert_id=_stand_in(alert.mjd), packet_id=_stand_in(alert.mjd))


def _stand_in(mjd: float) -> int:
    return -round(mjd * _SECONDS_PER_DAY)


def has_stand_in(alert: Alert) -> bool:
    return alert.alert_id < 0 and alert.survey in LIVE_SURVEYS


def possible_ids(alert: Alert) -> list[int]:
    """Under which it may have been answered. Brokers round a time differently."""
    if alert.survey not in LIVE_SURVEYS:
        return [alert.alert_id]
    second = math.floor(alert.mjd * _SECONDS_PER_DAY)
    return [alert.alert_id, -second, -second - 1]


class Earlier(NamedTuple):
    """What is stored of the alerts that a batch may repeat, by the row of their object."""

    ids: Collection[tuple[int, int]] = ()  # of alerts that were answered
    times: Collection[tuple[int, float]] = ()  # the same, where the batch has one without an id
    worth_a_look: Collection[int] = ()  # among the objects for which a repeat has cutouts


class Taken:
    """The alerts that have been answered, by the row of their object."""

    def __init__(self, earlier: Earlier) -> None:
        self._ids = set(earlier.ids)
        self._stand_ins = {(owner, _stand_in(mjd)) for owner, mjd in earlier.times}

    def add(self, owner: int, alert: Alert) -> None:
        self._ids.add((owner, alert.alert_id))
        self._stand_ins.add((owner, _stand_in(alert.mjd)))

    def has(self, owner: int, alert: Alert) -> bool:
        """Two detections of one visit are two alerts, as long as each has its id."""
        pairs = [(owner, one) for one in possible_ids(alert)]
        if not self._ids.isdisjoint(pairs):
            return True
        return has_stand_in(alert) and not self._stand_ins.isdisjoint(pairs)
