"""What an alert, or a user, does to one object and its answers. There is no SQL or Kafka here."""

import math
import time
import uuid
from dataclasses import dataclass, field

from broker.alerts.alert import Alert, Epoch
from broker.alerts.classification import Classification, Trigger
from broker.alerts.limits import MAX_POINTS_PER_OBJECT, MJD_RANGE
from broker.classifier.answer import Answer
from broker.classifier.model import Classifier
from broker.errors import FluxbrokerError
from broker.photometry.curve import LightCurve
from broker.photometry.summary import Summary


class TooManyPoints(FluxbrokerError):
    pass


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
    answers: list[tuple[Classification, Summary | None]] = field(default_factory=list)

    def take(self, alert: Alert, classifier: Classifier) -> None:
        """Answer the alert as of its own time. If that is in the past, answer again for now."""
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
        self._record("alert", classifier.classify(known, self.redshift), is_current, alert)
        if not is_current:
            self.answer_again("refresh", classifier)

    def add_photometry(self, curve: LightCurve, withdrawn: frozenset[Epoch] = frozenset()) -> None:
        """A withdrawn epoch stays out for good, even when an older packet brings it again."""
        withdrawn |= self.withdrawn
        merged = self.curve.merged(curve).without(withdrawn)
        if len(merged) + len(withdrawn) > MAX_POINTS_PER_OBJECT:
            raise TooManyPoints(
                f"object {self.object_id} would pass the limit of {MAX_POINTS_PER_OBJECT:,} points"
            )
        self.curve, self.withdrawn, self.curve_changed = merged, withdrawn, True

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

    def answer_again(self, trigger: Trigger, classifier: Classifier) -> None:
        self._record(trigger, classifier.classify(self.curve, self.redshift), True)

    def _record(
        self, trigger: Trigger, answer: Answer, is_current: bool, alert: Alert | None = None
    ) -> None:
        self.revision += 1
        last_point = float(self.curve.mjd[-1]) if len(self.curve) else -math.inf
        classification = Classification(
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
            answer,
            alert.sent_ms if alert else None,
            time.time_ns() // 1_000_000,
        )
        self.answers.append((classification, Summary.of(self.curve) if is_current else None))
