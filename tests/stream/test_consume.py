import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from confluent_kafka import Producer

import broker
from broker.local.kafka import Kafka
from broker.objects.filters import Filter
from broker.service.client import Client
from broker.stream.cluster import Cluster
from broker.stream.consume import consume_files, consume_stream, stream_worker
from broker.stream.offsets import Offsets, progress
from broker.stream.tail import tail
from broker.tables.plain import photometry_frame
from tests.support import curve_of, fluxbroker, packets_of, published, send, wait_for, watch_fits


def drain(settings):
    return consume_stream(settings, until_idle=True)


@pytest.mark.parametrize(("batch_size", "model"), [(3, None), (500, None), (500, "paper")])
def test_the_last_streamed_answer_equals_classify(
    new_settings, plasticc, tmp_path, batch_size, model
):
    items = [item for item in plasticc[::60] if item.curve.detected.any()]
    curves = {i.object_id: i.curve.until(i.curve.detections().mjd[-1]) for i in items}
    redshifts = {item.object_id: item.context.redshift for item in items}
    settings = new_settings(batch_size=batch_size, model=model)
    n_sent = send(settings, packets_of(curves, redshifts))
    drain(settings)

    pd.concat(photometry_frame(*pair) for pair in curves.items()).to_csv(
        tmp_path / "in.csv", index=False
    )
    metadata = pd.DataFrame({"hostgal_photoz": redshifts, "mwebv": 0, "simulated": True})
    metadata.to_csv(tmp_path / "meta.csv", index_label="object_id")
    chosen = ["--model", model] if model else []
    fluxbroker(
        "classify", "in.csv", "--metadata", "meta.csv", "-o", "out.csv", *chosen, cwd=tmp_path
    )
    offline = pd.read_csv(tmp_path / "out.csv", dtype={"object_id": str}, index_col="object_id")
    messages = published(settings)
    last = {message["objectId"]: message for message in messages}
    assert (len(messages), set(last)) == (n_sent, set(curves))
    for name, row in offline.iterrows():
        assert last[name]["status"] == row["status"]
        odds = {f"p_{key}": p for key, p in (last[name]["probabilities"] or {}).items()}
        assert odds == pytest.approx(
            row.filter(like="p_").drop("top_class").dropna().to_dict(), abs=1e-12
        )
    with Client(settings) as client:
        stored = client.objects().set_index("object_id").loc[offline.index]
    np.testing.assert_allclose(stored["p_Ia"], offline["p_Ia"], atol=1e-12)


def test_a_message_that_cannot_be_read_is_one_dead_letter_and_the_partition_moves_on(new_settings):
    settings, good = new_settings(partitions=1), packets_of({"1": curve_of(2)})
    send(settings, [good[0], b"\0\0\0\4\x4dbody", b"", b"x" * 950_000, good[1]])
    assert drain(settings).alerts == {"answered": 2, "dead_letter": 3}
    unknown, empty, large = tail(Cluster.of(settings), settings.dead_letter_topic)
    assert (unknown.value, unknown.headers["source"]) == (
        b"\0\0\0\4\x4dbody",
        f"{settings.topics[0]}[0]@1",
    )
    assert "unknown schema id 1101" in unknown.headers["cause"]
    assert (empty.headers["cause"], large.headers["size"]) == ("the message is empty", "950000")
    assert [message["nPointsUsed"] for message in published(settings)] == [1, 2]
    assert drain(settings).messages == 0


def test_real_ztf_alerts_go_through_nightly_topics_to_a_stored_answer(new_settings, data):
    settings = new_settings()
    prefix, files = f"ztf_{settings.group}", sorted((data / "alerts/ztf/ZTF21abiuvdk").iterdir())
    for month in ("07", "08", "09"):
        own = [file.read_bytes() for file in files if f"ztf_2021{month}" in file.name]
        send(settings.model_copy(update={"topics": [f"{prefix}_2021{month}_programid1"]}), own)
    settings.topics = [f"^{prefix}_\\d+_programid1$"]
    assert drain(settings).alerts["answered"] == 34
    with Client(settings) as client:
        (stored,) = client.objects().to_dict("records")
        offline = broker.classify(client.photometry("ztf21ABIUVDK"), client.objects()).iloc[0]
    assert (stored["object_id"], stored["model"], stored["top_class"]) == (
        "ZTF21abiuvdk",
        "ztf",
        "Ia",
    )
    assert stored["p_Ia"] == pytest.approx(offline["p_Ia"])
    assert stored["last_mjd"] - stored["first_mjd"] > 55  # more than any one packet holds


def test_a_new_nightly_topic_is_read_from_its_beginning(new_settings, monkeypatch):
    monkeypatch.setattr("broker.stream.source.NEW_TOPIC_SECONDS", 1)
    settings = new_settings(start="end")
    tonight = settings.model_copy(update={"topics": [f"night{settings.group}_1"]})
    settings.topics = [f"^night{settings.group}_\\d$"]
    with stream_worker(settings) as (worker, _):
        assert worker.step() == 0
        send(tonight, packets_of({"1": curve_of(3)}))
        wait_for(lambda: worker.step() >= 0 and worker.tally.messages == 3)


def test_files_go_through_the_same_pipeline(new_settings, data):
    settings = new_settings(schemas=data / "alerts/schemas")
    expected = pd.read_csv(data / "alerts/expected.csv", dtype=str)
    counts = consume_files(settings, [data / "alerts"]).alerts
    assert sum(counts.values()) == len(expected)
    assert counts["skipped_solar_system"] == (expected.solar_system == "true").sum()
    assert counts["dead_letter"] == 0
    assert sum(m["trigger"] == "alert" for m in published(settings)) == counts["answered"]


def test_filters_and_watchlists_have_their_own_topics(new_settings, tmp_path):
    (tmp_path / "hosts.csv").write_text("ra,dec\n10.0003,-20\n50,50\n")
    tag = time.time_ns()
    filters = {
        "young": Filter(topic=f"young{tag}", max_age_days=6, min_probability=0),
        "hosts": Filter(topic=f"hosts{tag}", watchlist=tmp_path / "hosts.csv"),
        "missed": Filter(topic=f"missed{tag}", positions=[(10.001, -20)]),
    }
    settings = new_settings(filters=filters)
    send(settings, packets_of({"1": curve_of(6)}))
    drain(settings)
    everything = published(settings)
    assert [published(settings, rule.topic) for rule in filters.values()] == [
        everything[1:3],
        everything,
        [],
    ]


def test_the_output_may_be_elasticcs_record_on_another_cluster(new_settings, tmp_path):
    with Kafka(tmp_path) as other:
        settings = new_settings(output_kafka=other.address, output_format="elasticc")
        send(settings, packets_of({"1": curve_of(3)}))
        drain(settings)
        assert [len(m["classifications"]) for m in published(settings)] == [7, 7, 7]
    assert settings.output_topic not in Cluster.of(settings).partitions()


@pytest.mark.parametrize(("after_ms", "n_read"), [(0, 3), (1, 2), (10**9, 0)])
def test_a_start_date_finds_the_first_alert_at_or_after_it(new_settings, after_ms, n_read):
    base = time.time_ns() // 10**9 * 1000 - 60_000
    start = datetime.fromtimestamp((base + 1 + after_ms) / 1000, UTC).isoformat()
    settings = new_settings(partitions=1, start=start)
    producer = Producer({"bootstrap.servers": settings.kafka})
    for i, packet in enumerate(packets_of({"1": curve_of(4)})):
        producer.produce(settings.topics[0], packet.data, timestamp=base + i)
    assert producer.flush(60) == 0
    assert drain(settings).messages == n_read


def test_starting_from_the_end_skips_nothing_after_a_restart(new_settings):
    settings, packets = new_settings(start="end"), packets_of({"1": curve_of(5)})
    send(settings, packets[:2])
    with stream_worker(settings):
        pass  # it stops before it has read anything
    send(settings, packets[2:])
    assert drain(settings).messages == 3


def test_a_batch_that_outlasts_the_poll_interval_still_makes_progress(
    new_settings, monkeypatch, caplog
):
    options = {"max.poll.interval.ms": 2_000, "heartbeat.interval.ms": 300}
    settings = new_settings(partitions=1, batch_size=8, kafka_options=options)
    send(settings, packets_of({"1": curve_of(16)}))
    with stream_worker(settings) as (worker, _):
        watch_fits(monkeypatch, lambda _: time.sleep(0.4))
        wait_for(lambda: worker.step() == 0 and progress(settings)[0].next_offset == 16)
    assert "maximum poll interval" in caplog.text  # it was put out of the group
    assert [message["revision"] for message in published(settings)] == list(range(1, 17))


def test_a_consumer_that_never_closes_holds_up_neither_the_worker_nor_its_end(
    new_settings, monkeypatch, caplog
):
    monkeypatch.setattr("broker.stream.source.CLOSE_SECONDS", 0.2)
    settings, released = new_settings(partitions=1), threading.Event()
    stuck = SimpleNamespace(close=released.wait)
    send(settings, packets_of({"1": curve_of(3)}))
    with stream_worker(settings) as (worker, source):
        source._consumer = stuck
        source.start_again()
        wait_for(lambda: worker.step() == 0 and worker.tally.published == 3)
        working, source._consumer = source._consumer, stuck
    released.set()
    working.close()
    assert caplog.text.count("did not close") == 2


def test_a_rebalance_in_mid_batch_loses_nothing_and_sets_no_offset_back(new_settings):
    settings = new_settings(
        partitions=2, batch_size=5, kafka_options={"heartbeat.interval.ms": 200}
    )
    n_sent = send(settings, packets_of({str(i): curve_of(4) for i in range(10)}))
    with stream_worker(settings) as (first, source):
        held = wait_for(first._read)  # polled, but not yet stored
        with stream_worker(settings) as (second, _), ThreadPoolExecutor(1) as pool:
            running = pool.submit(second.run)
            try:
                wait_for(lambda: held.extend(first._read()) or second.tally.messages)
                wait_for(lambda: any(p.next_offset == p.end_offset for p in progress(settings)))
                before = progress(settings)
                first._store(held)
                source.commit()
                after = progress(settings)
                assert all(
                    a.next_offset >= b.next_offset for a, b in zip(after, before, strict=True)
                )
            finally:
                second.stop.set()
                running.result()
    drain(settings)
    with Client(settings) as client:
        assert client.overview().alerts == {"answered": n_sent}
    assert len(published(settings)) == n_sent


def test_offsets_that_kafka_refused_are_committed_again(new_settings, monkeypatch):
    def committed():
        return sum(one.committed or 0 for one in offsets.of(offsets.input_partitions()).values())

    settings = new_settings()
    offsets, n_sent = Offsets(settings), send(settings, packets_of({"1": curve_of(4)}))
    with stream_worker(settings) as (worker, _):
        with monkeypatch.context() as patch:
            patch.setattr("broker.stream.source.OWN_COMMIT", "too long a note" * 500)
            wait_for(lambda: worker.step() and worker.tally.messages == n_sent)
            assert committed() == 0
        wait_for(lambda: worker.step() or committed() == n_sent)


def test_replay_status_and_tail_agree(new_settings, tmp_path):
    settings = new_settings()
    rows = "".join(
        f"7,{60_000 + day},{day % 6},{100 + day},2,{int(day > 1)}\n" for day in range(10)
    )
    (tmp_path / "in.csv").write_text("object_id,mjd,passband,flux,flux_err,detected\n" + rows)
    limits = ("--since", "2023-02-28", "--until", "60008.5", "--limit", 4, "--speed", 10**6)
    assert (
        "Sent 4 alerts"
        in fluxbroker("replay", tmp_path / "in.csv", *limits, settings=settings).stdout
    )
    fluxbroker("db", "upgrade", settings=settings)
    assert json.loads(fluxbroker("status", "--json", settings=settings).stdout)["lag"] == 4
    drain(settings)
    state = json.loads(fluxbroker("status", "--json", settings=settings).stdout)
    assert (state["lag"], state["alerts"]) == (0, {"answered": 4})
    lines = fluxbroker("tail", "--json", "-n", 2, settings=settings).stdout.splitlines()
    # Midnight UTC on the 28th is 37 s after MJD 60003 began in TAI.
    assert [(m["mjdTai"], m["nPointsUsed"]) for m in map(json.loads, lines)] == [
        (60_006, 7),
        (60_007, 8),
    ]
