import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import HOSTILE_NAME

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Debian's chromium package")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(params=[1280, 375], ids=["desktop", "phone"])
def page(request, browser, site):
    """Afterwards: nothing failed to load, ran a script or came from elsewhere."""
    tab, trouble = (
        browser.new_page(base_url=site, viewport={"width": request.param, "height": 800}),
        [],
    )
    tab.set_default_timeout(120_000)
    tab.on("request", lambda r: r.url.startswith(site) or trouble.append(r.url))
    tab.on("dialog", lambda dialog: trouble.append(dialog.message))
    tab.on(
        "console", lambda m: m.type == "error" and "422" not in m.text and trouble.append(m.text)
    )
    yield tab
    tab.close()
    assert trouble == []


def assert_whole_and_fitting(page):
    page.wait_for_load_state()
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_from_the_list_through_a_filter_to_an_object_and_an_export(page):
    page.goto("/")
    expect(page.get_by_text("Newest confident supernovae")).to_be_visible()
    assert_whole_and_fitting(page)

    page.get_by_role("link", name="Objects").click()
    expect(page.locator("tbody tr")).to_have_count(50)
    page.get_by_role("link", name="Next page").click()
    page.get_by_label("Ia", exact=True).check()
    page.get_by_label("Probability at least").fill("0.6")
    page.get_by_label("Sort by").select_option("probability")
    page.get_by_role("button", name="Filter").click()
    page.wait_for_url("**/objects?classes=Ia*min_probability=0.6*")
    ids, classes, odds = (
        page.locator(f"tbody td:nth-child({i})").all_inner_texts() for i in (1, 2, 3)
    )
    assert set(classes) == {"Ia"}
    assert odds == sorted(odds, reverse=True) and float(odds[-1]) >= 0.6
    assert_whole_and_fitting(page)

    page.get_by_role("link", name=ids[0]).click()
    expect(page.get_by_role("heading", name=f"Ia, with probability {odds[0]}")).to_be_visible()
    expect(page.get_by_text("By the model lsst")).to_be_visible()
    page.get_by_role("link", name="Magnitudes").click()
    page.get_by_label("Days since first detection").fill("3")
    page.get_by_role("button", name="Show").click()
    page.wait_for_url("**units=mag*day=3*")
    expect(page.locator("main img")).to_have_count(2)
    assert_whole_and_fitting(page)

    for _ in range(3):
        page.go_back()
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert pd.read_csv(download.value.path(), dtype=str).object_id.tolist() == ids


def test_markup_in_a_name_stays_text(page):
    page.goto("/objects?survey=ztf")
    page.get_by_role("link", name=HOSTILE_NAME).click()
    expect(page.locator("h1")).to_contain_text(HOSTILE_NAME)
    expect(page.get_by_text("Not classified: too few detections")).to_be_visible()
    assert_whole_and_fitting(page)


def test_the_form_selects_by_context_and_a_page_links_to_the_objects_other_id(page):
    page.goto("/objects")
    page.get_by_text("More conditions").click()
    page.get_by_role("group", name="Known as").get_by_label("star").check()
    page.get_by_label("Has a host").select_option("yes")
    page.get_by_label("Probability of").select_option("II")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.get_by_role("columnheader", name="Of II")).to_be_visible()
    expect(page.get_by_label("Has a host")).to_have_value("yes")
    assert_whole_and_fitting(page)

    page.get_by_role("link", name="twin-a").click()
    expect(page.locator("#context")).to_contain_text(HOSTILE_NAME)
    assert_whole_and_fitting(page)
    page.get_by_role("link", name="twin-b").click()
    expect(page.get_by_role("link", name="twin-a")).to_be_visible()


def test_an_object_is_found_by_its_id_and_a_bad_field_is_named(page):
    page.goto("/objects")
    page.get_by_label("Object id").fill(" 170587115523932323 ")
    page.get_by_role("button", name="Find").click()
    expect(page.locator("h1")).to_contain_text("170587115523932323")
    page.goto("/objects?min_probability=<b>high")
    expect(page.get_by_role("alert")).to_contain_text("min_probability")
