import pytest
from playwright.sync_api import sync_playwright

from runtally.drivers.web import find_browser

# Each new window would load the address bar's popups, which are pages too.
NO_POPUPS = "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_browser(), args=[NO_POPUPS])


@pytest.fixture
def visit(browser):
    """Opens a page, and fails the test if it logs anything or asks for anything but itself."""
    context, trouble = browser.new_context(offline=True), []

    def open_page(path, fragment="", width=1280):
        page, url = context.new_page(), path.as_uri()
        page.set_viewport_size({"width": width, "height": 800})
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        page.on(
            "request", lambda asked: asked.url.startswith((url, "data:")) or trouble.append(asked)
        )
        page.goto(url + fragment)
        return page

    yield open_page
    context.close()
    assert trouble == []
