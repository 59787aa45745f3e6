"""The object's page explains its answer as `explain` does."""

from playwright.sync_api import expect

from tests.web.browsing import traces

SITE = "real_site"


def test_the_page_shows_the_explanation_on_the_light_curve(page):
    page.goto("/objects/ZTF21abiuvdk")
    top_class = page.locator("#answer h2").inner_text().split(",")[0]
    expect(page.locator("#why")).to_contain_text(f"The answer is {top_class} ")
    expect(page.locator("#possible")).to_contain_text(top_class)
    expect(page.locator("#similar tr")).to_have_count(5)
    expect(page.locator("#light-curve .shapelayer path")).to_have_count(1)
    assert any(traces(page, "#effects")[0]["y"])
    page.locator("#effects").press("End")
    expect(page.locator("#effects .reading")).to_contain_text("Without this night, ")
