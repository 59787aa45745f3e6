"""Put a worker together from the settings, and run it on a stream or on files."""

import gc
import logging
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from broker.alerts.files import read_packets
from broker.alerts.received import Position
from broker.base.errors import FluxbrokerError, Outage
from broker.base.signals import stopping_on_signals
from broker.service.notifier import notifying
from broker.service.pipeline import Pipeline
from broker.service.settings import Settings
from broker.store import outbox, unclaimed
from broker.store.database import STALL_SECONDS
from broker.store.positions import OffsetRange, Partition
from broker.stream.backlog import once_caught_up
from broker.stream.brokers import ready_output
from broker.stream.cluster import Cluster
from broker.stream.offsets import progress
from broker.stream.published import highest_revision
from broker.stream.publisher import Publisher
from broker.stream.source import KafkaSource, Raw
from broker.stream.tally import Tally
from broker.stream.upkeep import Upkeep
from broker.stream.worker import Worker

log = logging.getLogger(__name__)

OBJECTS_PER_COLLECTION = 50_000  # more than a batch makes, which all go when it ends
THREAD_TURN_SECONDS = 0.0001  # by default, the thread that fits would wait longer than it works
REPORT_SECONDS = 30.0


def sender(settings: Settings) -> outbox.Send | None:
    cluster = ready_output(settings)
    return Publisher(cluster, settings.topic_of).send if cluster else None


def connect_output(pipeline: Pipeline) -> outbox.Send | None:
    if send := sender(pipeline.settings):
        pipeline.highest_published = partial(highest_revision, pipeline.settings)
        unclaimed.note_output(pipeline.database)
    return send


def connect_output_if_any(pipeline: Pipeline) -> outbox.Send | None:
    settings = pipeline.settings
    return connect_output(pipeline) if settings.kafka or settings.output_kafka else None


@contextmanager
def stream_worker(settings: Settings) -> Iterator[tuple[Worker, KafkaSource]]:
    """Fails at once if a service is unreachable. Once running, the worker waits outages out."""
    stall = min(STALL_SECONDS, Cluster.of(settings).poll_limit_seconds)
    pipeline = Pipeline(settings, create=True, stall_seconds=stall)
    with closing(pipeline.database), notifying(settings, once_caught_up):
        send = connect_output(pipeline)
        pipeline.prepare()
        gc.freeze()  # the libraries' many objects need not be searched for cycles in every batch
        gc.set_threshold(OBJECTS_PER_COLLECTION)
        sys.setswitchinterval(THREAD_TURN_SECONDS)
        with closing(KafkaSource(settings, pipeline.database)) as source:
            yield Worker(pipeline, source, send), source


def consume_stream(settings: Settings, *, until_idle: bool = False) -> Tally:
    # Until the worker runs there is no batch to finish.
    with stopping_on_signals(sys.exit), stream_worker(settings) as (worker, source):
        if settings.metrics_port:
            from broker.stream import monitor

            monitor.serve(worker, source)
        upkeep = Upkeep(worker.pipeline, worker.send, worker.tally, source)
        reported, n_reported = time.monotonic(), 0

        def after_batch(size: int) -> None:
            nonlocal reported, n_reported
            upkeep.do_what_is_due()
            elapsed, new = time.monotonic() - reported, worker.tally.messages - n_reported
            if elapsed > REPORT_SECONDS:
                if new:
                    log.info("%d messages, %.0f a second; lag %d", new, new / elapsed, source.lag())
                reported, n_reported = reported + elapsed, n_reported + new
            if until_idle and not size and _caught_up(settings, source):
                worker.stop.set()

        with closing(upkeep), stopping_on_signals(worker.stop.set):
            log.info("Reading %s as group %s", ", ".join(settings.topics), source.group)
            worker.run(after_batch)
        if until_idle and source.paused:
            raise FluxbrokerError("stopped at a flood: see `fluxbroker dead-letters list`")
    return worker.tally


def _caught_up(settings: Settings, source: KafkaSource) -> bool:
    """But for the partitions that a flood has paused."""
    try:
        left = [p for p in progress(settings) if (p.topic, p.partition) not in source.paused]
        return all(p.next_offset >= p.end_offset and not p.expired for p in left)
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

    def postpone(self, position: Position) -> None:
        """Files have no positions."""

    def offset_ranges(self) -> dict[Partition, OffsetRange]:
        return {}

    def start_again(self) -> None:
        """With no offsets, there is never a reason to."""

    def commit(self) -> None:
        """Files have no offsets: reading one again stores nothing new."""


def consume_files(settings: Settings, paths: Iterable[Path]) -> Tally:
    pipeline, source = Pipeline(settings, create=True), _FileSource(paths)
    with closing(pipeline.database), notifying(settings):
        worker = Worker(pipeline, source, connect_output_if_any(pipeline), patient=False)
        pipeline.prepare()
        pipeline.compare_with_workers()
        with stopping_on_signals(worker.stop.set):
            worker.run(lambda size: None if size else worker.stop.set())
    if source.error:
        raise source.error
    return worker.tally
