"""Real headless Chromium for the tests of pages.

with page() as tab:
    tab.goto(path.as_uri())
    assert tab.errors == [] and tab.outside_requests() == []
"""

import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

NAMES = ("chromium", "chromium-browser", "google-chrome")


class Tab:
    """A Playwright page that remembers its console errors and what it asked for."""

    def __init__(self, page):
        self.page = page
        self.errors = []
        self.requests = []
        page.on("console", self._note_message)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("request", lambda request: self.requests.append(request.url))
        page.route(is_outside, lambda route: route.abort())

    def __getattr__(self, name):
        return getattr(self.page, name)

    def _note_message(self, message):
        if message.type == "error":
            self.errors.append(message.text)

    def outside_requests(self):
        """Requests for another machine. They were stopped before they left."""
        return [url for url in self.requests if is_outside(url)]


def is_outside(url):
    parts = urlsplit(url)
    local = parts.scheme in ("file", "data", "blob", "about")
    return not local and parts.hostname not in ("127.0.0.1", "localhost", "::1")


@contextmanager
def chromium():
    """A browser, for tests that open several pages. Skips the test if there is none."""
    executable = next(filter(None, map(shutil.which, NAMES)), None)
    if executable is None:
        pytest.skip("no chromium on PATH")
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def page(browser=None, width=1280, height=800, has_touch=False):
    """A new `Tab`, in `browser` or else in a browser of its own."""
    if browser is None:
        with chromium() as own, page(own, width, height, has_touch) as tab:
            yield tab
        return
    context = browser.new_context(viewport={"width": width, "height": height}, has_touch=has_touch)
    try:
        yield Tab(context.new_page())
    finally:
        context.close()


def visit(browser, path):
    """A saved page's text, and the names of its charts."""
    with page(browser) as tab:
        tab.goto(path.as_uri())
        assert tab.errors == []
        assert tab.requests == [path.as_uri()]
        assert tab.evaluate("window.hacked") is None
        assert cut_off(tab) == []
        charts = tab.evaluate("[...document.querySelectorAll('.page-chart:has(svg path)')].map(c => c.id)")
        return tab.inner_text("body"), [name.removeprefix("chart-") for name in charts]


CUT_OFF = """() => [...document.querySelectorAll("p, td, th, dd, h2, button, select, input, output, span[id], svg text")]
  .filter((each) => {
    const box = each.getBoundingClientRect(), frame = each.closest(".page-chart svg")?.getBoundingClientRect();
    if (!box.width) return false;
    if (frame && (box.top < frame.top - 1 || box.bottom > frame.bottom + 1)) return true;
    const isClipped = !frame && getComputedStyle(each).overflowX === "hidden" && each.scrollWidth > each.clientWidth + 1;
    return isClipped || box.left < (frame?.left ?? 0) - 1 || box.right > (frame?.right ?? innerWidth) + 1;
  }).map((each) => each.textContent)"""


def cut_off(tab):
    """The texts that lie outside the window's width, or outside their chart."""
    return tab.evaluate(CUT_OFF)
