"""Time the pages in a real browser, from each click's message to the server's last answer."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests.browser.driver import CHROMIUM_FLAGS, Visitor, serve

LISTENER = """
window.traffic = {sent: null, answered: 0, largest: 0};
window.WebSocket = class extends WebSocket {
  constructor(...parts) {
    super(...parts);
    this.addEventListener("message", event => {
      traffic.answered = event.timeStamp;
      traffic.largest = Math.max(traffic.largest, event.data.byteLength);
    });
  }
  send(data) { traffic.sent ??= performance.now(); super.send(data); }
};
"""
COMPILE = """
import time, survcore.report.files
from survcore.ui.warm_up import compile_kernels
start = time.perf_counter(); compile_kernels(); print(time.perf_counter() - start)
"""
PAGES = {
    "Censoring": [],
    "Groups": ["Baseline table", "Curves"],
    "Forest": ["One patient", "Risk groups", "How it works", "Compare"],
    "Accuracy": ["AUC over time"],
    "Outliers": [],
}


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)


def time_pages(path):
    """Seconds for each page's first visit, with its computing, and for the slowest click that trains nothing."""

    def answer(action, argument):
        visitor.page.evaluate("traffic.sent = null")
        before = sum(process.cpu_times()[:2])
        action(argument)
        busy[argument] = sum(process.cpu_times()[:2]) - before
        return visitor.page.evaluate("(traffic.answered - traffic.sent) / 1000")

    with chromium() as browser, serve(path.parent) as server:
        process, busy = psutil.Process(server.process.pid), {}
        visitor = Visitor(browser, server.url, script=LISTENER)
        visitor.context.set_default_timeout(180_000)
        visitor.page.wait_for_timeout(5000)  # the time that choosing a file takes, in which the libraries load
        row, clicks = {"Data": answer(visitor.upload, path)}, {}
        for page, tabs in PAGES.items():
            row[page] = answer(visitor.go, page)
            clicks |= {tab: answer(visitor.tab, tab) for tab in tabs}
        clicks |= {page: answer(visitor.go, page) for page in ("Data", *PAGES)}
        slowest = max(clicks, key=clicks.get)
        largest = visitor.page.evaluate("traffic.largest") / 1e6
    others = {"Other clicks": clicks[slowest], "Server's part": max(busy[click] for click in clicks)}
    return row | others | {"Slowest": slowest, "Largest message, MB": largest}


def time_start(folder):
    with chromium() as browser:
        start = time.perf_counter()
        with serve(folder) as server:
            Visitor(browser, server.url).main.get_by_role("button", name="Lung cancer").wait_for()
            first_page = time.perf_counter() - start
    fresh = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    compiling = subprocess.run([sys.executable, "-c", COMPILE], env=fresh, check=True, capture_output=True).stdout
    return {"First page after a warm start": first_page, "Compiling after an install": float(compiling)}
