"""The fault harness: several workers on real Kafka and Postgres, while things go wrong."""

import json
import logging
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import sqlalchemy as sa
from confluent_kafka import OFFSET_END

from broker.alerts.decode import Decoder
from broker.alerts.replay import Packet
from broker.alerts.schemas import Schemas
from broker.bench import mishaps
from broker.bench.audit import FILTER_TOPIC, Added, Sent, audit
from broker.bench.measure import memory_mb
from broker.bench.real_sky import dated_2090, partly_real
from broker.bench.workload import own_services, plasticc_alerts
from broker.classifier.choice import Classifier
from broker.context.library import DEFAULTS_SWITCH
from broker.context.record import Context
from broker.context.sky import Sky
from broker.local.kafka import Kafka
from broker.local.postgres import Postgres
from broker.service.client import Client
from broker.service.connect import open_database
from broker.service.settings import Settings
from broker.store.prune import prune
from broker.stream.cluster import Cluster
from broker.stream.offsets import progress
from broker.stream.produce import PARTITIONS, produce

log = logging.getLogger(__name__)

POLL_LIMIT_SECONDS = 5
FEWEST_WORKERS, MOST_WORKERS = 2, 4
STALL_SECONDS = 180  # without progress, once the faults are over
N_EXPIRING = 25  # at a time
ONE_PRUNED_IN = 100

_BACKDATE = sa.text("""
    WITH quiet AS (UPDATE objects SET updated_at = now() - interval '2 days' WHERE id IN (
        SELECT id FROM objects WHERE id % :n = :rest FOR UPDATE SKIP LOCKED
    ))
    UPDATE classifications SET classified_at = now() - interval '2 days'
    WHERE object % :n = (:rest + 1) % :n
""")

Process = subprocess.Popen[bytes]


@dataclass
class Report:
    figures: dict[str, int] = field(default_factory=dict)
    broken: list[str] = field(default_factory=list)


def _disturbed(packets: Sequence[Packet], rng: random.Random) -> tuple[list[Packet], Added]:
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
        if rng.random() < 0.001 and packet.data[0] == 0:
            placed.append((place, dated_2090(packet)))
            n_garbage += 1
    ordered = [packet for _, packet in sorted(placed, key=lambda pair: pair[0])]
    return ordered, Added(n_duplicates, n_garbage)


class _Harness:
    """The first worker is never killed, so that its memory can be followed through the run."""

    def __init__(self, postgres: Postgres, kafka: Kafka, folder: Path, rng: random.Random) -> None:
        self.postgres, self.kafka, self.rng = postgres, kafka, rng
        self.url = postgres.new_database()
        self.settings = Settings(database_url=self.url, kafka=kafka.address, topics=["^alerts-"])
        self.cluster = Cluster(kafka.address, {"sticky.partitioning.linger.ms": "0"})
        self.topic, self.n_topics, self.n_expired = "alerts-0", 1, 0
        self.cluster.create_topics([self.topic], PARTITIONS)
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
            "output refused": lambda: self.refuse(self.settings.output_topic),
            "filter refused": lambda: self.refuse(FILTER_TOPIC),
            "worker with other filters": self.add_another_kind,
            "prune": self.prune,
            "database restored": self.restore,
            "offsets and alerts expired": self.expire,
            "topic replaced": self.replace_topic,
        }

    def start(self, *more_filters: str) -> None:
        """Wait until it runs: a worker that meets an outage while starting is meant to give up."""
        command = [sys.executable, "-m", "broker", "consume", "--kafka", self.kafka.address]
        command += [
            "--database-url",
            self.url,
            f"--topic={self.settings.topics[0]}",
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
        env["FLUXBROKER_FILTERS"] = json.dumps(
            {topic: {"topic": topic, "classes": ["Ia"]} for topic in (FILTER_TOPIC, *more_filters)}
        )
        with self.log.open("ab") as file:
            before = self.log.read_text().count("Reading ^alerts")
            self.workers.append(worker := subprocess.Popen(command, stderr=file, env=env))
        while worker.poll() is None and self.log.read_text().count("Reading ^alerts") == before:
            time.sleep(0.1)

    def kill(self) -> None:
        victim = self.workers.pop(self.rng.randrange(1, len(self.workers)))
        victim.kill()
        victim.wait()
        self.start()

    @contextmanager
    def frozen(self, victims: Sequence[Process]) -> Iterator[None]:
        """By then, Kafka and Postgres have given up on them."""
        for victim in victims:
            victim.send_signal(signal.SIGSTOP)
        time.sleep(POLL_LIMIT_SECONDS + 2)
        yield
        for victim in victims:
            victim.send_signal(signal.SIGCONT)

    def freeze(self) -> None:
        with self.frozen([self.rng.choice(self.workers)]):
            pass

    def add_another_kind(self) -> None:
        self.start("another-filter")
        self.stop(self.workers.pop())
        if "Workers differ" not in self.log.read_text():
            self.broken.append("workers that differ are reported")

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

    def refuse(self, topic: str) -> None:
        mishaps.limit_messages(self.cluster, topic, 20)
        time.sleep(self.rng.uniform(2, 4))
        mishaps.limit_messages(self.cluster, topic)

    def prune(self) -> None:
        """Some whole objects, and the earlier answers of some others."""
        which = {"n": ONE_PRUNED_IN, "rest": self.rng.randrange(ONE_PRUNED_IN)}
        with closing(open_database(self.settings)) as database:
            with database.writing() as connection:
                connection.execute(_BACKDATE, which)
            prune(database, days=1)

    def restore(self) -> None:
        backup = self.postgres.copy(self.url)
        self.drain()
        self.postgres.put_back(self.url, backup)

    def _new_topic(self) -> str:
        self.n_topics += 1
        self.cluster.create_topics([name := f"alerts-{self.n_topics}"], PARTITIONS)
        return name

    def expire(self) -> None:
        """The workers are away for longer than Kafka keeps a night's alerts, or their offsets."""
        with self.frozen(self.workers):
            produce(self.cluster, topic := self._new_topic(), [Packet(0, "", b"?")] * N_EXPIRING)
            mishaps.expire_alerts(self.cluster, topic, dict.fromkeys(range(PARTITIONS), OFFSET_END))
            mishaps.expire_offsets(self.cluster, self.settings.group)
        self.n_expired += N_EXPIRING

    def replace_topic(self) -> None:
        """By one of the same name, or of the next."""
        self.drain()
        mishaps.delete_topic(self.cluster, self.topic)
        self.topic = self.rng.choice([self.topic, f"{self.topic}x"])
        self.cluster.create_topics([self.topic], PARTITIONS)

    def drain(self) -> None:
        least, since = float("inf"), time.monotonic()
        while time.monotonic() < since + STALL_SECONDS:
            with Client(self.settings) as client:
                left = client.overview().unsent
            left += sum(p.end_offset - p.next_offset + p.expired for p in progress(self.settings))
            if not left:
                return
            if left < least:
                least, since = left, time.monotonic()
            time.sleep(0.5)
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
    stream, added = _disturbed(packets, rng)
    Classifier()  # compile and fetch once, and not in each worker
    Sky.default().complete(Context(ra=0.0, dec=0.0))
    with own_services() as (postgres, kafka, folder):
        harness = _Harness(postgres, kafka, folder, rng)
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
            produce(harness.cluster, harness.topic, stream[:size])
            harness.drain()
            memory = [memory_mb("VmRSS", harness.workers[0].pid)]
            for number, kind in enumerate(plan, start=1):
                produce(harness.cluster, harness.topic, stream[number * size : (number + 1) * size])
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
        figures, broken = audit(
            harness.settings, sent, curves, added._replace(expired=harness.n_expired)
        )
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
