"""The input topics, read as one member of a consumer group, from the database's positions."""

import json
import logging
import math
import threading
import time
from contextlib import suppress
from typing import Any, NamedTuple

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from broker.alerts.decode import with_key
from broker.alerts.received import Position
from broker.base.errors import FluxbrokerError, Outage
from broker.service.settings import Settings
from broker.store import positions
from broker.store.database import Database
from broker.store.positions import OffsetRange, Partition
from broker.stream.cluster import Cluster
from broker.stream.offsets import OWN_COMMIT, Offsets

log = logging.getLogger(__name__)

NEW_TOPIC_SECONDS = 10  # how soon a new nightly topic, or one that was made again, is noticed
PAUSE_SECONDS = 10.0
STUCK_SECONDS = 30.0  # then a partition whose alerts are not being fetched needs a new consumer
STARVED_SECONDS = 60.0  # then a worker that gets none of the waiting alerts is not ready
SLOW_REPLY_MICROSECONDS = 1_000_000  # Kafka answers a fetch that finds nothing in half of this
CLOSE_SECONDS = 15.0  # for a consumer to leave its group
QUICK_SECONDS = 3.0  # for questions that can wait for the next time

_DEFAULTS = {
    "enable.partition.eof": True,  # tells of the offsets that transactions' markers take up
    "topic.metadata.refresh.interval.ms": 1000 * NEW_TOPIC_SECONDS,
    "queued.max.messages.kbytes": 48 * 2**10,  # a batch takes only what has already arrived
    # A fetch counts only once it has arrived whole. This takes 19 s at 110 kB/s, as from Fink.
    "fetch.max.bytes": 2 * 2**20,
    "socket.timeout.ms": 120_000,  # several brokers or workers may share such a link
    "statistics.interval.ms": 2_000,
}
_FIXED = {
    "auto.offset.reset": "error",  # what librdkafka passed over by itself would go uncounted
    "message.max.bytes": "1000",  # it limits only producers, but no fetch may be set smaller
}
_DENIED = KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED


class Raw(NamedTuple):
    data: bytes
    origin: Position | str
    sent_ms: int | None = None


class KafkaSource:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings, self._database, self._offsets = settings, database, Offsets(settings)
        self.group = self._offsets.group  # as Kafka knows it
        self._place_new_group()
        self.n_expired = 0
        self.paused: dict[Partition, float] = {}  # until when
        self._stored: dict[Partition, int] = {}  # of this worker's partitions
        self._stored_in: dict[Partition, str] = {}  # the id of the topic that those offsets are in
        self._polled: dict[Partition, int] = {}  # since the last commit
        self._uncommitted: dict[Partition, int] = {}
        self._given_up: dict[Partition, OffsetRange] = {}  # polled, and then taken by a rebalance
        self._is_closed = False
        self._is_astray = False  # the consumer must be placed afresh before it is read
        self._trouble: FluxbrokerError | None = None  # from a callback
        self._started, self._last_warning, self._lag = False, "", 0
        self._waiting_since = math.inf  # when alerts were seen in Kafka, if none has come since
        self._cluster = Cluster.of(settings).with_options(_FIXED)
        # With a connection of its own, since a question on the consumer's waits behind its fetch.
        self._admin = self._cluster.client(AdminClient, {"log_level": 0})
        self._connect()

    def _connect(self) -> None:
        own = {"stats_cb": self._note_statistics, "on_commit": self._note_commit}
        self._consumer = self._cluster.consumer(self.group, _DEFAULTS | own)
        self._topics, self._looked_at = set[str](), -math.inf
        self._topic_ids: dict[str, str] = {}  # as this consumer first saw them
        self._behind: dict[tuple[Partition, int], float] = {}  # since when, at which offset
        self._ran_dry_at, self.connected = -math.inf, False

    def _place_new_group(self) -> None:
        """In the database, so that no restart can move the starting point and skip alerts."""
        group, partitions = self._settings.group, self._offsets.input_partitions()
        if not partitions:
            log.warning(
                "No topic matches %s yet: waiting for one", ", ".join(self._settings.topics)
            )
        starts = self._offsets.starts(partitions)
        with self._database.writing() as connection:
            if self._settings.start.lower() != "beginning" and positions.is_known(
                connection, group
            ):
                log.info("Group %s goes on where it stopped; `start` is for a new group", group)
            positions.begin(connection, group, starts)

    def _look_around(self) -> None:
        """Patterns are matched here: librdkafka's dialect silently misses topics, as with \\d."""
        self._looked_at, settings = time.monotonic(), self._settings
        try:
            present = set(self._admin.list_topics(timeout=QUICK_SECONDS).topics)
        except KafkaException:
            return  # Kafka is away, and its client has said so
        named = {name for name in settings.topics if not name.startswith("^")}
        inputs = set(filter(settings.reads, present))
        if named | inputs != self._topics:
            self._topics = named | inputs
            self._subscribe()
        with self._database.writing() as connection:
            stored = positions.read(connection, settings.group)
            unread = {key[0] for key, row in stored.items() if row.end_offset > row.next_offset}
            gone = set(filter(settings.reads, unread - present))
            n_expired = positions.write_off(connection, settings.group, gone) if gone else 0
        self._note_expired(n_expired)
        went_back = any(
            key not in stored or not stored[key].reaches(offset, self._stored_in[key])
            for key, offset in self._stored.items()
        )
        self._is_astray |= went_back or self._were_made_again(inputs) or self._is_stuck(inputs)

    def _were_made_again(self, topics: set[str]) -> bool:
        ids = self._offsets.topic_ids(topics) if topics else {}
        return any(self._topic_ids.setdefault(topic, now) != now for topic, now in ids.items())

    def _is_stuck(self, topics: set[str]) -> bool:
        """Whether a partition has long had messages that don't come, though the worker waits."""
        own = {k: n for k, n in self._stored.items() if k[0] in topics and k not in self.paused}
        ends = self._offsets.ends(own) if own else {}
        places = [(key, offset) for key, offset in own.items() if offset < ends[key]]
        self._behind = {place: self._behind.get(place, time.monotonic()) for place in places}
        if places:
            self._waiting_since = min(self._waiting_since, time.monotonic())
        elif self._stored:  # a new consumer has no partitions yet, and so cannot tell
            self._waiting_since = math.inf
        if is_stuck := any(t + STUCK_SECONDS < self._ran_dry_at for t in self._behind.values()):
            log.warning("Kafka has alerts that do not arrive: connecting afresh")
        return is_stuck

    def _subscribe(self) -> None:
        if self._topics:
            topics = sorted(self._topics)
            self._consumer.subscribe(topics, on_assign=self._assigned, on_revoke=self._revoked)

    def _assigned(self, consumer: Consumer, given: list[TopicPartition]) -> None:
        if self._is_leaving(consumer) or not (keys := [(p.topic, p.partition) for p in given]):
            return
        try:
            with self._database.writing() as connection:
                found = positions.resume(connection, self._settings.group, keys, self._offsets.of)
        except FluxbrokerError as error:
            self._trouble, self._is_astray = error, True
            return
        self._note_expired(sum(place.n_expired for place in found.values()))
        for key, place in found.items():
            self._stored[key] = self._uncommitted[key] = place.read_from
            self._stored_in[key] = place.topic_id
        placed = [TopicPartition(*key, place.read_from) for key, place in found.items()]
        (consumer.incremental_assign if self._cluster.is_cooperative else consumer.assign)(placed)

    def _is_leaving(self, consumer: Consumer) -> bool:
        return self._is_closed or consumer is not self._consumer

    def _revoked(self, consumer: Consumer, taken: list[TopicPartition]) -> None:
        """Its offsets could set back a partition's new owner."""
        if self._is_leaving(consumer):
            return
        self._given_up = self.offset_ranges()
        for key in ((p.topic, p.partition) for p in taken):
            for offsets in (self._stored, self._stored_in, self._polled, self._uncommitted):
                offsets.pop(key, None)
            if key in self.paused:
                self._resume(key)

    def _note_expired(self, count: int) -> None:
        self.n_expired += count
        if count:
            log.error("%d alerts expired: Kafka deleted them before they were read", count)

    def _note_statistics(self, text: str) -> None:
        statistics: dict[str, Any] = json.loads(text)
        self.connected = statistics.get("cgrp", {}).get("state") == "up"
        brokers = statistics.get("brokers", {}).values()
        if any(b["waitresp_cnt"] and b["txidle"] > SLOW_REPLY_MICROSECONDS for b in brokers):
            self._behind.clear()  # the link is slow, and a new consumer would fetch it all again

    @property
    def is_receiving(self) -> bool:
        """Whether the worker is in its group, and the alerts that Kafka has for it do arrive."""
        is_starved = self._stored and self._waiting_since + STARVED_SECONDS < self._ran_dry_at
        return self.connected and not is_starved

    def lag(self) -> int:
        """Asks Kafka, so that it rises while the worker is held up. Any thread may call this."""
        stored = dict(self._stored)
        with suppress(Outage):
            ends = self._offsets.ends(stored, QUICK_SECONDS) if stored else {}
            self._lag = sum(max(end - stored[key], 0) for key, end in ends.items())
        return self._lag

    def poll(self, timeout: float) -> Raw | None:
        """One at a time: librdkafka's batch call has lost messages in a rebalance."""
        self._keep_up()
        while not self._is_astray and (message := self._consumer.poll(timeout)) is not None:
            key: Any = message.topic(), message.partition()
            offset: Any = message.offset()
            error = message.error()
            if error and error.code() != KafkaError._PARTITION_EOF:
                self._note_error(error)
                break
            if key in self._stored and not error:
                self._started, self._polled[key] = True, offset + 1
                self._waiting_since = math.inf
                position = Position(key[0], key[1], offset)
                data = with_key(message.key(), message.value() or b"")
                return Raw(data, position, message.timestamp()[1])
            if offset > self._polled.get(key, self._stored.get(key, offset)):
                self._polled[key] = offset
            timeout = 0
        self._ran_dry_at = time.monotonic()
        trouble, self._trouble = self._trouble, None
        if trouble:
            raise trouble
        return None

    def _keep_up(self) -> None:
        now = time.monotonic()
        if now > self._looked_at + NEW_TOPIC_SECONDS:
            self._look_around()
        for key in [key for key, until in self.paused.items() if until < now]:
            self._resume(key)

    def _note_error(self, error: KafkaError) -> None:
        if error.fatal() or (error.code() in _DENIED and not self._started):
            raise FluxbrokerError(f"Kafka refused: {error.str()}")
        if error.code() == KafkaError._AUTO_OFFSET_RESET:  # retention has overtaken this worker
            self._is_astray = True
        elif error.str() != self._last_warning:
            log.warning("Kafka: %s", error.str())
            self._last_warning = error.str()

    def postpone(self, position: Position) -> None:
        """Put back the message that was just polled, and leave its partition alone for a while."""
        key, place = (position.topic, position.partition), TopicPartition(*position)
        self._consumer.pause([place])
        self._consumer.seek(place)
        self._polled[key], self.paused[key] = position.offset, time.monotonic() + PAUSE_SECONDS

    def _resume(self, key: Partition) -> None:
        del self.paused[key]
        self._consumer.resume([TopicPartition(*key)])

    def offset_ranges(self) -> dict[Partition, OffsetRange]:
        """What has been polled since the last commit."""
        found = dict(self._given_up)
        for key, stop in self._polled.items():
            _, end = self._consumer.get_watermark_offsets(TopicPartition(*key), cached=True)
            start = found[key].start if key in found else 0
            found[key] = OffsetRange(max(start, self._stored[key]), stop, end, self._stored_in[key])
        return found

    def start_again(self) -> None:
        """Forget what is polled, and go on from the database's positions.

        With a new consumer: librdkafka's may never again fetch from a topic that was made again.
        """
        self._revoked(self._consumer, [TopicPartition(*key) for key in self._stored])
        self._is_astray, self._given_up = False, {}
        old = self._consumer
        self._connect()
        _close(old)

    def commit(self) -> None:
        """Call it once all that was polled is stored. It does not wait for Kafka's answer.

        A commit that fails loses nothing: a later one covers it, or the messages come again.
        """
        self._stored |= self._polled
        self._uncommitted |= self._polled
        self._polled, self._given_up = {}, {}
        if self._is_astray:
            self.start_again()
        if not self._uncommitted:
            return
        offsets = [TopicPartition(*key, n, OWN_COMMIT) for key, n in self._uncommitted.items()]
        try:
            self._consumer.commit(offsets=offsets, asynchronous=True)
        except KafkaException as error:
            self._note_commit(error.args[0], offsets)
        else:
            self._uncommitted.clear()

    def _note_commit(self, error: KafkaError | None, offsets: list[TopicPartition]) -> None:
        if error := error or next((p.error for p in offsets if p.error), None):
            log.warning("Offsets not committed, so alerts may be read again: %s", error.str())
            self._uncommitted |= self._stored

    def close(self) -> None:
        self._is_closed = True
        _close(self._consumer)


def _close(consumer: Consumer) -> None:
    """librdkafka can wait for ever if a consumer closes in a rebalance, so that is not waited for.

    Kafka then drops the consumer from its group when it has not polled for too long.
    """
    closing = threading.Thread(target=consumer.close, daemon=True)
    closing.start()
    closing.join(CLOSE_SECONDS)
    if closing.is_alive():
        log.warning("A consumer did not close in %g s: going on without it", CLOSE_SECONDS)
