"""Decides who may talk to the server, and how much they may send, before any route runs."""

import base64
import re
import secrets
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import HTTPException, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dialin.errors import InputError, refusal
from dialin.server.dashboard import refusal_page
from dialin.server.replies import refuse

MAX_BODY_BYTES = 1_000_000
SHORTEST_TOKEN = 16


def check_token(token: str | None) -> None:
    if token is not None and not (len(token) >= SHORTEST_TOKEN and re.fullmatch("[!-~]+", token)):
        raise InputError(f"the token must be {SHORTEST_TOKEN} or more ASCII characters, unspaced")


def check_prefix(prefix: str) -> str:
    if not re.fullmatch(r"(/[\w.~-]+)*/?", prefix, re.ASCII):
        raise refusal("the prefix", prefix, "a path such as /dialin")
    return prefix.rstrip("/")


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, prefix: str) -> None:
        self._prefix = prefix
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        root = scope["root_path"] = scope.get("root_path") or self._prefix
        path = scope["raw_path"].decode("latin-1")  # See `requests.Name`.
        if path == root:
            return await RedirectResponse(f"{root}/")(scope, receive, send)
        scope["path"] = path if path.startswith(f"{root}/") else root + path
        handler = self._refusal(scope) or self._app
        return await handler(scope, _limited(receive), send)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if _is_from_another_site(scope["method"], headers):
            return _refuse(headers, 403, "pages on other origins may not use this server")
        if self._token is None:
            # A page could point its own name at 127.0.0.1, and so pass for this origin.
            if not _is_loopback(headers.get("host", "")):
                return _refuse(
                    headers, 403, "without a token, this server answers only to localhost"
                )
        elif scope["path"] != f"{scope['root_path']}/health" and not secrets.compare_digest(
            _offered_token(headers), self._token.encode()
        ):
            challenge = {"WWW-Authenticate": 'Basic realm="dialin"'}
            return _refuse(
                headers, 401, "send the token as 'Authorization: Bearer TOKEN'", challenge
            )
        return None


def _refuse(
    request: Headers, status: int, detail: str, headers: dict[str, str] | None = None
) -> Response:
    """A browser gets a page, and a program JSON."""
    respond = refusal_page if "text/html" in request.get("accept", "") else refuse
    reply = respond(status, detail)
    reply.headers.update(headers or {})
    return reply


def _is_from_another_site(method: str, headers: Headers) -> bool:
    """Browsers say where a request comes from. Following a link to the dashboard is allowed."""
    if headers.get("sec-fetch-site") == "same-origin":
        return False  # Holds behind a proxy that rewrites Host.
    if (origin := headers.get("origin")) is not None:
        return origin.partition("://")[2] != headers.get("host")
    followed_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
    return headers.get("sec-fetch-site") in ("cross-site", "same-site") and not followed_link


@lru_cache(maxsize=16)
def _is_loopback(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ip_address(name).is_loopback
    except ValueError:
        return False


def _offered_token(headers: Headers) -> bytes:
    """Programs send a bearer token. A browser sends it as the password, with any user name."""
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(credentials).partition(b":")[2]
    return credentials.encode() if scheme.lower() == "bearer" else b""


def _limited(receive: Receive) -> Receive:
    """Count the bytes as they come, since a chunked body declares no length."""
    total = 0

    async def counting() -> Message:
        nonlocal total
        message = await receive()
        total += len(message.get("body", b""))
        if total > MAX_BODY_BYTES:
            raise HTTPException(413, f"a body must be at most {MAX_BODY_BYTES:,} bytes")
        return message

    return counting
