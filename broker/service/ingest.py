"""Step 2 of a batch: store its photometry, answers and dead letters, all or nothing."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from broker.alerts.received import DeadLetter, Position, Received
from broker.objects.counted import DEAD_LETTERS
from broker.objects.planning import Offer
from broker.objects.repeats import with_an_id
from broker.objects.routing import Router
from broker.service.intake import Intake, places_of
from broker.service.pipeline import Pipeline
from broker.store import clocks, counts, dead_letters, outbox, positions
from broker.store.database import Connection
from broker.store.neighbours import Area, with_neighbours
from broker.store.positions import Reading

log = logging.getLogger(__name__)

NOT_FROM_KAFKA = Reading()


@dataclass
class Outcome:
    totals: Counter[str]
    unanswered: list[DeadLetter]  # messages that could be read, and yet became dead letters
    classify_seconds: float


def ingest(
    connection: Connection,
    batch: Sequence[Received],
    pipeline: Pipeline,
    reading: Reading = NOT_FROM_KAFKA,
    revived: int = 0,
) -> Outcome:
    """Doing this twice with one message stores nothing twice.

    `revived` says how many of the messages have until now counted as dead letters.
    """
    are_first = _first_readings(connection, batch, reading)
    offers = [
        Offer(with_an_id(alert), message, is_first)
        for message, is_first in zip(batch, are_first, strict=True)
        for alert in message.alerts
    ]

    def attempt(area: Area) -> Intake:
        (intake := Intake(connection, pipeline, area, offers)).run()
        return intake

    intake = with_neighbours(connection, places_of(offers), attempt)
    letters = [one.dead_letter for one in batch if one.dead_letter] + intake.unanswered
    totals = intake.totals
    totals[DEAD_LETTERS] = _keep_dead_letters(connection, letters, pipeline.router) - revived
    clocks.advance(connection, intake.ticks)
    counts.add(connection, totals)
    return Outcome(totals, intake.unanswered, intake.classify_seconds)


def _first_readings(
    connection: Connection, batch: Sequence[Received], reading: Reading
) -> list[bool]:
    """For each message: is it new, and not one that Kafka has delivered again after a fault?"""
    places = [message.position for message in batch]
    counted_to = positions.advance(connection, reading, filter(None, places))

    def is_first(place: Position) -> bool:
        before = counted_to[place.topic, place.partition]
        counted_to[place.topic, place.partition] = max(before, place.offset + 1)
        return place.offset >= before

    return [place is None or is_first(place) for place in places]


def _keep_dead_letters(
    connection: Connection, letters: Sequence[DeadLetter], router: Router
) -> int:
    """Returns how many are new."""
    new = dead_letters.add(connection, letters)
    outbox.add(connection, list(map(router.dead_letter, new)))
    if new:
        log.warning("%d dead letters, such as %s: %s", len(new), new[0].source, new[0].cause)
    return len(new)
