"""Lock the objects of a batch, plan what its alerts do to them, answer, and save."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from broker.alerts.received import DeadLetter
from broker.base.errors import FluxbrokerError
from broker.objects.answering import Answered
from broker.objects.clock import Tick
from broker.objects.planning import Offer, Past, Plan
from broker.objects.tracking import Key, Stored
from broker.service.pipeline import Pipeline
from broker.store import answered, clocks, locking, objects
from broker.store.database import DATABASE_ERRORS, Connection
from broker.store.neighbours import Area
from broker.store.places import Place

log = logging.getLogger(__name__)

_NOT_THE_ALERTS_FAULT = FluxbrokerError, MemoryError, *DATABASE_ERRORS


def places_of(offers: Sequence[Offer]) -> dict[Key, set[Place]]:
    """For each id that the batch tells of, the real positions that it gives."""
    places: dict[Key, set[Place]] = {}
    for alert in (offer.alert for offer in offers if not offer.alert.skipped):
        for one in (alert, *alert.companions):
            own = places.setdefault(one.key, set())
            if place := one.context.real_position:
                own.add((round(place[0], 4), round(place[1], 4)))  # to 0.4″, so most repeat
    return places


class _Failure(Exception):
    """Some alert has made the planner or the classifier fail."""


class Intake:
    """Gives a batch's alerts to their objects. Its attributes then say what became of them."""

    def __init__(
        self, connection: Connection, pipeline: Pipeline, area: Area, offers: Sequence[Offer]
    ) -> None:
        self._connection, self._pipeline, self._area = connection, pipeline, area
        self._offers, self._answerer = offers, pipeline.answerer(connection)
        self._topic = next((o.message.position.topic for o in offers if o.message.position), None)
        self.totals: Counter[str] = Counter()
        self.unanswered: list[DeadLetter] = []
        self.ticks: dict[str, list[Tick]] = defaultdict(list)  # that move each survey's clock
        self.classify_seconds = 0.0

    def run(self) -> None:
        if locking.are_held(self._connection, self._area.keys):
            self._rehearse()
        self._unused = {one.id for one in self._past.objects.values() if one.is_new}
        self._take(self._offers)
        objects.remove(self._connection, self._unused)

    def _rehearse(self) -> None:
        """Fit while another worker holds some objects. Only what it changes is fitted again."""
        self._answerer.remember_answers()
        with suppress(_Failure):
            self._answer(
                self._past_of(locking.peek(self._connection, self._area.keys)), self._offers
            )

    @cached_property
    def _past(self) -> Past:
        """The first use locks the objects."""
        area = self._area
        return self._past_of(self._pipeline.lock(self._connection, area.keys, area.places))

    def _past_of(self, stored: Mapping[Key, Stored]) -> Past:
        alerts = [offer.alert for offer in self._offers if not offer.alert.skipped]
        earlier = answered.before(self._connection, stored, alerts)
        return Past(stored, clocks.read(self._connection), earlier)

    def _take(self, offers: Sequence[Offer]) -> None:
        """A failure has changed nothing, so halving the batch finds the alert that causes it."""
        try:
            plan, answers = self._answer(self._past, offers)
        except _Failure as failure:
            if len(offers) == 1:
                log.error("The classifier failed on %s", offers[0].message.source, exc_info=True)
                self.unanswered.append(offers[0].message.as_dead_letter(str(failure)))
            else:
                self._take(offers[: len(offers) // 2])
                self._take(offers[len(offers) // 2 :])
            return
        router, with_cutouts = self._pipeline.router, plan.with_cutouts
        self.totals.update(
            objects.save(self._connection, answers, router, with_cutouts, self._topic)
        )
        self.totals.update(plan.totals)
        self.unanswered += plan.refused
        for survey, ticks in plan.ticks.items():
            self.ticks[survey] += ticks
        self._unused.difference_update(one.tracked.id for one in answers)
        del self._past  # it is out of date

    def _answer(self, past: Past, offers: Sequence[Offer]) -> tuple[Plan, list[Answered]]:
        started, plan = time.perf_counter(), Plan(past, self._area.places)
        try:
            return plan, self._answerer.answer(plan.questions(offers))
        except _NOT_THE_ALERTS_FAULT:
            raise
        except Exception as error:
            raise _Failure(f"the classifier failed: {error!r}") from error
        finally:
            self.classify_seconds += time.perf_counter() - started
