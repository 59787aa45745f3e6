"""What a worker does now and then, between batches."""

import logging
import math
import time
import uuid
from contextlib import suppress

from broker.base.errors import Outage
from broker.service.pipeline import Pipeline
from broker.store import outbox, refused, unclaimed, workers
from broker.stream.source import KafkaSource
from broker.stream.tally import Tally

log = logging.getLogger(__name__)

EVERY_SECONDS = 10.0
RETRY_SECONDS = 2.0  # at a stretch, for each topic
PATIENCE = 10  # a retry that fails slowly is repeated only after this many times as long


class Upkeep:
    def __init__(
        self, pipeline: Pipeline, send: outbox.Send | None, tally: Tally, source: KafkaSource
    ) -> None:
        self._source = source
        self._pipeline, self._send, self._tally = pipeline, send, tally
        self._name = uuid.uuid4().hex
        self._check_in_at = self._retry_at = -math.inf

    def do_what_is_due(self) -> None:
        with suppress(Outage):  # the next batch meets it too, and waits it out
            if self._send and time.monotonic() >= self._retry_at:
                self._retry_refused(self._send)
            if time.monotonic() >= self._check_in_at:
                self._check_in()

    def _retry_refused(self, send: outbox.Send) -> None:
        database, started = self._pipeline.database, time.monotonic()
        self._retry_at = started + EVERY_SECONDS
        with database.reading() as connection:
            topics = refused.by_topic(connection)
        sent = sum(outbox.retry(database, send, topic, RETRY_SECONDS) for topic in topics)
        self._tally.published += sent
        wait = 0.0 if sent else max(EVERY_SECONDS, PATIENCE * (time.monotonic() - started))
        self._retry_at = started + wait

    def _check_in(self) -> None:
        self._check_in_at = time.monotonic() + EVERY_SECONDS
        if self._send:
            unclaimed.note_output(self._pipeline.database)
        with self._pipeline.database.writing() as connection:
            workers.check_in(connection, self._name, self._pipeline.setup, self._source.paused)
            setups = workers.setups(connection)
        if len(setups) > self._tally.n_setups:
            log.warning(
                "Workers differ, so an answer depends on which one makes it: %s", "; ".join(setups)
            )
        self._tally.n_setups = len(setups)

    def close(self) -> None:
        with suppress(Outage), self._pipeline.database.writing() as connection:
            workers.check_out(connection, self._name)
