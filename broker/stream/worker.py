"""The consumer: one batch after another, in the order that loses nothing."""

import gc
import logging
import random
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol, TypeVar

from broker.alerts.received import Opened, Position, Received, open_message, read_all
from broker.base.errors import Outage
from broker.service.ingest import ingest
from broker.service.pipeline import Pipeline
from broker.store import outbox, restores, unclaimed
from broker.store.positions import OffsetRange, Partition, Reading, WentBack
from broker.stream.floods import Floodgate
from broker.stream.order import in_time_order
from broker.stream.source import Raw
from broker.stream.tally import Tally

log = logging.getLogger(__name__)

IDLE_SECONDS = 0.5
MAX_BATCH_BYTES = 64 * 2**20
GROUP_BYTES = 8 * 2**20  # so few messages' points stay in the processor's cache
BACKOFF_SECONDS = (0.25, 15.0)

T = TypeVar("T")


class MessageSource(Protocol):
    def poll(self, timeout: float) -> Raw | None: ...

    def postpone(self, position: Position) -> None: ...

    def offset_ranges(self) -> dict[Partition, OffsetRange]: ...

    def start_again(self) -> None: ...

    def commit(self) -> None: ...


class Abandoned(Exception):
    """Told to stop during an outage. The batch is uncommitted, so it will come again."""


class Worker:
    def __init__(
        self,
        pipeline: Pipeline,
        source: MessageSource,
        send: outbox.Send | None,
        *,
        patient: bool = True,
    ) -> None:
        """Without `send`, answers wait in the database. A patient worker waits out any outage."""
        self.pipeline, self._source, self.send, self._patient = pipeline, source, send, patient
        self.stop = threading.Event()
        self.tally, self._floodgate = Tally(), Floodgate()

    def run(self, after_batch: Callable[[int], None] = lambda _: None) -> None:
        """Until `stop` is set. `after_batch` gets the number of messages, which may be 0."""
        try:
            while not self.stop.is_set():
                after_batch(self.step())
        except Abandoned:
            log.warning("Stopped during an outage: the unfinished batch will be read again")

    def step(self) -> int:
        # Linked ids refer to each other, and through their points hold a whole batch's arrays.
        gc.collect(generation=1)
        batch = self._read()
        self._retry("store", lambda: self._store(batch))
        self._retry("publish", self._publish)
        self.tally.timed("commit", self._source.commit)
        self.tally.note_batch(len(batch))
        return len(batch)

    def _read(self) -> list[Received]:
        """Wait for one message, then take only what has already arrived."""
        batch: list[Received] = []
        for group in self._arrivals():
            read = self.tally.timed("decode", partial(read_all, group))
            letters = (m.dead_letter for m, one in zip(read, group, strict=True) if one.packets)
            self._floodgate.note_unanswered(filter(None, letters))
            batch += read
        return in_time_order(batch)

    def _arrivals(self) -> Iterator[list[Opened]]:
        """A batch's messages, in groups that are to be decoded together."""
        group, count, size, size_before = list[Opened](), 0, 0, 0
        most = self._floodgate.batch_size(self.pipeline.settings.batch_size)
        while count < most and size < MAX_BATCH_BYTES:
            stage, wait = ("poll", 0.0) if count else ("idle", IDLE_SECONDS)
            if (raw := self._retry(stage, partial(self._source.poll, wait))) is None:
                break
            opened = self._retry("decode", partial(open_message, self.pipeline.decoder, *raw))
            if opened.message.position and not self._floodgate.admits(opened.message):
                self._source.postpone(opened.message.position)
                continue
            group.append(opened)
            count, size = count + 1, size + opened.n_bytes
            if size > size_before + GROUP_BYTES:
                yield group
                group, size_before = [], size
        yield group

    def _store(self, batch: list[Received]) -> None:
        reading = Reading(self.pipeline.settings.group, self._source.offset_ranges())
        if not batch and not reading.offset_ranges:
            return
        try:
            with self.pipeline.database.writing() as connection:
                outcome = ingest(connection, batch, self.pipeline, reading)
        except WentBack:
            log.warning("The database has gone back in time: reading again what it lacks")
            with self.pipeline.database.writing() as connection:
                restores.note_restored(connection)
            self._source.start_again()
            return
        self.tally.note_stored(outcome)
        self._floodgate.note_unanswered(outcome.unanswered)

    def _publish(self) -> None:
        if self.send is None:
            unclaimed.discard_oldest(self.pipeline.database)
        else:
            self.tally.published += outbox.publish(self.pipeline.database, self.send)

    def _retry(self, stage: str, attempt: Callable[[], T]) -> T:
        delay = BACKOFF_SECONDS[0]
        while True:
            try:
                result = self.tally.timed(stage, attempt)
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
