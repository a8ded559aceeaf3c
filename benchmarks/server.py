"""`dialin serve` on loopback, with every commit synced. Each client waits for its reply.

Give a store's path or URL to use that in place of a new SQLite file.
"""

import asyncio
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import finish, row
from loopback import connect, serving

SECONDS = 5
REGION = "/studies/region"
LOADS = ((1, 1, 500), (8, 1, 500), (1, 100, 10_000), (1, 1000, 10_000))  # Clients, batch, bar.


def outcome(ticket):
    best = (ticket["value"] == "east") == (ticket["id"] % 7 < 3)
    return {"ticket": ticket["id"], "outcome": best + ticket["id"] * 0.618 % 1}


async def cycle(client, size):
    if size == 1:
        await client.send(f"{REGION}/tell", outcome(await client.send(f"{REGION}/ask", {})))
    else:
        tickets = await client.send(f"{REGION}/ask-batch", {"count": size})
        told = await client.send(
            f"{REGION}/tell-batch", {"tells": [outcome(one) for one in tickets]}
        )
        assert told["accepted"] == size


async def keep_cycling(address, size):
    """Return how long each cycle took."""
    with await connect(address) as client:
        times = [time.perf_counter()]
        while times[-1] - times[0] < SECONDS:
            await cycle(client, size)
            times.append(time.perf_counter())
    return np.diff(times)


async def sustain(address, clients, size, bar):
    runs = await asyncio.gather(*(keep_cycling(address, size) for _ in range(clients)))
    waits = np.concatenate(runs)
    rate = size * len(waits) / max(run.sum() for run in runs)
    median, p99 = 1000 * np.quantile(waits, [0.5, 0.99])
    how = "singly" if size == 1 else f"in batches of {size:,}"
    who = "one client" if clients == 1 else f"{clients} clients"
    measured = f"{rate:,.0f} a second; both requests take {median:.1f} ms, p99 {p99:.1f} ms"
    row(f"Ask and tell over HTTP, {how}, {who}", measured, f"{bar:,} a second", rate >= bar)


async def latencies(address, busy, *request):
    with await connect(address) as client:
        waits = []
        while not busy.done():
            start = time.perf_counter()
            await client.send(*request)
            waits.append(time.perf_counter() - start)
            await asyncio.sleep(0.005)
    return waits


async def correct_an_old_ticket(address):
    with await connect(address) as client:
        asked = (await client.send(REGION, None, "GET"))["tickets"]["asked"]
        await client.send(f"{REGION}/correct", {"ticket": max(1, asked - 30_000), "outcome": 0.5})


async def beside(address, what, work):
    """Time another study's asks, and the health check, while the large study is kept busy."""
    start, busy = time.perf_counter(), asyncio.ensure_future(work)
    probes = (("/studies/other/ask", {}), ("/health", None, "GET"))
    waits = await asyncio.gather(*(latencies(address, busy, *probe) for probe in probes))
    await busy
    other, health = (1000 * np.quantile(one, 0.99) for one in waits)
    measured = f"{other:.0f} ms and {health:.0f} ms, over {time.perf_counter() - start:.1f} s"
    what = f"p99 of another study's ask and of `/health`, while one {what}"
    row(what, measured, "under 100 ms", max(other, health) < 100)


async def measure(address):
    with await connect(address) as client:
        chooser = {"kind": "chooser", "settings": {"options": ["east", "west"], "seed": 0}}
        await client.send(REGION, chooser, "PUT")
        await client.send("/studies/other", chooser, "PUT")
        for _ in range(10):  # Loads or compiles all that the learner will need.
            await cycle(client, 1000)
    for load in LOADS:
        await sustain(address, *load)
    await beside(address, "learns and refits in batches", keep_cycling(address, 1000))
    await beside(
        address, "has its 30,000th latest ticket corrected", correct_an_old_ticket(address)
    )


def main():
    with (
        tempfile.TemporaryDirectory(dir=Path(__file__).parent) as folder,
        serving(sys.argv[1] if sys.argv[1:] else f"{folder}/dialin.db") as address,
    ):
        asyncio.run(measure(address))
    finish()


if __name__ == "__main__":
    main()
