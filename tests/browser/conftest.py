import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.browser.driver import CHROMIUM_FLAGS, Visitor, serve


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Browser tests need a program called chromium on PATH.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    with serve(tmp_path_factory.mktemp("server")) as server:
        yield server
        assert "failed" not in server.log.read_text()


@pytest.fixture
def visit(browser, server):
    """Open a new tab. No tab may ask anything of another host."""
    visitors = []

    def open_tab(path="", url=server.url, **options):
        visitors.append(Visitor(browser, f"{url}/{path}", **options))
        return visitors[-1]

    yield open_tab
    for visitor in visitors:
        visitor.close()
    assert [address for visitor in visitors for address in visitor.foreign_requests] == []
