import http.client
import json
import sys
import time
from contextlib import closing

import numpy as np
import psutil
import pytest
from playwright.sync_api import expect

import survcore
from survcore.cohort.wording import with_limits
from tests.browser import probed_server
from tests.browser.driver import PATIENCE, serve
from tests.cohorts import as_table, clinical

SECRET = 987654.25


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    command = [sys.executable, probed_server.__file__, "--no-browser", "--port"]
    brief = {"STREAMLIT_SERVER_DISCONNECTED_SESSION_TTL": "4", "SURVCORE_KEEP_HOURS": "0.001"}
    with serve(tmp_path_factory.mktemp("server"), command, brief) as server:
        yield server


def probe(server, until=lambda seen: True):
    deadline, ask = time.monotonic() + PATIENCE / 1000, server.log.with_name("ask")
    while True:
        ask.touch()
        while ask.exists():
            assert time.monotonic() < deadline + 30
            time.sleep(0.02)
        seen = json.loads(server.log.with_name("probe.json").read_text())
        if until(seen):
            return seen
        assert time.monotonic() < deadline, seen
        time.sleep(0.2)


def write(folder, n, seed=0):
    table = as_table(*clinical(n, seed))
    table.loc[0, "noise"] = SECRET
    table.to_csv(path := folder / f"site-{seed}.csv", index=False)
    return path


def set_bootstrap_samples(visitor, count):
    field = visitor.main.get_by_role("spinbutton", name="Bootstrap samples")
    if not field.is_visible():
        visitor.main.get_by_text("Settings").click()
    field.fill(str(count))
    field.press("Enter")


def start_a_long_job(visit, folder):
    visitor = visit("", height=2600)
    visitor.upload(write(folder, 3000))
    visitor.go("Outliers")
    set_bootstrap_samples(visitor, 100_000)
    visitor.sees("with and without each patient:")
    return visitor


def test_ten_visitors_each_get_their_own_results(visit, server, tmp_path):
    paths = [write(tmp_path, 1500 + 10 * seed, seed) for seed in range(10)]
    visitors = [visit() for _ in paths]
    for visitor, path in zip(visitors, paths, strict=True):
        visitor.upload(path)
    links = [visitor.page.get_by_test_id("stSidebarNav").get_by_role("link", name="Accuracy") for visitor in visitors]
    for link in links:
        link.dispatch_event("click")
    for visitor, path in zip(visitors, paths, strict=True):
        cohort = survcore.load(path)
        visitor.sees(with_limits(*survcore.evaluate(cohort.X, cohort.y).estimate("uno_c"), ".3f"))
        visitor.sees(f"There are {len(cohort):,} patients")
        text = visitor.page.locator("body").inner_text()
        assert [other for other in paths if other.name in text] == [path]
    assert 2 <= probe(server)["most_working"] <= 7  # three slots at most, and four newcomers in the last


def test_a_job_survives_a_page_switch_and_cancel_ends_it(visit, server, tmp_path):
    visitor = start_a_long_job(visit, tmp_path)
    expect(visitor.main).not_to_contain_text("(antidote)", timeout=PATIENCE)  # the result for the old setting
    visitor.go("Groups")
    visitor.sees("log-rank")
    visitor.go("Outliers", settle=False)
    assert probe(server)["working"] == 1
    visitor.press("Cancel")
    visitor.sees("was cancelled")
    probe(server, lambda seen: not seen["working"])
    assert "Run again" in visitor.main.inner_text()


def test_another_file_ends_the_job_and_never_shows_its_result(visit, server, tmp_path):
    visitor = start_a_long_job(visit, tmp_path)
    visitor.go("Data")
    visitor.upload(write(tmp_path, 150, seed=1))
    visitor.sees("150 patients")
    probe(server, lambda seen: not seen["working"])
    visitor.go("Outliers")
    visitor.sees("150 patients")
    assert "3,000" not in visitor.page.locator("body").inner_text()


def test_a_closed_tab_ends_its_job_and_its_data_expires(visit, server, tmp_path):
    visitor = start_a_long_job(visit, tmp_path)
    assert probe(server)["analyses"]
    visitor.page.close()
    probe(server, lambda seen: not seen["working"] and not seen["analyses"])
    visitor.another_tab(server.url).sees("has expired")


def test_closing_the_analysis_frees_it_while_its_tabs_stay_open(visit, server, tmp_path):
    visitor = visit(height=2600)
    visitor.upload(write(tmp_path, 150))
    second = visitor.another_tab()
    second.go("Outliers")
    second.decide("Check")
    visitor.reload()
    visitor.sidebar.get_by_role("button", name="Close this analysis").click()
    visitor.page.get_by_role("button", name="Close without saving").click()
    visitor.sees("Welcome")
    probe(server, lambda seen: not seen["analyses"])


def test_a_failed_job_keeps_the_notes_and_logs_no_values(visit, server, tmp_path):
    visitor = visit(height=2600)
    visitor.upload(write(tmp_path, 150))
    visitor.go("Outliers")
    visitor.main.get_by_label("Note").fill("Ask the registrar")
    visitor.decide("Check")
    visitor.sees("Decisions so far")
    set_bootstrap_samples(visitor, 666)
    visitor.sees("This step failed unexpectedly")
    set_bootstrap_samples(visitor, 500)
    visitor.sees("150 patients")
    visitor.sees("Ask the registrar")
    log = server.log.read_text()
    assert "RuntimeError" in log
    assert str(SECRET) not in log


def test_fifty_uploads_touch_no_disk_and_do_not_grow_memory(visit, server, tmp_path):
    visitor, process, sizes = visit(), psutil.Process(server.process.pid), []
    table = as_table(*clinical(3000)).assign(remark="padding " * 130)
    for upload in range(50):
        table.iloc[upload:].to_csv(path := tmp_path / "large.csv", index=False)
        visitor.main.locator("input[type=file]").set_input_files(path)
        visitor.sees(f"{3000 - upload:,} patients:")
        visitor.settle()
        sizes.append(process.memory_info().rss)
    # Keeping only the bytes of the last thirty uploads would take twice this.
    assert np.min(sizes[-10:]) - np.min(sizes[10:20]) < 15 * path.stat().st_size
    written = probe(server, lambda seen: seen["analyses"] <= 4)["written"]
    assert [path for path in written if not path.endswith(".sealed")] == []


def test_the_server_is_on_loopback_and_refuses_other_sites(server):
    process = psutil.Process(server.process.pid)
    assert {each.laddr.ip for each in process.net_connections() if each.status == "LISTEN"} == {"127.0.0.1"}
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    upgrade["Sec-WebSocket-Key"] = "AAAAAAAAAAAAAAAAAAAAAA=="
    other_port = {"Origin": "http://127.0.0.1:1"}
    for headers, status in ({}, 101), ({"Origin": "http://away.invalid"}, 403), (other_port, 403):
        assert answer(server, "/_stcore/stream", upgrade | headers) == status
    assert answer(server, "/_stcore/stream", upgrade | {"Host": "away.invalid"}) == 403
    for path, status in ("/", 200), ("/outliers", 200), ("/media/report.html", 404):
        assert [answer(server, path, {"Host": host}) for host in ("localhost", "away.invalid")] == [status, 400]
    assert probe(server)["foreign"] == []


def answer(server, path, headers):
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"))
    connection.request("GET", path, headers=headers)
    with closing(connection), connection.getresponse() as response:
        return response.status
