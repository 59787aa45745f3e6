"""Commands that talk to Kafka."""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from broker.base.errors import FluxbrokerError
from broker.classifier.classes import probability_text
from broker.cli.options import DATABASE, KAFKA, MODEL, SCHEMAS, with_settings

if TYPE_CHECKING:
    from broker.service.settings import Settings
    from broker.stream.tail import Seen

log = logging.getLogger(__name__)

AsJson = Annotated[bool, Option("--json", help="As JSON.")]


@with_settings(
    *DATABASE, *KAFKA, "topics", "group", "start", "output_kafka", "output_topic",
    "dead_letter_topic", "output_format", *SCHEMAS, *MODEL, "batch_size", "metrics_port",
    "log_json", demo_needs_kafka=True,
)  # fmt: skip
def consume(
    settings: "Settings",
    files: Annotated[
        list[Path] | None, Argument(help="Read these packets, folders or tarballs, and not Kafka.")
    ] = None,
    workers: Annotated[int, Option(min=1, max=256, help="Processes in the consumer group.")] = 1,
    until_idle: Annotated[bool, Option("--until-idle", help="Stop once there is no lag.")] = False,
) -> None:
    """Read alerts, classify their objects, and store and publish the answers."""
    from broker.base import logs
    from broker.stream.consume import consume_files, consume_stream
    from broker.stream.supervisor import supervise

    logs.configure(as_json=settings.log_json)
    if workers > 1 and not files:
        supervise(settings, workers, until_idle=until_idle)
        return
    tally = (
        consume_files(settings, files) if files else consume_stream(settings, until_idle=until_idle)
    )
    outcomes = "".join(f", {n:,} {name.replace('_', ' ')}" for name, n in tally.alerts.items() if n)
    noun = "message" if tally.messages == 1 else "messages"
    log.info("Stopped after %s %s%s", f"{tally.messages:,}", noun, outcomes)


@with_settings(*KAFKA, "output_kafka", "group", demo_needs_kafka=True)
def tail(
    settings: "Settings",
    topic: Annotated[str | None, Argument(help="Default: the output topic.")] = None,
    last: Annotated[
        int, Option("--last", "-n", min=0, help="How many of the latest to show.")
    ] = 10,
    everything: Annotated[bool, Option("--all", help="From the beginning.")] = False,
    follow: Annotated[bool, Option("--follow", "-f", help="Keep waiting for more.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the classifications on the output topic, or on a filter's."""
    from broker.stream import tail as reading
    from broker.stream.cluster import Cluster

    cluster, topic = Cluster.of(settings, output=True), topic or settings.output_topic
    latest = None if everything else last
    for seen in reading.tail(cluster, topic, group=settings.group, last=latest, follow=follow):
        record = _record(seen)
        print(json.dumps(record, default=str) if as_json else _line(record), flush=True)


def _record(seen: "Seen") -> dict[str, Any]:
    from broker.alerts.messages import as_written

    try:
        record = as_written(seen.value, seen.headers)
    except FluxbrokerError:
        return seen.headers | {"bytes": len(seen.value)}  # a dead letter, or somebody else's
    return record | {
        name: str(record[name]) for name in ("alertId", "diaSourceId") if name in record
    }


def _line(record: dict[str, Any]) -> str:
    if "topClass" not in record:
        return json.dumps(record, default=str)
    verdict = (
        f"{record['topClass']} {probability_text(record['topProbability'])}"
        if record["topClass"]
        else record["status"]
    )
    if record["otherKind"]:
        verdict += f", {record['otherKind']}"
    return (
        f"{record['survey']}:{record['objectId']}  MJD {record['mjdTai']:.3f}  {verdict}  "
        f"({record['model']}, revision {record['revision']})"
    )
