"""Every request passes here first.

The page lives below /TOKEN/, so each of its requests carries the token. A cookie would also go to whatever
else listens on this machine's other ports.
"""

import re
from secrets import compare_digest

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
"""With any port, since an SSH tunnel may have another than the server."""
HEADERS = {
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; "
    "frame-ancestors 'self'; form-action 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str, ticket: str | None) -> None:
        """``ticket`` can be exchanged for the token, once."""
        self._app, self._token, self._ticket = app, token, ticket

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        if scope["type"] == "lifespan" or (answer := self._instead(scope)) is None:
            await self._app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})  # which the server answers with 403
        else:
            await answer(scope, receive, send)

    def _instead(self, scope: Scope) -> Response | None:
        """The answer to a request that does not get through."""
        request = HTTPConnection(scope)
        host = request.headers.get("host", "")
        if not LOOPBACK.fullmatch(host) or request.headers.get("origin") not in (None, f"http://{host}"):
            return PlainTextResponse("cytozoo answers only its own page, on this machine.", 403)
        offered = request.query_params.get("token", "") if scope["path"] == "/" else ""
        if self._ticket and _same(offered, self._ticket):
            self._ticket = None
            return RedirectResponse(f"/?token={self._token}")
        if _same(offered, self._token):
            scope["path"] = f"/{self._token}/"
        if not _same(scope["path"].removeprefix("/").partition("/")[0], self._token):
            return PlainTextResponse(
                "Open the whole address that `cytozoo app` printed, with its token.", 401
            )
        return None


def _same(offered: str, secret: str) -> bool:
    return compare_digest(offered.encode(errors="replace"), secret.encode())
