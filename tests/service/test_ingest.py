import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import sqlalchemy as sa

import broker
from broker.alerts.classification import decode
from broker.alerts.limits import latest_real_mjd
from broker.alerts.received import Position, Received, receive
from broker.alerts.topics import OUTPUT
from broker.classifier.choice import Classifier
from broker.objects import points
from broker.photometry.curve import LightCurve
from broker.service.ingest import ingest
from broker.service.pipeline import Pipeline
from broker.service.revise import retry
from broker.service.settings import Settings
from broker.store import outbox
from tests.support import (
    alerts_of,
    assert_current_answer_is_offline_answer,
    curve_of,
    rubin_packet,
    source,
    store,
    wait_for,
    watch_fits,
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


def test_a_message_counts_the_detections_and_nights_up_to_its_own_time(pipeline):
    curve, sent = replace(curve_of(3), mjd=np.array([60_000.1, 60_000.2, 60_003.1])), []
    store(pipeline, alerts_of(curve)[::-1])
    outbox.publish(pipeline.database, lambda messages: [sent.append(one) for one in messages])
    records = [decode(message.value) for message in sent]
    assert [(r["nDetections"], r["nNights"]) for r in records] == [(3, 2), (2, 1), (1, 1), (3, 2)]


def test_the_answers_do_not_depend_on_the_batch_size(postgres):
    in_order = alerts_of(curve_of(12), history=False)
    alerts = [in_order[i] for i in np.random.default_rng(0).permutation(12)]

    def history(size):
        pipeline = Pipeline(Settings(database_url=postgres.new_database()), create=True)
        with closing(pipeline.database), broker.Client(pipeline.settings) as client:
            for start in range(0, 12, size):
                store(pipeline, alerts[start : start + size])
            assert client.look_up("1").facts["mwebv"] > 0
            history = client.history("1").drop(columns=["classification_id", "classified_at"])
        # A larger batch has fewer refreshes, and so other revisions.
        answers = history.drop(columns="revision")
        return answers[history.trigger == "alert"].reset_index(drop=True), answers.iloc[-1]

    a, b, c = map(history, (1, 5, 12))
    assert all(one.equals(b[i]) and one.equals(c[i]) for i, one in enumerate(a))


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


@pytest.fixture
def fitted(pipeline, monkeypatch):
    """The length of each light curve that is fitted."""
    pipeline.prepare()
    lengths = []
    watch_fits(monkeypatch, lambda curve: lengths.append(len(curve)))
    return lengths


def test_a_batch_of_late_alerts_ends_in_one_refresh(pipeline, client, fitted):
    alerts = alerts_of(curve_of(9))
    store(pipeline, [alerts[8]])
    store(pipeline, [alerts[3], alerts_of(curve_of(9), redshift=0.2)[4], alerts[2]])
    assert client.history("1").trigger.tolist() == [*["alert"] * 4, "refresh"]
    assert fitted == [9, 4, 5, 3, 9]
    assert_current_answer_is_offline_answer(client, "1")


def test_a_late_alert_needs_no_refresh_if_a_new_one_follows_in_its_batch(pipeline, client):
    alerts = alerts_of(curve_of(4), history=False)
    store(pipeline, [alerts[i] for i in (0, 2, 1, 3)])
    assert client.history("1").is_current.tolist() == [True, True, False, True]
    assert_current_answer_is_offline_answer(client, "1")


def test_a_worker_fits_while_another_holds_its_objects_and_again_what_changed(
    pipeline, client, fitted
):
    whole, sparse = alerts_of(curve_of(6), "a"), alerts_of(curve_of(4), "b", history=False)
    store(pipeline, [whole[0], *sparse[:2]])
    other = Pipeline(pipeline.settings)
    other.prepare()
    with ThreadPoolExecutor(1) as pool:
        with pipeline.database.writing() as connection:
            ingest(connection, [Received([whole[4], sparse[2]])], pipeline)
            fitted.clear()
            waiting = pool.submit(store, other, [whole[5], sparse[3]])
            wait_for(lambda: len(fitted) == 2)
        waiting.result()
    other.database.close()
    assert fitted == [6, 3, 4]
    for name in "ab":
        assert_current_answer_is_offline_answer(client, name)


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
    day = np.repeat(np.arange(250), 40) + np.tile(np.linspace(0.1, 0.4, 40), 250)  # by night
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


def test_a_refused_message_waits_with_those_after_it_and_they_go_again_in_order(pipeline, client):
    alerts, attempts = alerts_of(curve_of(5)), []

    def send(messages):
        attempts.extend(decode(message.value)["revision"] for message in messages)
        return ["refused" if i == 1 and len(attempts) == 4 else None for i in range(len(messages))]

    store(pipeline, alerts[:4])
    assert outbox.publish(pipeline.database, send) == 1
    store(pipeline, alerts[4:])
    assert (outbox.publish(pipeline.database, send), client.overview().unsent) == (0, 4)
    assert outbox.retry(pipeline.database, send, OUTPUT) == 4
    assert (attempts, client.overview().unsent) == ([1, 2, 3, 4, 2, 3, 4, 5], 0)


def test_an_alert_on_which_the_classifier_fails_is_alone_a_dead_letter(
    pipeline, client, monkeypatch
):
    sources = [source(number) for number in (1, 2, 3)]
    packets = [rubin_packet(sources[i], sources[:i]) for i in range(3)] + [ztf_packet()]
    with monkeypatch.context() as patch:
        watch_fits(patch, lambda curve: 1 / (len(curve) - 3))
        outcome = store(pipeline, [receive(pipeline.decoder, data, "file") for data in packets])
        (letter,) = outcome.unanswered
        assert (letter.payload, "ZeroDivisionError" in letter.cause) == (packets[2], True)
        assert retry(pipeline, letter.id) == letter.cause
    assert client.overview().alerts == {"answered": 3, "dead_letter": 1}
    assert len(client.photometry("170587115523932323")) == 2
    assert retry(pipeline, letter.id) is None
    assert client.history("170587115523932323").revision.tolist() == [1, 2, 3]


MJD_2090 = 84_400.0


def test_a_date_in_the_future_cannot_hold_a_live_objects_answer_there(pipeline, client):
    far, near = (source(9, midpointMjdTai=mjd) for mjd in (MJD_2090, latest_real_mjd() + 30))
    packets = [rubin_packet(s) for s in (far, source(1), far, near)] + [
        rubin_packet(source(2), [far])
    ]
    store(pipeline, [receive(pipeline.decoder, p, str(i)) for i, p in enumerate(packets)])
    state = client.overview()
    assert (state.alerts, state.dropped_points) == ({"answered": 2, "dead_letter": 3}, 1)
    assert client.history("170587115523932323").mjd.tolist() == [60_001, 60_002]


@pytest.mark.parametrize("in_one_batch", [True, False])
@pytest.mark.parametrize(("survey", "days_ahead"), [("rubin", 40), ("ztf", 4e3), ("table", 2e4)])
def test_a_first_alert_from_the_future_is_forgotten_when_a_real_one_comes(
    pipeline, client, survey, days_ahead, in_one_batch
):
    (wrong,) = alerts_of(curve_of(1, start=latest_real_mjd() + days_ahead), survey=survey)
    alerts = [wrong._replace(alert_id=99), *alerts_of(curve := curve_of(5), survey=survey)]
    for batch in [alerts] if in_one_batch else [[alert] for alert in (*alerts, alerts[0])]:
        store(pipeline, batch)
    stored = client.look_up("1")
    assert (stored.curve, stored.history[-1]["mjd"]) == (curve, curve.mjd[-1])
    assert stored.facts["age_days"] == pytest.approx(curve.mjd[-1] - curve.mjd[0])
    assert_current_answer_is_offline_answer(client, "1")


def test_an_alert_whose_own_history_shows_its_date_to_be_wrong_is_a_dead_letter(pipeline, client):
    future, lost = (source(9, midpointMjdTai=mjd) for mjd in (latest_real_mjd() + 30, 40_587.0))
    packets = [
        rubin_packet(future, [source(1)]),
        rubin_packet(lost),
        rubin_packet(source(2), [lost]),
    ]
    outcome = store(pipeline, [receive(pipeline.decoder, p, str(i)) for i, p in enumerate(packets)])
    assert [letter.cause.split(" is ")[1] for letter in outcome.unanswered] == [
        "in the future",
        "before its survey began",
    ]
    assert client.photometry("170587115523932323").mjd.tolist() == [60_002]


@pytest.mark.parametrize(
    ("survey", "days_ahead"), [("plasticc", -5), ("plasticc", 20_000), ("rubin", 3_000)]
)
def test_a_simulation_may_run_in_the_future(pipeline, client, survey, days_ahead):
    store(pipeline, alerts_of(curve_of(6, start=latest_real_mjd() + days_ahead), survey=survey))
    assert client.overview().alerts == {"answered": 6}


def test_the_same_garbage_at_the_same_place_of_a_new_topic_is_another_dead_letter(pipeline, client):
    for sent_ms in (1_000, 1_000, 2_000):
        store(pipeline, [receive(pipeline.decoder, b"", Position("alerts", 0, 7), sent_ms)])
    assert client.overview().alerts == {"dead_letter": 2}
