"""Stopping the server loses no choice, decision or note."""

import signal
import sys
from urllib.parse import urlsplit

import pytest

from survcore.analysis import Review
from tests.browser.driver import LAUNCHER, PATIENCE, Visitor, serve
from tests.browser.test_keeping import review, saved, written
from tests.cohorts import as_table, clinical

DECIDED = {"P17": Review("exclude", "Wrong date")}


@pytest.fixture
def path(tmp_path):
    return written(as_table(*clinical(60)), tmp_path / "trial.csv")


def reviewing(browser, server, path):
    visitor = Visitor(browser, server.url, height=2400)
    visitor.page.on("dialog", lambda dialog: dialog.accept())
    visitor.upload(path)
    visitor.go("Outliers")
    review(visitor, "P17", "Exclude", "Wrong date")
    return visitor


def test_work_comes_back_in_the_open_tab_and_on_another_port_until_it_is_closed(browser, path, tmp_path):
    with serve(tmp_path) as server:
        visitor = reviewing(browser, server, path)
        visitor.download("Save analysis", visitor.sidebar).save_as(tmp_path / "trial.survcore")
        visitor.sees("All changes saved", visitor.sidebar)
        review(visitor, "P3", "Check", "Ask the site")
    decided = DECIDED | {"P3": Review("check", "Ask the site")}

    with serve(tmp_path, port=urlsplit(server.url).port) as server:  # the last was killed, as by a power cut
        visitor.sees("Survcore was restarted")
        visitor.go("Data")
        visitor.upload(tmp_path / "trial.survcore")
        visitor.sees("have come back")
        visitor.sees("Unsaved changes", visitor.sidebar)
        assert saved(visitor).reviews == decided  # at the first press
        stranger = Visitor(browser, server.url)
        stranger.sees("kept there encrypted")
        stranger.upload(path)
        stranger.sees("60 patients", stranger.sidebar)
        stranger.sidebar.get_by_role("button", name="Close this analysis").click()
        stranger.sees("Welcome")
        stranger.close()

    with serve(tmp_path) as server:
        visitor.page.goto(server.url)
        visitor.sees("Open the same file again")
        visitor.upload(path)
        visitor.sees("59 patients", visitor.sidebar)
        assert saved(visitor).reviews == decided
        visitor.sees("All changes saved", visitor.sidebar)
        visitor.sidebar.get_by_role("button", name="Close this analysis").click()
        visitor.sees("Welcome")
        visitor.settle()
        assert list((tmp_path / "recovery").iterdir()) == []
    visitor.close()


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl+C cannot be sent to one process there")
def test_memory_only_writes_nothing_and_ctrl_c_stops_quietly(browser, path, tmp_path):
    with serve(tmp_path, (*LAUNCHER, "--memory-only", "--no-browser", "--port")) as server:
        visitor = reviewing(browser, server, path)
        visitor.go("Data")
        visitor.main.get_by_text("Open another file").click()
        visitor.sees("Nothing is written to disk")
        visitor.go("Accuracy", settle=False)
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(PATIENCE / 1000) == 0
        visitor.close()
    assert "Work that was not saved is gone" in server.log.read_text()
    assert "Traceback" not in server.log.read_text()
    assert not (tmp_path / "recovery").exists()
