"""What the browser tests look at."""

from playwright.sync_api import expect

expect.set_options(timeout=60_000)


def ready_for_routes(page):
    """Lets a test intercept requests later on. Call it before the page loads anything.

    Chromium starts to intercept a moment after `route` has returned, so on a busy machine the next
    request can slip through. A route that matches nothing keeps interception on throughout.
    That turns the browser's cache off, so other tests do without it.
    """
    page.route("**/never-asked-for", lambda route: route.abort())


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
