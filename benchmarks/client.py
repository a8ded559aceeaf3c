"""Deciding locally: the client's speed, and two servers that take in a busy site's counts.

Run it as `.ci/run python benchmarks/client.py [CLIENTS]`, which supplies PostgreSQL.
"""

import asyncio
import os
import random
import secrets
import sys
import time
from contextlib import ExitStack

import numpy as np
from harness import finish, row, seconds
from loopback import connect, server_process

import dialin
from dialin.client import Client

CLIENTS = int(sys.argv[1]) if sys.argv[1:] else 5_000
POSTS, EVERY = 3, 10
RATES = {("phone", "plain"): 0.02, ("phone", "bold"): 0.04, ("desk", "plain"): 0.05}
RATES["desk", "bold"] = 0.03
CALLS = 200_000


async def send(servers, first, *request):
    """Try one server, and then the other. Return whether that took a second try."""
    for attempt in range(2):
        try:
            with await connect(servers[(first + attempt) % 2][0]) as connection:
                await connection.send(*request)
            return bool(attempt)
        except (OSError, asyncio.IncompleteReadError):
            if attempt:
                raise
    return None


async def simulate(servers, study, number, start):
    """Post every ten seconds, and fetch probabilities once a minute, each on a new connection."""
    chance, sent = random.Random(number), []
    for post in range(POSTS):
        due = start + EVERY * (post + number / CLIENTS)
        await asyncio.sleep(due - time.perf_counter())
        counts = [
            {"option": option, "context": {"device": device}, "at": time.time() // 3600 * 3600}
            | {"trials": 20, "total": sum(chance.random() < rate for _ in range(20))}
            for (device, option), rate in RATES.items()
        ]
        body = {"key": str(number), "sequence": post, "counts": counts}
        again = await send(servers, number, f"/studies/{study}/counts", body)
        sent.append((sum(one["total"] for one in counts), 80, time.perf_counter() - due, again))
        if chance.random() < EVERY / 60:
            await send(servers, number, f"/studies/{study}/probabilities", None, "GET")
    return sent


async def busy_site(servers, study):
    for first in range(2):  # Each server loads or compiles the chooser, on a study of its own.
        spare = f"/studies/{study}-{first}"
        await send(servers, first, spare, {"kind": "chooser", "settings": {"options": [1]}}, "PUT")
        count = {"option": 1, "context": {"a": "b"}, "trials": 9, "total": 1}
        counts = [count | {"at": time.time() - 3600 * hour} for hour in range(200)]
        await send(servers, first, f"{spare}/counts", {"key": "k", "counts": counts})
        await send(servers, first, f"{spare}/probabilities", None, "GET")
        await send(servers, first, spare, None, "DELETE")
    start = time.perf_counter() + 1
    asyncio.get_running_loop().call_later(1 + EVERY * POSTS / 2, servers[0][1].kill)
    clients = (simulate(servers, study, number, start) for number in range(CLIENTS))
    return np.concatenate(await asyncio.gather(*clients)).T


def take_in(servers, study):
    clicks, trials, waits, repeats = asyncio.run(busy_site(servers, study.name))
    stored = np.sum([ticket.outcome for ticket in study.history()], axis=0).tolist()
    p99 = np.quantile(waits, 0.99)
    row(
        f"{CLIENTS:,} clients post every {EVERY} s to two servers, and one is killed",
        f"{stored[1]:,} of {trials.sum():,.0f} decisions and {stored[0]:,} of {clicks.sum():,.0f} "
        f"clicks stored, in {study.counts().told:,} tickets; "
        f"{repeats.sum():,.0f} posts went on to the other server; p99 {p99:.1f} s",
        f"none lost or doubled, within {EVERY} s",
        stored == [clicks.sum(), trials.sum()] and p99 < EVERY,
    )


def decide(client):
    def each(call, *arguments, **keywords):
        work = lambda: [call(*arguments, **keywords) for _ in range(CALLS)]  # noqa: E731
        return 1e6 * seconds(work, 3, time.process_time) / CALLS

    phone = {"device": "phone"}
    plain, segment = each(client.ask), each(client.ask, context=phone)
    measured = f"{plain:.2f} µs; with a segment {segment:.2f} µs"
    row("A local decision through the client", measured, "2 µs", max(plain, segment) <= 2)
    row("Counting its reward", f"{each(client.tell, 'bold', 0, context=phone):.2f} µs")


def main():
    if not (store := os.environ.get("DIALIN_TEST_POSTGRES")):
        row("Deciding locally", "not run", "needs PostgreSQL: use `.ci/run make bench`", False)
        finish()
    chooser = dialin.Chooser(["plain", "bold"], seed=0)
    study = dialin.Study(store, f"banner-{secrets.token_hex(4)}", chooser, wall_clock=True)
    with ExitStack() as stack:
        stack.callback(study.delete)
        servers = [stack.enter_context(server_process(store)) for _ in range(2)]
        take_in(servers, study)
        decide(stack.enter_context(Client(servers[1][0].geturl(), study.name)))
    finish()


if __name__ == "__main__":
    main()
