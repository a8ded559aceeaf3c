"""The routes, the guard and the limits, through a real server."""

import csv
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from prometheus_client.parser import text_string_to_metric_families

from dialin import Study
from dialin.server import running
from dialin.studies.storage.sqlite import SQLite

CHOOSER = {"kind": "chooser", "settings": {"options": ["a", "b"]}}
TOKEN = "a-token-only-for-this-test"


def test_a_ticket_from_ask_to_undo(client, store):
    def post(route, **body):
        return client.post(f"/studies/region/{route}", json=body)

    ticket = client.post("/studies/region/ask").json()
    assert (ticket["id"], ticket["probability"]) == (1, pytest.approx(0.5))
    assert [post("tell", ticket=1, outcome=n).status_code for n in (1, 1, 0)] == [200, 200, 409]
    assert Study(store, "region").history()[0].value == ticket["value"]
    assert post("correct", ticket=1, outcome=0).json()["outcome"] == 0
    assert post("undo", ticket=1).json()["status"] == "withdrawn"
    assert post("change", method="add", arguments=["north"]).status_code == 200
    assert post("ask", at=40, available=["north"]).json()["value"] == "north"
    assert client.get("/studies/region").json()["tickets"]["open"] == 1
    assert [t["id"] for t in client.get("/studies/region/tickets?after=1").json()] == [2]


def test_a_refused_tell_does_not_hold_back_its_batch(client, store):
    tickets = client.post("/studies/region/ask-batch", json={"count": 3}).json()
    assert [ticket["id"] for ticket in tickets] == [1, 2, 3]
    pairs = [(1, 1), (1, 0), (2, "much"), (9, 1), (3, 0)]
    tells = [{"ticket": ticket, "outcome": outcome} for ticket, outcome in pairs]
    result = client.post("/studies/region/tell-batch", json={"tells": tells}).json()
    assert [(no["ticket"], no["status"]) for no in result["refused"]] == [
        (1, 409),
        (2, 422),
        (9, 404),
    ]
    assert result["accepted"] == len(Study(store, "region").history()) == 2
    families = text_string_to_metric_families(client.get("/metrics").text)
    totals = {family.name: family.samples[0].value for family in families if family.samples}
    assert (totals["dialin_asks"], totals["dialin_tells"]) == (3, 2)


def test_calls_that_share_a_commit_keep_their_own_answers(client, store):
    def tell(attempt):
        body = {"ticket": 1 + attempt // 2, "outcome": attempt}
        return client.post("/studies/region/tell", json=body)

    client.post("/studies/region/ask-batch", json={"count": 8})
    study = Study(store, "region")
    with ThreadPoolExecutor(18) as pool:
        with study.batch():  # Holds the write lock, so that the tells pile up.
            answers = pool.map(tell, range(18))
            assert client.get("/health").status_code == 200
        answers = list(answers)
    assert sorted(answer.status_code for answer in answers) == [200] * 8 + [404] * 2 + [409] * 8
    won = [attempt for attempt, answer in enumerate(answers) if answer.is_success]
    assert [ticket.outcome for ticket in study.history()] == won


def test_a_failed_commit_is_answered_and_the_next_goes_through(client, monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(SQLite, "insert", full)
        assert client.post("/studies/region/ask").status_code == 503
    assert client.post("/studies/region/ask").json()["id"] == 1


def test_any_name_is_a_study_and_never_a_path(serve, tmp_path):
    client, name = serve(), "../a/ask?100%41é"
    path = f"/studies/{quote(name, safe='')}"
    assert [client.put(path, json=CHOOSER).status_code for _ in range(2)] == [200, 200]
    assert client.post(f"{path}/ask").json()["id"] == 1
    assert [study["name"] for study in client.get("/studies").json()] == [name]
    assert client.put(path, json=CHOOSER | {"settings": {"options": [1]}}).status_code == 409
    assert {file.name[:9] for file in tmp_path.iterdir()} == {"dialin.db"}


@pytest.mark.parametrize(
    "body",
    ['{"ticket": 1, "outcome": NaN}', "{", '{"ticket": 1, "\\ud800": 0}', "[" * 5000],
    ids=["nan", "cut", "surrogate", "deep"],
)
def test_odd_bodies_are_refused_in_json(client, body):
    client.post("/studies/region/ask")
    headers = {"Content-Type": "application/json"}
    response = client.post("/studies/region/tell", content=body, headers=headers)
    assert response.status_code in (400, 422)
    assert isinstance(response.json()["detail"], str)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("chooser", {"options": ["a"], "periods": [1e308]}),
        ("seeker", {"low": -1e308, "high": 1e308, "target": 1, "tolerance": 1}),
        ("tracker", {"low": 0, "high": 1, "target": 1, "tolerance": 1, "step": 1e-320}),
    ],
)
def test_absurd_settings_are_refused_at_once(serve, kind, settings):
    client = serve()
    assert client.put("/studies/s", json={"kind": kind, "settings": settings}).status_code == 422
    assert client.get("/studies").json() == []


def test_settings_that_break_a_learner_only_in_use_are_refused_at_once(serve, monkeypatch):
    monkeypatch.setattr("dialin.Chooser.summary", lambda _: {"spread": float("inf")})
    assert "cannot work with these settings" in serve().put("/studies/s", json=CHOOSER).text


def test_goals_and_readings_take_units(serve):
    client, settings = serve(), {"low": 1, "high": 9, "limits": ["p99<=200ms", "errors<=1%"]}
    client.put("/studies/s", json={"kind": "seeker", "settings": settings})
    client.post("/studies/s/ask")
    for outcome in ("p99=0.25s errors=3/200", {"p99": "250ms", "errors": "3/200"}):
        told = client.post("/studies/s/tell", json={"ticket": 1, "outcome": outcome}).json()
        assert told["outcome"] == {"p99": 250, "errors": [3, 200]}


def test_limits(serve):
    client = serve(max_studies=1, max_tickets=3)
    assert [client.put(f"/studies/{name}", json=CHOOSER).status_code for name in "aba"] == [
        200,
        413,
        200,
    ]
    asks = [client.post("/studies/a/ask-batch", json={"count": n}) for n in (1001, 4, 3, 1)]
    assert [response.status_code for response in asks] == [413, 413, 200, 413]
    assert client.post("/studies/a/tell", json={"ticket": 3, "outcome": 1}).status_code == 200
    tells = [{"ticket": 1, "outcome": 1}] * 1001
    assert client.post("/studies/a/tell-batch", json={"tells": tells}).status_code == 413
    for body in (b" " * 1_000_001, iter([b" " * 600_000] * 2)):
        assert client.post("/studies/a/tell", content=body).status_code == 413


def test_other_origins_and_host_names_are_refused(client):
    def status(**headers):
        return client.post("/studies/region/ask", headers=headers).status_code

    assert status(Origin="http://localhost:1") == status(Origin="null") == 403
    assert status(Host="rebound.test") == status(**{"Sec-Fetch-Site": "cross-site"}) == 403
    assert client.get("/studies/region").json()["tickets"]["asked"] == 0
    assert status(Origin=str(client.base_url)) == 200


def test_a_token_guards_all_but_the_health_check(serve):
    client = serve(token=TOKEN)
    assert client.get("/health").json() == {"status": "ok"}
    for path in ("/", "/studies", "/metrics", "/openapi.json"):
        assert client.get(path).status_code == 401
        assert client.get(path, headers={"Authorization": f"Bearer {TOKEN}x"}).status_code == 401
        assert client.get(path, headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
        assert client.get(path, auth=("anyone", TOKEN)).status_code == 200


def test_an_open_address_needs_a_good_token(cli, monkeypatch):
    monkeypatch.delenv("DIALIN_TOKEN", raising=False)
    with monkeypatch.context() as patch:
        patch.setattr(running.socket, "create_server", None)  # Should the guard fail, bind nothing.
        assert "set DIALIN_TOKEN" in cli("serve", "--host", "0.0.0.0").err
    monkeypatch.setenv("DIALIN_TOKEN", "short")
    assert "16 or more" in cli("serve", "--port", 0).err


def test_an_ask_repeated_with_its_key_gets_the_same_ticket(client):
    def ask(route="ask", key=None, **body):
        headers = {"Idempotency-Key": key} if key else {}
        return client.post(f"/studies/region/{route}", json=body, headers=headers)

    with ThreadPoolExecutor(4) as pool:
        assert {reply.json()["id"] for reply in pool.map(lambda _: ask(key="k"), range(4))} == {1}
    assert client.post("/studies/region/ask", json={"key": "k"}).json()["id"] == 1
    assert ask(key="k", available=["east"]).status_code == 409
    assert ask("ask-batch", "b", count=2).json() == ask("ask-batch", "b", count=2).json()
    assert client.get("/studies").json()[0]["open"] == 3


def test_tickets_are_filtered_withdrawn_and_exported(client):
    client.post("/studies/region/ask-batch", json={"count": 3})
    client.post("/studies/region/withdraw", json={"ticket": 1})
    client.post("/studies/region/tell", json={"ticket": 2, "outcome": " 0.5", "value": "EAST"})
    found = client.get("/studies/region/tickets?status=told&newest_first=true").json()
    assert [(ticket["id"], ticket["value"], ticket["outcome"]) for ticket in found] == [
        (2, "east", 0.5)
    ]
    rows = csv.DictReader(client.get("/studies/region/export").text.splitlines())
    assert [row["status"] for row in rows] == ["withdrawn", "told", "open"]
    assert client.get("/studies/region/export?format=parquet").content[:4] == b"PAR1"
