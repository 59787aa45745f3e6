"""Read a topic as a bystander: no group is joined, and no offset is moved."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from broker.base.errors import FluxbrokerError, Outage
from broker.stream.cluster import TIMEOUT_SECONDS, Cluster, cause_of, once_settled

_OPTIONS = {
    "enable.partition.eof": True,
    "fetch.wait.max.ms": 100,
    # A worker that reads its output after a restore would keep the memory of a longer queue.
    "queued.max.messages.kbytes": 2_048,
}


class Seen(NamedTuple):
    key: bytes | None
    value: bytes
    headers: dict[str, str]
    sent_ms: int


def tail(
    cluster: Cluster,
    topic: str,
    *,
    group: str = "fluxbroker",
    last: int | None = None,
    follow: bool = False,
) -> Iterator[Seen]:
    """The whole topic, or the `last` messages in it, and then with `follow` all that comes.

    librdkafka insists on a group's name, and a secured cluster on one that the login may use.
    """
    partitions = cluster.partitions().get(topic)
    if not partitions:
        raise FluxbrokerError(f"Kafka at {cluster.servers} has no topic {topic}")
    with _reader(cluster, group, partitions, last) as consumer:
        present = _until_ends(consumer, {partition.partition for partition in partitions})
        if last is None:
            yield from present
        else:
            yield from sorted(present, key=lambda seen: seen.sent_ms)[::-1][:last][::-1]
        while follow:
            yield from _until_ends(consumer, {-1}, patient=True)


def newest_of_each_partition(
    cluster: Cluster, group: str, partitions: list[TopicPartition], count: int
) -> Iterator[Seen]:
    with _reader(cluster, group, partitions, count) as consumer:
        yield from _until_ends(consumer, {partition.partition for partition in partitions})


@contextmanager
def _reader(
    cluster: Cluster, group: str, partitions: list[TopicPartition], last: int | None
) -> Iterator[Consumer]:
    with closing(cluster.consumer(group, _OPTIONS)) as consumer:
        try:
            for partition in partitions:
                low, high = once_settled(consumer.get_watermark_offsets, partition, TIMEOUT_SECONDS)
                partition.offset = low if last is None else max(low, high - last)
        except KafkaException as error:
            raise Outage(f"cannot read {partitions[0].topic}: {cause_of(error)}") from None
        consumer.assign(partitions)
        yield consumer


def _until_ends(
    consumer: Consumer, open_ends: set[int], *, patient: bool = False
) -> Iterator[Seen]:
    silent = 0.0
    while open_ends:
        message = consumer.poll(0.5)
        silent = silent + 0.5 if message is None else 0.0
        if silent > 3 * TIMEOUT_SECONDS and not patient:
            raise Outage("Kafka stopped answering")
        if message is None:
            continue
        if error := message.error():
            if error.code() == KafkaError._PARTITION_EOF:
                open_ends.discard(message.partition() or 0)
            elif not patient:
                raise Outage(f"Kafka refused: {error.str()}")
            continue
        headers = {k: (v or b"").decode(errors="replace") for k, v in message.headers() or ()}  # type: ignore[union-attr,str-unpack]
        yield Seen(message.key(), message.value() or b"", headers, message.timestamp()[1])
