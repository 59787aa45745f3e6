"""Changes that come from a user and not from the stream. Earlier answers are always kept."""

from collections.abc import Callable, Iterator, Sequence

import sqlalchemy as sa

from broker.alerts.alert import Unreadable
from broker.alerts.classification import Trigger
from broker.alerts.decode import Decoder
from broker.alerts.received import Received, printable
from broker.classifier.model import Classifier
from broker.objects.routing import Router
from broker.objects.tracking import Tracked, answer
from broker.service.ingest import ingest
from broker.store import counts, dead_letters, objects, search, tables
from broker.store.database import Database, heartbeat
from broker.store.objects import Key

CHUNK_OBJECTS = 200  # per transaction, so that workers never wait long


def all_keys(database: Database) -> Iterator[list[Key]]:
    c, last = tables.objects.c, 0
    while True:
        query = sa.select(c.id, c.survey, c.object_id).where(c.id > last).order_by(c.id)
        with database.reading() as connection:
            rows = connection.execute(query.limit(CHUNK_OBJECTS)).all()
        if not rows:
            return
        last = rows[-1].id
        yield [(row.survey, row.object_id) for row in rows]


def revise(
    database: Database,
    keys: Sequence[Key],
    classifier: Classifier,
    router: Router,
    trigger: Trigger,
    change: Callable[[Tracked], None] = lambda _: None,
) -> list[Tracked]:
    """Change each of these objects, classify it again, and queue the answer for publishing."""
    with database.writing() as connection:
        locked, beat = objects.lock(connection, set(keys), create=False), heartbeat(connection)
        for tracked in locked.values():
            change(tracked)
            tracked.ask_again(trigger)
        answer(locked.values(), classifier, beat)
        now = search.survey_time(connection)
        counts.add(connection, objects.save(connection, locked.values(), router, now))
    return list(locked.values())


def retry(
    database: Database, letter_id: str, decoder: Decoder, classifier: Classifier, router: Router
) -> str | None:
    """Put a dead letter through the pipeline. Returns why not, if it still cannot be read."""
    with database.writing() as connection:
        letter = dead_letters.hold(connection, letter_id)
        if letter is None:
            return "there is no such dead letter"
        try:
            alerts = decoder.decode(letter.payload, letter.topic)
        except Unreadable as error:
            dead_letters.restate(connection, letter_id, cause := printable(str(error)))
            return cause
        dead_letters.remove(connection, letter_id)
        ingest(connection, [Received(alerts)], classifier, router, revived=1)
    return None
