"""What an alert, or a user, does to one object and its answers. There is no SQL or Kafka here."""

import math
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from broker.alerts.alert import Alert, Epoch
from broker.alerts.classification import Classification, Trigger
from broker.alerts.limits import MAX_POINTS_PER_OBJECT, MJD_RANGE
from broker.base.errors import FluxbrokerError
from broker.classifier.answer import Answer
from broker.classifier.model import Question
from broker.context.merging import merged
from broker.context.record import FROM_USER, NO_CONTEXT, Context
from broker.photometry.curve import LightCurve


class TooManyPoints(FluxbrokerError):
    pass


class AlertIds(NamedTuple):
    """Of two alerts, the greater is the newer."""

    mjd: float = 0.0
    alert_id: int = 0
    packet_id: int = 0


class Asked(NamedTuple):
    question: Question  # its context is what was told, without dust and matches
    classification: Callable[..., Classification]  # lacks `context`, `answer` and `classified_ms`


class Answered(NamedTuple):
    classification: Classification
    facts: dict[str, Any] | None  # for filters to test; None if they should not


@dataclass
class Tracked:
    """An object as stored, and then as changed while its row is locked."""

    id: int
    survey: str
    object_id: str
    told: Context = NO_CONTEXT  # by alerts and users; the sky adds the rest to each answer
    has_user_data: bool = False
    revision: int = 0
    newest: AlertIds = field(default_factory=AlertIds)
    stored_class: str | None = None
    curve: LightCurve = field(default_factory=LightCurve.of)
    withdrawn: frozenset[Epoch] = frozenset()
    curve_changed: bool = False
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
    def is_new(self) -> bool:
        """Whether none of its answers has been stored yet."""
        return self.revision == len(self.answered)

    def take(self, alert: Alert) -> None:
        """Ask for an answer as of the alert's time and, if that is in the past, one for now."""
        self.add_photometry(alert.curve, alert.withdrawn)
        ids = AlertIds(mjd=alert.mjd, alert_id=alert.alert_id, packet_id=alert.packet_id)
        is_late = ids < self.newest
        self.told = (
            merged(alert.context, self.told) if is_late else merged(self.told, alert.context)
        )
        self.newest = max(self.newest, ids)

        known = self.curve.until(alert.mjd)
        is_current = len(known) == len(self.curve) and alert.mjd >= self.newest.mjd
        self._ask("alert", known, ids, is_current=is_current, sent_ms=alert.sent_ms)
        if not is_current:
            self.ask_again("refresh")

    def add_photometry(self, curve: LightCurve, withdrawn: frozenset[Epoch] = frozenset()) -> None:
        """A withdrawn epoch stays out for good, even when an older packet brings it again."""
        withdrawn |= self.withdrawn
        whole = self.curve.merged(curve).without(withdrawn)
        if len(whole) + len(withdrawn) > MAX_POINTS_PER_OBJECT:
            raise TooManyPoints(
                f"object {self.object_id} would pass the limit of {MAX_POINTS_PER_OBJECT:,} points"
            )
        self.curve_changed |= whole is not self.curve or withdrawn != self.withdrawn
        self.curve, self.withdrawn = whole, withdrawn

    def add_own_photometry(self, curve: LightCurve) -> None:
        for mjd in (curve.mjd[0], curve.mjd[-1]):
            if not MJD_RANGE[0] <= mjd <= MJD_RANGE[1]:
                raise FluxbrokerError(
                    f"mjd {mjd} is no MJD; from a Julian date, subtract 2400000.5"
                )
        self.add_photometry(curve)
        self.has_user_data = True

    def set_redshift(self, redshift: float, source: str = FROM_USER) -> None:
        """A user's redshift outranks any that an alert brings, now or later."""
        self.told = merged(self.told, Context(redshift=redshift, redshift_source=source))
        self.has_user_data = True

    def ask_again(self, trigger: Trigger) -> None:
        last_point = float(self.curve.mjd[-1]) if len(self.curve) else -math.inf
        now = self.newest._replace(mjd=max(self.newest.mjd, last_point))
        self._ask(trigger, self.curve, now, is_current=True)

    def _ask(
        self,
        trigger: Trigger,
        curve: LightCurve,
        as_of: AlertIds,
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
        self.asked.append(Asked(Question(curve, self.told), classification))
