"""Marks, types and notes through the API and the pages' forms."""

import html
import re
from contextlib import contextmanager

import pytest

from tests.hooks import telling
from tests.support import HOSTILE_NAME, alerts_of, curve_of, store, wait_for
from tests.web.conftest import serving
from tests.web.visiting import PASSWORD, log_in, visiting, visitor_of

MARKUP = "</textarea><img src=x onerror=alert(1)>\n\"' {{ 7 * 7 }}"


@pytest.fixture
def http(pipeline, client):
    store(pipeline, [alerts_of(curve_of(5), name)[-1] for name in ("1", HOSTILE_NAME)])
    client.accounts.add("vera", PASSWORD)
    with visiting(client) as visitor:
        yield visitor


def test_a_token_marks_and_undoes_under_its_users_name(http, client):
    def post(path, **body):
        return http.post(path, json=body)

    def standing():
        row = http.get("/api/objects").json()["objects"]
        (own,) = (one for one in row if one["object_id"] == "1")
        return own["mark"], own["team_type"], own["team_redshift"], own["latest_note"]

    assert post("/api/remarks/1", mark="good").status_code == 401
    for can_write, status in ((False, 403), (True, 201)):
        token = client.accounts.add_token("vera", str(status), can_write=can_write)
        http.headers["Authorization"] = f"Bearer {token}"
        assert post("/api/remarks/1", mark="good", note=MARKUP).status_code == status
    second = post("/api/remarks/rubin:1", mark="junk", type="SN Ia", redshift=0.05).json()
    assert second["author"] == "vera"
    assert standing() == ("junk", "SN Ia", 0.05, MARKUP)
    assert post("/api/remarks/1?if_unmarked=true", mark="good").status_code == 409
    assert post(f"/api/undo/{second['number']}").json()["undone_by"] == "vera"
    assert standing() == ("good", None, None, MARKUP)
    assert [one["undone_by"] for one in http.get("/api/remarks/1").json()] == [None, "vera"]

    refusals = {
        "mark: give 'good' or 'junk'": {"mark": "fine"},
        "author: is not a known name": {"mark": "good", "author": "someone else"},
        "note: give at most 2,000": {"note": "x" * 2_001},
        "U+0000": {"note": "\0"},
        "give a mark": {},
    }
    for words, body in refusals.items():
        reply = post("/api/remarks/1", **body)
        assert reply.status_code == 422 and words in reply.json()["detail"]
    as_json = {"Content-Type": "application/json"}
    for broken in (b"{", b"[" * 50_000, b"\xff", b'{"note": "\\ud800"}'):
        assert http.post("/api/remarks/1", content=broken, headers=as_json).status_code in (
            400,
            422,
        )
    assert post("/api/remarks/2", mark="good").status_code == 404
    assert post(f"/api/undo/{10**30}").status_code == 404
    assert len(client.marking.of("1")) == 2


def test_a_program_can_repeat_a_write_and_learn_of_a_conflict(http, client):
    first = client.mark("1", "good", author="ann")
    log_in(http).headers["Idempotency-Key"] = "one"
    refused = http.post("/api/remarks/1", json={"mark": "junk", "seen": {}})
    assert refused.status_code == 409 and "ann said good" in refused.json()["detail"]
    body = {"mark": "junk", "seen": refused.json()["standing"]}
    stored, again = (http.post("/api/remarks/1", json=body).json() for _ in range(2))
    assert stored == again and len(client.marking.of("1")) == 2
    assert [one["number"] for one in stored["replaced"]] == [first.number]
    assert http.post(f"/api/undo/{stored['number']}").json()["standing"]["mark"] == "good"


def test_a_form_without_its_script_has_the_same_rules(http, client):
    def fields(page):
        found = re.findall(r'name="(key|seen)" value="(.*?)"', page.text)
        return {name: html.unescape(text) for name, text in found} | said

    said = {"mark": "junk", "note": "A dipole."}
    stale = fields(log_in(http).get("/remarks/1"))
    client.mark("1", "good", type="SN Ia", redshift=0.123456789, author="ann")
    refused = http.post("/remarks/1", data=stale)
    assert refused.status_code == 409 and "ann said good" in refused.text
    assert ">A dipole.</textarea>" in refused.text
    for _ in range(2):
        assert http.post("/remarks/1", data=fields(refused)).status_code == 303
    assert [one.mark for one in client.marking.of("1")] == ["good", "junk"]


def test_a_form_that_is_refused_keeps_what_was_typed(http, client):
    typed = {"type": "SN II", "redshift": "far", "note": MARKUP, "next": "/objects?classes=Ia"}
    refused = log_in(http).post("/remarks/1", data=typed)
    assert refused.status_code == 422 and "Redshift: give a number." in refused.text
    assert MARKUP in html.unescape(refused.text) and "<img src=x" not in refused.text
    assert client.marking.of("1") == []
    taken = http.post("/remarks/1", data=typed | {"redshift": " 0.03 "})
    assert taken.headers["location"] == "/objects?classes=Ia"
    assert client.look_up("1").facts["team_redshift"] == 0.03


def test_what_people_type_stays_text_on_every_page(http, client):
    log_in(http)
    client.mark("1", note=MARKUP, author=MARKUP)
    client.mark(HOSTILE_NAME, type=MARKUP)
    cards = http.post("/api/scan/deal", json={"keep": [], "more": 2}).json()["cards"]
    pages = [http.get(path).text for path in ("/objects", "/objects/1", "/remarks/1")]
    assert len(cards) == 1
    for text in (*cards, *pages):
        assert MARKUP in html.unescape(text) and "<img src=x" not in text


@pytest.mark.slow
def test_a_mark_on_the_page_is_announced_while_no_worker_runs(pipeline, client, hook):
    store(pipeline, alerts_of(curve_of(5), "1"))
    client.accounts.add("vera", PASSWORD)
    settings = telling(pipeline.settings, hook, {"mark": "good"}, plain="http")
    with contextmanager(serving)(settings) as site, visitor_of(site) as http:
        assert log_in(http).post("/remarks/1", data={"mark": "good"}).status_code == 303
        ((_, notice),) = wait_for(lambda: hook.received)
    assert notice["object_id"] == "1"
