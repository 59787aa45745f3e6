import gzip

import pytest

from broker.cli.tonight import print_targets
from broker.plots.sheets import sheet
from broker.web.tonight import NightForm
from tests.skymaps import EVENT_MJD, map_of
from tests.support import alerts_of, curve_of, store
from tests.web.visiting import PASSWORD, form_key, log_in, visiting


@pytest.fixture
def http(pipeline, client):
    for name, ra in (("off-centre", 13.0), ("central", 10.0), ("outside", 50.0)):
        store(pipeline, alerts_of(curve_of(1), name, ra=ra, redshift=0.045))
    client.accounts.add("vera", PASSWORD)
    with visiting(client) as visitor:
        yield visitor


def test_a_request_can_name_no_file_on_the_server(http, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("here", "here.fits"):
        (tmp_path / name).write_bytes(map_of())
    for path in ("/api/objects", "/api/export", "/api/tonight", "/objects", "/tonight", "/sheets"):
        night = {"site": "paranal"} if "objects" not in path and "export" not in path else {}
        for name in ("here.fits", tmp_path / "here.fits", "here"):
            reply = http.get(path, params={"skymap": str(name), **night})
            assert reply.status_code in (400, 422)
            assert ("no map called" if name == "here" else "name of a stored map") in reply.text


def test_a_program_with_a_token_stores_searches_and_removes_a_map(http, client):
    file = {"file": ("S1 final.fits.gz", gzip.compress(map_of()))}
    assert http.post("/api/skymaps", files=file).status_code == 401
    token = client.accounts.add_token("vera", "robot", can_write=True)
    http.headers["Authorization"] = f"Bearer {token}"
    assert http.post("/api/skymaps", files=file).json()["name"] == "S1_final"
    (listed,) = http.get("/api/skymaps").json()
    assert listed["square_degrees"] == pytest.approx(130, abs=2)
    first = http.get("/api/objects?skymap=S1_final&limit=1").json()
    second = http.get(f"/api/objects?skymap=S1_final&after={first['next']}").json()
    assert [o["object_id"] for o in first["objects"] + second["objects"]] == [
        "central",
        "off-centre",
    ]
    assert abs(first["objects"][0]["match"]["distance_sigma"]) < 1
    for path in ("objects", "export"):
        for form in ("csv", "votable"):
            assert "map_score" in http.get(f"/api/{path}?skymap=any&format={form}").text
    assert http.delete("/api/skymaps/S1_final").status_code == 204
    assert http.get("/api/objects?skymap=any").json()["objects"] == []


def test_the_page_takes_a_map_and_asks_for_a_time_that_it_lacks(http):
    log_in(http)
    given = {"csrf_token": form_key(http), "name": "", "event_time": ""}
    file = {"file": ("event.fits", map_of(MJD_OBS=None))}
    refused = http.post("/skymaps", data=given, files=file)
    assert refused.status_code == 422 and "does not say when" in refused.text
    given["event_time"] = "2023-02-24 03:00"
    shown = http.get(http.post("/skymaps", data=given, files=file).headers["location"]).text
    assert "event: 2023-02-24 03:00:00 UTC" in shown and "outside" not in shown
    assert shown.index("central") < shown.index("off-centre")
    assert "/objects?skymap=event" in http.get("/skymaps").text
    http.post("/skymaps/event/remove", data={"csrf_token": given["csrf_token"]})
    assert "No map is stored" in http.get("/skymaps").text


def test_a_map_leads_to_a_queue_and_to_a_nights_targets(http):
    log_in(http).post("/skymaps", files={"file": ("event.fits", map_of())})
    assert 'href="/scan?skymap=event"' in http.get("/skymaps").text
    dealt = http.post("/api/scan/deal?skymap=event", json={"keep": [], "more": 4}).json()
    first, second = dealt["cards"]
    assert 'data-id="central"' in first and "In the map event" in second
    days = curve_of(1).mjd[0] - EVENT_MJD
    assert f"after the event by: <b>{days:.1f} d</b>" in first and "distance by" in first
    http.post("/api/scan/decide", json={"name": "central", "mark": "junk"})

    night = {"site": "paranal", "date": "2023-07-01", "since": 59_000, "limiting_magnitude": 30}
    shown = http.get("/tonight", params=night | {"skymap": "event"}).text
    assert "1 marked junk" in shown and shown.count('data-label="Region"') == 1
    assert "A kilonova can fade" in shown


def test_another_events_map_of_the_same_name_replaces_nothing_unasked(http, client):
    def upload(path, days, **given):
        file = {"file": ("bayestar.fits", map_of(MJD_OBS=EVENT_MJD + days))}
        return http.post(path, data=given, files=file)

    def stored_days():
        return [round(one["event_mjd"] - EVENT_MJD) for one in client.skymaps.listed()]

    log_in(http)
    assert [upload("/api/skymaps", days).status_code for days in (0, 1e-5, 3)] == [201, 201, 409]
    assert "is the map of another event" in upload("/skymaps", 3).text
    assert stored_days() == [0]
    upload("/skymaps", 3, name="second"), upload("/skymaps", 5, replace="true")
    assert stored_days() == [5, 3]
    assert http.post("/skymaps/bayestar/remove", data={"seen": EVENT_MJD}).status_code == 409
    assert stored_days() == [5, 3]


def test_with_any_event_each_row_names_its_own(http, client, capsys):
    log_in(http).post("/skymaps", files={"file": ("S230224a.fits", map_of())})
    night = {"site": "paranal", "date": "2023-07-01", "since": 59_000, "limiting_magnitude": 30}
    for path, given in (("/objects", {}), ("/tonight", night)):
        assert http.get(path, params=given | {"skymap": "any"}).text.count(">in S230224a<") == 2
    plan = NightForm(skymap="any", **night).plan(client)
    print_targets(plan, 2)
    assert capsys.readouterr().out.count(" S230224a ") == 2
    first = plan.targets[0]
    heading = sheet(plan.night, "paranal", first, client.look_up(first.name)).axes[0]
    assert "S230224a" in [text.get_text() for text in heading.texts]
