"""Real Chromium for the HTML pages: `from tests.browser import open_page  # noqa: F401`."""

import pytest

from tests.support import require


@pytest.fixture
def open_page():
    """Opens a file and returns its Playwright page. The test fails on a console error or any request for more."""
    from playwright.sync_api import sync_playwright

    program = require("chromium")
    problems = []

    def open_file(path, width=1120, height=800):
        address = path.resolve().as_uri()
        page = browser.new_page(viewport={"width": width, "height": height}, offline=True)
        page.on("console", lambda message: message.type in ("error", "warning") and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("dialog", lambda dialog: (problems.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        page.on("request", lambda request: request.url != address and problems.append(f"request: {request.url}"))
        page.goto(address)
        return page

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield open_file
        browser.close()
    assert problems == []
