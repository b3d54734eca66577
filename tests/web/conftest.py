import pytest

from tests.support.system import need


@pytest.fixture(scope="module")
def browser():
    chromium = need("chromium")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """visit(spamd) is its open page, whose `complaints` are what the console said. No request may leave the origin."""
    pages, strays = [], []

    def open_page(spamd, path="/", **options):
        page = browser.new_page(**options)
        pages.append(page)
        page.complaints = []
        page.on("console", lambda message: page.complaints.append(message.text))
        page.on("pageerror", lambda error: page.complaints.append(str(error)))
        page.on("dialog", lambda dialog: page.complaints.append(dialog.message))
        page.on("request", lambda request: request.url.startswith(spamd.web + "/") or strays.append(request.url))
        page.goto(spamd.web + path)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert strays == []
