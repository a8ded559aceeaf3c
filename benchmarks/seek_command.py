"""What `dialin seek` adds to the command that it runs, and its encodes beside bisection's."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import finish, row, seconds

JPEG = Path(__file__).resolve().parents[1] / "examples" / "jpeg" / "run.py"
SEARCH = "seek --low 0 --high 100 --target 40 --tolerance 1 --seed 0"


def search(options=""):
    """Search over `echo`, with no store and no cache of any earlier run."""
    with tempfile.TemporaryDirectory() as folder:
        empty = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "XDG_STATE_HOME"], folder)
        line = [sys.executable, "-m", "dialin", *f"{SEARCH} {options} -- echo {{}}".split()]
        subprocess.run(line, env=os.environ | empty, capture_output=True, check=True)


def main():
    cold = seconds(search, repeats=3)
    row("`dialin seek` over `echo`, with no cache", f"{cold:.2f} s", "2 s", cold <= 2)
    few, many = (
        seconds(lambda n=n: search(f"--noisy --all-tries --tries {n}"), repeats=1)
        for n in (20, 220)
    )
    row("Each further try, saved and shown", f"{1000 * (many - few) / 200:.0f} ms")
    jpeg = subprocess.run([sys.executable, JPEG], capture_output=True, text=True)
    summary = jpeg.stdout.splitlines()[-1]
    row("JPEG quality under ten sizes", summary, "exact, fewer than bisection", not jpeg.returncode)
    finish()


main()
