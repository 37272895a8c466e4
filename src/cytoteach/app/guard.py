"""Lets in only the user's own page."""

import re
import secrets

from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LARGEST_REQUEST_BYTES = 1_000_000
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = {
    b"content-security-policy": b"default-src 'self'; base-uri 'none'; form-action 'none'; "
    b"frame-ancestors 'none'",
    b"cache-control": b"no-store",
    b"cross-origin-resource-policy": b"same-origin",
    b"referrer-policy": b"same-origin",
    b"x-content-type-options": b"nosniff",
}


class Guard:
    """Serves `app` under /TOKEN/, so that every relative address in the page carries the token.

    A cookie would not do: browsers send it to every other port of the machine too. Any port is accepted in
    the Host header, since an SSH tunnel may change it.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.token = secrets.token_urlsafe(24)
        self.ticket: str | None = secrets.token_urlsafe(24)
        """Stands for the token once. Other users of a machine can read the command that starts a browser."""
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = list({**_HEADERS, **dict(message["headers"])}.items())
            await send(message)

        answer = self._answer(Request(scope)) or self._app
        await answer({**scope, "root_path": f"/{self.token}"}, receive, send_guarded)

    def _answer(self, request: Request) -> Response | None:
        """None for a request that may pass."""
        host, path = request.headers.get("host", ""), request.scope["path"]
        if (
            not _LOOPBACK.fullmatch(host)
            or request.headers.get("origin", f"http://{host}") != f"http://{host}"
        ):
            return PlainTextResponse("cytoteach answers only its own page, on this machine.", 403)
        if path == "/":
            given = request.query_params.get("token", "")
            if used := self.ticket and _same(given, self.ticket):
                self.ticket = None
            if used or _same(given, self.token):
                return RedirectResponse(f"/{self.token}/")
        if not _same(path[: len(self.token) + 2], f"/{self.token}/"):
            return PlainTextResponse("Open the whole address that cytoteach printed, with its token.", 403)
        length = int(request.headers.get("content-length", 0))
        if length > LARGEST_REQUEST_BYTES or "transfer-encoding" in request.headers:
            return PlainTextResponse("The request is too large.", 413)
        return None


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
