"""Reading from the Kafka of Fink, Lasair or Babamul, where we are one guest among many."""

import ipaddress
import logging
from collections.abc import Iterable
from contextlib import closing
from urllib.parse import urlsplit

from broker.service.connect import open_database
from broker.service.settings import Settings
from broker.store import identity
from broker.stream.cluster import Cluster, ReadOnly

log = logging.getLogger(__name__)

# How their topics' names start.
_BABAMUL = "babamul"
_BROKERS = ("fink_", "lasair_", _BABAMUL)


def is_a_brokers(cluster: Cluster, topics: Iterable[str]) -> bool:
    """By its topics, since addresses change. Those on this machine are a user's own copies.

    The `topics` that are wanted count too: a Lasair filter has none until it passes an alert.
    """
    return not is_on_this_machine(cluster) and _any_of(_BROKERS, [*topics, *cluster.partitions()])


def is_on_this_machine(cluster: Cluster) -> bool:
    host = urlsplit("//" + cluster.servers.split(",")[0].rpartition("/")[2].strip()).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _any_of(starts: str | tuple[str, ...], topics: Iterable[str]) -> bool:
    return any(name.lstrip("^(").startswith(starts) for name in topics)


def _inputs(cluster: Cluster, settings: Settings) -> list[str]:
    return [*settings.topics, *filter(settings.reads, cluster.partitions())]


def group_in_kafka(settings: Settings) -> str:
    """The database keeps its positions under the setting `group`, whatever this gives."""
    cluster, group = Cluster.of(settings), settings.group
    # Fink and Lasair ask for no login. Sites that shared a group would each get part of the alerts.
    if "group" not in settings.model_fields_set and is_a_brokers(cluster, settings.topics):
        with closing(open_database(settings)) as database, database.reading() as connection:
            group = f"{group}-{identity.of(connection)}"
    login = cluster.options.get("sasl.username")
    lacks_login = login and not group.startswith(f"{login}-")
    if lacks_login and _any_of(_BABAMUL, _inputs(cluster, settings)):  # it refuses other groups
        return f"{login}-{group}"
    return group


def ready_output(settings: Settings) -> Cluster | None:
    """The output's cluster, with its topics made. None if the only one is another broker's."""
    cluster, is_the_inputs = Cluster.of(settings, output=True), not settings.output_kafka
    if not (is_the_inputs and is_a_brokers(cluster, settings.topics)):
        try:
            cluster.create_topics(settings.output_topics)
            return cluster
        except ReadOnly:  # a tunnel can put a broker on this machine
            if not (is_the_inputs and _any_of(_BROKERS, _inputs(cluster, settings))):
                raise
    log.warning(
        "Kafka at %s is another broker's, so nothing is published there. Answers are stored, "
        "and the newest messages wait in the database until output_kafka is set",
        cluster.servers,
    )
    return None
