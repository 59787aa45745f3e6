"""The fault harness: several workers on real Kafka and Postgres, while things go wrong."""

import logging
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
)

from broker.alerts.decode import Decoder
from broker.alerts.replay import Packet
from broker.alerts.schemas import Schemas
from broker.bench.audit import Sent, audit
from broker.bench.measure import memory_mb
from broker.bench.real_sky import partly_real
from broker.bench.workload import own_services, plasticc_alerts
from broker.classifier.choice import Classifier
from broker.context.library import DEFAULTS_SWITCH
from broker.context.record import Context
from broker.context.sky import Sky
from broker.local.kafka import Kafka
from broker.local.postgres import Postgres
from broker.service.client import Client
from broker.service.settings import Settings
from broker.stream.cluster import Cluster
from broker.stream.offsets import progress
from broker.stream.produce import PARTITIONS, produce

log = logging.getLogger(__name__)

POLL_LIMIT_SECONDS = 5
FEWEST_WORKERS, MOST_WORKERS = 2, 4
STALL_SECONDS = 180  # without progress, once the faults are over

Process = subprocess.Popen[bytes]


@dataclass
class Report:
    figures: dict[str, int] = field(default_factory=dict)
    broken: list[str] = field(default_factory=list)


def _disturbed(packets: Sequence[Packet], rng: random.Random) -> tuple[list[Packet], int, int]:
    """Unkeyed, as Rubin's are, with late alerts, and the counts of added duplicates and garbage."""
    placed, n_duplicates, n_garbage = [], 0, 0
    for place, keyed in enumerate(packets):
        packet = replace(keyed, key="")
        placed.append((place + (rng.uniform(0, 3_000) if rng.random() < 0.03 else 0), packet))
        if rng.random() < 0.02:
            placed.append((place + rng.uniform(0, 3_000), packet))
            n_duplicates += 1
        if rng.random() < 0.005:
            cut = packet.data[: rng.randrange(1, len(packet.data))]
            junk = rng.choice([b"", cut, b"\0\0\0\4\x4d" + packet.data[5:], rng.randbytes(200)])
            placed.append((place, replace(packet, data=junk)))
            n_garbage += 1
    return (
        [packet for _, packet in sorted(placed, key=lambda pair: pair[0])],
        n_duplicates,
        n_garbage,
    )


class _Harness:
    """The first worker is never killed, so that its memory can be followed through the run."""

    def __init__(self, postgres: Postgres, kafka: Kafka, folder: Path, rng: random.Random) -> None:
        self.postgres, self.kafka, self.rng = postgres, kafka, rng
        self.settings = Settings(database_url=postgres.url, kafka=kafka.address)
        self.log = folder / "workers.log"
        self.workers: list[Process] = []
        self.broken: list[str] = []
        self.faults: dict[str, Callable[[], None]] = {
            "SIGKILL": self.kill,
            "freeze": self.freeze,
            "worker added": self.add,
            "worker removed": self.remove,
            "Postgres restart": self.restart_postgres,
            "Kafka restart": self.restart_kafka,
            "output refused": self.refuse_output,
        }

    def start(self) -> None:
        """Wait until it runs: a worker that meets an outage while starting is meant to give up."""
        command = [sys.executable, "-m", "broker", "consume", "--kafka", self.kafka.address]
        command += [
            "--database-url",
            self.postgres.url,
            f"--batch-size={self.rng.choice([50, 200, 500])}",
        ]
        command += [
            "-X",
            f"max.poll.interval.ms={1000 * POLL_LIMIT_SECONDS}",
            "-X",
            "heartbeat.interval.ms=500",
        ]
        env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("FLUXBROKER_") or name in ("FLUXBROKER_CACHE", DEFAULTS_SWITCH)
        }
        with self.log.open("ab") as file:
            before = self.log.read_text().count("Reading alerts")
            self.workers.append(worker := subprocess.Popen(command, stderr=file, env=env))
        while worker.poll() is None and self.log.read_text().count("Reading alerts") == before:
            time.sleep(0.1)

    def kill(self) -> None:
        victim = self.workers.pop(self.rng.randrange(1, len(self.workers)))
        victim.kill()
        victim.wait()
        self.start()

    def freeze(self) -> None:
        victim = self.rng.choice(self.workers)
        victim.send_signal(signal.SIGSTOP)
        time.sleep(POLL_LIMIT_SECONDS + 2)
        victim.send_signal(signal.SIGCONT)

    def add(self) -> None:
        self.start()
        if len(self.workers) > MOST_WORKERS:
            self.remove()

    def remove(self) -> None:
        self.stop(self.workers.pop(self.rng.randrange(1, len(self.workers))))
        if len(self.workers) < FEWEST_WORKERS:
            self.start()

    def stop(self, worker: Process) -> None:
        worker.terminate()
        if (status := worker.wait(STALL_SECONDS)) != 0:
            self.broken.append(f"a worker exits with 0 on SIGTERM, and not with {status}")

    def restart_postgres(self) -> None:
        self.postgres.server.stop(
            self.rng.choice([signal.SIGINT, signal.SIGQUIT])
        )  # SIGQUIT crashes it
        time.sleep(self.rng.uniform(0, 2))
        self.postgres.server.start()

    def restart_kafka(self) -> None:
        self.kafka.server.stop(self.rng.choice([signal.SIGTERM, signal.SIGKILL]))
        self.kafka.server.start()

    def refuse_output(self) -> None:
        admin = Cluster(self.kafka.address).client(AdminClient, {"log_level": 0})
        for size, seconds in (("20", self.rng.uniform(2, 4)), ("1000000", 0)):
            entry = ConfigEntry(
                "max.message.bytes", size, incremental_operation=AlterConfigOpType.SET
            )
            topic = ConfigResource("topic", self.settings.output_topic, incremental_configs=[entry])
            admin.incremental_alter_configs([topic])[topic].result()
            time.sleep(seconds)

    def drain(self) -> None:
        least, since = float("inf"), time.monotonic()
        while time.monotonic() < since + STALL_SECONDS:
            with Client(self.settings) as client:
                left = client.overview().unsent
            left += sum(p.end_offset - p.next_offset for p in progress(self.settings))
            if not left:
                return
            if left < least:
                least, since = left, time.monotonic()
            time.sleep(1)
        self.broken.append("the workers catch up on their own")


def run(n_alerts: int, n_faults: int, seed: int) -> Report:
    rng = random.Random(seed)
    packets, curves = partly_real(*plasticc_alerts(n_alerts))
    decoder = Decoder(Schemas())
    sent = {
        (alert.object_id, alert.alert_id): Sent(alert.mjd, alert.context.real_bogus)
        for packet in packets
        for alert in decoder.decode(packet.data)
    }
    stream, n_duplicates, n_garbage = _disturbed(packets, rng)
    Classifier()  # compile and fetch once, and not in each worker
    Sky.default().complete(Context(ra=0.0, dec=0.0))
    with own_services() as (postgres, kafka, folder):
        harness = _Harness(postgres, kafka, folder, rng)
        cluster = Cluster(kafka.address, {"sticky.partitioning.linger.ms": "0"})
        cluster.create_topics(["alerts"], PARTITIONS)
        kinds = list(harness.faults)
        plan = [
            kind
            for _ in range(n_faults // len(kinds) + 1)
            for kind in rng.sample(kinds, len(kinds))
        ][:n_faults]
        size = -(-len(stream) // (n_faults + 1))
        try:
            for _ in range(3):
                harness.start()
            produce(cluster, "alerts", stream[:size])
            harness.drain()
            memory = [memory_mb("VmRSS", harness.workers[0].pid)]
            for number, kind in enumerate(plan, start=1):
                produce(cluster, "alerts", stream[number * size : (number + 1) * size])
                time.sleep(rng.uniform(0, size / 1500))  # somewhere in the middle of that work
                log.info("Fault %d of %d: %s", number, n_faults, kind)
                harness.faults[kind]()
            harness.drain()
            memory.append(memory_mb("VmRSS", harness.workers[0].pid))
            if any(worker.poll() is not None for worker in harness.workers):
                harness.broken.append("no worker gives up")
            for worker in harness.workers:
                harness.stop(worker)
        finally:
            for worker in harness.workers:
                worker.kill()
        figures, broken = audit(harness.settings, sent, curves, n_duplicates, n_garbage)
        text = harness.log.read_text()
        if broken or harness.broken:
            log.error("The end of the workers' log:\n%s", text[-6_000:])
    figures = (
        {"messages sent": len(stream)}
        | figures
        | {f"faults: {k}": n for k, n in sorted(Counter(plan).items())}
    )
    figures["retries with back-off"] = text.count("trying again in")
    for moment, size_mb in zip(("start", "end"), memory, strict=True):
        if size_mb > 0:
            figures[f"longest-lived worker at the {moment}, MB"] = round(size_mb)
    return Report(figures, harness.broken + broken)
