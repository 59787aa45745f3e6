"""Lists in a browser, on a database that each test fills, and changes while it looks."""

import io
import re

import pandas as pd
import psycopg2
import pytest
from astropy.table import Table
from playwright.sync_api import expect

from broker.web.app import serving_on_loopback
from tests.support import alerts_of, curve_of, flagged_point, store
from tests.web.browsing import assert_whole_and_fitting, traces

SITE = "own_site"
TONIGHT = "/tonight?site=palomar&min_probability=0"


@pytest.fixture
def own_site(client):
    with serving_on_loopback(client) as address:
        yield f"http://{address}"


@pytest.fixture
def put(pipeline):
    """Each object gets a place of its own, high above Palomar in March."""
    places = {}

    def put(name, n=5, start=60_000.0, **facts):
        place = {"ra": places.setdefault(name, 150.0 + len(places)), "dec": 30.0}
        store(pipeline, alerts_of(curve_of(n, start=start), name, **place | facts)[-1:])

    return put


def names(page):
    return page.locator("td.name > a").all_inner_texts()


def test_results_and_errors_come_into_view(page, put):
    put("a", redshift=0.1)
    page.set_viewport_size({"width": page.viewport_size["width"], "height": 600})
    page.goto("/objects")
    for typed, outcome in (("0.2", "td.name"), ("-1", "[role=alert]")):
        page.get_by_text("More conditions").click()
        page.get_by_label("Redshift at most").fill(typed)
        with page.expect_navigation():
            page.get_by_role("button", name="Filter").click()
        expect(page.locator(outcome)).to_be_in_viewport(ratio=1)
        folds = ["More conditions: Redshift at most", "Sky map"]
        expect(page.locator("summary")).to_have_text(folds)
    expect(page.get_by_role("alert")).to_have_text("Redshift at most: give 0 or more.")
    page.get_by_role("alert").get_by_text("Redshift at most").click()
    expect(page.locator("#max_redshift")).to_be_focused()
    page.goto(f"{TONIGHT}&date=2023-03-09&max_redshift=0.2")
    expect(page.locator("td.name")).to_be_in_viewport()


def test_youngest_follows_the_age_shown_and_the_order_by_redshift_says_so(page, put):
    put(
        "old-rubin",
        n=12,
        start=60_100.0,
        redshift=0.58,
        redshift_err=0.27,
        redshift_kind="photometric",
    )
    put("young-ztf", n=3, survey="ztf", redshift=0.05, redshift_source="user")
    put("young-rubin", n=2, start=60_120.0)
    put("old-ztf", start=59_950.0, survey="ztf")
    page.goto("/objects?sort=youngest")
    ages = [float(age.lstrip("≥ ")) for age in page.locator("td.age").all_inner_texts()]
    assert ages == sorted(ages) and len(ages) == 4
    page.get_by_label("Sort by").select_option(label="redshift")
    page.get_by_role("button", name="Filter").click()
    told = ["0.050 (added by you)", "0.58 ± 0.27 photo-z (survey)"]
    expect(page.locator("td.extra")).to_have_text(told)
    expect(page.locator("td.redshift").first).to_have_text(told[0])
    assert_whole_and_fitting(page)


def test_an_empty_list_names_what_clashes_and_links_to_one_that_is_not(page, put):
    put("a", redshift=0.1)
    page.goto("/objects?min_redshift=0.3&max_redshift=0.2")
    expect(page.locator("#clash")).to_contain_text("“Redshift at least” and “Redshift at most”")
    page.get_by_role("link", name="Some match without").click()
    expect(page.locator("td.name > a")).to_have_text(["a"])
    page.goto("/objects?position=10+10&radius_arcsec=5&survey=rubin")
    page.get_by_role("link", name="Some match without “Near”").click()
    expect(page.locator("td.name > a")).to_have_text(["a"])


def test_a_tns_name_is_found_listed_and_linked(page, put):
    put("typed", tns_name="SN 2023abc", tns_type="SN Ia")
    put("unknown")
    page.goto("/objects?tns=typed")
    expect(page.locator("tbody tr")).to_have_text([re.compile(r"typed.*SN 2023abc.*SN Ia", re.S)])
    for spelling in ("SN 2023abc", "at2023ABC", "2023abc"):
        page.goto("/")
        page.get_by_label("Id, TNS name or position").fill(spelling)
        page.keyboard.press("Enter")
        expect(page.locator("#tns")).to_have_text("In TNS: SN 2023abc, SN Ia")
    link = page.get_by_role("link", name="TNS", exact=True)
    expect(link).to_have_attribute("href", "https://www.wis-tns.org/object/2023abc")


def test_an_object_with_two_ids_is_one_row_and_each_id_leads_to_the_other(page, put):
    put("ZTF23a", n=4, start=59_995.0, survey="ztf", ra=150.0, tns_name="AT 2023abc")
    put("170587115523932323", ra=150.0)
    for path in ("/objects", f"{TONIGHT}&date=2023-03-09"):
        page.goto(path)
        expect(page.locator("td.name")).to_have_text([re.compile("^1705.*also ztf:ZTF23a$")])
        assert_whole_and_fitting(page)
    page.get_by_role("link", name="ztf:ZTF23a").click()
    expect(page.locator("#facts")).to_contain_text("9 fitted")
    expect(page.get_by_text("Perhaps the same source")).to_have_count(0)
    answer, facts = (page.locator(part).inner_text() for part in ("#answer", "#facts table"))
    page.locator("#also a").click()
    expect(page.locator("#also a")).to_have_text("ztf:ZTF23a")
    assert page.locator("#answer").inner_text() == answer
    assert page.locator("#facts table").inner_text() == facts
    assert page.request.get("/api/objects/2023abc").json()["other_ids"] == ["ztf:ZTF23a"]


def test_paging_while_alerts_arrive_neither_repeats_nor_skips(page, put):
    for number in range(6):
        put(f"o{number}", start=60_000.0 - number)
    page.goto("/objects?limit=2")
    seen = names(page)
    for number in range(2):
        put(f"new{number}", start=60_010.0)
        put(seen[-1], n=9)
        with page.expect_navigation():
            page.get_by_role("link", name="Next page").click()
        expect(page.locator("td.name").first).to_be_in_viewport()
        seen += names(page)
    assert seen == [f"o{number}" for number in range(6)]
    expect(page.locator("#count")).to_have_text("8 objects")
    expect(page.get_by_role("link", name="Next page")).to_have_count(0)


def test_each_export_holds_the_whole_list(page, put):
    wanted = ["170587115523932323", "170587115523932324"]
    for rank, name in enumerate(wanted):
        put(name, start=60_000.0 - rank)
    put("ZTF23a", survey="ztf")
    page.goto("/objects?survey=rubin&limit=1")
    readers = {
        "CSV": ("objects.csv", lambda file: pd.read_csv(file, dtype=str)),
        "Parquet": ("objects.parquet", pd.read_parquet),
        "VOTable": ("objects.vot", lambda file: Table.read(file, format="votable")),
    }
    for label, (file_name, read) in readers.items():
        with page.expect_download() as download:
            page.get_by_role("link", name=label).click()
        assert download.value.suggested_filename == file_name
        assert list(read(io.BytesIO(download.value.path().read_bytes()))["object_id"]) == wanted


def test_an_outage_has_a_page_that_names_no_host_and_passes(page, put, pipeline, postgres):
    def allow_connections(allowed):
        name = re.search(r"scratch_\w+", pipeline.settings.database_url.get_secret_value())[0]
        cursor.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS {allowed}")
        cursor.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name]
        )

    put("a")
    (connection := psycopg2.connect(postgres.url)).autocommit = True
    cursor = connection.cursor()
    page.clock.install()
    page.goto("/")
    allow_connections(False)
    page.clock.run_for(11_000)
    expect(page.get_by_text("The last refresh failed")).to_be_visible()
    for path in ("/", "/tonight", "/find?name=a", "/objects/a", "/objects"):
        assert page.goto(path).status == 503
        expect(page.get_by_role("alert")).to_have_text("the database is unavailable just now")
        assert "scratch_" not in page.content()
    assert_whole_and_fitting(page)
    allow_connections(True)
    connection.close()
    page.get_by_role("link", name="Try again").click()
    expect(page.locator("td.name > a")).to_have_text(["a"])


def test_the_overview_refreshes_around_the_selection_and_the_focus(page, pipeline):
    store(pipeline, alerts_of(flagged_point(), "a"))
    page.clock.install()
    page.goto("/")
    link = page.get_by_role("link", name="not classified")
    link.focus()
    page.locator("#counts dd").nth(3).evaluate("e => getSelection().selectAllChildren(e)")
    store(pipeline, alerts_of(flagged_point(), "b"))
    page.clock.run_for(11_000)
    expect(page.locator("#by-class td.n")).to_have_text("2")
    expect(link).to_be_focused()
    assert page.evaluate("getSelection().toString()") == "1"


def test_tonight_says_why_it_is_empty_and_its_advice_leads_to_explained_targets(page, put):
    put("made-up", simulated=True)
    put("real")
    page.goto(f"{TONIGHT}&date=2025-03-01&limiting_magnitude=17")
    expect(page.locator("#night")).to_contain_text("between 2025-01-01 and that night")
    page.get_by_role("link", name=re.compile("2 targets with “Evening”.*“Limiting")).click()
    expect(page.locator("td.name", has_text="simulated")).to_have_text("made-up rubin simulated")
    expect(page.locator(".warning")).to_contain_text(["not in the sky: 1 of 2", "No TNS types"])
    priority = page.locator(".priority").first
    priority.locator("summary").click()
    whole, *factors = map(float, re.findall(r"\d\.\d\d", priority.inner_text()))
    assert len(factors) == 5 and pd.Series(factors).prod() == pytest.approx(whole, abs=0.02)
    assert_whole_and_fitting(page)
    traces(page, "#airmass")
    page.locator("#airmass").press("Home")
    expect(page.locator("#airmass .reading")).to_contain_text(f"{names(page)[0]}\n")
