"""Kafka to Postgres to Kafka with one worker, beside a bare reader and the plain design."""

import io
import multiprocessing
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import fastavro
import numpy as np
import sqlalchemy as sa

from broker.alerts import classification
from broker.alerts.replay import Packet
from broker.alerts.schemas import own_schema
from broker.base.arrays import Array
from broker.base.errors import FluxbrokerError
from broker.bench.measure import Measure, memory_mb, ratios
from broker.bench.workload import filled_database, own_services, plasticc_alerts
from broker.classifier.model import Model, model_folder
from broker.service.connect import open_database
from broker.service.settings import Settings
from broker.stream.cluster import Cluster
from broker.stream.consume import stream_worker
from broker.stream.produce import PARTITIONS, produce
from broker.stream.supervisor import supervise
from broker.stream.tail import tail

PLAIN_ALERTS = 12
LATENCY_SECONDS = 15
STAGES = ("poll", "decode", "classify", "store", "publish", "commit")


@dataclass(frozen=True)
class Pass:
    rate: float  # alerts a second
    seconds: dict[str, float]  # per alert, by stage
    peak_mb: float


def _work(settings: Settings, count: int, keras: bool) -> Pass:
    """The first batch, which holds the start-up, is not timed."""
    with stream_worker(settings) as (worker, _):
        if keras:
            _serve_from_keras(worker.pipeline.classifier.default)
        tally, deadline = worker.tally, time.monotonic() + 3_600
        while not worker.step() and time.monotonic() < deadline:
            pass
        started, timed = time.perf_counter(), count - tally.messages
        tally.seconds.clear()
        while tally.messages < count and time.monotonic() < deadline:
            worker.step()
        elapsed = time.perf_counter() - started
    if not tally.published >= tally.alerts.get("answered", 0) == count:
        raise FluxbrokerError("the benchmark's worker did not answer every alert")
    return Pass(timed / elapsed, {s: tally.seconds[s] / timed for s in STAGES}, memory_mb("VmHWM"))


def _serve_from_keras(model: Model) -> None:
    from broker.training.fit import live
    from broker.training.fit.networks import live_network
    from broker.training.fit.runtime import tf

    members = []
    for start in live.starts_from(model_folder("lsst")):
        members.append(live_network((48, 6, 4), start.weights[0].shape[0], len(start.outputs)))
        members[-1].set_weights(start.weights)
    mean = tf.function(
        lambda *inputs: tf.nn.softmax(sum(m(inputs) for m in members) / len(members))
    )
    model.networks = dict.fromkeys(
        (False, True), lambda image, row: mean(image[None], row[None])[0].numpy()
    )


def _in_own_process(settings: Settings, count: int, keras: bool = False) -> Pass:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_work, settings, count, keras).result()


def _two_workers_rate(settings: Settings) -> float:
    """By the output's timestamps, over the part of the run in which both surely work."""
    supervise(settings, 2, until_idle=True)
    times = sorted(seen.sent_ms for seen in tail(Cluster.of(settings), settings.output_topic))
    start = times[len(times) // 4]
    return 1000 * sum(time > start for time in times) / max(times[-1] - start, 1)


def _bare_reader_rate(cluster: Cluster, count: int) -> float:
    schema = fastavro.parse_schema(own_schema("replay_alert"))
    with closing(
        cluster.consumer(os.urandom(8).hex(), {"auto.offset.reset": "earliest"})
    ) as consumer:
        consumer.subscribe(["alerts"])
        consumer.poll(60)
        started = time.perf_counter()
        for _ in range(count - 1):
            message: Any = consumer.poll(60)
            fastavro.schemaless_reader(io.BytesIO(message.value()[5:]), schema, None)
        return (count - 1) / (time.perf_counter() - started)


def _latencies(settings: Settings, packets: Sequence[Packet], rate: float) -> Array:
    """From an alert's Kafka timestamp to its answer's arrival at a reader, at a steady rate."""
    cluster, (topic,) = Cluster.of(settings), settings.topics
    count = min(len(packets), round(rate * LATENCY_SECONDS))
    first, *rest = (packets[i] for i in np.linspace(0, len(packets) - 1, count).astype(int))
    cluster.create_topics([settings.output_topic])
    produce(cluster, topic, [first])
    with ThreadPoolExecutor(2) as pool:
        working = pool.submit(_in_own_process, settings, count)
        answers = tail(cluster, settings.output_topic, follow=True)
        next(answers)  # the worker is up
        paced = [replace(packet, mjd=i / rate / 86_400) for i, packet in enumerate(rest)]
        pool.submit(produce, cluster, topic, paced, 1.0)
        delays: list[float] = []
        while len(delays) < len(rest):
            if sent := classification.decode(next(answers).value)["alertSentAt"]:
                delays.append(time.time() - sent.timestamp())
        working.result()
    return np.array(delays)


def _disk_and_log_bytes(settings: Settings) -> Array:
    query = sa.text("SELECT pg_database_size(current_database()), pg_current_wal_lsn() - '0/0'")
    with closing(open_database(settings)) as database, database.reading() as connection:
        return np.array(connection.execute(query).one(), dtype=float)


def run(repeats: int, n_alerts: int, *, full: bool) -> Iterator[Measure]:
    packets, _ = plasticc_alerts(n_alerts)
    count = len(packets)
    with own_services() as (postgres, kafka, _):
        cluster = Cluster(kafka.address)
        cluster.create_topics(["alerts"], PARTITIONS)
        produce(cluster, "alerts", packets)

        def fresh(url: str | None = None, **more: Any) -> Settings:
            name, url = os.urandom(6).hex(), url or filled_database(postgres, 0)
            return Settings(
                database_url=url, kafka=kafka.address, group=name, output_topic=name, **more
            )

        passes, bare, growth, loaded = [], [], [], []
        for _ in range(repeats):
            before = _disk_and_log_bytes(settings := fresh())
            passes.append(_in_own_process(settings, count))
            growth.append((_disk_and_log_bytes(settings) - before) / count / 1e3)
            bare.append(_bare_reader_rate(cluster, count))
            if full:
                loaded.append(
                    _in_own_process(fresh(filled_database(postgres, 100_000, 100, 5)), count).rate
                )
        rates = [one.rate for one in passes]
        yield Measure("Kafka → Postgres → Kafka, one worker", rates, "alerts/s")
        yield Measure(
            "… of the rate of polling and fastavro alone", ratios(rates, bare), "×", at_least=0.5
        )
        if full:
            yield Measure(
                "… with 10 million stored points, of the rate with none",
                ratios(loaded, rates),
                "×",
                at_least=0.8,
            )
        if full and find_spec("gpflow"):
            spread = np.linspace(0, count - 1, PLAIN_ALERTS + 3)[1:-1].astype(int)
            produce(cluster, "plain", [packets[i] for i in spread])
            plain = [
                _in_own_process(
                    fresh(topics=["plain"], engine="gpflow", batch_size=1), len(spread), True
                ).rate
                for _ in range(repeats)
            ]
            yield Measure(
                "… faster than GPflow, Keras and a transaction per alert by",
                ratios(rates, plain),
                "×",
                at_least=300,
            )
        if full:
            paired = [_two_workers_rate(fresh()) for _ in range(repeats)]
            yield Measure("the same with two workers", paired, "alerts/s", at_least=1000)
        for stage in STAGES:
            yield Measure(
                f"time per alert: {stage}", [1e3 * one.seconds[stage] for one in passes], "ms"
            )
        yield Measure("worker's peak memory", [one.peak_mb for one in passes], "MB", at_most=400)
        yield Measure("database growth per alert, before any vacuum", [g[0] for g in growth], "kB")
        yield Measure("write-ahead log per alert", [g[1] for g in growth], "kB")
        if full:
            half = float(np.median(rates)) / 2
            delays = [
                _latencies(fresh(topics=[f"paced{i}"]), packets, half) for i in range(repeats)
            ]
            yield Measure(
                "latency at half the top rate, p50",
                [float(np.percentile(d, 50)) for d in delays],
                "s",
            )
            yield Measure("… p99", [float(np.percentile(d, 99)) for d in delays], "s", at_most=1)
