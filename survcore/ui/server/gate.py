"""Every request must name this server, and each browser gets the cookie that its work is kept under."""

import re
import secrets
from collections.abc import Mapping

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

COOKIE_SECONDS = 30 * 24 * 3600  # it is renewed only when a page loads, and a tab may stay open for weeks
_THIS_RUN = secrets.token_hex(4)


def new_token() -> str:
    return secrets.token_hex(32)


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
    token = token_in(request.cookies, host) or new_token()
    secure = "; Secure" * ("https" in (request.url.scheme, request.headers.get("x-forwarded-proto")))
    # Lax, because with Strict a link from another site would arrive without the cookie and have it replaced.
    terms = f"Max-Age={COOKIE_SECONDS}; Path=/; HttpOnly; SameSite=Lax{secure}"
    return f"{_cookie_name(host)}={_THIS_RUN}{token}; {terms}"


MIDDLEWARE = [Middleware(Gate)]
