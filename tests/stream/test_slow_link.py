"""Users have measured 110 kB/s from Fink, whose topics have 10 partitions and messages 187 kB."""

import math
import random
from dataclasses import replace

import httpx
import pytest
from confluent_kafka import Producer

from broker.bench import wrapped
from broker.local.server import free_ports
from broker.stream import monitor, source
from broker.stream.consume import stream_worker
from tests.stream.slow_link import SlowLink
from tests.stream.test_brokers import SUPERNOVA
from tests.support import curve_of, packets_of, send, wait_for

pytestmark = pytest.mark.slow
N_ALERTS = 60


def put_a_backlog(settings):
    """A header stands in for the cutouts."""
    producer, rng = Producer({"bootstrap.servers": settings.kafka}), random.Random(0)
    for number in range(N_ALERTS):
        key, value = wrapped.fink(replace(SUPERNOVA, object_id=str(number + 1), ra=number))
        cutouts = {"cutouts": rng.randbytes(187_000)}
        producer.produce(settings.topics[0], value, key, number % 10, headers=cutouts)
        assert producer.flush(60) == 0


def work_until(worker, condition):
    def step():
        worker.step()
        return condition()

    wait_for(step)


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(source, "NEW_TOPIC_SECONDS", 1)
    monkeypatch.setattr(source, "STUCK_SECONDS", 6.0)  # well under the time of one fetch


def test_a_backlog_arrives_over_a_slow_link_without_connecting_afresh(new_settings, kafka, caplog):
    put_a_backlog(settings := new_settings(partitions=10))
    with SlowLink(kafka, 110_000) as link:
        far = settings.model_copy(update={"kafka": link.address, "output_kafka": kafka.address})
        with stream_worker(far) as (worker, _):
            work_until(worker, lambda: worker.tally.messages)
            assert worker.tally.messages < N_ALERTS / 4  # the first come long before the last
            link.bytes_per_second = math.inf
            work_until(worker, lambda: worker.tally.alerts["answered"] == N_ALERTS)
    assert "afresh" not in caplog.text and "timed out" not in caplog.text.lower()


def test_a_worker_is_not_ready_while_alerts_wait_and_none_arrives(new_settings, kafka, monkeypatch):
    monkeypatch.setattr(source, "STARVED_SECONDS", 1.0)
    (port,) = free_ports(1)
    settings = new_settings(partitions=10, metrics_port=port)
    with SlowLink(kafka, 10_000) as link:
        far = settings.model_copy(update={"kafka": link.address, "output_kafka": kafka.address})
        with (
            stream_worker(far) as (worker, reader),
            monitor.serve(worker, reader) as server,
            httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as http,
        ):
            work_until(worker, lambda: http.get("/readyz").is_success)
            put_a_backlog(settings)
            work_until(worker, lambda: http.get("/readyz").status_code == 503)
            assert worker.tally.messages < N_ALERTS and worker.tally.outage is None
            link.bytes_per_second = math.inf
            work_until(worker, lambda: http.get("/readyz").is_success)
            server.shutdown()


def test_a_larger_limit_for_the_output_does_not_clash_with_the_fetch_size(new_settings):
    settings = new_settings(kafka_options={"message.max.bytes": "10000000"})
    send(settings, packets_of({"1": curve_of(3)}))
    with stream_worker(settings) as (worker, _):
        work_until(worker, lambda: worker.tally.messages == 3)
