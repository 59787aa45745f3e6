"""A team's evening in a browser, on real packets."""

import re

import pytest
from playwright.sync_api import expect

from broker.service.client import Client
from broker.service.settings import Settings
from broker.stream.consume import consume_files
from tests.support import wait_for
from tests.web.browsing import assert_whole_and_fitting, ready_for_routes
from tests.web.conftest import serving
from tests.web.visiting import PASSWORD

SITE = "own_site"
NIGHT = "/tonight?site=paranal&date=2026-03-22&limiting_magnitude=23"
NOTE = "Clear of its host <img src=x onerror=alert(1)>"


@pytest.fixture
def team(postgres, data):
    settings = Settings(
        database_url=postgres.new_database(),
        filters={"likely": {"topic": "likely", "probability_of": "supernova"}},
    )
    packets = "ztf/finkclient_31_alerts.avro", "ztf/ZTF21abiuvdk"
    consume_files(settings, [data / "alerts" / name for name in packets])
    with Client(settings) as client:
        for name in ("vera", "fritz"):
            client.accounts.add(name, PASSWORD)
        yield client


@pytest.fixture
def own_site(team):
    yield from serving(team.settings)


def type_into_two_fields(page, first, second):
    page.keyboard.type(first)
    page.keyboard.press("Tab")
    page.keyboard.type(f"{second}\n")


def start_scanning(page, name="vera", queue="/scan?filter=likely"):
    page.goto(queue)
    expect(page.get_by_label("Name", exact=True)).to_be_focused()
    type_into_two_fields(page, name, PASSWORD)
    return in_view(page)


def in_view(page):
    """The id on the card, once the server has taken all that was sent."""
    expect(page.locator("#scan")).to_have_attribute("aria-busy", "false")
    return page.locator(".card").get_attribute("data-id")


def choose(page, button):
    """By a tap on a phone, and by a key at a desk."""
    if page.viewport_size["width"] < 500:
        page.locator(".bar").get_by_role("button", name=button).tap()
    else:
        page.keyboard.press(button[0].lower())


def marks_of(team):
    marked = team.objects(mark=["good", "junk"])
    return dict(zip(marked["object_id"], marked["mark"], strict=True))


def targets(page):
    page.goto(NIGHT)
    return page.locator("td.name > a").all_inner_texts()


def test_log_in_scan_mark_type_and_get_tonights_list(page, team):
    before = targets(page)
    typed, junk, *rest = before
    assert rest and page.locator(".quick").count() == 0
    best = list(team.objects(probability_of="supernova")["object_id"])

    assert start_scanning(page) == best[0]
    expect(page.locator(".card img")).to_have_count(3)
    expect(page.locator(".card .sketch .ahead")).to_be_attached()
    expect(page.locator(".card .bars tr:not(.kind)")).to_have_count(7)
    expect(page.locator(".card .distance")).to_contain_text(re.compile(r"0\.\d"))
    expect(page.locator(".reasons")).to_contain_text("Ranked by probability of supernova")
    assert_whole_and_fitting(page)

    page.keyboard.press("n")
    page.keyboard.type(f"{NOTE}\n")  # its letters decide nothing
    choose(page, "Junk")
    assert in_view(page) == best[1] and marks_of(team) == {best[0]: "junk"}
    choose(page, "Undo")
    assert in_view(page) == best[0] and marks_of(team) == {}
    expect(page.get_by_label("Note", exact=True)).to_have_value(NOTE)

    decided = {}
    for name in best[: max(map(best.index, (typed, junk))) + 1]:
        assert in_view(page) == name
        decided[name] = "junk" if name == junk else "good"
        choose(page, decided[name].title())
    skipped = in_view(page)
    choose(page, "Skip")
    following = in_view(page)
    assert marks_of(team) == decided and following != skipped
    page.reload()
    assert in_view(page) == following

    page.goto(f"/objects/{best[0]}")
    expect(page.locator("#team li:not(.undone) .said")).to_have_text(NOTE)
    page.goto(f"/objects/{typed}")
    answer = page.locator("#answer").inner_text()
    page.get_by_label("Type from a spectrum").fill("SN Ic-BL")
    page.get_by_label("Its redshift").fill("0.041")
    page.get_by_label("Its redshift").press("Enter")
    expect(page.locator("h1")).to_contain_text("SN Ic-BL, z = 0.041")
    expect(page.locator("#team li").first).to_contain_text("vera")
    assert_whole_and_fitting(page)
    assert page.locator("#answer").inner_text() == answer

    assert targets(page) == rest
    assert_whole_and_fitting(page)
    page.get_by_label(f"Mark {rest[0]} junk").click()
    expect(page.get_by_label(f"Mark {rest[0]} junk")).to_have_attribute("aria-pressed", "true")
    assert marks_of(team)[rest[0]] == "junk"
    page.get_by_label(f"Undo the mark of {rest[0]}").click()
    expect(page.get_by_label(f"Mark {rest[0]} junk")).to_have_attribute("aria-pressed", "false")
    assert marks_of(team) == decided

    page.goto(f"/objects/{typed}")
    page.locator("#team li").first.get_by_role("button", name="Undo").click()
    expect(page.locator("#team li").first).to_contain_text("undone by vera")
    assert targets(page) == [typed, *rest]


def test_no_decision_is_lost_to_a_colleague_or_to_the_network(browser, own_site, team):
    with (
        browser.new_context(base_url=own_site) as ours,
        browser.new_context(base_url=own_site) as theirs,
    ):
        page, other = ours.new_page(), theirs.new_page()
        ready_for_routes(page)
        best = list(team.objects(probability_of="supernova")["object_id"])
        assert start_scanning(page) == best[0]
        assert start_scanning(other, "fritz") == best[4]
        expect(other.locator("#left")).to_contain_text("4 with vera")

        team.mark(best[0], "junk", author="ann")
        choose(page, "Good")
        expect(page.locator("#alerts")).to_contain_text(f"{best[0]}: meanwhile, ann said junk")
        assert marks_of(team) == {best[0]: "junk"}
        page.get_by_role("button", name="Make it good").click()
        assert in_view(page) == best[1] and marks_of(team) == {best[0]: "good"}

        waiting = []
        page.route("**/api/**", lambda route: waiting.append(route))
        choose(page, "Junk")
        expect(page.locator(".card")).to_have_attribute("data-id", best[2])  # with no reply yet
        assert_whole_and_fitting(page)
        wait_for(lambda: page.wait_for_timeout(0) or waiting)  # routes run only in a page's calls
        waiting[0].abort()
        expect(page.locator("#alerts")).to_contain_text(f"{best[1]} may not be saved")
        page.unroute("**/api/**")
        choose(page, "Good")  # nothing more is taken until that is settled
        page.keyboard.press("Enter")
        assert in_view(page) == best[2]
        assert marks_of(team) == {best[0]: "good", best[1]: "junk"}

        page.keyboard.press("t")
        type_into_two_fields(page, "SN Ia", "far")
        choose(page, "Good")
        expect(page.locator("#alerts")).to_contain_text("redshift: give a number")
        page.get_by_role("button", name="Show it again").click()
        assert in_view(page) == best[2]
        expect(page.get_by_label("Type from a spectrum")).to_have_value("SN Ia")
