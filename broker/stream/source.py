"""The input topics, read as one member of a consumer group."""

import json
import logging
import math
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from broker.alerts.received import Position
from broker.base.errors import FluxbrokerError, Outage
from broker.photometry.times import datetime_from_mjd, parse_time
from broker.service.settings import Settings
from broker.stream.cluster import TIMEOUT_SECONDS, Cluster, cause_of, once_settled

log = logging.getLogger(__name__)

NEW_TOPIC_SECONDS = 10  # how soon a new nightly topic is noticed

_DEFAULTS = {
    "auto.offset.reset": "earliest",  # also after retention has overtaken us: skip nothing more
    "topic.metadata.refresh.interval.ms": 1000 * NEW_TOPIC_SECONDS,
    "queued.max.messages.kbytes": 16_384,
    "fetch.max.bytes": 16 * 2**20,
}
_DENIED = KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED


class Raw(NamedTuple):
    data: bytes
    origin: Position | str
    sent_ms: int | None = None


class Progress(NamedTuple):
    topic: str
    partition: int
    next_offset: int
    end_offset: int


@contextmanager
def _bystander(
    cluster: Cluster, settings: Settings
) -> Iterator[tuple[Consumer, list[TopicPartition]]]:
    """A client that doesn't join the group, with the group's offset in each input partition."""
    found = [p for name, own in cluster.partitions().items() if settings.reads(name) for p in own]
    with closing(cluster.consumer(settings.group, _DEFAULTS)) as consumer:
        try:
            yield (
                consumer,
                once_settled(consumer.committed, found, TIMEOUT_SECONDS * 3) if found else [],
            )
        except KafkaException as error:
            raise Outage(
                f"cannot read the offsets of group {settings.group}: {cause_of(error)}"
            ) from None


def progress(settings: Settings) -> list[Progress]:
    with _bystander(Cluster.of(settings), settings) as (consumer, committed):
        marks = [
            once_settled(consumer.get_watermark_offsets, p, TIMEOUT_SECONDS) for p in committed
        ]
    return sorted(
        Progress(p.topic, p.partition, max(p.offset, low), high)
        for p, (low, high) in zip(committed, marks, strict=True)
    )


def _place_group(cluster: Cluster, settings: Settings) -> None:
    """Commit the starting point of a new group, so that no restart can move it and skip alerts."""
    with _bystander(cluster, settings) as (consumer, committed):
        if not committed:
            log.warning("No topic matches %s yet: waiting for one", ", ".join(settings.topics))
        if settings.start.lower() == "beginning" or not committed:
            return
        if any(p.offset >= 0 for p in committed):
            log.info(
                "Group %s goes on where it stopped; `start` is for a new group", settings.group
            )
            return
        for p in committed:
            p.offset = once_settled(consumer.get_watermark_offsets, p, TIMEOUT_SECONDS)[1]
        if settings.start.lower() != "end":
            seconds = datetime_from_mjd(parse_time(settings.start)).timestamp()
            ms = max(math.ceil(round(seconds * 1000, 1)), 0)
            asked = [TopicPartition(p.topic, p.partition, ms) for p in committed]
            found = {
                (p.topic, p.partition): p.offset
                for p in once_settled(consumer.offsets_for_times, asked, TIMEOUT_SECONDS)
            }
            for p in committed:
                if found[p.topic, p.partition] >= 0:
                    p.offset = found[p.topic, p.partition]
        try:
            once_settled(consumer.commit, offsets=committed, asynchronous=False)
        except KafkaException as error:
            if error.args[0].code() != KafkaError.UNKNOWN_MEMBER_ID:  # another worker was first
                raise


class KafkaSource:
    def __init__(self, settings: Settings) -> None:
        cluster = Cluster.of(settings)
        _place_group(cluster, settings)
        self.connected = False
        self.lag = 0
        self._started = False
        self._uncommitted: dict[tuple[str, int], int] = {}
        self._last_warning = ""
        own = {
            "statistics.interval.ms": 2_000,
            "stats_cb": self._note_statistics,
        }
        self._consumer = cluster.consumer(settings.group, _DEFAULTS | own)
        self._settings, self._subscribed, self._matched_at = settings, set[str](), -math.inf
        self._subscribe()

    def _subscribe(self) -> None:
        """Patterns are matched here: librdkafka's dialect silently misses topics, as with \\d."""
        names = {name for name in self._settings.topics if not name.startswith("^")}
        self._matched_at = math.inf
        if len(names) < len(self._settings.topics):
            self._matched_at = time.monotonic()
            try:
                names |= set(
                    filter(self._settings.reads, self._consumer.list_topics(timeout=3).topics)
                )
            except KafkaException:
                return  # Kafka is away, and its client has said so
        if names and names != self._subscribed:
            self._consumer.subscribe(sorted(names), on_revoke=lambda *_: self._uncommitted.clear())
            self._subscribed = names

    def _note_statistics(self, text: str) -> None:
        statistics: dict[str, Any] = json.loads(text)
        self.connected = statistics.get("cgrp", {}).get("state") == "up"
        self.lag = sum(
            max(p["hi_offset"] - max(p["committed_offset"], p["lo_offset"], 0), 0)
            for topic in statistics["topics"].values()
            for p in topic["partitions"].values()
            if p["desired"]
        )

    def poll(self, timeout: float) -> Raw | None:
        """One at a time: librdkafka's batch call has lost messages in a rebalance."""
        if time.monotonic() > self._matched_at + NEW_TOPIC_SECONDS:
            self._subscribe()
        message = self._consumer.poll(timeout)
        if message is None:
            return None
        if error := message.error():
            if error.fatal() or (error.code() in _DENIED and not self._started):
                raise FluxbrokerError(f"Kafka refused: {error.str()}")
            if error.code() != KafkaError._PARTITION_EOF and error.str() != self._last_warning:
                log.warning("Kafka: %s", error.str())
                self._last_warning = error.str()
            return None
        self._started = True
        position = Position(message.topic(), message.partition(), message.offset())  # type: ignore[arg-type]
        self._uncommitted[position.topic, position.partition] = position.offset + 1
        return Raw(message.value() or b"", position, message.timestamp()[1])

    def end_offsets(self, read: Iterable[Position]) -> dict[tuple[str, int], int]:
        return {
            key: self._consumer.get_watermark_offsets(TopicPartition(*key), cached=True)[1]
            for key in {(position.topic, position.partition) for position in read}
        }

    def commit(self) -> None:
        """Commit all that has been polled since the last rebalance.

        Older offsets could set back a partition's new owner. A commit that fails loses nothing:
        a later one covers it, or the messages come again.
        """
        if self._uncommitted:
            offsets = [TopicPartition(*key, offset) for key, offset in self._uncommitted.items()]
            try:
                results = self._consumer.commit(offsets=offsets, asynchronous=False)
            except KafkaException as error:
                log.warning(
                    "Offsets not committed, so some alerts may be read again: %s", cause_of(error)
                )
                return
            if not any(result.error for result in results):
                self._uncommitted.clear()

    def close(self) -> None:
        self._consumer.close()
