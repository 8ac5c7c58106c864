import os
import shutil

import pytest

from tests.browser.driver import Visitor, chromium, serve


@pytest.fixture(scope="session")
def has_chromium():
    if shutil.which("chromium") is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Browser tests need a program called chromium on PATH.")


@pytest.fixture(scope="module")
def browser(has_chromium):
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def shared_server(has_chromium, tmp_path_factory):
    """One for all files, since starting takes seconds. Each visitor has a cookie, and so a workspace, of their own."""
    with serve(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture(scope="module")
def server(shared_server):
    before = len(shared_server.log.read_text())
    yield shared_server
    assert "failed" not in shared_server.log.read_text()[before:]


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
