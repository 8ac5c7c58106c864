"""Keep patient data off the disk, out of logs and on this computer; and give each browser the cookie of its work."""

import logging
import os
import re
import secrets
import traceback
from collections.abc import Mapping

import streamlit as st
from starlette.datastructures import MutableHeaders, UploadFile
from starlette.formparsers import MultiPartParser
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import HTTPConnection, Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from survcore.ui.server import recovery
from survcore.ui.server.workspace import COOKIE_SECONDS, keep_hours

_THIS_RUN = secrets.token_hex(4)
LOOPBACK = {"127.0.0.1", "localhost", "::1"}
SCHEDULER_VARIABLE = "SURVCORE_SCHEDULER"
_LOGGER = logging.getLogger("survcore")


def token_in(cookies: Mapping[str, str], host: str) -> str | None:
    """The browser's secret. A new port takes over another's, so that work is found after a restart there."""
    others = [value for name, value in sorted(cookies.items()) if name.startswith("survcore-")]
    values = [cookies.get(_cookie_name(host), ""), *others]
    return next((value[len(_THIS_RUN) :] for value in values if re.fullmatch("[0-9a-f]{72}", str(value))), None)


def is_of_this_run(cookies: Mapping[str, str], host: str) -> bool:
    """False for a page that was loaded before the server was restarted."""
    return cookies.get(_cookie_name(host), "").startswith(_THIS_RUN)


def _cookie_name(host: str) -> str:
    """Browsers share cookies among a host's ports. Behind a tunnel or proxy, the port they see is not our own."""
    port = host.rpartition(":")[2]
    return f"survcore-{port if port.isdecimal() else 'web'}"


class Gate:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.if_named = TrustedHostMiddleware(self._admit, st.get_option("server.allowedHosts") or None, False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Streamlit checks the name for its WebSocket, and for nothing else.
        by_type: dict[str, ASGIApp] = {"http": self.if_named, "websocket": self._admit}
        await by_type.get(scope["type"], self.app)(scope, receive, send)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = HTTPConnection(scope)
        if not _from_our_pages(request):
            await PlainTextResponse("Survcore answers only to its own pages.", 403)(scope, receive, send)
            return

        async def with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).append("set-cookie", _cookie(request))
            await send(message)

        is_page = scope.get("method") == "GET" and "text/html" in request.headers.get("accept", "")
        await self.app(scope, receive, with_cookie if is_page else send)


def _from_our_pages(request: HTTPConnection) -> bool:
    """Streamlit would admit a page on any local port, and for other origins ask an outside service for our address."""
    origin = request.headers.get("origin")
    if origin is None or origin in st.get_option("server.corsAllowedOrigins"):
        return True
    return origin.partition("://")[2] == request.headers.get("host")


def _cookie(request: HTTPConnection) -> str:
    host = request.headers.get("host", "")
    token = token_in(request.cookies, host) or secrets.token_hex()
    secure = "; Secure" * ("https" in (request.url.scheme, request.headers.get("x-forwarded-proto")))
    # Lax, because with Strict a link from another site would arrive without the cookie and have it replaced.
    terms = f"Max-Age={COOKIE_SECONDS}; Path=/; HttpOnly; SameSite=Lax{secure}"
    return f"{_cookie_name(host)}={_THIS_RUN}{token}; {terms}"


MIDDLEWARE = [Middleware(Gate)]


def scheduler() -> str | None:
    return os.environ.get(SCHEDULER_VARIABLE) or None


def exposures(address: str | None, hosts: list[str]) -> list[str]:
    """The ways in which data can leave the visitor's computer. By default there are none."""
    found = []
    if address not in LOOPBACK or not hosts or set(hosts) - LOOPBACK:
        found.append(
            "This dashboard is shared over a network: a file that you upload travels to the computer that runs it, "
            f"and stays in its memory until you close the analysis, or for {keep_hours():g} hours after "
            "you last had it open."
        )
    if scheduler():
        found.append(f"Patient data is sent to the Dask cluster at {scheduler()} for computing.")
    return found


def on_disk() -> str:
    if not recovery.is_on():
        return "Nothing is written to disk, so a restart loses whatever you have not saved."
    return (
        "The table is never written to disk. So that a restart does not lose them, your choices, decisions and notes "
        f"are kept there encrypted, for {recovery.KEEP_DAYS} days or until you close the analysis. They open only with "
        "the same file in the same browser."
    )


def current_exposures() -> list[str]:
    return exposures(st.get_option("server.address"), st.get_option("server.allowedHosts"))


async def guard_server() -> None:
    """Close the gaps that Streamlit has no setting for, and refuse to start if one stays open."""
    # Starlette would move any upload over 1 MB to a temporary file. Zero means never.
    MultiPartParser.spool_max_size = 0
    make_record = logging.getLogRecordFactory()
    logging.setLogRecordFactory(lambda *parts, **named: _without_exception_text(make_record(*parts, **named)))
    faults = {
        "uploads would be written to disk": not await _upload_stays_in_memory(),
        "logger.enableRich is on, which would print failures with the data in them": st.get_option("logger.enableRich"),
        "browser.gatherUsageStats is on": st.get_option("browser.gatherUsageStats"),
    }
    if found := [fault for fault, present in faults.items() if present]:
        raise RuntimeError(
            f"Survcore cannot keep patient data private here: {'; '.join(found)}. Install the versions of Streamlit "
            "and Starlette that it requires, and leave its .streamlit/config.toml in force."
        )


async def _upload_stays_in_memory() -> bool:
    head = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="trial.csv"\r\n\r\n'

    async def receive() -> Message:
        return {"type": "http.request", "body": head + bytes(2**21) + b"\r\n--edge--\r\n"}

    scope = {"type": "http", "headers": [(b"content-type", b"multipart/form-data; boundary=edge")]}
    async with Request(scope, receive).form() as form:
        upload = form["file"]
        return isinstance(upload, UploadFile) and getattr(upload.file, "name", None) is None  # one on disk has a name


def log_failure(error: BaseException) -> None:
    _LOGGER.error("A job failed. %s", _trace(error))


def _trace(error: BaseException) -> str:
    """Where it happened, without the message, which may quote the data."""
    return f"{type(error).__name__} at:\n{''.join(traceback.format_tb(error.__traceback__))}"


def _without_exception_text(record: logging.LogRecord) -> logging.LogRecord:
    if record.exc_info and record.exc_info[1]:
        record.msg, record.args = "Something failed. %s", (_trace(record.exc_info[1]),)
        record.exc_info = record.exc_text = None
    return record
