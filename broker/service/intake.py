"""Lock the objects of a batch, give each alert to its object once, and answer them all."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress

from broker.alerts.alert import Alert, Unreadable
from broker.alerts.received import DeadLetter, Received
from broker.base.errors import FluxbrokerError
from broker.objects.answering import Answerer
from broker.objects.clock import Clock, Tick
from broker.objects.linking import note_neighbours
from broker.objects.points import SAME_TIME_DAYS
from broker.objects.repeats import Taken, has_stand_in, possible_ids, with_an_id
from broker.objects.taking import Companions, take, take_repeat
from broker.objects.timing import believable
from broker.objects.tracking import Key, Tracked
from broker.service.pipeline import Pipeline
from broker.store import answered, clocks, counts, locking
from broker.store.database import DATABASE_ERRORS, Connection
from broker.store.neighbours import Area
from broker.store.places import Place

log = logging.getLogger(__name__)

_NOT_THE_ALERTS_FAULT = FluxbrokerError, MemoryError, locking.NotHeld, *DATABASE_ERRORS


def places_of(batch: Sequence[Received]) -> dict[Key, set[Place]]:
    """For each id that the batch tells of, the real positions that it gives."""
    places: dict[Key, set[Place]] = {}
    for alert in (alert for message in batch for alert in message.alerts if not alert.skipped):
        for one in (alert, *alert.companions):
            own = places.setdefault(one.key, set())
            if place := one.context.real_position:
                own.add((round(place[0], 4), round(place[1], 4)))  # to 0.4″, so most repeat
    return places


class Intake:
    """`one_by_one` is far slower, but a failure then touches only the alert that causes it."""

    def __init__(self, connection: Connection, pipeline: Pipeline, *, one_by_one: bool) -> None:
        self._connection, self._pipeline, self._one_by_one = connection, pipeline, one_by_one
        self._answerer = Answerer(
            pipeline.classifier, pipeline.sky, for_filters=bool(pipeline.router.filters)
        )
        self.totals: Counter[str] = Counter()
        self.unanswered: list[DeadLetter] = []
        self.ticks: dict[str, list[Tick]] = defaultdict(list)  # that move each survey's clock
        self.seconds = 0.0

    def run(self, area: Area, batch: Sequence[Received], are_first: Sequence[bool]) -> None:
        alerts = [list(map(with_an_id, message.alerts)) for message in batch]
        wanted = [alert for own in alerts for alert in own if not alert.skipped]
        peeked: dict[Key, Tracked] = {}
        if not self._one_by_one and locking.are_held(self._connection, area.keys):
            note_neighbours(peeked := locking.peek(self._connection, area.keys), area.places)
            self._rehearse(wanted, peeked)
        self.locked = self._pipeline.lock(self._connection, area.keys, area.places, peeked)
        note_neighbours(self.locked, area.places)
        self._taken = self._load_earlier(wanted)
        self._clocks = clocks.read(self._connection)
        started = time.perf_counter()
        for message, own, is_first in zip(batch, alerts, are_first, strict=True):
            for alert in own:
                try:
                    self._offer(alert, is_first)
                except Unreadable as error:
                    self.unanswered.append(message.as_dead_letter(str(error)))
        self._answerer.finish()
        self.totals[counts.CUT_POINTS] = sum(t.now.points.n_cut for t in self.locked.values())
        self.seconds += time.perf_counter() - started

    def _rehearse(self, alerts: Sequence[Alert], peeked: Mapping[Key, Tracked]) -> None:
        """Fit ahead, and don't wait for another worker. What that changes is fitted again."""
        started = time.perf_counter()
        self._answerer.remember_answers()
        for alert in alerts:
            take(peeked[alert.key], alert, refresh=False)
            self._answerer.add(peeked[alert.key])
        self._answerer.finish()
        self.seconds += time.perf_counter() - started

    def _load_earlier(self, alerts: Sequence[Alert]) -> Taken:
        """Only an alert that is not its object's newest yet can be a repeat under another id."""
        asked, late, without_id = [], set[Tracked](), set[int]()
        for alert in alerts:
            tracked = self.locked[alert.key]
            if is_late := alert.mjd <= tracked.now.newest.mjd + SAME_TIME_DAYS:
                late.add(tracked)
            may_repeat = is_late or tracked.is_new
            ids = possible_ids(alert) if may_repeat else [alert.alert_id]
            asked += [(tracked.id, alert_id) for alert_id in ids]
            if may_repeat and has_stand_in(alert):
                without_id.add(tracked.id)
        if late:
            locking.load_answers(self._connection, late)
        return Taken(
            answered.among(self._connection, asked), answered.times(self._connection, without_id)
        )

    def _offer(self, alert: Alert, is_first: bool) -> None:
        if alert.skipped:
            self.totals[counts.skipped(alert.skipped)] += is_first
            return
        tracked = self.locked[alert.key]
        if self._taken.has(tracked.id, alert):
            self.totals[counts.skipped("duplicate")] += is_first
            if (
                tracked.now.newest.mjd
            ):  # else it has been pruned, and a repeat must not bring it back
                with suppress(Unreadable):
                    self._give(tracked, alert, is_repeat=True)
            return
        alert = self._give(tracked, alert, is_repeat=False)
        self._note_time(alert)
        self._taken.add(tracked.id, alert)
        self.totals[counts.ANSWERED] += 1
        self.totals[counts.DROPPED_POINTS] += alert.n_dropped

    def _give(self, tracked: Tracked, alert: Alert, *, is_repeat: bool) -> Alert:
        """Returns the alert as far as it was believed."""
        alert, companions = believable(alert, tracked.now.newest.mjd), self._companions(alert)
        told_of = [tracked, *(one for one, _ in companions)]
        concerned = [i for one in told_of for i in one.ids]  # the alert may part them
        now_mjd = max(self._clocks.get(one.survey, Clock()).now_for(alert) for one in tracked.ids)
        with self._alone(concerned) if self._one_by_one else nullcontext():
            (take_repeat if is_repeat else take)(tracked, alert, now_mjd, companions)
            for one in concerned:
                self._answerer.add(one)
        for _, companion in companions:
            if companion.survey not in self._clocks:
                self._note_time(companion)
        return alert

    def _companions(self, alert: Alert) -> Companions:
        found = []
        for companion in alert.companions:
            tracked = self.locked[companion.key]
            with suppress(Unreadable):  # its date is no reason to refuse the alert
                found.append((tracked, believable(companion, tracked.now.newest.mjd)))
        return found

    def _note_time(self, alert: Alert) -> None:
        clock, tick = self._clocks.get(alert.survey, Clock()), Tick.of(alert)
        if (later := clock.after(tick)) is not clock:
            self._clocks[alert.survey] = later
            self.ticks[alert.survey].append(tick)

    @contextmanager
    def _alone(self, concerned: Sequence[Tracked]) -> Iterator[None]:
        """Answer at once what is asked within this. A failure leaves each id as it was."""
        reached = {i for one in concerned for near in (one, *one.nearby) for i in near.ids}
        before = [(one, one.now, one.others, one.waiting.copy()) for one in reached]
        try:
            yield
            self._answerer.finish()
        except _NOT_THE_ALERTS_FAULT:
            raise
        except Exception as error:
            for one, now, others, waiting in before:
                one.now, one.others, one.waiting = now, others, waiting
            raise Unreadable(f"the classifier failed: {error!r}") from error


def take_in(
    connection: Connection,
    pipeline: Pipeline,
    area: Area,
    batch: Sequence[Received],
    are_first: Sequence[bool],
) -> Intake:
    """Nothing is written yet, so after a failure it can start again from what is stored."""
    try:
        (intake := Intake(connection, pipeline, one_by_one=False)).run(area, batch, are_first)
    except _NOT_THE_ALERTS_FAULT:
        raise
    except Exception:
        log.exception("The classifier failed: answering this batch one alert at a time")
        (intake := Intake(connection, pipeline, one_by_one=True)).run(area, batch, are_first)
    return intake
