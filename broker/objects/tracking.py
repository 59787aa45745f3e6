"""What an alert, or a user, does to one object and its answers. There is no SQL or Kafka here."""

import math
import time
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from broker.alerts.alert import Alert, Epoch
from broker.alerts.classification import Classification, Trigger
from broker.alerts.limits import MAX_POINTS_PER_OBJECT, MJD_RANGE
from broker.base.errors import FluxbrokerError
from broker.classifier.answer import Answer
from broker.classifier.model import Classifier, Question
from broker.photometry.curve import LightCurve
from broker.photometry.summary import Summary


class TooManyPoints(FluxbrokerError):
    pass


class _Asked(NamedTuple):
    question: Question
    finish: Callable[[Answer, int], Classification]  # takes the answer and its time


@dataclass
class Tracked:
    """An object as stored, and then as changed while its row is locked."""

    id: int
    survey: str
    object_id: str
    ra: float | None = None
    dec: float | None = None
    redshift: float | None = None
    has_user_redshift: bool = False
    has_user_data: bool = False
    revision: int = 0
    alert_id: int = 0  # this and the next two are of the newest alert
    packet_id: int = 0
    alert_mjd: float = 0.0
    top_class: str | None = None  # as stored
    curve: LightCurve = field(default_factory=LightCurve.of)
    withdrawn: frozenset[Epoch] = frozenset()
    curve_changed: bool = False
    asked: list[_Asked] = field(default_factory=list)
    answers: list[tuple[Classification, Summary | None]] = field(default_factory=list)

    def take(self, alert: Alert) -> None:
        """Ask for an answer as of the alert's time and, if that is in the past, one for now."""
        self.add_photometry(alert.curve, alert.withdrawn)
        is_newest = (alert.mjd, alert.alert_id) >= (self.alert_mjd, self.alert_id)
        if is_newest:
            self.alert_mjd, self.alert_id, self.packet_id = (
                alert.mjd,
                alert.alert_id,
                alert.packet_id,
            )
        if alert.ra is not None and (is_newest or self.ra is None):
            self.ra, self.dec = alert.ra, alert.dec
        if alert.redshift and not self.has_user_redshift and (is_newest or not self.redshift):
            self.redshift = alert.redshift

        known = self.curve.until(alert.mjd)
        is_current = len(known) == len(self.curve) and alert.mjd >= self.alert_mjd
        self._ask("alert", known, is_current, alert)
        if not is_current:
            self.ask_again("refresh")

    def add_photometry(self, curve: LightCurve, withdrawn: frozenset[Epoch] = frozenset()) -> None:
        """A withdrawn epoch stays out for good, even when an older packet brings it again."""
        withdrawn |= self.withdrawn
        merged = self.curve.merged(curve).without(withdrawn)
        if len(merged) + len(withdrawn) > MAX_POINTS_PER_OBJECT:
            raise TooManyPoints(
                f"object {self.object_id} would pass the limit of {MAX_POINTS_PER_OBJECT:,} points"
            )
        self.curve_changed |= merged is not self.curve or withdrawn != self.withdrawn
        self.curve, self.withdrawn = merged, withdrawn

    def add_own_photometry(self, curve: LightCurve) -> None:
        for mjd in (curve.mjd[0], curve.mjd[-1]):
            if not MJD_RANGE[0] <= mjd <= MJD_RANGE[1]:
                raise FluxbrokerError(
                    f"mjd {mjd} is no MJD; from a Julian date, subtract 2400000.5"
                )
        self.add_photometry(curve)
        self.has_user_data = True

    def set_redshift(self, redshift: float) -> None:
        """A user's redshift outranks any that an alert brings, now or later."""
        self.redshift, self.has_user_redshift, self.has_user_data = redshift, True, True

    def ask_again(self, trigger: Trigger) -> None:
        self._ask(trigger, self.curve, True)

    def _ask(
        self, trigger: Trigger, curve: LightCurve, is_current: bool, alert: Alert | None = None
    ) -> None:
        self.revision += 1
        last_point = float(self.curve.mjd[-1]) if len(self.curve) else -math.inf
        finish = partial(
            Classification,
            str(uuid.uuid4()),
            self.survey,
            self.object_id,
            self.revision,
            trigger,
            is_current,
            (alert or self).alert_id,
            (alert or self).packet_id,
            alert.mjd if alert else max(self.alert_mjd, last_point),
            self.ra,
            self.dec,
            alert.sent_ms if alert else None,
        )
        self.asked.append(_Asked((curve, self.redshift), finish))


def answer(
    objects: Iterable[Tracked],
    classifier: Classifier,
    waiting: Callable[[], None] = lambda: None,
    summarise: bool = True,
) -> None:
    """Answer all that has been asked of these objects. `waiting` is called between the fits.

    Only filters need a summary with each current answer.
    """
    asked = [(tracked, one) for tracked in objects for one in tracked.asked]
    # A run of late alerts that add nothing asks for the same refresh each time.
    keys = [(id(one.question[0]), one.question[1]) for _, one in asked]
    distinct = {key: one.question for key, (_, one) in zip(keys, asked, strict=True)}
    found = classifier.classify_all(list(distinct.values()), waiting)
    answers = map(dict(zip(distinct, found, strict=True)).__getitem__, keys)
    now_ms = time.time_ns() // 1_000_000
    for (tracked, one), given in zip(asked, answers, strict=True):
        item = one.finish(given, now_ms)
        wanted = summarise and item.is_current
        tracked.answers.append((item, Summary.of(one.question[0]) if wanted else None))
        tracked.asked.clear()
