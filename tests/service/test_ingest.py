import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import sqlalchemy as sa

from broker.alerts.received import Position, Received, receive
from broker.base.errors import Outage
from broker.classifier.choice import Classifier
from broker.objects import points
from broker.photometry.curve import LightCurve
from broker.service.pipeline import Pipeline
from broker.store import outbox
from tests.support import (
    alerts_of,
    assert_current_answer_is_offline_answer,
    curve_of,
    rubin_packet,
    source,
    store,
    ztf_packet,
)


def test_a_late_alert_is_answered_as_of_its_time_and_refreshes_the_current_answer(pipeline, client):
    alerts = alerts_of(curve_of(5), history=False)
    for alert in (*alerts[:2], *alerts[3:], alerts[2]):
        store(pipeline, [alert])
    late, refresh = client.history("1").to_dict("records")[-2:]
    assert (late["trigger"], late["is_current"], late["n_points_used"]) == ("alert", False, 3)
    assert (refresh["trigger"], refresh["alert_id"], refresh["n_points_used"]) == (
        "refresh",
        "5",
        5,
    )
    assert_current_answer_is_offline_answer(client, "1")


def test_the_answers_do_not_depend_on_the_batch_size(pipeline, client):
    order = np.random.default_rng(0).permutation(12)
    for name, size in (("a", 1), ("b", 5), ("c", 12)):
        alerts = [alerts_of(curve_of(12), name, history=False)[i] for i in order]
        for start in range(0, 12, size):
            store(pipeline, alerts[start : start + size])
    a, b, c = (
        client.history(name).drop(columns=["classification_id", "classified_at"]) for name in "abc"
    )
    assert a.equals(b) and a.equals(c)


def test_an_epoch_that_returns_with_slightly_other_values_is_one_point(pipeline, client):
    first, second = alerts_of(curve_of(2))
    nudged = replace(second.curve, flux_njy=second.curve.flux_njy * 1.00001)
    store(pipeline, [first])
    store(pipeline, [second._replace(curve=nudged)])
    with pipeline.database.reading() as connection:
        assert connection.scalar(sa.text("SELECT count(*) FROM photometry")) == 2


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_withdrawn_source_leaves_the_light_curve_for_good(pipeline, client, order):
    packets = [
        rubin_packet(source(2), [source(1)]),
        rubin_packet(source(3), [source(1, timeWithdrawnMjdTai=60_002.5), source(2)]),
    ]
    for index in order:
        store(pipeline, pipeline.decoder.decode(packets[index]))
    assert client.photometry("170587115523932323")["mjd"].tolist() == [60_002, 60_003]
    assert_current_answer_is_offline_answer(client, "170587115523932323")
    with pipeline.database.reading() as connection:
        assert connection.scalars(sa.text("SELECT mjd FROM photometry")).all() == [60_002, 60_003]


def test_workers_that_meet_the_same_new_objects_store_each_once(pipeline, client):
    names, barrier = [str(i) for i in range(40)], threading.Barrier(4)

    def worker(index):
        own = Pipeline(pipeline.settings)
        order = np.random.default_rng(index).permutation(names).tolist()
        alerts = [alerts_of(curve_of(4), name, history=False)[index] for name in order]
        own.classifier = classifiers[index]
        barrier.wait()
        store(own, alerts)
        own.database.close()

    classifiers = [Classifier() for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(worker, range(4)))
    assert client.objects()["n_detections"].tolist() == [4] * 40
    assert_current_answer_is_offline_answer(client, "7")


def test_a_duplicate_is_counted_but_a_redelivery_is_not(pipeline, client):
    alert, asteroid = (
        alerts_of(curve_of(1))[0],
        alerts_of(curve_of(1))[0]._replace(skipped="solar_system"),
    )
    batch = [
        Received([a], None, Position("t", 0, i)) for i, a in enumerate([alert, alert, asteroid])
    ]
    batch.append(receive(pipeline.decoder, b"junk", Position("t", 0, 3)))
    store(pipeline, batch)
    store(pipeline, batch)
    state = client.overview()
    assert state.alerts == {
        "answered": 1,
        "skipped_duplicate": 1,
        "skipped_solar_system": 1,
        "dead_letter": 1,
    }
    assert (state.unsent, len(client.history("1"))) == (2, 1)


def test_a_recreated_topic_whose_offsets_start_over_loses_nothing(pipeline, client):
    first, second = alerts_of(curve_of(2))
    store(pipeline, [Received([first], None, Position("t", 0, 900))])
    store(pipeline, [Received([second], None, Position("t", 0, 0))])
    assert client.overview().alerts == {"answered": 2}


def test_no_value_can_fail_a_batch(pipeline, client):
    packets = [
        ztf_packet("nul\0name"),
        ztf_packet("x" * 5_000),
        ztf_packet("""'); DROP TABLE objects; -- "\\.é"""),
        ztf_packet("faint", magpsf=1e308, sigmapsf=np.nan),
        rubin_packet(source(midpointMjdTai=2_973_483.0)),
        rubin_packet(source(2, ra=np.nan, dec=1e308, psfFlux=5e-324)),
        rubin_packet(source(3, ra=-5e-324, dec=5e-324, psfFlux=np.inf)),
    ]
    store(
        pipeline, [receive(pipeline.decoder, data, "a\0file\udc80", 2**63 - 1) for data in packets]
    )
    assert client.overview().alerts == {"answered": 4, "dead_letter": 3}
    assert """'); DROP TABLE objects; -- "\\.é""" in set(client.objects()["object_id"])
    assert len(client.objects(ra=0, dec=0)) == 1


def test_a_variable_star_with_10000_points_is_classified_from_a_bounded_fit(pipeline, client):
    day = np.linspace(0, 300, 10_000)
    curve = LightCurve.of(
        60_000 + day,
        np.resize([4741.64, 6173.23], 10_000),
        1e5 * np.sin(11 * day),
        [300] * 10_000,
        day >= 0,
    )
    store(pipeline, [alerts_of(curve[-1:])[0]._replace(curve=curve)])
    assert client.objects().loc[0, ["n_detections", "top_class"]].tolist() == [10_000, "other"]
    assert len(pipeline.classifier.model_for(curve).prepare(curve).fit.series.day) <= 1_000


def test_an_object_past_the_limit_is_answered_from_its_newest_points(pipeline, client, monkeypatch):
    monkeypatch.setattr(points, "MAX_POINTS_PER_OBJECT", 10)
    curve = curve_of(14)
    for alert in alerts_of(curve, history=False):
        store(pipeline, [alert])
    state = client.overview()
    assert (state.alerts, state.cut_points) == ({"answered": 14}, 4)
    assert client.look_up("1").curve == curve[4:]
    assert_current_answer_is_offline_answer(client, "1")


def test_an_alert_writes_only_what_is_new_and_the_view_shows_each_epoch_once(pipeline, client):
    def parts():
        with pipeline.database.reading() as connection:
            query = "SELECT part, array_length(points, 1) FROM light_curves ORDER BY part"
            return dict(connection.execute(sa.text(query)).all())

    curve = curve_of(52)
    alerts = alerts_of(curve)
    for alert in alerts[29:51]:
        store(pipeline, [alert])
    assert parts() == {0: 30, 16: 16, 20: 4, 21: 1}

    better = replace(curve, flux_err_njy=np.where(np.arange(52) == 3, 50.0, curve.flux_err_njy))
    store(pipeline, [alerts[51]._replace(curve=better)])
    assert parts()[22] == 2
    with pipeline.database.reading() as connection:
        query = "SELECT mjd, wavelength_aa, flux_njy, flux_err_njy, detected FROM photometry"
        rows = np.array(connection.execute(sa.text(query)).all(), float)
    assert len(rows) == 52
    assert LightCurve.of(*rows.T) == client.look_up("1").curve == better


def test_a_failed_delivery_is_not_marked_as_sent_and_goes_again_in_order(pipeline, client):
    store(pipeline, alerts_of(curve_of(4)))
    attempts = []

    def send(messages, _):
        attempts.append(messages)
        return ["refused" if i == 1 and len(attempts) == 1 else None for i in range(len(messages))]

    with pytest.raises(Outage, match="refused"):
        outbox.publish(pipeline.database, send)
    assert client.overview().unsent == 3
    assert outbox.publish(pipeline.database, send) == 3
    assert attempts[1] == attempts[0][1:]
    assert client.overview().unsent == 0
