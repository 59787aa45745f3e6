"""Step 2 of a batch: store its photometry, answers and dead letters, all or nothing."""

import logging
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from broker.alerts.received import Received
from broker.classifier.model import Classifier
from broker.objects.routing import Router
from broker.objects.tracking import TooManyPoints, Tracked, answer
from broker.store import counts, dead_letters, objects, outbox
from broker.store.database import Connection, heartbeat

log = logging.getLogger(__name__)

MAX_WAITING_POINTS = 100_000  # each alert that waits for its answer holds a copy of the light curve


@dataclass
class Outcome:
    totals: Counter[str] = field(default_factory=Counter)
    classify_seconds: float = 0.0


def ingest(
    connection: Connection,
    batch: Sequence[Received],
    classifier: Classifier,
    router: Router,
    group: str = "",
    end_offsets: Mapping[counts.Partition, int] = {},
    revived: int = 0,
) -> Outcome:
    """Doing this twice with one message stores nothing twice.

    `revived` says how many of the messages have until now counted as dead letters.
    """
    read = [message.position for message in batch if message.position]
    counted_to = counts.advance(connection, group, read, end_offsets)
    alerts = [alert for message in batch for alert in message.alerts if not alert.skipped]
    locked = objects.lock(connection, {alert.key for alert in alerts}, create=True)
    answered = objects.already_answered(
        connection, [(locked[a.key].id, a.alert_id) for a in alerts]
    )

    outcome, beat, started = Outcome(), heartbeat(connection), time.perf_counter()
    waiting: dict[objects.Key, Tracked] = {}
    held = 0
    for message in batch:
        place = message.position
        is_redelivery = place is not None and place.offset < counted_to[place[:2]]
        if place and not is_redelivery:
            counted_to[place[:2]] = place.offset + 1
        for alert in message.alerts:
            beat()
            reason = alert.skipped
            if reason is None and (pair := (locked[alert.key].id, alert.alert_id)) in answered:
                reason = "duplicate"
            elif reason is None:
                try:
                    locked[alert.key].take(alert)
                    answered.add(pair)
                    waiting[alert.key] = locked[alert.key]
                    held += len(locked[alert.key].curve)
                except TooManyPoints as error:
                    log.warning("Skipped alert %s: %s", alert.alert_id, error)
                    reason = "too_many_points"
            if reason is None:
                outcome.totals[counts.ANSWERED] += 1
                outcome.totals[counts.DROPPED_POINTS] += alert.n_dropped
            elif not is_redelivery:
                outcome.totals[counts.skipped(reason)] += 1
            if held > MAX_WAITING_POINTS:
                answer(waiting.values(), classifier, beat, bool(router.filters))
                waiting, held = {}, 0
    answer(waiting.values(), classifier, beat, bool(router.filters))
    outcome.classify_seconds = time.perf_counter() - started

    letters = dead_letters.add(connection, [m.dead_letter for m in batch if m.dead_letter])
    outbox.add(connection, map(router.dead_letter, letters))
    outcome.totals[counts.DEAD_LETTERS] += len(letters) - revived
    if letters:
        log.warning(
            "%d dead letters, such as %s: %s", len(letters), letters[0].source, letters[0].cause
        )
    outcome.totals.update(objects.save(connection, locked.values(), router))
    counts.add(connection, outcome.totals)
    return outcome
