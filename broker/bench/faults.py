"""A run of the fault harness: disturbed alerts, faults in a seeded order, and then the audit."""

import logging
import random
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from broker.alerts.decode import Decoder, with_key
from broker.alerts.replay import Packet
from broker.alerts.schemas import Schemas
from broker.bench.audit import Added, Sent, audit
from broker.bench.harness import Harness
from broker.bench.measure import memory_mb
from broker.bench.real_sky import dated_2090, partly_real
from broker.bench.two_surveys import through_brokers
from broker.bench.workload import own_services, plasticc_alerts
from broker.classifier.choice import Classifier
from broker.context.record import Context
from broker.context.sky import Sky
from broker.stream.produce import produce

log = logging.getLogger(__name__)


@dataclass
class Report:
    figures: dict[str, int] = field(default_factory=dict)
    broken: list[str] = field(default_factory=list)


def _is_finks(packet: Packet) -> bool:
    """Its key is its schema."""
    return packet.key.startswith("{")


def _disturbed(
    packets: Sequence[Packet], repeats: Mapping[int, Packet], rng: random.Random
) -> tuple[list[Packet], Added]:
    """Unkeyed, as Rubin's are, with late alerts, and the counts of added duplicates and garbage."""
    placed = [(place + rng.uniform(-50, 500), repeat) for place, repeat in repeats.items()]
    n_duplicates, garbage = len(repeats), []
    for place, keyed in enumerate(packets):
        packet = keyed if _is_finks(keyed) else replace(keyed, key="")
        placed.append((place + (rng.uniform(0, 3_000) if rng.random() < 0.03 else 0), packet))
        if rng.random() < 0.02:
            placed.append((place + rng.uniform(0, 3_000), packet))
            n_duplicates += 1
        if rng.random() < 0.005:
            cut = packet.data[: rng.randrange(1, len(packet.data))]
            junk = rng.choice([b"", cut, b"\0\0\0\4\x4d" + packet.data[5:], rng.randbytes(200)])
            placed.append((place, replace(packet, key="", data=junk)))
            garbage.append(junk)
        if rng.random() < 0.001 and packet.data[0] == 0 and not _is_finks(packet):
            placed.append((place, future := dated_2090(packet)))
            garbage.append(future.data)
    ordered = [packet for _, packet in sorted(placed, key=lambda pair: pair[0])]
    return ordered, Added(n_duplicates, garbage)


def _as_sent(packets: Sequence[Packet]) -> list[Sent]:
    decoder = Decoder(Schemas())
    return [
        Sent.of(alert)
        for packet in packets
        for alert in decoder.decode(with_key(packet.key.encode(), packet.data))
    ]


def run(n_alerts: int, n_faults: int, seed: int) -> Report:
    rng = random.Random(seed)
    packets, repeats, curves, pairs = through_brokers(*partly_real(*plasticc_alerts(n_alerts)), rng)
    stream, added = _disturbed(packets, repeats, rng)
    Classifier().warm_up()  # compile and fetch once, and not in each worker
    Sky.default().complete(Context(ra=0.0, dec=0.0))
    with own_services() as (postgres, kafka, folder):
        harness = Harness(postgres, kafka, folder, rng)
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
            memory = [memory_mb("RssAnon", harness.workers[0].pid)]
            for number, kind in enumerate(plan, start=1):
                produce(harness.cluster, harness.topic, stream[number * size : (number + 1) * size])
                time.sleep(rng.uniform(0, size / 1500))  # somewhere in the middle of that work
                log.info("Fault %d of %d: %s", number, n_faults, kind)
                harness.faults[kind]()
            harness.drain()
            memory.append(memory_mb("RssAnon", harness.workers[0].pid))
            if any(worker.poll() is not None for worker in harness.workers):
                harness.broken.append("no worker gives up")
            for worker in harness.workers:
                harness.stop(worker)
        finally:
            for worker in harness.workers:
                worker.kill()
        added = Added(added.duplicates, [*added.garbage, *harness.garbage], harness.n_expired)
        sent = _as_sent([*packets, *harness.deep_packets])
        curves |= harness.deep_curves
        figures, broken = audit(harness.settings, sent, curves, added, pairs)
        text = harness.log.read_text()
        if broken or harness.broken:
            log.error("The end of the workers' log:\n%s", text[-6_000:])
    figures = (
        {"messages sent": len(stream), "detections sent through two brokers": len(repeats)}
        | figures
        | {f"faults: {k}": n for k, n in sorted(Counter(plan).items())}
    )
    figures["retries with back-off"] = text.count("trying again in")
    for moment, size_mb in zip(("start", "end"), memory, strict=True):
        if size_mb > 0:
            figures[f"longest-lived worker's own memory at the {moment}, MB"] = round(size_mb)
    return Report(figures, harness.broken + broken)
