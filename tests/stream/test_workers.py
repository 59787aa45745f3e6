"""Workers as processes: signals, outages, logins and metrics."""

import json
import os
import signal
import time
from pathlib import Path

import httpx
import pytest
from confluent_kafka.admin import AclBinding, AdminClient
from prometheus_client.parser import text_string_to_metric_families

from broker import FluxbrokerError
from broker.alerts.schemas import RESCAN_SECONDS
from broker.bench.mishaps import limit_messages
from broker.local.server import free_ports
from broker.service.client import Client
from broker.stream.cluster import Cluster
from broker.stream.consume import consume_stream
from broker.stream.offsets import progress
from tests.support import (
    KAFKA_PASSWORD,
    ROOT,
    curve_of,
    fluxbroker,
    packets_of,
    published,
    rubin_schema,
    send,
    wait_for,
)

QUICK_REBALANCE = {"session.timeout.ms": 3_000, "heartbeat.interval.ms": 500}


def answered(settings):
    with Client(settings) as client:
        return client.overview().alerts.get("answered", 0)


def many_packets():
    return packets_of({str(i): curve_of(30, seed=i) for i in range(100)})


def test_after_sigkill_in_mid_stream_every_alert_is_accounted_for(new_settings, start_worker):
    settings = new_settings(batch_size=20, kafka_options=QUICK_REBALANCE)
    n_sent = send(settings, many_packets())
    worker = start_worker(settings)
    wait_for(lambda: answered(settings) > 200)
    worker.kill()
    worker.wait()
    assert answered(settings) < n_sent
    consume_stream(settings, until_idle=True)
    messages = published(settings)
    assert answered(settings) == len({m["classificationId"] for m in messages}) == n_sent
    assert len({m["alertId"] for m in messages}) == n_sent


def test_sigterm_finishes_the_batch_and_exits_with_zero(new_settings, start_worker):
    settings = new_settings(batch_size=20)
    n_sent = send(settings, many_packets())
    worker = start_worker(settings)
    wait_for(lambda: answered(settings) > 100)
    worker.terminate()
    assert worker.wait(120) == 0
    committed = sum(p.next_offset for p in progress(settings))
    assert answered(settings) == len(published(settings)) == committed < n_sent


def test_metrics_count_refused_output_and_the_lag_of_a_worker_that_waits(
    new_settings, start_worker, tmp_path
):
    (port,) = free_ports(1)
    (tmp_path / "alert.avsc").write_text(json.dumps(rubin_schema()))
    settings = new_settings(partitions=1, metrics_port=port, schemas=tmp_path)
    limit_messages(Cluster.of(settings), settings.output_topic, 20)
    send(settings, packets_of({"1": curve_of(3)}))
    worker = start_worker(settings)
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as http:
        wait_for(lambda: "did not take a message" in worker.log())
        assert "fluxbroker_unsent_messages 3.0" in http.get("/metrics").text

        (tmp_path / "half-copied.avsc").write_text("{")  # it pauses the decoding of an unknown id
        time.sleep(RESCAN_SECONDS)
        send(settings, [b"\0\0\0\4\xb0body"] * 5)
        wait_for(lambda: "cannot read the schema" in worker.log())
        assert "fluxbroker_lag_messages 5.0" in http.get("/metrics").text
        assert [http.get(name).status_code for name in ("/healthz", "/readyz")] == [200, 503]
    worker.terminate()
    assert worker.wait(120) == 0

    settings.output_topic += "-mended"
    assert "Sent 3" in fluxbroker("refused", "retry", settings=settings).stdout
    assert [message["revision"] for message in published(settings)] == [1, 2, 3]


def test_a_worker_reports_metrics_and_logs_json(new_settings, start_worker):
    (port,) = free_ports(1)
    settings = new_settings(metrics_port=port, log_json=True)
    worker = start_worker(settings)
    send(settings, [*packets_of({"1": curve_of(3)}), b"junk"])
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as http:
        wait_for(lambda: "fluxbroker_published_total 4.0" in http.get("/metrics").text)
        wait_for(lambda: http.get("/readyz").is_success)
        families = text_string_to_metric_families(http.get("/metrics").text)
    values = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert values["fluxbroker_alerts_total", "answered"] == 3
    assert values["fluxbroker_alerts_total", "dead_letter"] == 1
    assert values["fluxbroker_stage_seconds_total", "classify"] > 0
    assert {json.loads(line)["level"] for line in worker.log().splitlines()} == {"INFO", "WARNING"}
    rules = (
        (ROOT / "deploy/alerts.yaml")
        .read_text()
        .replace("(", " ")
        .replace("{", " ")
        .replace("[", " ")
        .replace(")", " ")
    )
    assert {word for word in rules.split() if word.startswith("fluxbroker_")} <= {
        key[0] for key in values
    }


def test_several_workers_share_the_stream_and_a_killed_one_is_replaced(new_settings, start_worker):
    settings = new_settings(kafka_options=QUICK_REBALANCE)
    supervisor = start_worker(settings, "--workers", "2")
    wait_for(lambda: supervisor.log().count("Reading") == 2)
    children = Path(f"/proc/{supervisor.pid}/task/{supervisor.pid}/children").read_text().split()
    os.kill(int(children[-1]), signal.SIGKILL)
    n_sent = send(settings, many_packets()[:500])
    wait_for(lambda: answered(settings) == n_sent and supervisor.log().count("Reading") == 3)
    supervisor.terminate()
    assert supervisor.wait(120) == 0


def login(protocol, certificate, password=KAFKA_PASSWORD):
    return {
        "security.protocol": protocol,
        "sasl.mechanism": "SCRAM-SHA-512",
        "sasl.username": "astronomer",
        "sasl.password": password,
    } | ({"ssl.ca.location": certificate} if certificate else {})


@pytest.mark.parametrize("protocol", ["SASL_PLAINTEXT", "SASL_SSL"])
def test_a_secured_cluster_works(new_settings, kafka, certificate, protocol):
    settings = new_settings(
        kafka=kafka.addresses[protocol], kafka_options=login(protocol, certificate)
    )
    send(settings, packets_of({"1": curve_of(3)}))
    consume_stream(settings, until_idle=True)
    assert len(published(settings)) == 3


def test_a_refused_group_is_named_and_tail_uses_the_one_that_is_allowed(new_settings, kafka):
    allowed = new_settings(
        kafka=kafka.addresses["SASL_PLAINTEXT"], kafka_options=login("SASL_PLAINTEXT", None)
    )
    admin = Cluster(kafka.address).client(AdminClient)
    denial = AclBinding("GROUP", "fluxbroker", "PREFIXED", "User:astronomer", "*", "ALL", "DENY")
    admin.create_acls([denial])[denial].result()
    send(allowed, packets_of({"1": curve_of(1)}))
    with pytest.raises(FluxbrokerError, match="refuses this login the group fluxbroker"):
        consume_stream(allowed.model_copy(update={"group": "fluxbroker"}), until_idle=True)
    consume_stream(allowed, until_idle=True)
    assert "plasticc:1" in fluxbroker("tail", settings=allowed).stdout


def test_a_wrong_password_is_one_message_that_does_not_show_it(new_settings, kafka, certificate):
    options = login("SASL_SSL", certificate, "wrong-s3cret") | {"debug": "conf,security"}
    settings = new_settings(kafka=kafka.addresses["SASL_SSL"], kafka_options=options)
    said = fluxbroker("consume", settings=settings, status=1).stderr
    assert "Authentication failed" in said.splitlines()[-1]
    assert "s3cret" not in said + repr(settings) + repr(Cluster.of(settings))


def test_an_unknown_certificate_is_refused(new_settings, kafka):
    settings = new_settings(
        kafka=kafka.addresses["SASL_SSL"], kafka_options=login("SASL_SSL", None)
    )
    assert "certificate verify failed" in fluxbroker("tail", settings=settings, status=1).stderr
