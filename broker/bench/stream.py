"""Kafka to Postgres to Kafka with one worker, beside the plain design."""

import itertools
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from pydantic import SecretStr

from broker.alerts import classification
from broker.alerts.replay import Packet
from broker.base.arrays import Array
from broker.base.errors import FluxbrokerError
from broker.base.parallel import Pool
from broker.bench import night, writes
from broker.bench.measure import Measure, memory_mb, processor_log, ratios
from broker.bench.workload import filled_database, own_services, plasticc_alerts
from broker.classifier.model import Model, model_folder
from broker.local.postgres import Postgres
from broker.service.connect import database_url
from broker.service.pipeline import Pipeline
from broker.service.settings import Settings
from broker.stream.cluster import Cluster
from broker.stream.consume import stream_worker
from broker.stream.produce import produce
from broker.stream.supervisor import supervise
from broker.stream.tail import tail

PLAIN_ALERTS = 12
LATENCY_SECONDS = 10
START_SECONDS = 600  # the longest wait for a worker's first answer
NIGHT_SHARE = 4  # the night has one alert for this many of the replay's
RUBINS_PARTITIONS = 45
SCATTERING = {"sticky.partitioning.linger.ms": "0"}  # each unkeyed message to any partition
N_CHANNELS = 4  # of a heatmap
STAGES = ("poll", "decode", "classify", "store", "publish", "commit")


@dataclass(frozen=True)
class Pass:
    rate: float  # alerts a second
    seconds: dict[str, float]  # per alert, by stage
    processor_seconds: float  # per alert, of all of the worker's threads
    peak_mb: float
    mapped_mb: float  # of that: libraries and catalogues, which all workers share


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
        used_before = time.process_time()
        while tally.messages < count and time.monotonic() < deadline:
            worker.step()
        elapsed, used = time.perf_counter() - started, time.process_time() - used_before
    tally.seconds["poll"] += tally.seconds["idle"]  # in a backlog, that too is a wait for Kafka
    if not tally.published >= tally.alerts.get("answered", 0) == count:
        raise FluxbrokerError("the benchmark's worker did not answer every alert")
    return Pass(
        timed / elapsed,
        {s: tally.seconds[s] / timed for s in STAGES},
        used / timed,
        memory_mb("VmHWM"),
        memory_mb("RssFile"),
    )


def _serve_from_keras(model: Model) -> None:
    from broker.training.fit import estimates
    from broker.training.fit.networks import live_network
    from broker.training.fit.runtime import tf
    from broker.training.fit.starts import Start
    from broker.training.shipped import OUTPUTS, RECIPE

    features, n_logits = RECIPE.features, len(OUTPUTS)
    image_shape = RECIPE.n_days, len(RECIPE.bands_aa), N_CHANNELS
    network = live_network(image_shape, len(features), n_logits, features)
    Start.of(model_folder("lsst")).pass_to(network, features, [*OUTPUTS, *estimates.TERMS])
    extras = estimates.Extras(OUTPUTS, features, error_factor=1.0)

    def served(images: Any, scalars: Any) -> Any:
        inputs = [tf.cast(images, tf.float32), tf.cast(scalars, tf.float32)]
        rows = network(inputs)
        return extras.served(rows[:, :n_logits], rows[:, n_logits:], inputs[1])

    traced = tf.function(served)
    model.networks = dict.fromkeys((False, True), lambda *inputs: traced(*inputs).numpy())


def _in_own_process(settings: Settings, count: int, keras: bool = False) -> Pass:
    with Pool(1, "spawn") as pool:
        return pool.submit(_work, settings, count, keras).result()


class Together(NamedTuple):
    rate: float
    busy_cores: float  # with Kafka's and Postgres's work


def _rate_of_workers(settings: Settings, count: int) -> Together:
    """By the output's timestamps, over the middle of the run, in which all surely work."""
    # By default, the first to join would hear of the second only after seconds.
    settings.kafka_options = {"heartbeat.interval.ms": SecretStr("100")}
    with processor_log() as busy_cores:
        supervise(settings, count, until_idle=True)
    times = sorted(
        seen.sent_ms
        for seen in tail(Cluster.of(settings), settings.output_topic)
        if classification.decode(seen.value)["trigger"] == "alert"
    )
    start, stop = times[len(times) // 4], times[-1 - len(times) // 8]
    rate = 1000 * sum(start < time <= stop for time in times) / max(stop - start, 1)
    return Together(rate, busy_cores(start / 1000, stop / 1000))


def _paced(packets: Sequence[Packet], rate: float, go: threading.Event) -> Iterator[Packet]:
    """The first at once, and the rest at `rate` from when `go` is set."""
    started = time.monotonic()
    yield replace(packets[0], mjd=0.0)
    go.wait(START_SECONDS)
    waited = time.monotonic() - started
    for i, packet in enumerate(packets[1:]):
        yield replace(packet, mjd=(waited + i / rate) / 86_400)


def _latencies(settings: Settings, packets: Sequence[Packet], rate: float) -> Array:
    """From an alert's Kafka timestamp to its answer's arrival at a reader, at a steady rate.

    The first alert is not timed. It shows that the worker is up, and so is the sender: a new one
    holds its stamped messages back for half a second, until it has its id.
    """
    cluster, (topic,) = Cluster.of(settings).with_options(SCATTERING), settings.topics
    count, is_up = min(len(packets), round(rate * LATENCY_SECONDS)), threading.Event()
    cluster.create_topics([settings.output_topic])
    cluster.create_topics([topic], RUBINS_PARTITIONS)
    with ThreadPoolExecutor(2) as pool:
        sending = pool.submit(produce, cluster, topic, _paced(packets[:count], rate, is_up), 1.0)
        working = pool.submit(_in_own_process, settings, count)
        answers = tail(cluster, settings.output_topic, follow=True)
        next(answers)
        is_up.set()
        delays: list[float] = []
        while len(delays) < count - 1:
            if sent := classification.decode(next(answers).value)["alertSentAt"]:
                delays.append(time.time() - sent.timestamp())
        sending.result()
        working.result()
    return np.array(delays)


class _Bench:
    """Kafka with the replay and the night in it, and a database as it was before that night."""

    def __init__(
        self,
        postgres: Postgres,
        cluster: Cluster,
        folder: Path,
        n_alerts: int,
        schemas: Path | None,
    ) -> None:
        self.postgres, self.cluster, self._schemas = postgres, cluster, folder / "schemas"
        self.replay, _ = plasticc_alerts(n_alerts)
        produce(cluster, "alerts", self.replay)
        camera, things = night.Camera(schemas), night.things_of_a_night(n_alerts // NIGHT_SHARE)
        self._schemas.mkdir()
        camera.write_schema(self._schemas)
        self.night = camera.night(things)
        cluster.create_topics(["night"], RUBINS_PARTITIONS)
        produce(cluster.with_options(SCATTERING), "night", self.night)
        pipeline = Pipeline(eve := self.fresh())
        with closing(pipeline.database):
            pipeline.prepare()
            packets = camera.eve(things)
            while batch := list(itertools.islice(packets, eve.batch_size)):
                writes.store(pipeline, (pipeline.decoder.decode(p.data)[0] for p in batch))
        self._eve_url = database_url(eve)

    def fresh(self, topic: str = "alerts", url: str | None = None, **more: Any) -> Settings:
        name = os.urandom(6).hex()
        return Settings(
            database_url=url or filled_database(self.postgres, 0),
            kafka=self.cluster.servers,
            topics=[topic],
            group=name,
            output_topic=name,
            schemas=self._schemas,
            **more,
        )

    def tonight(self, topic: str = "night") -> Settings:
        return self.fresh(topic, self.postgres.copy(self._eve_url))


def _stages(passes: Sequence[Pass], title: str) -> Iterator[Measure]:
    for stage in STAGES:
        yield Measure(f"{title}: {stage}", [1e3 * one.seconds[stage] for one in passes], "ms")


def run(repeats: int, n_alerts: int, *, full: bool, schemas: Path | None) -> Iterator[Measure]:
    with own_services() as (postgres, kafka, folder):
        written = list(writes.run(postgres))  # first: the log is shared with all later databases
        bench = _Bench(postgres, Cluster(kafka.address), folder, n_alerts, schemas)
        nights, replays = [], []
        for _ in range(repeats):
            nights.append(_in_own_process(bench.tonight(), len(bench.night)))
            replays.append(_in_own_process(bench.fresh(), len(bench.replay)))
        night_rates, rates = ([one.rate for one in passes] for passes in (nights, replays))
        yield Measure("a Rubin-like night, one worker", night_rates, "alerts/s")
        yield Measure("… of its rate on the replay", ratios(night_rates, rates), "×", at_least=0.6)
        yield Measure(
            "… a packet's mean size", [fmean(len(p.data) for p in bench.night) / 1e3], "kB"
        )
        yield Measure("… the worker's peak memory", [n.peak_mb for n in nights], "MB")
        own_mb = [n.peak_mb - n.mapped_mb for n in nights]
        yield Measure("… its own, without files that workers share", own_mb, "MB", at_most=450)
        cores = [one.processor_seconds * one.rate for one in nights]
        yield Measure("… the cores that the worker's threads keep busy", cores, "cores")
        yield from _stages(nights, "time per alert of the night")
        yield Measure("the PLAsTiCC replay, one worker", rates, "alerts/s")
        yield from _stages(replays, "time per alert of the replay")
        yield from written
        if full:
            yield from _with_two_workers(bench, repeats)
            yield from _at_half_rate(bench, repeats, float(np.median(night_rates)) / 2)
            if find_spec("gpflow") and find_spec("joblib"):  # the extras `gpflow` and `train`
                yield _beside_the_plain_design(bench, float(np.median(rates)))


def _with_two_workers(bench: _Bench, repeats: int) -> Iterator[Measure]:
    unkeyed = [replace(packet, key="") for packet in bench.replay]
    produce(bench.cluster.with_options(SCATTERING), "unkeyed", unkeyed)
    backlogs: dict[str, Callable[[], Settings]] = {
        "the night": bench.tonight,
        "the replay without keys": partial(bench.fresh, "unkeyed"),
    }
    for name, settings in backlogs.items():
        pairs = [[_rate_of_workers(settings(), count) for count in (1, 2)] for _ in range(repeats)]
        one, two = zip(*pairs, strict=True)
        alone, together = ([run.rate for run in runs] for runs in (one, two))
        yield Measure(f"two workers on {name}", together, "alerts/s")
        yield Measure("… of the rate of one", ratios(together, alone), "×", at_least=1.6)
        yield Measure("… the machine's load with one", [run.busy_cores for run in one], "cores")
        yield Measure("… and with two", [run.busy_cores for run in two], "cores")


def _at_half_rate(bench: _Bench, repeats: int, rate: float) -> Iterator[Measure]:
    delays = [_latencies(bench.tonight(f"paced{i}"), bench.night, rate) for i in range(repeats)]
    medians, worst = np.array([np.percentile(own, [50, 99]) for own in delays]).T.tolist()
    yield Measure("latency at half the night's top rate, p50", medians, "s")
    yield Measure("… p99", worst, "s", at_most=1)


def _beside_the_plain_design(bench: _Bench, rate: float) -> Measure:
    """It is measured once."""
    spread = np.linspace(0, len(bench.replay) - 1, PLAIN_ALERTS + 3)[1:-1].astype(int)
    produce(bench.cluster, "plain", [bench.replay[i] for i in spread])
    settings = bench.fresh("plain", engine="gpflow", batch_size=1)
    plain = _in_own_process(settings, len(spread), keras=True).rate
    title = "the replay, faster than GPflow, Keras and a transaction per alert by"
    return Measure(title, [rate / plain], "×", at_least=300)
