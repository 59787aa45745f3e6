"""Put a worker together from the settings, and run it on a stream or on files."""

import gc
import logging
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from broker.alerts.files import read_packets
from broker.alerts.received import Position
from broker.base.errors import FluxbrokerError, Outage
from broker.base.signals import stopping_on_signals
from broker.objects.routing import DEAD_LETTERS, OUTPUT
from broker.service.pipeline import Pipeline
from broker.service.settings import Settings
from broker.store import outbox
from broker.store.database import STALL_SECONDS
from broker.stream.cluster import Cluster
from broker.stream.publisher import Publisher
from broker.stream.source import KafkaSource, Raw, progress
from broker.stream.tally import Tally
from broker.stream.worker import Worker

log = logging.getLogger(__name__)

REPORT_SECONDS = 30.0


def sender(settings: Settings) -> outbox.Send:
    cluster = Cluster.of(settings, output=True)
    cluster.create_topics(settings.output_topics)
    aliases = {OUTPUT: settings.output_topic, DEAD_LETTERS: settings.dead_letter_topic}
    return Publisher(cluster, aliases).send


def sender_if_any(settings: Settings) -> outbox.Send | None:
    return sender(settings) if settings.kafka or settings.output_kafka else None


@contextmanager
def stream_worker(settings: Settings) -> Iterator[tuple[Worker, KafkaSource]]:
    """Fails at once if a service is unreachable. Once running, the worker waits outages out."""
    stall = min(STALL_SECONDS, Cluster.of(settings).poll_limit_seconds)
    pipeline = Pipeline(settings, create=True, stall_seconds=stall)
    with closing(pipeline.database):
        send = sender(settings)
        pipeline.prepare()
        gc.freeze()  # the libraries' many objects need not be searched for cycles in every batch
        with closing(KafkaSource(settings)) as source:
            yield Worker(pipeline, source, send), source


def consume_stream(settings: Settings, *, until_idle: bool = False) -> Tally:
    # Until the worker runs there is no batch to finish.
    with stopping_on_signals(sys.exit), stream_worker(settings) as (worker, source):
        if settings.metrics_port:
            from broker.stream import monitor

            monitor.serve(worker.tally, source, settings.metrics_host, settings.metrics_port)
        reported, n_reported = time.monotonic(), 0

        def after_batch(size: int) -> None:
            nonlocal reported, n_reported
            elapsed, new = time.monotonic() - reported, worker.tally.messages - n_reported
            if elapsed > REPORT_SECONDS:
                if new:
                    log.info("%d messages, %.0f a second; lag %d", new, new / elapsed, source.lag)
                reported, n_reported = reported + elapsed, n_reported + new
            if until_idle and not size and _caught_up(settings):
                worker.stop.set()

        with stopping_on_signals(worker.stop.set):
            log.info("Reading %s as group %s", ", ".join(settings.topics), settings.group)
            worker.run(after_batch)
    return worker.tally


def _caught_up(settings: Settings) -> bool:
    try:
        return all(p.next_offset >= p.end_offset for p in progress(settings))
    except Outage:
        return False


class _FileSource:
    def __init__(self, paths: Iterable[Path]) -> None:
        self._packets = read_packets(paths)
        self.error: FluxbrokerError | None = None

    def poll(self, timeout: float) -> Raw | None:
        try:
            name, data = next(self._packets)
        except StopIteration:
            return None
        except FluxbrokerError as error:  # what was read before it is still stored
            self.error = error
            return None
        return Raw(data, name)

    def end_offsets(self, read: Iterable[Position]) -> dict[tuple[str, int], int]:
        return {}

    def commit(self) -> None:
        """Files have no offsets: reading one again stores nothing new."""


def consume_files(settings: Settings, paths: Iterable[Path]) -> Tally:
    pipeline, source = Pipeline(settings, create=True), _FileSource(paths)
    with closing(pipeline.database):
        worker = Worker(pipeline, source, sender_if_any(settings), patient=False)
        pipeline.prepare()
        with stopping_on_signals(worker.stop.set):
            worker.run(lambda size: None if size else worker.stop.set())
    if source.error:
        raise source.error
    return worker.tally
