"""Step 2 of a batch: store its photometry, answers and dead letters, all or nothing."""

import logging
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from broker.alerts.alert import Alert
from broker.alerts.received import Position, Received
from broker.classifier.choice import Classifier
from broker.context.sky import Sky
from broker.objects.answering import Answerer
from broker.objects.routing import Router
from broker.store import counts, dead_letters, objects, outbox
from broker.store.database import Connection, heartbeat

log = logging.getLogger(__name__)


@dataclass
class Outcome:
    totals: Counter[str] = field(default_factory=Counter)
    classify_seconds: float = 0.0


def ingest(
    connection: Connection,
    batch: Sequence[Received],
    classifier: Classifier,
    sky: Sky,
    router: Router,
    group: str = "",
    end_offsets: Mapping[counts.Partition, int] = {},
    revived: int = 0,
) -> Outcome:
    """Doing this twice with one message stores nothing twice.

    `revived` says how many of the messages have until now counted as dead letters.
    """
    are_first = _first_readings(connection, batch, group, end_offsets)
    intake = _Intake(connection, [alert for message in batch for alert in message.alerts])
    beat, started = heartbeat(connection), time.perf_counter()
    answerer = Answerer(classifier, sky, beat, for_filters=bool(router.filters))
    totals = Counter({counts.DEAD_LETTERS: -revived})
    for message, is_first in zip(batch, are_first, strict=True):
        for alert in message.alerts:
            beat()
            if (why_not := intake.take(alert)) is None:
                answerer.add(intake.locked[alert.key])
                totals[counts.ANSWERED] += 1
                totals[counts.DROPPED_POINTS] += alert.n_dropped
            elif is_first:
                totals[counts.skipped(why_not)] += 1
    answerer.finish()
    totals[counts.CUT_POINTS] += sum(tracked.points.n_cut for tracked in intake.locked.values())
    classify_seconds = time.perf_counter() - started

    totals[counts.DEAD_LETTERS] += _keep_dead_letters(connection, batch, router)
    totals.update(objects.save(connection, intake.locked.values(), router))
    counts.add(connection, totals)
    return Outcome(totals, classify_seconds)


def _first_readings(
    connection: Connection,
    batch: Sequence[Received],
    group: str,
    end_offsets: Mapping[counts.Partition, int],
) -> list[bool]:
    """For each message: is it new, and not one that Kafka has delivered again after a fault?"""
    places = [message.position for message in batch]
    counted_to = counts.advance(connection, group, filter(None, places), end_offsets)

    def is_first(place: Position) -> bool:
        before = counted_to[place.topic, place.partition]
        counted_to[place.topic, place.partition] = max(before, place.offset + 1)
        return place.offset >= before

    return [place is None or is_first(place) for place in places]


class _Intake:
    """Locks the objects of a batch, and gives each alert to its object once."""

    def __init__(self, connection: Connection, alerts: Sequence[Alert]) -> None:
        wanted = [alert for alert in alerts if not alert.skipped]
        self.locked = objects.lock(connection, {alert.key for alert in wanted}, create=True)
        self._taken = objects.already_answered(connection, list(map(self._identity, wanted)))

    def _identity(self, alert: Alert) -> tuple[int, int]:
        return self.locked[alert.key].id, alert.alert_id

    def take(self, alert: Alert) -> str | None:
        """Returns the reason, if the alert is skipped."""
        if alert.skipped:
            return alert.skipped
        if (identity := self._identity(alert)) in self._taken:
            return "duplicate"
        self.locked[alert.key].take(alert)
        self._taken.add(identity)
        return None


def _keep_dead_letters(connection: Connection, batch: Sequence[Received], router: Router) -> int:
    """Returns how many are new."""
    new = dead_letters.add(connection, [m.dead_letter for m in batch if m.dead_letter])
    outbox.add(connection, map(router.dead_letter, new))
    if new:
        log.warning("%d dead letters, such as %s: %s", len(new), new[0].source, new[0].cause)
    return len(new)
