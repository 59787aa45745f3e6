"""Every sample object, on its page, its card and its sheet."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from broker.classifier.classes import probability_text
from broker.classifier.forecast import Forecast
from broker.objects.facts import name_of
from broker.observing.sites import find_site
from broker.observing.targets import night_of, one_target
from broker.plots.captions import date_text, peak_in_words
from broker.plots.objects import object_figure
from broker.plots.sheets import sheet
from broker.service.client import Client
from broker.service.settings import Settings
from broker.stream.consume import consume_files
from broker.web.app import serving_on_loopback
from tests.web.browsing import assert_whole_and_fitting, traces
from tests.web.test_object_page import fact
from tests.web.visiting import PASSWORD, log_in, visitor_of

SITE = "sample_site"
SAMPLES = (
    *("alerts/ztf", "alerts/rubin", "alerts/elasticc", "streams/babamul_ztf.avro"),
    *("streams/fink_rubin_sn2026ctw.parquet", "streams/lasair_lsst_kafka.json"),
)
SN_2026CTW = "170019717277810735"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def samples(postgres, data):
    settings = Settings(database_url=postgres.new_database(), schemas=data / "alerts/schemas/rubin")
    consume_files(settings, [data / name for name in SAMPLES])
    with Client(settings) as client:
        client.accounts.add("vera", PASSWORD)
        yield client


@pytest.fixture(scope="module")
def sample_site(samples):
    with serving_on_loopback(samples) as address:
        yield f"http://{address}"


def sheet_of(client, name, evening):
    night = night_of(find_site("paranal", {}), evening)
    return sheet(night, "paranal", one_target(client, night, name), client.look_up(name))


def lines_of(figure):
    """A sheet's heading, by label."""
    texts = [text.get_text() for text in figure.axes[0].texts[2:]]
    return dict(zip(texts[::2], texts[1::2], strict=True))


def test_every_object_opens_and_its_controls_work(page, samples):
    names, errors = list(map(name_of, samples.objects().to_dict("records"))), []
    assert len(names) > 80 and "rubin:169760231662813918" in names
    page.on("pageerror", lambda error: errors.append((page.url, error.message)))
    for name in names:
        page.goto(f"/objects/{name}")
        expect(page.locator("#spectrum [role=status]")).not_to_have_text("Fitting…")
        whole = page.get_by_role("button", name="All", exact=True)
        whole.click()
        expect(whole).to_have_attribute("aria-pressed", "true")
        assert_whole_and_fitting(page)
        assert errors == []


@pytest.mark.parametrize("page", [375], indirect=True)
def test_a_heatmap_that_is_under_a_pixel_wide_is_left_out(page):
    def among_years(route):
        html = route.fetch().text()
        wider, n = re.subn(r'"all": \[[\d.]+', '"all": [10000', html)
        assert n == 1
        route.fulfill(body=wider, content_type="text/html")

    page.route("**/objects/ZTF20aaelulu", among_years)
    page.goto("/objects/ZTF20aaelulu")
    expect(page.locator("#spectrum .xtitle")).to_be_visible()
    expect(page.locator("#heatmap .hm image")).to_have_count(1)
    page.get_by_role("button", name="All", exact=True).click()
    expect(page.locator("#heatmap .hm image")).to_have_count(0)


def test_every_object_can_be_dealt_as_a_card(samples, sample_site):
    with visitor_of(sample_site) as http:
        log_in(http)
        for row in samples.objects().dropna(subset="ra").itertuples():
            place = {"ra": row.ra, "dec": row.dec, "radius_arcsec": 0.01}
            dealt = http.post("/api/scan/deal", params=place, json={"keep": [], "more": 4})
            assert f'data-id="{row.object_id}"' in "".join(dealt.json()["cards"])
        http.post("/api/scan/leave")


def test_a_shallow_limit_does_not_set_a_plots_scale(page, samples):
    for name in ("ZTF26aauybpk", "ZTF26aamupqq"):
        page.goto(f"/objects/{name}")
        drawn = traces(page)
        brightest = min(y for one in drawn if one.get("meta") == "detection" for y in one["y"])
        _, top = page.locator("#light-curve").evaluate("chart => chart.layout.yaxis.range")
        assert brightest - 1.3 < top < brightest
        assert "shallow" in [one.get("meta") for one in drawn]
        stored = samples.look_up(name)
        figure = object_figure(stored.curve, stored.history, magnitudes=True)
        assert brightest - 1.5 < figure.axes[0].get_ylim()[1] < brightest


@pytest.mark.parametrize("page", [375], indirect=True)
def test_a_phone_has_the_latest_magnitude_on_its_first_screen(page):
    page.goto("/objects/ZTF26aauybpk")
    expect(page.locator(".glance")).to_be_in_viewport(ratio=1)
    expect(page.locator(".glance")).to_contain_text(re.compile(r"19\.75 ± .* ztfi.*2026-06-21"))


def test_a_card_dates_a_magnitude_by_its_own_point(samples, sample_site):
    facts = samples.look_up("170028513894596704").facts  # its last detections are flagged
    with visitor_of(sample_site) as http:
        place = {"ra": facts["ra"], "dec": facts["dec"]}
        dealt = log_in(http).post("/api/scan/deal", params=place, json={"keep": [], "more": 1})
        page = http.get("/objects/170028513894596704").text
    latest = re.search(r'class="latest">.*?(\d{4}-\d\d-\d\d)', dealt.json()["cards"][0])[1]
    assert latest == re.search(r"Latest magnitude.*?(\d{4}-\d\d-\d\d)", page, re.DOTALL)[1]
    assert latest < date_text(facts["last_mjd"])[:10]


def test_an_old_objects_sheet_claims_no_magnitude_and_shows_its_light_curve(samples):
    figure = sheet_of(samples, "ZTF21abiuvdk", "2026-09-01")
    lines = lines_of(figure)
    assert lines["Magnitude"].startswith("unknown") and "ztfg, 2021-09-04" in lines["Latest"]
    (plot,) = (axes for axes in figure.axes if axes.get_ylabel() == "AB magnitude")
    assert plot.get_xlim()[1] < 100
    assert "forecast" in lines_of(sheet_of(samples, "ZTF21abiuvdk", "2021-09-06"))["Magnitude"]


def test_a_peak_that_its_own_forecast_rules_out_is_given_as_a_range(samples):
    def forecast_of(name):
        return Forecast.from_json(samples.look_up(name).facts["forecast"])

    sound = forecast_of("ZTF20aaelulu")
    too_bright = min(sound.magnitudes) - 2
    doubted = peak_in_words(replace(sound, peak_mjd=sound.mjd + 2, peak_magnitude=too_bright))
    assert doubted.doubt and " to " in doubted.date and " to " in doubted.magnitude
    for name in ("ZTF20aaelulu", "ZTF21abiuvdk", "ZTF26aaklfaa"):
        assert " ± " in peak_in_words(forecast_of(name)).date, name


@pytest.mark.parametrize("page", [1280], indirect=True)
def test_list_page_and_sheet_show_the_same_redshift_with_its_source(page, samples):
    def shown():
        page.goto("/objects?survey=rubin&classes=Ia")
        listed = page.locator("tr", has_text=SN_2026CTW).locator("td.redshift").inner_text()
        page.goto(f"/objects/{SN_2026CTW}")
        lines = lines_of(sheet_of(samples, SN_2026CTW, "2026-02-26"))
        best = " ".join(listed.split())
        assert fact(page, "Best redshift").startswith(best) and lines["Redshift"].startswith(best)
        return best, lines.get("Your team")

    best, said = shown()
    assert re.fullmatch(r"0\.1\d+ ± 0\.0\d+ estimate \(model\)", best) and said is None
    remark = samples.mark(SN_2026CTW, "good", type="SN Ia", redshift=0.1234)
    assert shown() == ("0.1234 (your team)", "good; SN Ia")
    samples.unmark(remark.number)


def test_a_kind_comes_with_its_own_probability(page, samples):
    facts = samples.look_up("ZTF26aaoqcvo").facts
    kind, share = facts["other_kind"], facts["kinds"][facts["other_kind"]]
    assert share < facts["top_probability"] - 0.01
    page.goto("/objects?classes=other")
    cell = page.locator("tr", has_text="ZTF26aaoqcvo").locator("td.class")
    whole, part = probability_text(facts["top_probability"]), probability_text(share)
    expect(cell).to_have_text(f"other {whole} ({kind} {part})")


def test_a_mistyped_queue_deals_nothing_and_says_why(page):
    page.request.post("/login", form={"name": "vera", "password": PASSWORD})
    page.goto("/scan?max_age=5&max_magnitude=19")
    expect(page.get_by_role("alert")).to_contain_text("max_age (the nearest is max_age_days)")
    expect(page.locator("#scan")).to_have_count(0)
    expect(page.get_by_label("Brighter than")).to_have_value("19")
    assert_whole_and_fitting(page)


def test_a_search_by_position_gives_separations(page, samples):
    facts = samples.look_up("ZTF21abiuvdk").facts
    position = f"{facts['ra']} {facts['dec'] + 4 / 3600}"
    page.goto(f"/find?name={position}")
    expect(page.locator("#separation")).to_contain_text("4.0″")
    page.goto(f"/objects?position={position}&radius_arcsec=60")
    expect(page.locator("td[data-label^=Separation]")).to_have_text(["4.0"])
    assert_whole_and_fitting(page)
    found = samples.objects(position=position, radius_arcsec=60)
    assert found.separation_arcsec.tolist() == pytest.approx([4.0])
