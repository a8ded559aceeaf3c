"""Open the port and run the application on it."""

import gc
import socket
import sys
from contextlib import suppress
from ipaddress import ip_address

import uvicorn
from fastapi import FastAPI

from dialin.errors import InputError
from dialin.server.connections import Connection

_OPEN_FILES = 10_240
_SHUTDOWN_SECONDS = 20


def listen(host: str, port: int, *, protected: bool) -> socket.socket:
    """Open a port: on loopback only, unless a token protects it."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not (protected or ip_address(address[0]).is_loopback):
            raise InputError(f"other machines can reach {host}, so set DIALIN_TOKEN to a secret")
        listener = socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error}") from error
    # Connections inherit this. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(app: FastAPI, listener: socket.socket) -> None:
    """Serve until interrupted, finishing the requests under way."""
    gc.set_threshold(50_000)  # At the default, each batch sets off several collections.
    gc.freeze()
    sys.setswitchinterval(0.000_2)  # A request changes threads often, each time behind any refit.
    with suppress(KeyboardInterrupt):
        server_for(app).run([listener])


def server_for(app: FastAPI) -> uvicorn.Server:
    files = _allow_open_files()
    Connection.most = files // 2
    config = uvicorn.Config(
        app,
        http=Connection,
        backlog=min(2_048, files // 8),  # So many are accepted at once, before any is closed.
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        log_level="warning",
        access_log=False,
        ws="none",
        proxy_headers=False,
    )
    return uvicorn.Server(config)


def _allow_open_files() -> int:
    if sys.platform == "win32":
        return _OPEN_FILES
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return wanted
