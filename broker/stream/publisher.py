"""Send messages, and report on each: `flush` returns whether or not they arrived."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from broker.alerts.output_schemas import headers_to_send
from broker.objects.routing import Outgoing
from broker.stream.cluster import Cluster, cause_of

PRODUCER = {
    "enable.idempotence": True,  # a retry neither repeats nor reorders
    "message.timeout.ms": 20_000,
    "topic.metadata.propagation.max.ms": 2_000,  # after this, a missing topic counts as refusing
    "partitioner": "murmur2_random",  # as Java's clients do
}

_headers = lru_cache(maxsize=8)(headers_to_send)


class Publisher:
    def __init__(self, cluster: Cluster, topic_of: Callable[[str], str]) -> None:
        self._cluster, self._topic_of = cluster, topic_of
        self._producer: Producer | None = cluster.client(Producer, PRODUCER)

    def send(self, messages: Sequence[Outgoing]) -> list[str | None]:
        """Each message's error, or None once Kafka has confirmed it."""
        errors = self._send(messages)
        if any(errors):
            self._cluster.partitions()  # raises `Outage` if Kafka is away, and no topic is to blame
        return errors

    def _send(self, messages: Sequence[Outgoing]) -> list[str | None]:
        producer = (
            self._cluster.client(Producer, PRODUCER) if self._producer is None else self._producer
        )
        self._producer = None  # after any failure, start afresh: nothing stale can then go out late
        errors: list[str | None] = ["Kafka did not confirm a message"] * len(messages)

        def report(index: int, topic: str, error: KafkaError | None, _: Any) -> None:
            errors[index] = (
                f"Kafka did not take a message for {topic}: {error.str()}" if error else None
            )

        for index, (alias, key, headers, value) in enumerate(messages):
            topic = self._topic_of(alias)
            try:
                producer.produce(
                    topic,
                    value,
                    key,
                    headers=_headers(headers),
                    on_delivery=partial(report, index, topic),
                )
            except KafkaException as error:
                errors[index] = f"Kafka did not take a message for {topic}: {cause_of(error)}"
            except BufferError:
                errors[index] = "the queue for Kafka is full"
        try:
            while producer.flush(0.5):  # in short steps, so that a signal is handled
                pass
        except KafkaException:  # a fatal error: what is unconfirmed counts as failed
            return errors
        if not any(errors):
            self._producer = producer
        return errors
