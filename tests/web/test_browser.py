import re

import pandas as pd
from playwright.sync_api import expect

from tests.support import HOSTILE_NAME
from tests.web.browsing import assert_whole_and_fitting, traces

SITE = "site"


def test_from_the_list_through_a_filter_to_an_object_and_an_export(page):
    page.goto("/")
    expect(page.get_by_text("Newest confident supernovae")).to_be_visible()
    assert_whole_and_fitting(page)

    page.get_by_role("link", name="Objects").click()
    expect(page.locator("tbody tr")).to_have_count(50)
    first = page.locator("td.name").all_inner_texts()
    page.get_by_role("link", name="Next page").click()
    expect(page.locator("#count")).to_have_text(f"{50 + page.locator('tbody tr').count()} objects")
    page.get_by_role("link", name="Previous page").click()
    expect(page.locator("td.name")).to_have_text(first)
    page.get_by_label("Ia", exact=True).check()
    page.get_by_label("Probability at least").fill("0.6")
    page.get_by_label("Sort by").select_option("probability")
    page.get_by_role("button", name="Filter").click()
    page.wait_for_url("**/objects?classes=Ia*min_probability=0.6*")
    ids = page.locator("td.name a").all_inner_texts()
    classes, odds = zip(*map(str.split, page.locator("td.class").all_inner_texts()), strict=True)
    values = [float(text.lstrip(">")) for text in odds]
    assert set(classes) == {"Ia"}
    assert values == sorted(values, reverse=True) and 0.6 <= values[-1] <= values[0] < 1
    assert_whole_and_fitting(page)

    page.get_by_role("link", name=ids[0]).click()
    expect(page.get_by_role("heading", name=f"Ia, with probability {odds[0]}")).to_be_visible()
    assert "fit" in [trace.get("meta") for trace in traces(page)]
    expect(page.locator("#links a")).to_have_count(0)  # a simulation is in no other broker
    assert_whole_and_fitting(page)

    page.go_back()
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert pd.read_csv(download.value.path(), dtype=str).object_id.tolist() == ids


def test_going_back_keeps_the_place_in_a_list(page):
    page.goto("/objects?sort=brightest")
    link = page.locator("td.name > a").nth(40)
    with page.expect_navigation():
        link.click()
    page.go_back()
    expect(link).to_be_in_viewport()


def test_the_overview_refreshes_and_keeps_what_is_being_typed(page):
    page.clock.install()
    page.goto("/")
    page.get_by_label("Id, TNS name or position").fill("ZTF2")
    page.locator("#rates h2").evaluate("heading => heading.textContent = 'stale'")
    page.clock.run_for(11_000)
    expect(page.locator("#rates h2")).to_have_text("Alerts per minute")
    expect(page.get_by_label("Id, TNS name or position")).to_have_value("ZTF2")
    page.get_by_role("link", name="not classified").click()
    expect(page.get_by_label("unclassified")).to_be_checked()
    expect(
        page.locator("td.class", has_text=re.compile("too few detections|no positive flux")).first
    ).to_be_visible()
    expect(page.locator("td.class").filter(has_text=re.compile(r"\d"))).to_have_count(0)


def test_markup_in_a_name_stays_text(page):
    page.goto("/objects?survey=ztf")
    page.get_by_role("link", name=HOSTILE_NAME).click()
    expect(page.locator("h1")).to_contain_text(HOSTILE_NAME)
    expect(page.get_by_role("row", name="Nights 1")).to_be_visible()
    assert_whole_and_fitting(page)


def test_the_form_selects_by_context_and_a_page_links_to_the_objects_other_id(page):
    page.goto("/objects")
    page.get_by_text("More conditions").click()
    page.get_by_role("group", name="Known as").get_by_label("star").check()
    page.get_by_label("Has a host").select_option("yes")
    page.get_by_label("Probability of").select_option("II")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("td[data-label='Of II']")).to_be_visible()
    expect(page.get_by_label("Has a host")).to_have_value("yes")
    assert_whole_and_fitting(page)

    page.get_by_role("link", name="twin-a").click()
    expect(page.locator("#context")).to_contain_text(HOSTILE_NAME)
    expect(page.locator("#answer")).to_contain_text("a known variable star")
    assert_whole_and_fitting(page)
    page.get_by_role("link", name="twin-b").click()
    expect(page.get_by_role("link", name="twin-a")).to_be_visible()


def test_a_mistyped_form_keeps_its_values_and_marks_the_field(page):
    page.goto("/objects?utm_source=mail")
    expect(page.get_by_role("status")).to_contain_text("utm_source")
    expect(page.locator("tbody tr")).to_have_count(50)
    page.get_by_label("II", exact=True).check()
    page.get_by_label("Age at most").fill("900")
    page.get_by_label("Brighter than").fill('"><b>bright')
    page.get_by_role("button", name="Filter").click()
    expect(page.get_by_role("alert")).to_have_text("Brighter than: give a number.")
    expect(page.locator("[aria-invalid]")).to_have_value('"><b>bright')
    expect(page.get_by_label("Age at most")).to_have_value("900")
    expect(page.get_by_label("II", exact=True)).to_be_checked()
    assert_whole_and_fitting(page)

    page.goto("/objects?radius_arcsec=30")
    expect(page.get_by_role("alert")).to_have_text("Near: a radius needs one.")
    page.get_by_label("Near", exact=True).fill("03h20m00s, −20°00'10\"")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("td.name a")).to_have_text(["170587115523932323"])
