"""What Kafka's retention and its operators do to topics and groups, done at once."""

import time
from collections.abc import Mapping

from confluent_kafka import KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
)

from broker.stream.cluster import Cluster, once_settled

USUAL_MESSAGE_BYTES = 1_000_000


def _admin(cluster: Cluster) -> AdminClient:
    return cluster.client(AdminClient, {"log_level": 0})


def limit_messages(cluster: Cluster, topic: str, size: int = USUAL_MESSAGE_BYTES) -> None:
    cluster.create_topics([topic])
    entry = ConfigEntry("max.message.bytes", str(size), incremental_operation=AlterConfigOpType.SET)
    resource, admin = ConfigResource("topic", topic, incremental_configs=[entry]), _admin(cluster)
    admin.incremental_alter_configs([resource])[resource].result()


def expire_offsets(cluster: Cluster, group: str) -> None:
    """Waits until the group has no member."""
    admin, deadline = _admin(cluster), time.monotonic() + 60
    while True:
        try:
            once_settled(lambda: admin.delete_consumer_groups([group])[group].result())
        except KafkaException as error:
            if error.args[0].code() != KafkaError.NON_EMPTY_GROUP or time.monotonic() > deadline:
                raise
            time.sleep(0.5)
        else:
            return


def expire_alerts(cluster: Cluster, topic: str, before: Mapping[int, int]) -> None:
    """`before` has an offset for each partition."""
    admin = _admin(cluster)
    for future in admin.delete_records(
        [TopicPartition(topic, *p) for p in before.items()]
    ).values():
        future.result()


def delete_topic(cluster: Cluster, topic: str) -> None:
    admin = _admin(cluster)
    admin.delete_topics([topic])[topic].result()
    while topic in cluster.partitions():
        time.sleep(0.1)
