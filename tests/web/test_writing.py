"""In a browser, nothing that a person writes is lost, stored twice or replaced unawares."""

import pytest
from playwright.sync_api import expect

from broker.tables.skymaps import map_in
from broker.web.app import serving_on_loopback
from tests.skymaps import map_of
from tests.support import alerts_of, curve_of, store
from tests.web.browsing import assert_whole_and_fitting, ready_for_routes
from tests.web.test_evening import choose, in_view, start_scanning, type_into_two_fields
from tests.web.visiting import PASSWORD

SITE = "own_site"
QUEUE = "/scan?sort=newest"
NOTE = "Clear of its host."


@pytest.fixture
def own_site(pipeline, client):
    store(pipeline, [alerts_of(curve_of(9 - n), str(n), ra=10.0 * n)[-1] for n in (1, 2, 3)])
    client.accounts.add("vera", PASSWORD)
    with serving_on_loopback(client) as address:
        yield f"http://{address}"


def open_as_vera(page, path):
    page.goto(f"/login?next={path}")
    page.get_by_label("Name", exact=True).focus()
    with page.expect_navigation():
        type_into_two_fields(page, "vera", PASSWORD)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def note_field(page):
    return page.get_by_label("Note", exact=True)


def standing(client):
    return [
        (one.object_id, one.author, one.verdict, one.note)
        for one in client.marking.everything()
        if one.stands
    ]


def double_tap(target):
    """Both halves come within one task, however busy the machine is."""
    target.evaluate("button => { button.click(); button.click(); }")


def lose_the_next_reply(page, path):
    page.route(path, lambda route: (route.fetch(), route.abort()), times=1)


def log_in_again(page):
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Password").fill("just a guess")
    dialog.get_by_role("button", name="Log in").click()
    expect(dialog.get_by_role("alert")).to_contain_text("the password is wrong")
    assert_whole_and_fitting(page)
    dialog.get_by_label("Password").fill(PASSWORD)
    dialog.get_by_role("button", name="Log in").click()
    expect(dialog).to_have_count(0)


def test_scanning_outlasts_a_reload_a_double_tap_a_lost_reply_and_a_logout(page, client):
    ready_for_routes(page)
    assert start_scanning(page, queue=QUEUE) == "1"
    note_field(page).fill(NOTE)
    page.reload()
    assert in_view(page) == "1"
    expect(note_field(page)).to_have_value(NOTE)
    double_tap(page.locator("#good"))
    first = ("1", "vera", "good", NOTE)
    assert in_view(page) == "2" and standing(client) == [first]

    lose_the_next_reply(page, "**/api/scan/decide")
    choose(page, "Junk")
    expect(page.locator("#alerts")).to_contain_text("2 may not be saved")
    assert len(standing(client)) == 2
    button(page, "Show it again").click()
    expect(page.locator("#last")).to_have_text("2: undone")
    assert in_view(page) == "2" and standing(client) == [first]

    client.accounts.set_password("vera", PASSWORD)  # which ends her sessions
    choose(page, "Junk")
    log_in_again(page)
    assert in_view(page) == "3" and standing(client) == [first, ("2", "vera", "junk", None)]

    client.mark("3", type="SN Ia", redshift=0.05, author="ann")
    page.get_by_label("Type from a spectrum").fill("SN II")
    page.locator("#good").click()
    expect(page.locator("#alerts")).to_contain_text("ann said SN Ia at redshift 0.05")
    assert client.look_up("3").facts["team_type"] == "SN Ia"
    button(page, "Make it SN II").click()
    expect(page.locator("#scan")).to_have_attribute("aria-busy", "false")
    facts = client.look_up("3").facts
    assert (facts["mark"], facts["team_type"], facts["team_redshift"]) == ("good", "SN II", 0.05)
    assert page.evaluate("localStorage.length") == 0


def test_an_objects_form_keeps_a_draft_and_asks_before_it_replaces_a_mark(page, client):
    ready_for_routes(page)
    open_as_vera(page, "/remarks/1")
    note_field(page).fill(NOTE)
    page.goto("/objects/1")
    expect(note_field(page)).to_have_value(NOTE)
    problem = page.locator("#team [role=alert]")
    expect(problem).to_have_text("This is not saved yet.")

    client.mark("1", "junk", author="ann")
    client.accounts.set_password("vera", PASSWORD)
    button(page, "Good").click()
    log_in_again(page)
    expect(problem).to_contain_text("It was not saved: meanwhile, ann said junk.")
    assert standing(client) == [("1", "ann", "junk", None)]
    double_tap(button(page, "Replace it"))
    expect(page.locator("#team li")).to_have_count(2)
    expect(note_field(page)).to_have_value("")

    page.wait_for_load_state()
    lose_the_next_reply(page, "**/api/remarks/**")
    note_field(page).fill("Again.")
    button(page, "Save").click()
    expect(problem).to_contain_text("may not be saved")
    button(page, "Save").click()
    expect(page.locator("#team li")).to_have_count(3)
    assert standing(client)[1:] == [("1", "vera", "good", NOTE), ("1", "vera", "", "Again.")]


def test_a_lists_buttons_ask_too_and_take_up_another_tabs_login(page, client):
    open_as_vera(page, "/objects")
    client.mark("1", "junk", author="ann")
    page.request.post("/login", form={"name": "vera", "password": PASSWORD})
    page.get_by_label("Mark 1 good").click()
    expect(page.locator("[data-id='1'] [role=alert]")).to_contain_text("ann said junk")
    assert_whole_and_fitting(page)
    button(page, "Replace it").click()
    expect(page.get_by_label("Mark 1 good")).to_have_attribute("aria-pressed", "true")
    double_tap(page.get_by_label("Undo the mark of 1"))
    expect(page.get_by_label("Mark 1 junk")).to_have_attribute("aria-pressed", "true")
    assert standing(client) == [("1", "ann", "junk", None)]


def test_a_map_is_removed_only_on_confirmation_and_even_after_a_logout(page, client):
    client.skymaps.add("event", map_in(map_of(), "a test", 10**8))
    open_as_vera(page, "/skymaps")
    page.get_by_text("Remove", exact=True).click()
    expect(page.get_by_text("for the whole team")).to_be_visible()
    assert_whole_and_fitting(page)
    assert client.skymaps.names() == ["event"]
    client.accounts.set_password("vera", PASSWORD)
    double_tap(button(page, "Remove event for everyone"))
    log_in_again(page)
    expect(page.get_by_text("No map is stored")).to_be_visible()
