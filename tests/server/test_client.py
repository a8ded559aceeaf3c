"""The client that decides locally, and the protocol under it."""

import multiprocessing
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import dialin.client
from dialin import DialinError, InputError, Study
from dialin.client import Client
from dialin.client.servers import Servers
from dialin.server import create_app, listen, local

BANNER = {"kind": "chooser", "settings": {"options": ["plain", "bold"]}}
TOKEN = "a-token-only-for-this-test"
PHONE, DESK = {"device": "phone"}, {"device": "desk"}
NEVER = {"post_every": 1e6, "refresh_every": 1e6}

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture(autouse=True)
def _prompt_server(monkeypatch):
    monkeypatch.setattr(local, "GATHER_SECONDS", 0.01)
    monkeypatch.setattr(local, "TABLE_SECONDS", 0)


@pytest.fixture
def server(serve):
    server = serve()
    server.put("/studies/banner", json=BANNER).raise_for_status()
    return server


def totals(store):
    """Successes and trials, as the record has them."""
    outcomes = [ticket.outcome for ticket in Study(store, "banner").history()]
    return tuple(map(sum, zip(*outcomes, strict=True)))


def count(**fields):
    return {"option": "bold", "at": time.time() // 3600 * 3600, "trials": 10, "total": 3} | fields


def test_a_site_learns_each_segments_best_from_counts(server, store):
    rates = {("phone", "bold"): 0.3, ("desk", "plain"): 0.3}
    with Client(str(server.base_url), "banner", **NEVER) as client:
        for hours_ago in range(12, -1, -1):
            for context in (PHONE, DESK):
                for option in ("plain", "bold"):
                    clicks = round(1000 * rates.get((context["device"], option), 0.1))
                    at = time.time() - 3600 * hours_ago
                    client.tell(option, (clicks, 1000), at=at, context=context)
        assert client.flush()
        assert client.refresh()
        assert client.probabilities(context=PHONE)["bold"] > 0.9
        assert client.probabilities(context=DESK)["bold"] < 0.1
        assert client.probabilities(context={"device": "new"}) == client.probabilities()
        assert client.ask(context=PHONE, available=["plain"]) == "plain"
    assert totals(store) == (13 * 800, 13 * 4000)


@pytest.mark.parametrize(("given", "same"), [(True, True), (3.0, 3), (float("nan"), None)])
def test_a_client_and_a_chooser_mean_the_same_segment(server, store, given, same):
    study, context = Study(store, "banner"), {"device": "phone", "member": given}
    for _ in range(10):
        for segment, best in ((context | {"member": same}, "bold"), (DESK, "plain")):
            for option in ("plain", "bold"):
                study.record(option, (300 if option == best else 100, 1000), context=segment)
    with Client(str(server.base_url), "banner", **NEVER) as client:
        assert client.probabilities(context=context)["bold"] > 0.9
        assert client.probabilities(context=context) != client.probabilities()
        client.tell("bold", 1, context=context)
    assert len(study.learner.segments) == 2


def test_a_misspelt_field_draws_one_warning(monkeypatch, caplog):
    table = {"options": [*"ab"], "start": 0, "step": 1, "probabilities": [[0.5, 0.5]]}
    table["segments"] = [{"context": PHONE, "probabilities": [[1, 0]]}]
    monkeypatch.setattr(Servers, "send", lambda *_: table)
    with Client("http://127.0.0.1", "s", **NEVER) as client:
        for context in (PHONE, DESK, PHONE | {"country": "br"}, {"devise": None}):
            client.ask(context=context)
        assert not caplog.messages
        for _ in range(3):
            client.ask(context={"devise": "phone"})
            client.probabilities(context={"devise": "desk"})
    (message,) = caplog.messages
    assert "'devise'" in message
    assert "did you mean 'device'?" in message


def test_draws_follow_the_period_and_then_the_mean(monkeypatch):
    rows = [[0.8, 0.2, 0], [0, 0.4, 0.6]]
    table = {"options": [*"abc"], "start": 100, "step": 10, "probabilities": rows, "segments": []}
    monkeypatch.setattr(Servers, "send", lambda *_: table)
    with Client("http://127.0.0.1", "s", **NEVER) as client:
        assert client.expires == 120
        for now, chances in ((109, rows[0]), (110, rows[1]), (120, [0.4, 0.3, 0.3])):
            monkeypatch.setattr(time, "time", lambda now=now: now)
            drawn = Counter(client.ask() for _ in range(10_000))
            assert [drawn[option] / 10_000 for option in "abc"] == pytest.approx(chances, abs=0.03)


def test_posts_count_once_on_any_server_and_are_added_up(serving, any_store, monkeypatch):
    def post(attempt):
        body = {"key": str(attempt // 2), "counts": [count()]}
        return (one, two)[attempt % 2].post("/studies/banner/counts", json=body).json()["repeated"]

    monkeypatch.setattr(local, "GATHER_SECONDS", 0.3)
    with serving(create_app(any_store)) as one, serving(create_app(any_store)) as two:
        one.put("/studies/banner", json=BANNER)
        with ThreadPoolExecutor(20) as pool:
            assert sum(pool.map(post, range(20))) == 10
        other = {"key": "0", "counts": [count(total=4)]}
        assert two.post("/studies/banner/counts", json=other).status_code == 409
    assert totals(any_store) == (30, 100)
    assert Study(any_store, "banner").counts().told < 10


def test_bad_counts_are_named_and_hold_back_no_others(server, client, store):
    def post(*counts, study="banner", **key):
        return server.post(f"/studies/{study}/counts", json={"counts": counts} | key)

    answer = post(count(option="gone"), count(), count(at=time.time() + 9000), key="k").json()
    assert ([row["index"] for row in answer["refused"]], totals(store)) == ([0, 2], (3, 10))
    assert post(count(total=11), key="l").status_code == post(count()).status_code == 422
    Study(store, "steps", dialin.Chooser(["bold"]))
    assert "wall clock" in post(count(), study="steps", key="k").json()["detail"]
    assert server.get("/studies/banner/probabilities?hours=100&step=1").status_code == 413


def test_other_rewards_keep_their_mean_and_spread(server, store):
    with Client(str(server.base_url), "banner", **NEVER) as client:
        for reward in (1, 2, 6):
            client.tell("bold", reward, at=0)
        with pytest.raises(InputError, match="reward must be"):
            client.tell("bold", float("nan"))
    [ticket] = Study(store, "banner").history()
    assert ticket.outcome == pytest.approx({"mean": 3, "count": 3, "sd": 7**0.5})


def test_a_lost_reply_is_not_counted_twice(server, store, monkeypatch):
    def lose_reply(*arguments):
        send(*arguments)
        raise DialinError("reset")

    send = Servers.send
    with Client(str(server.base_url), "banner", **NEVER) as client:
        client.tell("bold", 1)
        with monkeypatch.context() as patch:
            patch.setattr(Servers, "send", lose_reply)
            assert not client.flush()
        client.tell("bold", 0)
    assert (totals(store), client.lost, client.last_error) == ((1, 2), 0, None)


def test_it_decides_and_keeps_its_counts_while_no_server_answers(serve, store, monkeypatch):
    monkeypatch.setattr("dialin.client.servers._TIMEOUT_SECONDS", 0.1)
    with listen("127.0.0.1", 0, protected=False) as silent:
        down = "http://{}:{}".format(*silent.getsockname())
        with pytest.raises(DialinError, match="give options"):
            Client(down, "banner")
        server = serve(token=TOKEN, prefix="/d")
        urls = [down, f"{server.base_url}/d/"]
        with Client(urls, "banner", ["plain"], token=TOKEN, **NEVER) as client:
            client.tell(client.ask(), 1)
            assert not client.flush()  # The other server has no such study yet.
            server.put("/studies/banner", json=BANNER, auth=("", TOKEN))
            assert any(client.flush() for _ in range(100))
    assert totals(store) == (1, 1)


def test_threads_and_forks_post_their_own_counts_and_draw_apart(server, store):
    def work(_=None):
        draws = [client.ask() for _ in range(500)]
        for option in draws:
            client.tell(option, 1)
        return tuple(draws)

    fork = multiprocessing.get_context("fork")
    with Client(str(server.base_url), "banner", post_every=0.02) as client:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
        client.tell("bold", (0, 7))
        results = fork.SimpleQueue()
        children = [fork.Process(target=lambda: results.put(work()), daemon=True) for _ in "ab"]
        for child in children:  # They never call close.
            child.start()
        assert results.get() != results.get()
        for child in children:
            child.join(60)
    assert totals(store) == (3000, 3007)


def test_it_needs_only_the_standard_library_and_posts_at_exit(server, store):
    code = (
        "import sys; from dialin.client import Client\n"
        "Client(sys.argv[1], 'banner').tell('bold', 1)\n"
        "assert not {'numpy', 'numba', 'pydantic', 'httpx'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, str(server.base_url)], check=True, timeout=60)
    assert totals(store) == (1, 1)


def test_it_posts_on_after_the_main_thread_has_ended_and_after_closing(server, store):
    code = """
import atexit, sys, threading, time
from dialin.client import Client

def serve():
    threading.main_thread().join()
    time.sleep(0.3)
    assert len(threading.enumerate()) == 3
    client.tell("bold", 1)

client = Client(sys.argv[1], "banner")
threading.Thread(target=serve).start()
atexit.register(client.tell, "bold", 0)
"""
    subprocess.run([sys.executable, "-c", code, str(server.base_url)], check=True, timeout=60)
    assert totals(store) == (1, 2)


def test_counts_stop_at_the_limit_of_tickets(serve):
    server = serve(max_tickets=1)
    server.put("/studies/banner", json=BANNER)
    posts = ({"key": key, "counts": [count()]} for key in "ab")
    statuses = [server.post("/studies/banner/counts", json=post).status_code for post in posts]
    assert statuses == [200, 413]
