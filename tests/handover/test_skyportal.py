import itertools
import logging
import re
import threading
from contextlib import contextmanager

import httpx
import pytest

from broker.base.errors import FluxbrokerError
from broker.objects.filters import Filter
from broker.photometry.bands import wavelength_of
from broker.photometry.curve import LightCurve
from broker.service.client import Client
from broker.service.courier import Courier
from broker.service.notifier import delivering, notifying
from broker.service.settings import Settings
from broker.service.skyportal import content, posting
from broker.service.skyportal.portal import SkyPortal as Portal
from broker.service.skyportal.posting import check, post
from broker.store import notices
from broker.stream.consume import consume_files
from tests.handover.skyportal import FILTER_ID, GROUP_ID, TOKEN, SkyPortal
from tests.support import alerts_of, curve_of, fluxbroker, store, wait_for
from tests.web.conftest import serving
from tests.web.visiting import PASSWORD, try_login

ZTF_NAME = "ZTF21abiuvdk"
FACTS = {
    "survey": "rubin",
    "object_id": "7",
    "other_ids": [],
    "ra": 10.0,
    "dec": -20.0,
    "top_class": "Iax",
    "probabilities": {"Iax": 0.7, "II": 0.2, "other": 0.1},
}


@pytest.fixture
def fritz(monkeypatch):
    monkeypatch.setattr("broker.service.courier.IDLE_SECONDS", 0.02)
    monkeypatch.setattr("broker.service.courier.LONGEST_WAIT_SECONDS", 0.05)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with SkyPortal() as server:
        # Both sides run ten times as fast as real ones.
        server.requests_per_second *= 10
        monkeypatch.setattr(posting, "REQUESTS_PER_SECOND", 10 * posting.REQUESTS_PER_SECOND)
        monkeypatch.setattr(posting, "BACKOFF_SECONDS", [s / 10 for s in posting.BACKOFF_SECONDS])
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def with_portal(settings, fritz, **more):
    given = settings.model_dump(exclude_unset=True)
    return Settings(**given | {"skyportals": {"fritz": fritz.settings()}} | more)


def counts(fritz):
    return [len(fritz.candidates), len(fritz.annotations), len(fritz.classifications)]


def test_a_filter_posts_a_real_supernova_to_its_own_group_alone(pipeline, fritz, data):
    settings = with_portal(pipeline.settings, fritz, filters={"new": Filter(notify=["fritz"])})
    consume_files(settings, [data / "alerts/ztf" / ZTF_NAME])
    with Client(settings) as client:
        facts, points = client.look_up(ZTF_NAME).facts, client.photometry(ZTF_NAME)

    assert counts(fritz) == [1, 1, 1] and len(fritz.points) == (~points["flagged"]).sum() > 34
    (candidate,), (annotation,), (top,) = fritz.candidates, fritz.annotations, fritz.classifications
    assert [candidate[key] for key in ("id", "ra", "dec")] == [ZTF_NAME, facts["ra"], facts["dec"]]
    assert annotation["data"]["p_II"] == round(facts["probabilities"]["II"], 4)
    assert annotation["data"]["link"].endswith(f"/objects/ztf:{ZTF_NAME}")
    assert (top["classification"], top["probability"]) == ("Ia", round(facts["top_probability"], 4))
    assert (top["ml"], top["vote"], top["label"]) == (True, False, False)
    assert candidate["filter_ids"] == [FILTER_ID]
    assert all(body["group_ids"] == [GROUP_ID] for _, _, body in fritz.writes[1:])


def test_points_go_in_utc_with_limits_as_no_flux_and_without_the_flagged(fritz):
    bands = list(map(wavelength_of, ["ztfg", "lsstr", "lsstr", "sdssr"]))
    tai = [60_000 + day + 37 / 86_400 for day in range(4)]
    curve = LightCurve.of(tai, bands, [0, 900, 5e6, 800], [50] * 4, [0, 1, 1, 1], [0, 0, 1, 0])
    assert post(Portal(**fritz.settings()), FACTS, curve, "link") is None
    body = next(body for _, path, body in fritz.writes if path == "photometry")
    assert body["mjd"] == pytest.approx([60_000, 60_001], abs=1e-8)
    assert (body["flux"], body["instrument_id"]) == ([None, 900], [1, 5])
    assert (body["zp"], body["magsys"]) == (31.4, "ab")

    only_ztf = Portal(**fritz.settings(instruments={"ztf": 1}))
    assert "has an instrument" in post(only_ztf, FACTS, curve_of(), "link")


def test_a_long_light_curve_goes_in_parts(fritz, monkeypatch):
    monkeypatch.setattr(content, "POINTS_PER_REQUEST", 4)
    assert post(Portal(**fritz.settings()), FACTS, curve_of(9), "link") is None
    sizes = [len(body["mjd"]) for _, path, body in fritz.writes if path == "photometry"]
    assert (sizes, len(fritz.points)) == ([4, 4, 1], 9)


def test_a_repeat_under_any_id_updates_what_is_there(fritz):
    portal = Portal(**fritz.settings())
    assert post(portal, FACTS, curve_of(5), "link") is None
    assert fritz.classifications[0]["classification"] == "Ia-02cx"

    linked = FACTS | {"survey": "ztf", "object_id": ZTF_NAME, "other_ids": ["rubin:7"]}
    later = linked | {"top_class": "II", "probabilities": {"II": 0.6, "other": 0.4}}
    assert post(portal, later, curve_of(9)[3:], "link") is None
    assert counts(fritz) == [1, 1, 1] and {point[0] for point in fritz.points} == {"7"}
    (top,), (annotation,) = fritz.classifications, fritz.annotations
    assert (top["classification"], top["probability"], top["ml"]) == ("Type II", 0.6, True)

    no_supernova = linked | {"top_class": "other", "probabilities": {"II": 0.1, "other": 0.9}}
    assert post(portal, no_supernova, curve_of(5), "link") is None
    assert (top["classification"], top["probability"]) == ("Type II", 0.1)
    assert annotation["data"]["top_class"] == "other" and "p_Iax" not in annotation["data"]


def test_what_others_have_posted_stays_and_does_not_stand_in_for_ours(fritz):
    fritz.candidates.append({"id": "7", "filter_ids": [99]})
    theirs = {"id": 0, "obj_id": "7", "origin": None, "classification": "Ia"}
    fritz.classifications.append(dict(theirs))
    assert post(Portal(**fritz.settings()), FACTS, curve_of(), "link") is None
    assert counts(fritz) == [2, 1, 2] and fritz.classifications[0] == theirs


@pytest.mark.parametrize(
    "path", ["candidates", "photometry", "sources/7/annotations", "classification"]
)
def test_after_a_lost_reply_the_retry_makes_no_duplicate(fritz, path):
    portal, fritz.fails_after = Portal(**fritz.settings()), path
    assert post(portal, FACTS, curve_of(5), "link").endswith(": HTTP 502")
    fritz.fails_after = None
    assert post(portal, FACTS, curve_of(5), "link") is None
    assert counts(fritz) == [1, 1, 1] and len(fritz.points) == 5


def test_many_objects_are_posted_without_passing_skyportals_rate(fritz):
    portal = Portal(**fritz.settings())
    for number in range(12):
        assert post(portal, FACTS | {"object_id": str(number)}, curve_of(3), "link") is None
    assert counts(fritz) == [12, 12, 12] and not fritz.refused


def test_only_the_request_that_was_one_too_many_is_repeated(fritz):
    verdicts = itertools.cycle([False, False, True])  # as when another program has the token too
    fritz.admits = lambda: next(verdicts)
    assert post(Portal(**fritz.settings()), FACTS, curve_of(5), "link") is None
    paths = [path for _, path, _ in fritz.writes]
    assert paths == ["candidates", "photometry", "sources/7/annotations", "classification"]
    assert all(fritz.refused.count(path) >= 2 for path in paths)


def test_a_skyportal_that_refuses_every_request_is_given_up_on(fritz):
    fritz.admits = lambda: False
    assert post(Portal(**fritz.settings()), FACTS, curve_of(5), "link") == "filter: HTTP 429"


def test_a_request_is_stored_first_and_retried_without_showing_a_secret(pipeline, fritz, caplog):
    caplog.set_level(logging.DEBUG)
    settings, fritz.fails_after = with_portal(pipeline.settings, fritz), "photometry"
    store(pipeline, alerts_of(curve_of(5), "7"))
    with Client(settings) as client:

        def progress():
            return client.handing.progress(client.look_up("7").facts)["fritz"]

        assert progress() is None
        client.handing.send("Fritz", "7")
        assert progress() == (False, None) and not fritz.writes
        with delivering(settings, ["fritz"]):
            wait_for(lambda: progress().cause == "photometry: HTTP 502")
        fritz.fails_after = None
        with notifying(settings):  # as a worker that has no filter for it
            wait_for(lambda: progress().is_done)
    assert counts(fritz) == [1, 1, 1] and "photometry: HTTP 502" in caplog.text
    assert TOKEN not in caplog.text and str(fritz.server_port) not in caplog.text
    assert TOKEN not in repr(settings)


def test_a_command_that_ends_with_a_queue_leaves_no_candidate_half_posted(
    pipeline, fritz, monkeypatch
):
    monkeypatch.setattr("broker.service.notifier.LAST_ROUND_SECONDS", 6.0)
    monkeypatch.setattr(posting, "REQUESTS_PER_SECOND", 25)  # the queue then needs 8 s
    settings, names = with_portal(pipeline.settings, fritz), list(map(str, range(1, 26)))
    store(pipeline, [alert for name in names for alert in alerts_of(curve_of(3), name)])
    with Client(settings) as client:
        for name in names:
            client.handing.send("fritz", name)
    before = set(threading.enumerate())
    with delivering(settings, ["fritz"]):
        (courier,) = (one for one in set(threading.enumerate()) - before if type(one) is Courier)
    assert not courier.is_alive()
    assert 0 < len(fritz.candidates) == len(fritz.annotations) < len(names)


def test_a_request_that_was_dropped_does_not_count_as_sent(pipeline, fritz):
    store(pipeline, alerts_of(curve_of(5), "7"))
    with Client(with_portal(pipeline.settings, fritz)) as client:
        client.handing.send("fritz", "7")
        with pipeline.database.writing() as connection:
            assert notices.drop(connection, "fritz") == 1
        assert client.handing.progress(client.look_up("7").facts) == {"fritz": None}


def test_only_real_objects_of_real_surveys_are_posted(pipeline, fritz):
    pipeline.settings = with_portal(
        pipeline.settings, fritz, filters={"all": Filter(notify=["fritz"])}
    )
    curve = curve_of(3)
    unfit = {
        "1": alerts_of(curve, "1", simulated=True),
        "2": alerts_of(curve, "2", survey="table"),
        "../sources": alerts_of(curve, "../sources", survey="ztf"),
    }
    with notifying(pipeline.settings):
        for alerts in (*unfit.values(), alerts_of(curve, "3")):
            store(pipeline, alerts)
    assert [candidate["id"] for candidate in fritz.candidates] == ["3"]
    with Client(pipeline.settings) as client:
        for name in unfit:
            with pytest.raises(FluxbrokerError, match="only real objects"):
                client.handing.send("fritz", name)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({}, None),
        ({"token": "revoked"}, "filter: HTTP 401"),
        ({"filter_id": 1}, "filter: HTTP 404"),
        ({"instruments": {"lsst": 1}}, "instrument 1: it has no band lsstg"),
        ({"class_names": {"II": "IIP"}}, "taxonomy: it has no class IIP, so give `class_names`"),
    ],
)
def test_the_check_names_what_is_wrong_and_posts_nothing(fritz, change, cause):
    assert check(Portal(**fritz.settings(**change))) == cause and not fritz.writes


def test_the_token_can_come_from_the_environment_and_the_rest_from_a_file(tmp_path, monkeypatch):
    file = tmp_path / "settings.toml"
    table = '[skyportals.Fritz]\nurl = "https://a.test/api/"\nfilter_id = 1\ninstruments.ztf = 2\n'
    file.write_text(table)
    monkeypatch.setenv("FLUXBROKER_SKYPORTALS__FRITZ__TOKEN", "123\n")
    portal = Settings.load(file).skyportals["fritz"]
    assert [one.get_secret_value() for one in (portal.url, portal.token)] == [
        "https://a.test",
        "123",
    ]
    file.write_text(f'{table}[endpoints]\nfritz = "https://b.test"\n')
    with pytest.raises(FluxbrokerError, match="fritz names both"):
        Settings.load(file)


@pytest.mark.slow
def test_the_command_the_button_and_the_api_post_one_candidate(pipeline, fritz):
    settings = with_portal(pipeline.settings, fritz)
    store(pipeline, alerts_of(curve_of(5), "7"))
    with Client(settings) as client:
        client.accounts.add("vera", PASSWORD)
        reader, writer = (
            {"Authorization": f"Bearer {client.accounts.add_token('vera', label, can_write=can)}"}
            for label, can in (("reads", False), ("writes", True))
        )

    def n_updates():
        return sum(path == "classification/0" for _, path, _ in fritz.writes)

    def hidden_key(page):
        return dict(re.findall(r'name="(csrf_token)" value="([^"]*)"', page))

    with (
        contextmanager(serving)(settings) as site,
        httpx.Client(base_url=site, timeout=120, follow_redirects=True) as http,
    ):
        assert "Send to fritz" not in http.get("/objects/7").text
        assert http.post("/api/skyportals/fritz/7").status_code == 401
        assert http.post("/api/skyportals/fritz/7", headers=reader).status_code == 403
        assert http.post("/api/skyportals/icare/7", headers=writer).status_code == 404

        try_login(http)
        page = http.get("/objects/7").text
        assert "Send to fritz" in page and TOKEN not in page
        assert http.post("/skyportals/fritz/rubin:7").status_code == 403 and not fritz.writes
        assert http.post("/skyportals/fritz/rubin:7", data=hidden_key(page)).is_success
        wait_for(lambda: "It has been sent" in http.get("/objects/7").text)

        assert http.post("/api/skyportals/fritz/7", headers=writer).status_code == 202
        wait_for(lambda: n_updates() == 1)
    assert fluxbroker("notices", "send", "fritz", "7", settings=settings).stdout == "Posted.\n"
    assert counts(fritz) == [1, 1, 1] and n_updates() == 2
