"""What consumers have lately been sent, for a database that has forgotten it."""

import logging
from contextlib import suppress

from broker.alerts.messages import as_written
from broker.base.errors import FluxbrokerError, Outage
from broker.service.settings import Settings
from broker.stream.cluster import Cluster
from broker.stream.tail import newest_of_each_partition

log = logging.getLogger(__name__)

# Workers take minutes to send this many, in which the clock overtakes any earlier revision.
RECENT_MESSAGES = 200_000


def highest_revision(settings: Settings) -> int:
    cluster, highest = Cluster.of(settings, output=True), 0
    if not (partitions := cluster.partitions().get(settings.output_topic)):
        return highest
    count = RECENT_MESSAGES // len(partitions)
    try:
        for seen in newest_of_each_partition(cluster, settings.group, partitions, count):
            # ELAsTiCC's record has no revision, and other programs may write to the topic too.
            with suppress(KeyError, FluxbrokerError):
                highest = max(highest, as_written(seen.value, seen.headers)["revision"])
    except Outage as error:
        cluster.partitions()  # raises if Kafka is away; else the login may only write there
        log.warning("%s: revisions go by the clock alone", error)
    return highest
