"""A server to measure, and a bare client: a library would take as much processor as the server."""

import asyncio
import json
import re
import subprocess
import sys
from contextlib import closing, contextmanager
from urllib.parse import urlsplit


@contextmanager
def server_process(store):
    """Yield the address of a new server, and its process."""
    command = [sys.executable, "-m", "dialin", "serve", "--port", "0", "--store", store]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield urlsplit(server.stderr.readline().split()[2]), server
        finally:
            server.terminate()


@contextmanager
def serving(store):
    with server_process(store) as (address, _):
        yield address


class Connection:
    def __init__(self, streams):
        self.reader, self.writer = streams

    async def send(self, path, body=None, method="POST"):
        content = "" if body is None else json.dumps(body)
        self.writer.write(
            f"{method} {path} HTTP/1.1\r\nHost: localhost\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n"
            f"{content}".encode()
        )
        head = await self.reader.readuntil(b"\r\n\r\n")
        reply = await self.reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        assert head.startswith(b"HTTP/1.1 200"), reply
        return json.loads(reply)

    def close(self):
        self.writer.close()


async def connect(address):
    return closing(Connection(await asyncio.open_connection(address.hostname, address.port)))
