"""What the browser tests look at."""

from playwright.sync_api import expect

expect.set_options(timeout=60_000)


def assert_whole_and_fitting(page):
    page.wait_for_load_state()
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.evaluate(
        "[...document.querySelectorAll('.scroll')].every(e => e.scrollWidth <= e.clientWidth)"
    )


def traces(page, chart="#light-curve"):
    """As they are drawn."""
    expect(page.locator(f"{chart} .scatterlayer .trace").first).to_be_attached()
    return page.locator(chart).evaluate("chart => chart.data")


def days_shown(page, chart="#light-curve"):
    expect(page.locator(f"{chart} .xtick").first).to_be_attached()
    ends = "chart => chart.layout.xaxis.range.map(end => Date.parse(end.slice(0, 10)) / 864e5)"
    return page.locator(chart).evaluate(ends)
