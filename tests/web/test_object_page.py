"""An object's page agrees with itself, and can be read by mouse, keys and touch."""

import re

import pytest
from playwright.sync_api import expect

from tests.web.browsing import assert_whole_and_fitting, days_shown, ready_for_routes, traces

SITE = "real_site"
KINDS = ("detection", "negative", "forced", "limit", "doubted", "unsound")


def fact(page, label):
    """Its value and its note."""
    row = page.locator("#facts tr", has=page.get_by_role("rowheader", name=label, exact=True))
    return " ".join(row.locator("td").or_(row.locator("+ .note td")).all_inner_texts())


def places(page, meta):
    """The middle of each such mark on the screen, as Plotly has drawn it, with its time."""
    traces(page)
    page.locator("#light-curve").scroll_into_view_if_needed()
    return page.locator("#light-curve").evaluate(
        """(chart, meta) => [...chart.querySelectorAll(".scatterlayer .trace")]
            .filter(trace => trace.__data__[0].trace.meta === meta)
            .flatMap(trace => [...trace.querySelectorAll(".point")].map(point => {
                const { e, f } = point.getScreenCTM();
                return [e, f, trace.__data__[0].trace.x[point.__data__.i].slice(0, 16)];
            }))""",
        meta,
    )


@pytest.mark.parametrize("name", ["ZTF26aaoqcvo", "ZTF26aaebysu", "170028513894596704"])
def test_every_point_is_drawn_and_counted_as_what_it_is(page, name):
    page.goto(f"/objects/{name}?span=all")
    stored = len(page.request.get(f"/api/objects/{name}").json()["photometry"])
    total, parts = fact(page, "Points").replace(",", "").split(" ", 1)
    counts = {words: int(n) for n, words in (part.split(" ", 1) for part in parts.split("; "))}
    drawn = {k: sum(len(t["x"]) for t in traces(page) if t.get("meta") == k) for k in KINDS}
    assert int(total) == sum(counts.values()) == stored
    assert sum(drawn.values()) == stored - counts.get("combined with another of the same night", 0)
    assert drawn["doubted"] == counts.get("not fitted as a limit among detections", 0)
    assert drawn["doubted"] + drawn["unsound"] == sum(
        n for w, n in counts.items() if "not" in w.split()
    )
    assert drawn["doubted"] + drawn["unsound"] > 10


def test_magnitudes_have_their_dates_and_bands_and_the_heatmap_a_key(page):
    page.goto("/objects/ZTF21abiuvdk")
    latest = fact(page, "Latest magnitude")
    assert re.fullmatch(r"15\.60 ± 0\.\d\d ztfg 2021-09-04, 1,660 days ago", latest)
    assert re.fullmatch(r"1\d\.\d\d ± 0\.\d\d ztfg", fact(page, "Forecast 2021-09-14"))
    expect(page.locator("#heatmap .colorbar")).to_contain_text("share of the largest")
    page.goto("/objects/170028513894596704")
    assert "later detections are flagged" in fact(page, "Latest magnitude")


def test_negative_detections_are_called_negative(page):
    page.goto("/objects/ZTF18abeoiol?units=mag")
    assert fact(page, "Latest magnitude").startswith("negative ztfg 2021-08-31")
    assert fact(page, "Detections").startswith("14 6 of them negative")
    expect(page.locator("#raised")).to_be_visible()
    traces(page)
    page.locator("#light-curve").press("End")
    expect(page.locator("#light-curve .reading")).to_contain_text("ztfg negative flux")

    page.goto("/objects/169298433221853273")
    assert fact(page, "Detections").startswith("1 1 of them negative")
    (point,) = [trace for trace in traces(page) if trace.get("meta") == "unsound"]
    assert point["y"][0] < 0
    expect(page.get_by_role("button", name="Tonight's sheet")).to_have_count(0)
    assert_whole_and_fitting(page)


def test_pointing_at_a_mark_names_that_very_point(page):
    page.goto("/objects/ZTF26aaklfaa")
    for kind, words in (("detection", "detection"), ("limit", "5σ limit")):
        found = places(page, kind)
        assert len(found) > 5
        for x, y, time in found:
            page.mouse.move(x, y)
            reading = page.locator("#light-curve .reading").inner_text()
            assert words in reading and time.replace("T", " ") in reading


def test_the_keys_read_every_chart_and_zoom(page):
    page.goto("/objects/ZTF21abiuvdk")
    whole, curve = days_shown(page), page.locator("#light-curve")
    page.get_by_role("button", name="Later").focus()
    for key in ("Tab", "ArrowRight"):
        page.keyboard.press(key)
    expect(curve.locator(".reading")).to_contain_text("2021-06-1")
    for key in "++":
        page.keyboard.press(key)
    first, last = days_shown(page)
    assert first == whole[0] and last - first == pytest.approx((whole[1] - first) / 4, abs=1.5)
    page.keyboard.press("PageDown")
    assert days_shown(page) == days_shown(page, "#classes") and days_shown(page)[0] > first
    for chart, keys, words in (
        ("#heatmap", ["End", "ArrowDown"], "of the largest flux"),
        ("#classes", ["End", "ArrowDown"], "Iax"),
        ("#spectrum .chart", ["Home"], "µJy"),
    ):
        expect(page.locator(chart)).to_have_attribute("tabindex", "0")
        for key in keys:
            page.locator(chart).press(key)
        expect(page.locator(f"{chart} .reading")).to_contain_text(words)


@pytest.mark.parametrize("page", [375], indirect=True)
def test_a_tap_reads_buttons_zoom_and_a_swipe_scrolls(page):
    page.goto("/objects/ZTF21abiuvdk")
    x, y, time = places(page, "detection")[3]
    whole, scrolled = days_shown(page), page.evaluate("scrollY")
    page.touchscreen.tap(x, y)
    expect(page.locator("#light-curve .reading")).to_contain_text(time.replace("T", " "))

    finger = page.context.new_cdp_session(page)
    for step in range(9):
        place = [{"x": x + 4 * step, "y": y + 100 - 15 * step}]
        kind = "touchMove" if step else "touchStart"
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": place})
    finger.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_function("before => scrollY > before + 50", arg=scrolled)
    assert days_shown(page) == whole

    page.get_by_role("button", name="Zoom in").tap()
    first, last = days_shown(page)
    assert last - first < 0.6 * (whole[1] - whole[0])


def test_a_spectrum_goes_as_soon_as_the_day_changes(page):
    ready_for_routes(page)
    page.goto("/objects/ZTF21abiuvdk?day=5")
    title, field = page.locator("#spectrum .xtitle"), page.get_by_label("Days since first")
    expect(title).to_contain_text("on day 5")
    held = []
    page.route("**/api/spectrum/*day=20", lambda route: held.append(route))
    with page.expect_request("**/api/spectrum/*day=20"):
        field.fill("20")
    expect(title).to_be_hidden()
    field.fill("30")
    expect(title).to_be_visible()
    with page.expect_request_finished():
        held[0].continue_()
    expect(title).to_have_text("Wavelength (Å), on day 30")
    field.fill("")
    expect(title).to_be_hidden()
