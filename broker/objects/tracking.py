"""What an alert does to one object and its answers. There is no SQL or Kafka here."""

import math
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from broker.alerts.alert import Alert
from broker.alerts.classification import Classification, Trigger
from broker.classifier.answer import Answer
from broker.classifier.model import Question
from broker.context.merging import merged
from broker.context.record import NO_CONTEXT, Context
from broker.objects.points import Points
from broker.photometry.curve import LightCurve
from broker.photometry.summary import Summary

NONE_YET = Points()


class AlertIds(NamedTuple):
    """Of two alerts, the greater is the newer."""

    mjd: float = 0.0
    alert_id: int = 0
    packet_id: int = 0


class Asked(NamedTuple):
    question: Question  # its context is what was told, without dust and matches
    classification: Callable[..., Classification]  # lacks `context`, `answer` and `classified_ms`
    now_mjd: float  # to which filters count ages


class Answered(NamedTuple):
    classification: Classification
    facts: dict[str, Any] | None  # for filters to test; None if they should not
    now_mjd: float = 0.0


@dataclass
class Tracked:
    """An object as stored, and then as changed while its row is locked."""

    id: int
    survey: str
    object_id: str
    told: Context = NO_CONTEXT  # by alerts and users; the sky adds the rest to each answer
    alert_redshift: float | None = None
    has_user_data: bool = False
    has_merged_points: bool = False  # release 0.1.0 put a user's points among the survey's
    revision: int = 0  # the next answer's is one more
    is_new: bool = True  # none of its answers is stored
    newest: AlertIds = field(default_factory=AlertIds)
    stored_class: str | None = None
    cutouts_mjd: float | None = None  # of those in the database
    with_cutouts: Alert | None = None  # the newest of those that it has taken
    stored_context: Context = NO_CONTEXT
    stored_answer: Answer | None = None  # loaded only where a refresh may repeat it
    points: Points = NONE_YET
    stored_points: Points = NONE_YET
    last_part: int = -1  # of the stored light curve
    summary: Summary = field(default_factory=Summary)  # as of the latest answer
    asked: list[Asked] = field(default_factory=list)
    answered: list[Answered] = field(default_factory=list)

    @property
    def key(self) -> tuple[str, str]:
        return self.survey, self.object_id

    @property
    def latest_answer(self) -> Answer:
        return self.answered[-1].classification.answer

    @property
    def latest_context(self) -> Context:
        return self.answered[-1].classification.context

    @property
    def curve(self) -> LightCurve:
        return self.points.curve

    def take(self, alert: Alert, now_mjd: float = 0.0, *, refresh: bool = True) -> None:
        """Ask for an answer as of the alert's time and, if that is in the past, one for now."""
        self.points = self.points.with_alert(alert.curve, alert.withdrawn)
        ids = AlertIds(mjd=alert.mjd, alert_id=alert.alert_id, packet_id=alert.packet_id)
        is_late = ids < self.newest
        self.told = (
            merged(alert.context, self.told) if is_late else merged(self.told, alert.context)
        )
        if alert.context.redshift is not None and not (is_late and self.alert_redshift):
            self.alert_redshift = alert.context.redshift
        self.newest = max(self.newest, ids)
        if alert.cutouts and (self.with_cutouts is None or self.with_cutouts.mjd < alert.mjd):
            self.with_cutouts = alert

        known = self.curve.until(alert.mjd)
        is_current = len(known) == len(self.curve) and alert.mjd >= self.newest.mjd
        self._ask("alert", known, ids, now_mjd, is_current=is_current, sent_ms=alert.sent_ms)
        if refresh and not is_current:
            self.ask_again("refresh", now_mjd)

    def ask_again(self, trigger: Trigger, now_mjd: float = 0.0) -> None:
        last_point = float(self.curve.mjd[-1]) if len(self.curve) else -math.inf
        now = self.newest._replace(mjd=max(self.newest.mjd, last_point))
        self._ask(trigger, self.curve, now, now_mjd, is_current=True)

    def _ask(
        self,
        trigger: Trigger,
        curve: LightCurve,
        as_of: AlertIds,
        now_mjd: float,
        *,
        is_current: bool,
        sent_ms: int | None = None,
    ) -> None:
        self.revision += 1
        classification = partial(
            Classification,
            id=str(uuid.uuid4()),
            survey=self.survey,
            object_id=self.object_id,
            revision=self.revision,
            trigger=trigger,
            is_current=is_current,
            alert_id=as_of.alert_id,
            packet_id=as_of.packet_id,
            mjd=as_of.mjd,
            alert_sent_ms=sent_ms,
        )
        now_mjd = max(now_mjd, self.newest.mjd)
        self.asked.append(Asked(Question(curve, self.told), classification, now_mjd))
