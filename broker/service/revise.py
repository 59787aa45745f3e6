"""Changes that come from a user and not from the stream. Earlier answers are always kept."""

from collections.abc import Callable, Sequence

from broker.alerts.alert import Unreadable
from broker.alerts.classification import Trigger
from broker.alerts.received import Received, printable
from broker.objects.answering import Answerer
from broker.objects.tracking import Tracked
from broker.service.ingest import ingest
from broker.service.pipeline import Pipeline
from broker.store import clocks, counts, dead_letters, objects
from broker.store.database import heartbeat
from broker.store.objects import Key

CHUNK_OBJECTS = 200  # per transaction, so that workers never wait long


def revise(
    pipeline: Pipeline,
    keys: Sequence[Key],
    trigger: Trigger,
    change: Callable[[Tracked], None] = lambda _: None,
    *,
    dry_run: bool = False,
) -> list[Tracked]:
    """Change each of these objects, classify it again, and queue the answer for publishing."""
    with pipeline.database.writing() as connection:
        locked = pipeline.lock(connection, set(keys), create=False)
        answerer = Answerer(pipeline.classifier, pipeline.sky, heartbeat(connection))
        newest = clocks.read(connection)
        for tracked in locked.values():
            change(tracked)
            tracked.ask_again(trigger, newest[tracked.survey].mjd)
            answerer.add(tracked)
        answerer.finish()
        if not dry_run:
            counts.add(connection, objects.save(connection, locked.values(), pipeline.router))
    return list(locked.values())


def retry(pipeline: Pipeline, letter_id: str) -> str | None:
    """Put a dead letter through the pipeline. Returns why not, if it still cannot be read."""
    with pipeline.database.writing() as connection:
        letter = dead_letters.hold(connection, letter_id)
        if letter is None:
            return "there is no such dead letter"
        try:
            alerts = pipeline.decoder.decode(letter.payload, letter.topic)
        except Unreadable as error:
            dead_letters.restate(connection, letter_id, cause := printable(str(error)))
            return cause
        dead_letters.remove(connection, letter_id)
        message = Received(alerts, data=letter.payload, source=letter.source, topic=letter.topic)
        outcome = ingest(connection, [message], pipeline, revived=1)
    return outcome.unanswered[0].cause if outcome.unanswered else None
