"""The random key, and the gate that lets nothing through without it."""

import hashlib
import os
import re
import secrets
import tempfile
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from leafcheck.errors import LeafcheckError
from leafcheck.folders import data_folder

_COOKIE_SECONDS = 400 * 86400  # the longest that browsers keep one
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}
_LOCKED = Path(__file__).with_name("static") / "locked.html"
_REFUSAL = "This needs the key. Open the link that `leafcheck serve` printed, or scan its QR code."


def key_file() -> Path:
    return data_folder() / "serve.key"


def load_key() -> str:
    """Made on first use, in a file that only its owner can read."""
    path = key_file()
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
            draft.write(secrets.token_hex(16) + "\n")
            draft.flush()
            os.fsync(draft.fileno())
        os.replace(draft.name, path)
    key = path.read_text("ascii", "replace").strip()
    if not re.fullmatch(r"[\w-]{20,}", key):
        raise LeafcheckError(f"{path} does not hold a key; delete it, and a new one is made")
    return key


class Gate:
    """A link's key becomes a cookie, so that the page's own addresses never hold it."""

    def __init__(self, app: ASGIApp, key: str) -> None:
        self._app, self._key = app, key
        # Cookies ignore the port, so two servers on one board need two names.
        self._cookie = f"leafcheck-{hashlib.sha256(key.encode()).hexdigest()[:8]}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":  # the server starting or stopping, and no call
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        linked = self._is_key(request.query_params.get("key", ""))
        # Another site's form can carry the cookie, but not a header of its own.
        from_page = scope["method"] in ("GET", "HEAD") or "x-leafcheck" in request.headers
        allowed = (
            linked
            or (scheme.lower() == "bearer" and self._is_key(token.strip()))
            or (from_page and self._is_key(request.cookies.get(self._cookie, "")))
        )

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                if linked:
                    headers.append(
                        "Set-Cookie",
                        f"{self._cookie}={self._key}; Max-Age={_COOKIE_SECONDS}; Path=/; "
                        "HttpOnly; SameSite=Lax",
                    )
            await send(message)

        await (self._app if allowed else _refusal(scope))(scope, receive, send_with_headers)

    def _is_key(self, given: str) -> bool:
        return secrets.compare_digest(given.encode(errors="replace"), self._key.encode())


def _refusal(scope: Scope) -> Response:
    headers = {"WWW-Authenticate": "Bearer"}
    if scope["path"].startswith("/api/"):
        return JSONResponse({"error": _REFUSAL}, 401, headers)
    headers["Content-Security-Policy"] = "default-src 'none'; style-src 'unsafe-inline'"
    return HTMLResponse(_LOCKED.read_text("utf-8"), 401, headers)
