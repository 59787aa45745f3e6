"""Changes that come from a user and not from the stream. Earlier answers are always kept."""

from collections import Counter
from collections.abc import Callable, Sequence

from broker.alerts.alert import Unreadable
from broker.alerts.classification import Trigger
from broker.alerts.received import Received, printable
from broker.objects import linking
from broker.objects.answering import Answered
from broker.objects.asking import ask_current
from broker.objects.tracking import Key, Tracked, working_copies
from broker.service.ingest import ingest
from broker.service.pipeline import Pipeline
from broker.store import clocks, counts, dead_letters, locking, migrate, objects
from broker.store.neighbours import Area, with_neighbours

CHUNK_OBJECTS = 200  # per transaction, so that workers never wait long


def revise(
    pipeline: Pipeline,
    keys: Sequence[Key],
    trigger: Trigger,
    change: Callable[[Tracked], None] = lambda _: None,
    *,
    dry_run: bool = False,
) -> list[Answered]:
    """Change each of these objects, classify it again, and queue the answer for publishing."""

    def change_each(found: Sequence[Tracked]) -> None:
        for tracked in found:
            change(tracked)

    return revise_together(pipeline, keys, trigger, change_each, dry_run=dry_run)


def revise_together(
    pipeline: Pipeline,
    keys: Sequence[Key],
    trigger: Trigger,
    change: Callable[[Sequence[Tracked]], None],
    *,
    dry_run: bool = False,
) -> list[Answered]:
    """`change` gets those of the ids that are stored, in their order. Returns their answers."""

    def attempt(area: Area) -> tuple[list[Answered], Counter[str]]:
        locked = working_copies(pipeline.lock(connection, area.keys))
        found = [locked[key] for key in dict.fromkeys(keys) if key in locked]
        touched = dict.fromkeys(one for tracked in found for one in tracked.ids)
        linking.note_neighbours(locked, {})
        change(found)
        for tracked in touched:
            linking.relink(tracked)
        times = clocks.read(connection)
        now_mjds = {
            one: max(times[other.survey].mjd for other in one.ids)
            for tracked in touched
            for one in tracked.ids
        }
        answers = pipeline.answerer(connection).answer(ask_current(now_mjds, trigger))
        by_id = {one.tracked: one for one in answers}
        totals = objects.save(connection, answers, pipeline.router)
        return [by_id[tracked] for tracked in found], totals

    with pipeline.database.writing() as connection:
        found, totals = with_neighbours(connection, locking.places_of(connection, keys), attempt)
        counts.add(connection, totals)
        if dry_run:
            connection.rollback()
    return found


def finish_upgrade(pipeline: Pipeline) -> int:
    """Answer again what migrations have changed, or may relink. Returns how many ids that is."""
    count = 0
    while chunk := migrate.to_revise(pipeline.database, CHUNK_OBJECTS):
        count += len(revise(pipeline, list(chunk.values()), "reclassify"))
        migrate.note_revised(pipeline.database, chunk)
    return count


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
