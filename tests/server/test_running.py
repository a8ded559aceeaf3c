"""Staying up: stalled connections, busy studies, prefixes, and a store that changes underneath."""

import signal
import socket
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx
import pytest
from fastapi import FastAPI

from dialin import Chooser, Study
from dialin.server import connections, create_app
from dialin.studies import backup, restore
from dialin.studies.storage import waiting

CHOOSER = {"kind": "chooser", "settings": {"options": ["a", "b"]}}
TOKEN = "a-token-only-for-this-test"
HEAD = b"POST /studies/region/tell HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n"
HEAD += b"Content-Type: application/json\r\n"


def connect(url, sent=b""):
    connection = socket.create_connection((url.host, url.port), timeout=30)
    connection.sendall(sent)
    return connection


def read_until_closed(connection):
    with connection, connection.makefile("rb") as reply:
        try:
            return reply.read()
        except ConnectionResetError:
            return b""


def test_connections_that_keep_the_server_waiting_are_closed(client, monkeypatch):
    monkeypatch.setattr(connections, "STALL_SECONDS", 0.2)
    refused_early = HEAD + b"Origin: null\r\n\r\n"
    sent = (b"", b"GET /hea", HEAD + b"\r\n{", refused_early)
    stalled = [connect(client.base_url, start) for start in sent]
    assert stalled[-1].recv(12) == b"HTTP/1.1 403"
    stalled[-1].sendall(b" " * 9)
    assert [read_until_closed(connection)[:1] for connection in stalled] == [b"", b"", b"", b" "]


def test_idle_connections_do_not_crowd_out_health_nor_stalled_ones_shutdown(tmp_path):
    limited = 'ulimit -n 128; DIALIN_TOKEN= exec "$0" -m dialin serve --port 0'
    with (
        subprocess.Popen(
            ["sh", "-c", limited, sys.executable], cwd=tmp_path, stderr=subprocess.PIPE, text=True
        ) as server,
        ExitStack() as stack,
    ):
        stack.callback(server.kill)
        url = httpx.URL(server.stderr.readline().split()[2])
        assert url.host == "127.0.0.1"
        for _ in range(20):
            for _ in range(10):
                stack.enter_context(connect(url))
            health = httpx.get(url.join("health"), timeout=8, trust_env=False, verify=False)
            assert health.status_code == 200
        stalled = stack.enter_context(connect(url, HEAD + b"Expect: 100-continue\r\n\r\n"))
        assert b"100 Continue" in stalled.recv(99)
        server.send_signal(signal.SIGINT)
        assert (server.wait(8), server.stderr.read()) == (0, "")


def test_a_busy_study_holds_up_neither_health_nor_another(serving, any_store, monkeypatch):
    def slow(self, *arguments, **keywords):
        if arguments[1] == 99:
            entered.set()
            assert release.wait(60)
        tell(self, *arguments, **keywords)

    entered, release, tell = threading.Event(), threading.Event(), Chooser.tell
    with serving(create_app(any_store)) as client, ThreadPoolExecutor(50) as pool:
        for name in ("busy", "other"):
            client.put(f"/studies/{name}", json=CHOOSER)
        client.post("/studies/busy/ask")
        client.post("/studies/busy/tell", json={"ticket": 1, "outcome": 1})
        monkeypatch.setattr(Chooser, "tell", slow)
        work = [
            pool.submit(client.post, "/studies/busy/correct", json={"ticket": 1, "outcome": 99})
        ]
        try:
            assert entered.wait(60)
            work += [pool.submit(client.get, "/studies/busy") for _ in range(45)]
            assert client.post("/studies/other/ask").json()["id"] == 1
            assert client.get("/studies/busy/tickets").json()[0]["outcome"] == 1
            assert client.get("/health").status_code == 200
        finally:
            release.set()
        assert {answer.result().status_code for answer in work} == {200}


def test_another_programs_lock_stops_only_writers(client, store, monkeypatch):
    monkeypatch.setattr(waiting, "WAIT_SECONDS", 0.5)
    with closing(sqlite3.connect(store)) as program, ThreadPoolExecutor(45) as pool:
        program.execute("BEGIN IMMEDIATE")
        asks = [pool.submit(client.post, "/studies/region/ask") for _ in range(45)]
        for path in ("/health", "/studies", "/studies/region/tickets"):
            assert client.get(path).status_code == 200
        assert {ask.result().status_code for ask in asks} == {503}
    assert client.post("/studies/region/ask").json()["id"] == 1


@pytest.mark.parametrize("how", ["prefix", "mounted"])
def test_under_a_path_prefix_health_needs_no_token(serving, store, how):
    app = create_app(store, token=TOKEN, prefix="/tools/dialin" * (how == "prefix"))
    if how == "mounted":
        app, inner = FastAPI(), app
        app.mount("/tools/dialin", inner)
    with serving(app) as client:
        for root in ("/tools/dialin", "")[: 2 if how == "prefix" else 1]:
            assert client.get(f"{root}/health").status_code == 200
            assert client.get(f"{root}/studies/health").status_code == 401
            made = client.put(f"{root}/studies/a%2Fb", json=CHOOSER, auth=("", TOKEN))
            assert made.json()["name"] == "a/b"


def test_a_deleted_store_is_an_outage(client, store):
    client.post("/studies/region/ask")
    store.unlink()
    assert client.post("/studies/region/tell", json={"ticket": 1, "outcome": 1}).status_code == 503
    assert {client.get(path).status_code for path in ("/health", "/studies/new")} == {503}


def test_restoring_and_deleting_under_the_server(serving, any_store, tmp_path):
    def tell(ticket, **query):
        body = {"ticket": ticket, "outcome": 1}
        return client.post("/studies/s/tell", json=body, params=query).status_code

    with serving(create_app(any_store)) as client:
        first = client.put("/studies/s", json=CHOOSER).json()["uid"]
        client.post("/studies/s/ask")
        backup(any_store, tmp_path / "copy.db")
        client.post("/studies/s/ask")
        restore(any_store, tmp_path / "copy.db")
        assert (client.post("/studies/s/ask").json()["id"], tell(2), tell(1)) == (3, 404, 200)
        Study(any_store, "s").delete()
        Study(any_store, "s", Chooser(["new"]))
        assert client.post("/studies/s/ask").json()["value"] == "new"
        assert (tell(1, uid=first), client.delete(f"/studies/s?uid={first}").status_code) == (
            404,
            404,
        )
        assert [client.delete("/studies/s").status_code for _ in range(2)] == [200, 404]
