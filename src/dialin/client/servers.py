"""Requests to whichever of a study's servers answers."""

import http.client
import json
import secrets
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, urlsplit

from dialin.errors import DialinError, refusal

_TIMEOUT_SECONDS = 10


class RefusedError(DialinError):
    """The server will never take this request."""


class Servers:
    """Follows no redirect and no proxy, so the token goes only where the user said."""

    def __init__(self, urls: Sequence[str], study: str, token: str | None) -> None:
        try:
            self._urls = [urlsplit(url) for url in urls]
            usable = [url.hostname and url.port != 0 and not url.username for url in self._urls]
        except (AttributeError, ValueError):
            usable = []
        if not (usable and all(usable) and {u.scheme for u in self._urls} <= {"http", "https"}):
            raise refusal("url", "...", "like http://host:8150, with no password in it")
        if token is not None and not (token.isascii() and token.isprintable()):
            raise refusal("token", "...", "printable ASCII")
        self._path = f"/studies/{quote(study, safe='')}/"
        self._headers = {"Content-Type": "application/json"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        self._first = secrets.randbelow(len(self._urls))

    def send(self, method: str, route: str, body: object = None) -> Any:
        for _ in self._urls:
            url = self._urls[self._first]
            secure = url.scheme == "https"
            connect = http.client.HTTPSConnection if secure else http.client.HTTPConnection
            connection = connect(url.netloc, timeout=_TIMEOUT_SECONDS)
            try:
                path = url.path.rstrip("/") + self._path + route
                connection.request(method, path, json.dumps(body) if body else None, self._headers)
                response = connection.getresponse()
                content = response.read()
                if response.status == 200:
                    return json.loads(content)
                why = f"{response.status} {content[:300].decode(errors='replace')}"
                if response.status in (400, 422):
                    raise RefusedError(f"{url.netloc} answered {why}")
            except (OSError, ValueError, http.client.HTTPException) as error:
                why = f"{type(error).__name__}: {error}"
            finally:
                connection.close()
            self._first = (self._first + 1) % len(self._urls)
        raise DialinError(f"{url.netloc}: {why}")
