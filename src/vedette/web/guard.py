"""Who may ask, from where, and how much. Every request passes through here first."""

import hashlib
import ipaddress
import secrets
import socket
import time
from collections import deque
from collections.abc import Sequence

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from vedette.archive.store import ACTOR
from vedette.core.errors import UsageError

MIN_PASSWORD_LENGTH = 10
MAX_FAILURES_A_MINUTE = 10
SESSION_S = 7 * 24 * 3600
MAX_PHOTO_BYTES, MAX_BODY_BYTES = 25_000_000, 200_000
PHOTO_PATH = "/api/people/photo"
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; media-src blob:; img-src 'self' blob:; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    # A browser's cache would keep what the archive has forgotten.
    "Cache-Control": "no-store",
}


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    return host == "localhost" or bool((address := _address(host)) and address.is_loopback)


class Access:
    """The secret is the password if there is one, and otherwise a token for this run."""

    def __init__(self, host: str, password: str | None = None, names: Sequence[str] = ()) -> None:
        if not password and (names or not is_loopback(host)):
            raise UsageError("serving beyond this machine needs a password: set VEDETTE_PASSWORD")
        if password and len(password) < MIN_PASSWORD_LENGTH:
            raise UsageError(f"the password needs at least {MIN_PASSWORD_LENGTH} characters")
        self.token = None if password else secrets.token_urlsafe(24)
        self._secret = _digest(password or self.token or "")
        own_names = [] if is_loopback(host) else [host, socket.gethostname()]
        self._names = {name.lower() for name in ["localhost", *own_names, *names]}
        self._sessions: dict[bytes, float] = {}
        self._failures: deque[float] = deque(maxlen=MAX_FAILURES_A_MINUTE)

    def is_own_host(self, host: str) -> bool:
        """DNS rebinding needs a name, so any address will do."""
        return host in self._names or _address(host) is not None

    def check_secret(self, secret: str) -> None:
        # A token cannot be guessed, so guesses at one need not lock its owner out.
        is_limited = not self.token and len(self._failures) == MAX_FAILURES_A_MINUTE
        if is_limited and time.monotonic() - self._failures[0] < 60:
            raise HTTPException(429, "Too many wrong passwords. Wait a minute.")
        if not secrets.compare_digest(_digest(secret), self._secret):
            self._failures.append(time.monotonic())
            raise HTTPException(401, f"That is not the {'token' if self.token else 'password'}.")

    def log_in(self, secret: str) -> str:
        self.check_secret(secret)
        self._sessions[_digest(session := secrets.token_urlsafe(24))] = time.time() + SESSION_S
        return session

    def log_out(self, request: Request) -> None:
        self._sessions.pop(_digest(request.cookies.get(cookie_name(request), "")), None)

    def check(self, request: Request) -> None:
        session = _digest(request.cookies.get(cookie_name(request), ""))
        if self._sessions.get(session, 0) > time.time():
            return
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise HTTPException(401, "Log in first.")
        self.check_secret(secret.encode("latin-1").decode(errors="replace"))


def cookie_name(request: Request) -> str:
    return f"vedette-{request.scope['server'][1]}"  # Cookies do not tell ports apart.


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        request = Request(scope)
        try:
            self._check(request)
        except HTTPException as refusal:
            response = JSONResponse({"detail": refusal.detail}, refusal.status_code)
            await response(scope, receive, send_with_headers)
        else:
            ACTOR.set(f"web {request.client.host if request.client else ''}")
            await self._app(scope, receive, send_with_headers)

    def _check(self, request: Request) -> None:
        path, headers = request.scope["path"], request.headers
        host = headers.get("host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if not self._access.is_own_host(name):
            raise HTTPException(403, "This server has another name; add yours with --name.")
        if not path.startswith("/api/"):
            return
        origin = headers.get("origin", f"http://{host}").lower().partition("://")[2]
        if origin != host or headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
            raise HTTPException(403, "Requests from other sites are refused.")
        if path != "/api/login":
            self._access.check(request)
        if "transfer-encoding" in headers:
            raise HTTPException(411, "Send a Content-Length.")
        limit = MAX_PHOTO_BYTES if path == PHOTO_PATH else MAX_BODY_BYTES
        if int(headers.get("content-length", 0)) > limit:
            raise HTTPException(413, f"That is past the limit of {limit / 1e6:g} MB.")
