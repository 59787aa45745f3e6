"""The consumer: one batch after another, in the order that loses nothing."""

import logging
import random
import threading
import time
from collections.abc import Callable, Iterable
from typing import Protocol, TypeVar

from broker.alerts.received import Position, Received, receive
from broker.base.errors import Outage
from broker.service.ingest import ingest
from broker.service.pipeline import Pipeline
from broker.store import outbox
from broker.stream.source import Raw
from broker.stream.tally import Tally

log = logging.getLogger(__name__)

IDLE_SECONDS = 0.5
MAX_BATCH_BYTES = 32 * 2**20
BACKOFF_SECONDS = (0.25, 15.0)

T = TypeVar("T")


class Source(Protocol):
    def poll(self, timeout: float) -> Raw | None: ...

    def end_offsets(self, read: Iterable[Position]) -> dict[tuple[str, int], int]: ...

    def commit(self) -> None: ...


class Abandoned(Exception):
    """Told to stop during an outage. The batch is uncommitted, so it will come again."""


class Worker:
    def __init__(
        self, pipeline: Pipeline, source: Source, send: outbox.Send | None, *, patient: bool = True
    ) -> None:
        """Without `send`, answers wait in the database. A patient worker waits out any outage."""
        self.pipeline, self._source, self._send, self._patient = pipeline, source, send, patient
        self.stop = threading.Event()
        self.tally = Tally()

    def run(self, after_batch: Callable[[int], None] = lambda _: None) -> None:
        """Until `stop` is set. `after_batch` gets the number of messages, which may be 0."""
        try:
            while not self.stop.is_set():
                after_batch(self.step())
        except Abandoned:
            log.warning("Stopped during an outage: the unfinished batch will be read again")

    def step(self) -> int:
        batch = self._read()
        if batch:
            self._persist("store", lambda: self._store(batch))
        self._persist("publish", self._publish)
        with self.tally.timing("commit"):
            self._source.commit()
        self.tally.note_batch(len(batch))
        return len(batch)

    def _read(self) -> list[Received]:
        """Wait for one message, then take only what has already arrived."""
        batch: list[Received] = []
        size, decoder = 0, self.pipeline.decoder
        while len(batch) < self.pipeline.settings.batch_size and size < MAX_BATCH_BYTES:
            with self.tally.timing("poll" if batch else "idle"):
                raw = self._source.poll(0 if batch else IDLE_SECONDS)
            if raw is None:
                break
            batch.append(self._persist("decode", lambda: receive(decoder, *raw)))  # noqa: B023
            size += batch[-1].n_bytes
        return batch

    def _store(self, batch: list[Received]) -> None:
        read = [message.position for message in batch if message.position]
        p, ends = self.pipeline, self._source.end_offsets(read)
        with p.database.writing() as connection:
            outcome = ingest(
                connection, batch, p.classifier, p.sky, p.router, p.settings.group, ends
            )
        self.tally.note_stored(outcome)

    def _publish(self) -> None:
        if self._send is None:
            return
        try:
            self.tally.published += outbox.publish(self.pipeline.database, self._send)
            self.tally.unsent = 0
        except Outage:
            with self.pipeline.database.reading() as connection:
                self.tally.unsent = outbox.count(connection)
            raise

    def _persist(self, stage: str, attempt: Callable[[], T]) -> T:
        delay = BACKOFF_SECONDS[0]
        while True:
            try:
                with self.tally.timing(stage):
                    result = attempt()
            except Outage as error:
                if not self._patient:
                    raise
                log.warning("%s; trying again in about %.2g s", error, delay)
                self.tally.outage, self.tally.alive_at = stage, time.monotonic()
                if self.stop.wait(delay * random.uniform(0.7, 1.3)):
                    raise Abandoned from None
                delay = min(2 * delay, BACKOFF_SECONDS[1])
            else:
                if self.tally.outage:
                    log.info("The outage is over")
                    self.tally.outage = None
                return result
