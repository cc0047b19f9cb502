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
def page(browser=None, width=1280, height=800):
    """A new `Tab`, in `browser` or else in a browser of its own."""
    if browser is None:
        with chromium() as own, page(own, width, height) as tab:
            yield tab
        return
    context = browser.new_context(viewport={"width": width, "height": height})
    try:
        yield Tab(context.new_page())
    finally:
        context.close()
