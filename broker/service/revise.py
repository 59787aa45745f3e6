"""Changes that come from a user and not from the stream. Earlier answers are always kept."""

from collections.abc import Callable, Sequence

from broker.alerts.alert import Unreadable
from broker.alerts.classification import Trigger
from broker.alerts.decode import Decoder
from broker.alerts.received import Received, printable
from broker.classifier.choice import Classifier
from broker.objects.answering import Answerer
from broker.objects.routing import Router
from broker.objects.tracking import Tracked
from broker.service.ingest import ingest
from broker.store import counts, dead_letters, objects, search
from broker.store.database import Database, heartbeat
from broker.store.objects import Key

CHUNK_OBJECTS = 200  # per transaction, so that workers never wait long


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
        locked = objects.lock(connection, set(keys), create=False)
        answerer = Answerer(classifier, heartbeat(connection))
        for tracked in locked.values():
            change(tracked)
            tracked.ask_again(trigger)
            answerer.add(tracked)
        answerer.finish()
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
