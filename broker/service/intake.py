"""Lock the objects of a batch, give each alert to its object once, and answer them all."""

import logging
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from broker.alerts.alert import Alert, Unreadable
from broker.alerts.received import DeadLetter, Received
from broker.base.errors import FluxbrokerError
from broker.objects.ages import Clock
from broker.objects.answering import Answerer
from broker.objects.timing import believable, clock_of
from broker.objects.tracking import Tracked
from broker.service.pipeline import Pipeline
from broker.store import clocks, counts, objects
from broker.store.database import DATABASE_ERRORS, Connection, heartbeat

log = logging.getLogger(__name__)

_NOT_THE_ALERTS_FAULT = FluxbrokerError, MemoryError, *DATABASE_ERRORS


class Intake:
    """`one_by_one` is far slower, but a failure then touches only the alert that causes it."""

    def __init__(self, connection: Connection, pipeline: Pipeline, *, one_by_one: bool) -> None:
        self._connection, self._pipeline, self._one_by_one = connection, pipeline, one_by_one
        self._beat = heartbeat(connection)
        self._answerer = Answerer(
            pipeline.classifier, pipeline.sky, self._beat, for_filters=bool(pipeline.router.filters)
        )
        self.totals: Counter[str] = Counter()
        self.unanswered: list[DeadLetter] = []
        self.advanced: dict[str, Clock] = {}  # by survey
        self.seconds = 0.0

    def run(self, batch: Sequence[Received], are_first: Sequence[bool]) -> None:
        wanted = [alert for message in batch for alert in message.alerts if not alert.skipped]
        keys = {alert.key for alert in wanted}
        peeked: dict[objects.Key, Tracked] = {}
        if not self._one_by_one and objects.are_held(self._connection, keys):
            self._rehearse(wanted, peeked := objects.peek(self._connection, keys))
        self.locked = self._pipeline.lock(self._connection, keys, create=True, peeked=peeked)
        if late := {a.key for a in wanted if a.mjd < self.locked[a.key].newest.mjd}:
            objects.load_answers(self._connection, [self.locked[key] for key in late])
        self._taken = objects.already_answered(self._connection, list(map(self._identity, wanted)))
        self._clocks = clocks.read(self._connection)
        started = time.perf_counter()
        for message, is_first in zip(batch, are_first, strict=True):
            for alert in message.alerts:
                self._beat()
                try:
                    self._offer(alert, is_first)
                except Unreadable as error:
                    self.unanswered.append(message.as_dead_letter(str(error)))
        self._answerer.finish()
        self.totals[counts.CUT_POINTS] = sum(t.points.n_cut for t in self.locked.values())
        self.seconds += time.perf_counter() - started

    def _rehearse(self, alerts: Sequence[Alert], peeked: Mapping[objects.Key, Tracked]) -> None:
        """Fit ahead, and don't wait for another worker. What that changes is fitted again."""
        copies = {key: replace(tracked, asked=[], answered=[]) for key, tracked in peeked.items()}
        started = time.perf_counter()
        self._answerer.remember_answers()
        for alert in alerts:
            copies[alert.key].take(alert, refresh=False)
            self._answerer.add(copies[alert.key])
        self._answerer.finish()
        self.seconds += time.perf_counter() - started

    def _identity(self, alert: Alert) -> tuple[int, int]:
        return self.locked[alert.key].id, alert.alert_id

    def _offer(self, alert: Alert, is_first: bool) -> None:
        if alert.skipped or self._identity(alert) in self._taken:
            self.totals[counts.skipped(alert.skipped or "duplicate")] += is_first
            return
        alert = believable(alert, self.locked[alert.key].newest.mjd)
        clock = self._clocks.get(alert.survey, Clock())
        if self._one_by_one:
            self._answer_alone(alert, clock.now_for(alert))
        else:
            self.locked[alert.key].take(alert, clock.now_for(alert))
            self._answerer.add(self.locked[alert.key])
        if (later := clock_of(alert)) > clock:
            self._clocks[alert.survey] = self.advanced[alert.survey] = later
        self._taken.add(self._identity(alert))
        self.totals[counts.ANSWERED] += 1
        self.totals[counts.DROPPED_POINTS] += alert.n_dropped

    def _answer_alone(self, alert: Alert, now_mjd: float) -> None:
        """On a copy of the object, which a failure leaves behind."""
        tracked = self.locked[alert.key]
        trial = replace(tracked, asked=[], answered=list(tracked.answered))
        try:
            trial.take(alert, now_mjd)
            self._answerer.add(trial)
            self._answerer.finish()
        except _NOT_THE_ALERTS_FAULT:
            raise
        except Exception as error:
            raise Unreadable(f"the classifier failed: {error!r}") from error
        self.locked[alert.key] = trial


def take_in(
    connection: Connection, pipeline: Pipeline, batch: Sequence[Received], are_first: Sequence[bool]
) -> Intake:
    """Nothing is written yet, so after a failure it can start again from what is stored."""
    try:
        (intake := Intake(connection, pipeline, one_by_one=False)).run(batch, are_first)
    except _NOT_THE_ALERTS_FAULT:
        raise
    except Exception:
        log.exception("The classifier failed: answering this batch one alert at a time")
        (intake := Intake(connection, pipeline, one_by_one=True)).run(batch, are_first)
    return intake
