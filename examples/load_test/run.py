"""Find the most connections that a local server sustains with p90 <= 500 ms, then confirm it.

    python examples/load_test/run.py [more options for dialin seek]

Needs wrk. It searches for at most 90 seconds, then makes ten load tests, all on loopback.
"""

import json
import statistics
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
SUMMARY = HERE / "summary.lua"
LIMIT_MS = 500
SEEK = [sys.executable, "-m", "dialin", "seek", "--json", "--low=1", "--high=200", "--integer"]
SEEK += [f"--limit=p90<={LIMIT_MS}ms", "--limit=errors<=1%", "--precision=0.1", "--budget=90s"]
SEEK += ["--timeout=15", "--too-far=high", "--effort=2,4", "--name=connections", *sys.argv[1:]]


def load_test(connections, url, seconds=4):
    return ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", str(SUMMARY), url]


def sustains(connections, url):
    """Judge by the median of five new tests, so that one stall of the machine cannot decide."""
    outputs = [subprocess.check_output(load_test(connections, url), timeout=15) for _ in range(5)]
    tests = [json.loads(output.splitlines()[-1]) for output in outputs]
    p90 = statistics.median(int(test["p90"].removesuffix("us")) / 1000 for test in tests)
    errors = statistics.median(test["errors"] for test in tests)
    print(f"Repeat at {connections} connections: p90 {p90:.0f} ms, errors {errors:.1%}")
    return p90 <= LIMIT_MS and errors <= 0.01


def find_and_confirm(url):
    search = subprocess.run(
        [*SEEK, "--", *load_test("{}", url, "{effort}")], stdout=subprocess.PIPE
    )
    if not search.stdout:
        return False
    result = json.loads(search.stdout)
    print(result["message"])
    answer = result["setting"]
    return sustains(answer, url) and not sustains(round(1.3 * answer) + 1, url)


with subprocess.Popen([sys.executable, HERE / "server.py"], stdout=subprocess.PIPE) as server:
    try:
        confirmed = find_and_confirm(server.stdout.readline().decode().strip())
    finally:
        server.terminate()
print("Confirmed: the answer holds, and 30% more does not." if confirmed else "Not confirmed.")
sys.exit(not confirmed)
