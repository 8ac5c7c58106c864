"""A real server, and a visitor who uses it through a real browser."""

import copy
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
LAUNCHER = [sys.executable, "-c", "from survcore.cli import main; main()"]
PATIENCE = int(os.environ.get("SURVCORE_PATIENCE", 120_000))  # milliseconds; the first job may have to compile

# Follows the page's runs on the wire. One that the visitor asked for is awaited until a whole run has begun and ended.
# A timer's request is not waited for: the server ignores it if the timer's fragment has gone. The numbers are fields of
# Streamlit's BackMsg and ForwardMsg.
LISTENER = """{
const RERUN = 11, IS_AUTO_RERUN = 6, NEW_SESSION = 4, SCRIPT_FINISHED = 6, CUT_SHORT = 2;
const fieldsOf = message => {
  let at = 0;
  const number = () => message[at] < 128 ? message[at++] : message[at++] - 128 + 128 * number();
  const fields = {};
  while (at < message.length) {
    const tag = number(), valueOrLength = number();
    fields[tag >> 3] = tag % 8 === 2 ? message.subarray(at, at += valueOrLength) : valueOrLength;
  }
  return fields;
};
window.whoAsksForRun = message => {
  const request = fieldsOf(message)[RERUN];
  return request ? fieldsOf(request)[IS_AUTO_RERUN] ? "timer" : "visitor" : null;
};
// Resolves after the timers that the page has already set, and two frames, however busy the computer is.
window.caughtUp = wait => new Promise(done =>
  requestAnimationFrame(() => setTimeout(() => requestAnimationFrame(() => setTimeout(done)), wait)));
const hear = ({data}) => {
  const fields = fieldsOf(new Uint8Array(data)), count = window.heard = (window.heard ?? 0) + 1;
  if (NEW_SESSION in fields) [window.unanswered, window.running] = [false, true];
  if (SCRIPT_FINISHED in fields) window.running = fields[SCRIPT_FINISHED] === CUT_SHORT;
  if (!window.running) window.caughtUp(100).then(() => { window.drawn = count; });
};
const send = WebSocket.prototype.send;
WebSocket.prototype.send = function (message) {
  if (window.whoAsksForRun(message) === "visitor") window.unanswered = true;
  this.addEventListener("message", hear);
  send.call(this, message);
};
}"""
IDLE = """() => !(window.unanswered || window.inTransit || window.running) && window.drawn === window.heard
    && document.querySelector('[data-test-script-state="notRunning"]')
    && !document.querySelector('[data-testid="stProgress"], [data-stale="true"], [data-testid="stSkeleton"]')"""
# A server far away: every message to it takes this long, and they keep their order.
SLOW_LINK = """{
const Real = WebSocket;
window.WebSocket = class extends Real {
  send(message) {
    if (window.whoAsksForRun(message) === "visitor") window.unanswered = true;
    window.inTransit = (window.inTransit ?? 0) + 1;
    setTimeout(() => { super.send(message); window.inTransit--; }, 600);
  }
};
}"""
expect.set_options(timeout=PATIENCE)


class Server(NamedTuple):
    url: str
    process: subprocess.Popen
    log: os.PathLike


@contextmanager
def chromium():
    """The browser of that name on PATH."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
        yield browser
        browser.close()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serve(folder, command=(*LAUNCHER, "--no-browser", "--port"), environment=None, port=None):
    """Start `command`, which ends with its port's flag, in `folder`. What it keeps for a restart goes there too."""
    port, log = port or free_port(), folder / "server.log"
    environment = os.environ | {"SURVCORE_RECOVERY_FOLDER": str(folder / "recovery")} | (environment or {})
    with log.open("w") as output:
        process = subprocess.Popen([*command, str(port)], cwd=folder, stdout=output, stderr=output, env=environment)
    try:
        deadline = time.monotonic() + PATIENCE / 1000
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.02)
        yield Server(f"http://127.0.0.1:{port}", process, log)
    finally:
        process.kill()
        process.wait()


class Visitor:
    """One browser tab. Requests to other hosts are stopped, and listed in `foreign_requests`."""

    def __init__(self, browser, url, width=1280, height=900, scheme="light", script=""):
        self.context = browser.new_context(viewport={"width": width, "height": height}, color_scheme=scheme)
        self.context.set_default_timeout(PATIENCE)
        self.foreign_requests = []
        self.context.route(lambda address: urlsplit(address).hostname not in (None, "127.0.0.1"), self._refuse)
        self.context.add_init_script(LISTENER)
        self.context.add_init_script(script)
        self._open(url)

    def _open(self, url):
        self.page = self.context.new_page()
        self.main = self.page.get_by_test_id("stMain")
        self.sidebar = self.page.get_by_test_id("stSidebar")
        self.page.goto(url)
        self.main.locator("h1").wait_for()

    def another_tab(self, url=None):
        """A second tab of the same browser, and so with the same cookies."""
        other = copy.copy(self)
        other._open(url or self.page.url)
        return other

    def reload(self):
        self.page.reload()
        self.main.locator("h1").wait_for()
        self.settle()

    def _refuse(self, route):
        self.foreign_requests.append(route.request.url)
        route.abort()

    def sees(self, text, within=None):
        expect(within or self.main).to_contain_text(text, timeout=PATIENCE)

    def settle(self):
        """Wait until the page has finished running and shows no progress bar."""
        self.page.evaluate("window.caughtUp(150)")  # some widgets wait a moment before they send their value
        self.page.wait_for_function(IDLE, polling=30)

    def go(self, name, settle=True):
        self.page.get_by_test_id("stSidebarNav").get_by_role("link", name=name).click()
        expect(self.main.locator("h1").first).to_contain_text(name, ignore_case=True, timeout=PATIENCE)
        if settle:
            self.settle()

    def press(self, label):
        self.main.get_by_role("button", name=label).first.click()
        self.settle()

    def tab(self, label):
        self.main.get_by_role("tab", name=label).first.click()
        self.settle()

    def upload(self, path, confirm=True):
        """Give this file to the page's first uploader, confirm how it is read if that is asked, and wait."""
        field = self.main.locator("input[type=file]").first.element_handle()
        field.set_input_files(path)
        self.page.wait_for_function("field => !field.isConnected", arg=field)  # a fresh uploader takes its place
        self.settle()
        if confirm and self.main.get_by_role("button", name="Confirm and continue").count():
            self.press("Confirm and continue")

    def note(self, text):
        """Write a note on the selected patient."""
        field = self.main.get_by_role("textbox", name="Note")
        field.fill(text)
        field.press("Enter")
        self.settle()

    def decide(self, decision, patient=""):
        """Press Keep, Check or Exclude for the selected patient."""
        name = f"{decision} {patient}".strip()
        self.main.get_by_role("button", name=name).or_(self.main.get_by_role("radio", name=name)).first.click()
        self.settle()

    def download(self, label, within=None):
        with self.page.expect_download() as started:
            (within or self.main).get_by_role("button", name=label).first.click()
        return started.value

    def close(self):
        self.context.close()
