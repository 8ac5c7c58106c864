import os
import shutil

import pytest

from tests.browser.driver import Visitor, chromium, serve


@pytest.fixture(scope="module")
def browser():
    if shutil.which("chromium") is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Browser tests need a program called chromium on PATH.")
    with chromium() as browser:
        yield browser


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
