"""One object under several ids."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
import sqlalchemy as sa

from broker.alerts.classification import decode
from broker.alerts.received import Received
from broker.base.errors import FluxbrokerError
from broker.objects import corrections, linking
from broker.objects.selection import Selection
from broker.photometry.bands import LSST_AA, ZTF_AA
from broker.photometry.curve import LightCurve
from broker.service.ingest import ingest
from broker.service.pipeline import Pipeline
from broker.service.revise import revise, revise_together
from broker.store import outbox
from broker.store.prune import prune
from broker.stream.consume import consume_files
from tests.support import (
    alerts_of,
    assert_current_answer_is_offline_answer,
    curve_of,
    fluxbroker,
    store,
    wait_for,
    watch_fits,
)

IN_RUBIN, IN_ZTF = curve_of(8), curve_of(7, 1, start=60_001.0, bands=ZTF_AA[:2])
WHOLE = IN_RUBIN.merged(IN_ZTF)
RUBIN, ZTF = ("rubin", "1"), ("ztf", "Z")


def rubin(**facts):
    return alerts_of(IN_RUBIN, "1", **facts)


def ztf(arcsec=1.0, curve=IN_ZTF, name="Z", **facts):
    return alerts_of(curve, name, survey="ztf", **{"dec": -20 + arcsec / 3600} | facts)


def sent(pipeline):
    """The messages since the last call."""
    values = []
    outbox.publish(pipeline.database, lambda new: [values.append(m.value) for m in new])
    return list(map(decode, values))


def other_ids(client):
    return client.objects().set_index("object_id").other_ids.to_dict()


@pytest.mark.parametrize(("seed", "batch_size"), [(0, 1), (1, 1), (2, 4), (3, 15)])
def test_in_any_order_each_id_ends_on_the_answer_of_all_points(pipeline, client, seed, batch_size):
    alerts = rubin(real_bogus=0.6) + ztf(real_bogus=0.9, redshift=0.1)
    np.random.default_rng(seed).shuffle(order := list(range(len(alerts))))
    for start in range(0, len(order), batch_size):
        store(pipeline, [alerts[i] for i in order[start : start + batch_size]])

    assert other_ids(client) == {"1": "ztf:Z"}
    assert sum(client.overview().objects.values()) == client.count(Selection(), None) == 1
    assert_current_answer_is_offline_answer(client, "1")
    one, other = client.look_up("1"), client.look_up("Z")
    assert one.curve == other.curve == WHOLE
    names = {"survey", "object_id", "other_ids"}
    assert {name for name, value in one.facts.items() if other.facts[name] != value} == names
    assert (one.facts["real_bogus"], one.facts["redshift"]) == (0.9, 0.1)

    messages = sent(pipeline)
    assert sum(message["trigger"] == "alert" for message in messages) == len(alerts)
    assert all(m["nPointsUsed"] <= len(WHOLE.until(m["mjdTai"])) for m in messages)
    for name, others in (("1", ["ztf:Z"]), ("Z", ["rubin:1"])):
        own = [message for message in messages if message["objectId"] == name]
        assert [message["revision"] for message in own] == list(range(1, len(own) + 1))
        assert (own[-1]["probabilities"], own[-1]["otherIds"]) == (
            one.facts["probabilities"],
            others,
        )


def test_an_alert_is_fitted_once_and_answered_under_each_id(pipeline, monkeypatch):
    store(pipeline, rubin()[:-1] + ztf())
    sent(pipeline)
    watch_fits(monkeypatch, (fits := []).append)
    store(pipeline, rubin()[-1:])
    found = {(m["objectId"], m["trigger"], m["isCurrent"]) for m in sent(pipeline)}
    assert (found, len(fits)) == ({("1", "alert", True), ("Z", "refresh", True)}, 1)


@pytest.mark.parametrize(
    "other",
    [
        ztf(2.0),
        ztf(0.3, curve_of(7, start=59_000.0)),
        ztf(0.3, simulated=True),
        ztf(ra=np.nan),
    ],
    ids=["further", "years earlier", "simulated", "nowhere"],
)
def test_others_stay_apart(pipeline, client, other):
    store(pipeline, other)
    store(pipeline, rubin())
    assert other_ids(client) == {"1": "", "Z": ""}


@pytest.mark.parametrize(
    ("here", "there"), [((359.9999, 0.0), (0.0002, 0.0)), ((0.0, 89.9998), (180.0, 89.9998))]
)
def test_ids_link_across_zero_ra_and_the_pole(pipeline, client, here, there):
    store(pipeline, rubin(ra=here[0], dec=here[1]))
    store(pipeline, ztf(ra=there[0], dec=there[1]))
    assert other_ids(client) == {"1": "ztf:Z"}


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (2, 1, 0), (1, 0, 2)])
def test_an_id_between_two_others_makes_one_object_of_the_three(pipeline, client, order):
    ids = [rubin(), ztf(1.6), ztf(3.2, curve_of(3, start=60_030.0), "Y")]
    for place in order:
        store(pipeline, ids[place])
    assert other_ids(client) == {"Y": "rubin:1 ztf:Z"}
    assert client.objects(survey="rubin").object_id.tolist() == ["1"]
    assert client.objects(survey="ztf").object_id.tolist() == ["Y"]
    assert client.neighbours("1").to_numpy().tolist() == [["ztf", "Z", 1.6]]


def test_a_cluster_of_artefacts_makes_objects_of_a_bounded_size(pipeline, client):
    store(pipeline, [alerts_of(IN_RUBIN, str(i), ra=10.0)[1] for i in range(25)])
    assert sorted(len(ids.split()) + 1 for ids in other_ids(client).values()) == [5, 10, 10]


def test_two_workers_that_meet_the_two_ids_at_the_same_moment_link_them(pipeline, client):
    """The second has searched and fitted before the first commits."""
    waits = sa.text(
        "SELECT count(*) FROM pg_locks WHERE NOT granted AND locktype = 'transactionid'"
    )
    with ThreadPoolExecutor(1) as pool, closing((other := Pipeline(pipeline.settings)).database):
        with pipeline.database.writing() as connection:
            ingest(connection, [Received(rubin())], pipeline)
            second = pool.submit(store, other, ztf())
            wait_for(lambda: connection.scalar(waits))
        second.result()
    assert other_ids(client) == {"1": "ztf:Z"}
    assert client.overview().alerts == {"answered": len(WHOLE)}
    assert_current_answer_is_offline_answer(client, "1")


def test_workers_that_share_out_the_ids_of_many_objects_link_them_all(pipeline, client):
    barrier, surveys = threading.Barrier(3), ["rubin", "ztf", "table"]

    def worker(index):
        with closing((own := Pipeline(pipeline.settings)).database):
            own.prepare()
            barrier.wait()
            for numbers in np.random.default_rng(index).permutation(24).reshape(6, 4).tolist():
                curve, survey = WHOLE[index::3], surveys[index]
                store(own, [alerts_of(curve, str(n), survey=survey)[-1] for n in numbers])

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(worker, range(3)))
    assert client.objects().n_detections.tolist() == [len(WHOLE)] * 24
    assert sum(client.overview().objects.values()) == 24


def test_parted_ids_get_back_their_own_answers_and_stay_apart_until_joined(pipeline, client):
    store(pipeline, rubin(tns_name="AT 2023a")[:-1] + ztf(known_kind="star"))
    assert client.look_up("AT 2023a").facts["known_kind"] == "star"
    said = fluxbroker("part", "1", "Z", settings=pipeline.settings).stdout
    assert said.count("alone") == 2
    store(pipeline, rubin()[-1:])
    revise(pipeline, [RUBIN, ZTF], "reclassify")
    one, other = client.look_up("1"), client.look_up("Z")
    assert (one.curve, one.facts["known_kind"], one.facts["dec"]) == (IN_RUBIN, None, -20)
    assert (other.curve, other.facts["known_kind"], other.facts["tns_name"]) == (
        IN_ZTF,
        "star",
        None,
    )
    assert sum(client.overview().objects.values()) == 2
    assert prune(pipeline.database, 0)["objects"] == 0

    said = fluxbroker("join", "Z", "1", "--dry-run", settings=pipeline.settings).stdout
    assert "together with ztf:Z" in said and other_ids(client) == {"1": "", "Z": ""}
    revise_together(pipeline, [RUBIN, ZTF], "user", lambda both: linking.join(*both))
    assert other_ids(client) == {"1": "ztf:Z"}


def test_ids_that_a_user_joined_from_afar_share_later_alerts(pipeline, client):
    store(pipeline, rubin()[:-1] + ztf(60.0) + ztf(name="S", simulated=True))
    revise_together(pipeline, [RUBIN, ZTF], "user", lambda both: linking.join(*both))
    store(pipeline, rubin()[-1:])
    assert client.look_up("Z").facts["n_detections"] == len(WHOLE)
    for other, cause in ((ZTF, "one object already"), (("ztf", "S"), "one is simulated")):
        with pytest.raises(FluxbrokerError, match=cause):
            revise_together(pipeline, [RUBIN, other], "user", lambda both: linking.join(*both))


def change(pipeline, how, *names):
    keys = [("ztf" if name.isalpha() else "rubin", name) for name in names]
    revise_together(pipeline, keys, "user", lambda both: how(*both))


@pytest.mark.parametrize("mistyped", [("1", "2"), ("Z", "2"), ("Y", "Z")])
def test_part_undoes_a_mistyped_join_of_two_objects(pipeline, client, mistyped):
    store(pipeline, rubin() + ztf() + ztf(35.0, name="Y"))
    store(pipeline, alerts_of(IN_RUBIN, "2", dec=-20 + 30 / 3600))
    change(pipeline, linking.join, "2", "Y")
    before = other_ids(client)
    change(pipeline, linking.join, *mistyped)
    assert len(other_ids(client)) == 1
    change(pipeline, linking.part, *mistyped)
    assert other_ids(client) == before == {"1": "ztf:Z", "2": "ztf:Y"}


def test_join_says_how_far_apart_the_ids_are_and_refuses_the_absurd(pipeline, client):
    store(pipeline, rubin() + ztf(5.0) + ztf(name="Y", dec=80.0))
    assert "100° apart" in fluxbroker("join", "1", "Y", settings=pipeline.settings, status=1).stderr
    assert "5.0 arcsec apart" in fluxbroker("join", "1", "Z", settings=pipeline.settings).stdout
    assert other_ids(client) == {"1": "ztf:Z", "Y": ""}


BRIGHTER = IN_RUBIN.with_fluxes(2 * IN_RUBIN.flux_njy, IN_RUBIN.flux_err_njy)
VARIABLE = curve_of(3, start=59_600.0).merged(curve_of(3, start=59_980.0))
LIMIT = LightCurve.of([59_995.0], [LSST_AA[2]], [0.0], [10.0], [False])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("own", "other"),
    [(IN_RUBIN, BRIGHTER[3:]), (IN_RUBIN, VARIABLE)],
    ids=["detected in one visit", "an old variable"],
)
def test_in_any_order_two_sources_end_apart_with_their_own_answers(
    pipeline, client, own, other, seed
):
    beside = alerts_of(other, "2", dec=-20 + 1.5 / 3600, history=False)
    alerts = alerts_of(own, "1", history=False) + beside
    rng = np.random.default_rng(seed)
    for batch in np.array_split(rng.permutation(len(alerts)), len(alerts) // (1 + seed)):
        store(pipeline, [alerts[i] for i in batch])
    assert other_ids(client) == {"1": "", "2": ""}
    assert sum(client.overview().objects.values()) == 2
    assert (client.look_up("1").curve, client.look_up("2").curve) == (own, other)
    last = {message["objectId"]: message for message in sent(pipeline)}
    for name in "12":
        assert_current_answer_is_offline_answer(client, name)
        assert last[name]["otherIds"] == []


@pytest.mark.parametrize(
    ("curve", "expected"),
    [(IN_RUBIN, {"1": "ztf:Z"}), (IN_RUBIN.merged(LIMIT), {"1": "", "Z": ""})],
    ids=["already shining", "newly appeared"],
)
def test_another_survey_joins_an_old_source_unless_it_saw_it_appear(
    pipeline, client, curve, expected
):
    store(pipeline, ztf(0.3, VARIABLE) + alerts_of(curve, "1"))
    assert other_ids(client) == expected


def test_what_a_user_joined_stays_joined_whatever_the_points_say(pipeline, client):
    store(pipeline, rubin()[:-1] + alerts_of(BRIGHTER, "2", ra=10.0003))
    change(pipeline, linking.join, "1", "2")
    store(pipeline, rubin()[-1:])
    assert len(other_ids(client)) == 1


def test_close_neighbours_of_real_shape_keep_their_own_class_and_mark(pipeline, client, data):
    case = data / "cases/close-neighbours"
    consume_files(pipeline.settings, [case / "first.json"])
    client.mark("201", "junk")
    consume_files(pipeline.settings, [case / "second.json"])
    listed = client.objects().set_index("object_id")
    assert set(listed.other_ids) == {""} and len(listed) == 7
    assert listed.top_class[["100", "202", "402"]].tolist() == ["Ia"] * 3
    assert listed.mark.dropna().to_dict() == {"201": "junk"}
    assert len(client.photometry("302")) == 54


def test_what_a_user_adds_under_one_id_can_be_changed_under_the_other(pipeline, client):
    def correct(key, change, *given):
        revise(pipeline, [key], "user", lambda tracked: change(tracked, *given))
        return client.look_up("1")

    store(pipeline, rubin(redshift=0.3) + ztf())
    own = curve_of(1, start=60_004.4, bands=[5_500.0])
    assert correct(ZTF, corrections.add_points, own).curve == WHOLE.merged(own)
    assert correct(RUBIN, corrections.remove_points, own.epochs).curve == WHOLE
    for key, redshift in ((RUBIN, 0.1), (ZTF, 0.2)):
        given = corrections.exact_redshift(redshift)
        assert correct(key, corrections.set_redshift, given).facts["redshift"] == redshift
    assert correct(RUBIN, corrections.clear_redshift).facts["redshift"] == 0.3


def test_an_objects_ids_are_pruned_together_or_not_at_all(pipeline, client, monkeypatch):
    monkeypatch.setattr("broker.store.prune.CHUNK_IDS", 1)
    store(pipeline, rubin() + ztf())
    with pipeline.database.writing() as connection:
        connection.execute(sa.text("SELECT FROM objects WHERE survey = 'ztf' FOR NO KEY UPDATE"))
        assert prune(pipeline.database, 0)["objects"] == 0
    assert prune(pipeline.database, 0)["objects"] == 1
    with pipeline.database.reading() as connection:
        assert connection.scalar(sa.text("SELECT count(*) FROM objects")) == 0
    assert client.overview().objects == {}


def test_an_alert_on_which_the_classifier_fails_links_nothing(pipeline, client, monkeypatch):
    pipeline.prepare()
    watch_fits(monkeypatch, lambda curve: len(curve) > 8 and 1 / 0)
    assert len(store(pipeline, rubin() + ztf()[-1:]).unanswered) == 1
    assert other_ids(client) == {"1": ""}
    assert client.history("1").revision.tolist() == list(range(1, 9))


def test_the_other_surveys_points_in_a_message_go_under_their_own_id(pipeline, client):
    companion = ztf()[-1]._replace(alert_id=0, packet_id=0)
    for _ in range(2):
        store(pipeline, [rubin()[-1]._replace(companions=(companion,))])
    assert client.overview().alerts == {"answered": 1, "skipped_duplicate": 1}
    assert (client.look_up("Z").curve, len(client.history("Z"))) == (WHOLE, 1)
    store(pipeline, ztf()[-1:])
    assert client.overview().alerts["answered"] == 2
    assert client.objects(survey="ztf").object_id.tolist() == ["Z"]
