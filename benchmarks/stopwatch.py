"""Time an action in a real browser: until the server has answered, and until the page is drawn."""

import socket
import socketserver
import sys
import time
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests.browser.driver import Visitor, chromium, serve

__all__ = ["Stopwatch", "Visitor", "chromium", "serve"]

PING_BYTES = 10

# It all runs in the page, since Playwright's own polling would keep the browser busy.
LISTENER = """
window.last = 0;
window.largest = 0;
window.WebSocket = class extends WebSocket {
  constructor(...parts) {
    super(...parts);
    this.addEventListener("message", event => {
      last = performance.now();
      largest = Math.max(largest, event.data.byteLength);
    });
  }
};
new PerformanceObserver(frames => {
  for (const frame of frames.getEntries()) last = Math.max(last, frame.startTime + frame.duration);
}).observe({type: "long-animation-frame"});
window.secondsUntilDrawn = async start => {
  const busy = '[data-test-script-state="running"], [data-testid="stProgress"], [data-testid="stSkeleton"]';
  for (let quiet = 0; quiet < 6; ) {  // counted in turns, since a slow frame is reported only after the timer
    const before = last;
    await new Promise(wake => setTimeout(wake, 100));
    quiet = last > start && last == before && !document.querySelector(busy) ? quiet + 1 : 0;
  }
  return (last - start) / 1000;
};
"""


class Timing(NamedTuple):
    answered: float  # from the browser's first byte to the server's last
    drawn: float  # from the click to the end of the browser's last slow frame


class Stopwatch:
    """A visitor whose traffic passes through a relay: a busy page notices the server's messages late."""

    def __init__(self, browser, server):
        self._sent, self._received = [], []
        port = int(server.url.rpartition(":")[2])
        relay = socketserver.ThreadingTCPServer(("127.0.0.1", 0), lambda client, *_: self._relay(client, port))
        relay.daemon_threads = True
        Thread(target=relay.serve_forever, daemon=True).start()
        self.visitor = Visitor(browser, f"http://127.0.0.1:{relay.server_address[1]}", script=LISTENER)
        self.visitor.context.set_default_timeout(300_000)

    def _relay(self, client, port):
        def copy(source, target, moments):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            with suppress(OSError):
                while data := source.recv(1 << 20):
                    if is_stream and len(data) > PING_BYTES:
                        moments.append(time.perf_counter())
                    target.sendall(data)
                target.shutdown(socket.SHUT_WR)

        is_stream = client.recv(20, socket.MSG_PEEK).startswith(b"GET /_stcore/stream")
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
            Thread(target=copy, args=(client, server, self._sent), daemon=True).start()
            copy(server, client, self._received)

    def click(self, locator):
        element = locator.first.element_handle()
        self._sent.clear()
        drawn = element.evaluate(
            "it => { const start = performance.now(); it.click(); return secondsUntilDrawn(start) }"
        )
        return Timing(self._received[-1] - self._sent[0], drawn)

    def go(self, page):
        return self.click(self.visitor.page.get_by_test_id("stSidebarNav").get_by_role("link", name=page))

    def upload(self, path):
        start = self.visitor.page.evaluate("performance.now()")
        self.visitor.upload(path)
        return self.visitor.page.evaluate("start => secondsUntilDrawn(start)", start)
