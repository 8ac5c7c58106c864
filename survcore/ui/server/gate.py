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

from survcore.ui.server.workspace import STORE

COOKIE_SECONDS = 30 * 24 * 3600  # it is renewed only when a page loads, and a tab may stay open for weeks
_THIS_RUN = secrets.token_hex(4)


def new_token() -> str:
    return _THIS_RUN + secrets.token_hex(32)


def token_in(cookies: Mapping[str, str]) -> str | None:
    token = cookies.get(_cookie_name())
    return token if isinstance(token, str) and re.fullmatch("[0-9a-f]{72}", token) else None


def is_known(token: str) -> bool:
    """False for a cookie from before the server was restarted."""
    return token.startswith(_THIS_RUN) or token in STORE


def _cookie_name() -> str:
    return f"survcore-{st.get_option('server.port')}"  # browsers share cookies among the ports of a host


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
    token = token_in(request.cookies)
    secure = "; Secure" * ("https" in (request.url.scheme, request.headers.get("x-forwarded-proto")))
    # Lax, because with Strict a link from another site would arrive without the cookie and have it replaced.
    terms = f"Max-Age={COOKIE_SECONDS}; Path=/; HttpOnly; SameSite=Lax{secure}"
    return f"{_cookie_name()}={token if token and is_known(token) else new_token()}; {terms}"


MIDDLEWARE = [Middleware(Gate)]
