"""An observer's way through the pages, on real packets."""

import re

import pandas as pd
from playwright.sync_api import expect

import broker
from tests.web.browsing import assert_whole_and_fitting, days_shown, traces

SITE = "real_site"


def find(page, text):
    page.get_by_label("Id, TNS name or position").fill(text)
    page.get_by_role("button", name="Find").click()


def test_each_survey_has_its_own_ages_and_a_row_hides_nothing(page):
    page.goto("/objects?survey=ztf&max_age_days=15&probability_of=supernova")
    row = page.locator("tr", has_text="ZTF26aamgikr")
    for cell, text in {
        "age": "4.2",
        "last": "2026-03-22",
        "place": "12:41:24.63 -12:36:41.4",
    }.items():
        expect(row.locator(f".{cell}")).to_contain_text(text)
        expect(row.locator(f".{cell}")).to_be_visible()
    expect(row.locator(".trend")).to_be_visible()
    expect(page.locator("tr", has_text="ZTF25ackyyzk")).to_have_count(0)
    page.goto("/objects")
    expect(page.locator("tr", has_text="ZTF25ackyyzk").locator(".age")).to_have_text("≥ 83.4")
    negative = page.locator("tr", has_text="170028485706776685")
    expect(negative.locator(".magnitude")).to_contain_text("negative")
    expect(negative.locator(".trend")).to_have_text("–")
    assert_whole_and_fitting(page)


def test_the_search_box_takes_names_and_positions(page):
    page.goto("/")
    for text in ("ZTF 21abiuvdk", "2026xyz", "00:03:15.4 +16:08:44"):
        find(page, text)
        expect(page.locator("h1")).to_contain_text("months" if "xyz" in text else "ZTF21abiuvdk")
    find(page, "shared")
    expect(page.locator("td.name")).to_have_text(["shared rubin", "shared ztf"])
    expect(page.locator("td.place")).to_contain_text(["02:20:00.00", "02:12:00.00"])
    expect(page.locator("td.last")).to_contain_text(["2023-02-27", "2023-02-27"])
    assert_whole_and_fitting(page)
    page.get_by_role("link", name="shared").last.click()
    expect(page.locator("h1")).to_have_text("shared ztf")


def test_a_supernovas_page_has_all_to_decide_on(page):
    page.goto("/objects/ZTF21abiuvdk")
    expect(page.locator("#answer h2")).to_have_text(re.compile(r"^Ia, with probability >?0\.9\d+$"))
    expect(page.locator("#facts tr", has_text="Peak date")).to_contain_text("2021-07-1")
    expect(page.locator("#cutouts img")).to_have_count(3)
    expect(page.locator("#context")).to_contain_text("NGC7814")
    expect(page.locator("#history tr").first).to_contain_text("Ia")
    link = page.get_by_role("link", name="ALeRCE")
    expect(link).to_have_attribute("href", "https://alerce.online/object/ZTF21abiuvdk")
    symbols = {kind: set() for kind in ("detection", "limit", "forecast")}
    for trace in traces(page):
        symbols.get(trace.get("meta"), set()).add(trace.get("marker", {}).get("symbol"))
    assert all(symbols.values()) and symbols["detection"].isdisjoint(symbols["limit"])
    assert_whole_and_fitting(page)

    with page.expect_download() as download:
        page.get_by_role("link", name="Photometry as CSV, in nJy").click()
    assert download.value.suggested_filename == "ZTF21abiuvdk-photometry-nJy.csv"
    points = pd.read_csv(download.value.path())
    assert set(points.flux_unit) == {"nJy"} and broker.classify(points).top_class[0] == "Ia"


def test_a_zoom_by_the_mouse_outlasts_a_switch_of_units(page):
    page.goto("/objects/ZTF21abiuvdk")
    whole, area = days_shown(page), page.locator("#light-curve .nsewdrag")
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    page.mouse.move(box["x"] + 0.2 * box["width"], box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.5 * box["width"], box["y"] + 200, steps=5)
    page.mouse.up()
    zoomed = days_shown(page)
    assert whole[0] < zoomed[0] < zoomed[1] < whole[1]

    page.get_by_role("button", name="Flux").scroll_into_view_if_needed()
    scrolled = page.evaluate("scrollY")
    page.get_by_role("button", name="Flux").click()
    expect(page.locator("#light-curve .ytitle")).to_have_text("Flux (µJy)")
    assert days_shown(page) == days_shown(page, "#classes") == zoomed
    assert page.evaluate("scrollY") == scrolled and page.url.endswith("?units=flux")


def test_an_object_of_several_seasons_opens_on_its_main_event(page):
    page.goto("/objects/seasons")
    first, last = days_shown(page)
    assert last - first < 200
    page.get_by_role("button", name="All").click()
    first, last = days_shown(page)
    assert last - first > 1_100


def test_rubins_negative_detections_are_shown_and_a_guessed_spectrum_is_marked(page):
    page.goto("/objects/170028485706776685")
    assert sum(len(t["x"]) for t in traces(page) if t.get("meta") == "negative") > 10
    expect(page.locator("#light-curve .legend")).to_contain_text("negative flux")
    expect(page.locator("#cutouts")).to_have_count(0)
    for day, note in (("25", "extrapolated"), ("900", "None: day 900"), ("6", None)):
        page.get_by_label("Days since first detection").fill(day)
        page.get_by_role("button", name="Show").click()
        status = expect(page.locator("#spectrum [role=status]"))
        status.to_contain_text(note) if note else status.to_have_text("")
    assert_whole_and_fitting(page)


def test_the_page_says_which_facts_changed_the_answer(page):
    page.goto("/objects/ZTF26aamgikr")
    expect(page.locator("#context h3", has_text="Host and redshift")).to_contain_text("without:")
    expect(page.locator("#context h3", has_text="Quality")).to_contain_text("little effect")


def test_from_a_site_to_its_targets_and_their_files(page):
    page.goto("/tonight")
    page.get_by_label("Site").fill("Polomar")
    page.get_by_label("Evening").fill("2026-03-22")
    page.get_by_role("button", name="Rank targets").click()
    expect(page.get_by_role("alert")).to_contain_text("try palomar")
    page.get_by_label("Site").fill("Palomar")
    page.get_by_role("button", name="Rank targets").click()
    expect(page.locator("#night")).to_contain_text("already typed")
    names = page.locator("td.name a").all_inner_texts()
    assert "ZTF26aamgikr" in names and "ZTF25acldfsf" not in names
    assert [trace["name"] for trace in traces(page, "#airmass")] == [*names, "Moon"]
    assert_whole_and_fitting(page)

    def fetched(link):
        with page.expect_download() as download:
            page.get_by_role("link", name=link, exact=True).first.click()
        return download.value.path()

    assert pd.read_csv(fetched("CSV"), dtype=str).object_id.tolist() == names
    assert [line.split()[0] for line in fetched("Starlist").read_text().splitlines()] == names
    assert b"/Count 1 " in fetched("Sheet").read_bytes()
