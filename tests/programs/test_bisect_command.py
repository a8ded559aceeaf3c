import signal
import subprocess
import sys
import time
import venv
from pathlib import Path

import pytest

BUILD = 'git rev-parse HEAD >> "$LOGS/builds"; sh -n source && cp source program'
# The noise, of 3%, depends on the count of runs alone.
BENCH = """git rev-parse HEAD >> "$LOGS/runs"; n=$(wc -l < "$LOGS/runs")
if [ $n = 6 ] && [ -f "$LOGS/pause" ]; then touch "$LOGS/paused"; sleep 60; fi
. ./program
awk "BEGIN { srand($n + 1000 * SALT); print $cost * (1 + 0.06 * (rand() + rand() + rand() - 1.5)) }"
"""


@pytest.fixture
def plant(repository, salt):
    """Make a history in which commit i has the cost `costs[i]`; None does not build."""

    def make(costs):
        Path("bench.sh").write_text(BENCH.replace("SALT", str(salt)))
        sources = ["if (" if cost is None else f"cost={cost}" for cost in costs]
        return [repository.commit(f"change {n}", source=text) for n, text in enumerate(sources)]

    return make


@pytest.fixture
def line(salt):
    def words(ids, *options, command=("sh", "bench.sh")):
        options = "--build", BUILD, "--json", "--seed", salt, "--confidence", 0.99, *options
        return [str(word) for word in ("bisect", ids[0], "HEAD", *options, "--", *command)]

    return words


def logged(name):
    return Path("..", name).read_text().split()


def test_finds_a_slowdown_past_commits_that_do_not_build(cli, repository, plant, line):
    ids = plant([100] * 9 + [None] * 6 + [100] * 2 + [120] * 7)
    Path("source").write_text("unsaved work")
    before = repository.state()
    finished = cli(*line(ids, "--report", "../bisect.html"))
    assert finished.status == 0
    assert [commit["id"] for commit in finished.json()["commits"]] == [ids[17]]
    [change] = finished.json()["changes"]
    assert change["after"] / change["before"] == pytest.approx(1.2, abs=0.08)
    assert "the build exited with status 2" in finished.err
    assert len(logged("builds")) == len(set(logged("builds")))
    assert repository.state() == before
    assert not list(Path("../dialin/worktrees").iterdir())
    assert "change 17" in Path("../bisect.html").read_text()


def test_a_change_beside_a_skipped_commit_names_both(cli, plant, line):
    ids = plant([100] * 4 + [0] + [150] * 4)
    command = "sh", "-c", ". ./program; [ $cost = 0 ] && exit 125; sh bench.sh"
    finished = cli(*line(ids, command=command))
    assert finished.status == 5
    assert finished.json()["interval"] == [ids[4][:12], ids[5][:12]]


def test_finds_where_a_test_broke_and_looks_inside_a_merge(cli, repository):
    start = repository.commit("start", source=0)
    repository.git("switch", "-qc", "side")
    side = [repository.commit("fine", notes=1), repository.commit("<b>breaks</b>", broken=1)]
    repository.git("switch", "-q", "main")
    repository.commit("ahead", source=1)
    repository.git("merge", "-m", "bring side in", "side")
    test = "--exit-status", "--", "test", "!", "-e", "broken"
    outer = cli("bisect", start, "main", *test).out
    assert "bring side in" in " ".join(outer.split())
    assert f"{start[:12]} {side[1][:12]}" in " ".join(outer.split())
    assert cli("bisect", start, side[1], "--json", *test).json()["setting"] == side[1][:12]


def test_resumes_after_an_interruption_with_its_builds(cli, repository, plant, line):
    ids = plant([100] * 5 + [120] * 7)
    before = repository.state()
    Path("../pause").touch()
    with subprocess.Popen(
        [sys.executable, "-m", "dialin", *line(ids)], stderr=subprocess.PIPE
    ) as first:
        while not Path("../paused").exists() and first.poll() is None:
            time.sleep(0.02)
        first.send_signal(signal.SIGINT)
        assert b"Traceback" not in first.communicate(timeout=30)[1]
    assert (first.returncode, repository.state()) == (130, before)
    resumed = cli(*line(ids))
    assert "Resuming after try 5" in resumed.err
    assert resumed.json()["setting"] == ids[5][:12]
    assert len(logged("builds")) == len(set(logged("builds")))


@pytest.mark.parametrize(
    ("options", "command", "complaint"),
    [
        (["--build", "maek"], ["true"], "no commit could be measured"),
        ([], ["./missing"], "give its full path"),
        ([], ["false"], "--exit-status"),
    ],
)
def test_a_mistake_stops_early_and_leaves_nothing(
    cli, repository, plant, line, options, command, complaint
):
    ids = plant([100] * 8)
    before = repository.state()
    finished = cli(*line(ids, *options, command=command))
    assert finished.status == 2
    assert complaint in finished.err
    assert repository.state() == before


def test_python_never_runs_the_bytecode_of_another_commit(cli, repository):
    commits = [repository.commit(str(n), **{"cost.py": f"ms = {1 + (n >= 3)}"}) for n in range(6)]
    # Checkouts within one second leave sources with the same time, as `utime` does here.
    script = "import os, sys; os.utime('cost.py', (9, 9)); sys.dont_write_bytecode = False; "
    script += "sys.pycache_prefix = None; import cost; print(cost.ms)"
    line = "--exact", "--json", "--", sys.executable, "-S", "-c", script
    assert cli("bisect", commits[0], "HEAD", *line).json()["setting"] == commits[3][:12]


def test_a_mistyped_test_shows_why_it_fails(cli, repository):
    commits = [repository.commit(str(n)) for n in range(3)]
    finished = cli("bisect", commits[0], "HEAD", "--exact", "--exit-status", "--", "cat", "tset")
    assert "cat: tset" in finished.err
    assert "about 0%" in finished.out


@pytest.fixture
def package(repository):
    """A history whose package, in src, slows down at commit 3, and whose benchmark changes too."""
    Path("src/costs").mkdir(parents=True)
    bench = "import costs; print(costs.ms)  # version "
    files = (
        {"src/costs/__init__.py": f"ms = {1 + (n >= 3)}", "bench.py": bench + str(n)}
        for n in range(6)
    )
    return [repository.commit("change", **each) for each in files]


# The two ways in which `pip install -e` leads to a project: a folder, or a finder of its modules.
FINDER = (
    "import sys, types, importlib.util; sys.meta_path.append(types.SimpleNamespace("
    "find_spec=lambda name, *_, util=importlib.util: "
    "util.spec_from_file_location(name, '{}/costs/__init__.py') if name == 'costs' else None))"
)


@pytest.mark.parametrize("link", ["{}", FINDER], ids=["folder", "finder"])
def test_an_editable_install_is_measured_at_each_commit(cli, package, link):
    venv.create(".venv", symlinks=True)
    [site] = Path(".venv").glob("lib/*/site-packages")
    (site / "editable.pth").write_text(link.format(Path("src").resolve()))
    (site / "sitecustomize.py").write_text("import builtins; builtins.customised = True")
    python = Path(".venv/bin/python").absolute()
    command = python, "-c", "assert customised; import bench"
    finished = cli("bisect", package[0], "HEAD", "--exact", "--json", "--", *map(str, command))
    assert finished.json()["setting"] == package[3][:12]


def test_a_tracked_folder_on_the_path_is_the_checkouts(cli, repository, monkeypatch):
    Path("bin").mkdir()
    Path("bin/cost").touch(0o755)
    ids = [
        repository.commit("change", **{"bin/cost": f"#!/bin/sh\necho {n // 3}"}) for n in range(6)
    ]
    monkeypatch.setenv("PATH", str(Path("bin").resolve()), prepend=":")
    finished = cli("bisect", ids[0], "HEAD", "--exact", "--json", "--", "cost")
    assert finished.json()["setting"] == ids[3][:12]


def test_a_build_that_installs_elsewhere_is_not_reused(cli, plant, line):
    ids = plant([100] * 5 + [120] * 7)
    Path("bench.sh").write_text(Path("bench.sh").read_text().replace("./program", "$LOGS/program"))
    finished = cli(*line(ids, "--build", 'cp source "$LOGS/program"'))
    assert finished.json()["setting"] == ids[5][:12]
    assert "run again whenever the commit changes" in finished.err


def test_a_build_that_is_read_and_installs_too_hides_nothing(cli, plant, line, monkeypatch):
    monkeypatch.setenv("COPY", str(Path("../installed").resolve()))
    ids = plant([100] * 3 + [130] * 3)
    Path("bench.sh").write_text(Path("bench.sh").read_text().replace("program", "program; . $COPY"))
    build = 'cp source program; cp source "$COPY"'
    finished = cli(*line(ids, "--build", build, "--confidence", 0.9))
    assert (finished.status, finished.json()["setting"]) == (0, ids[3][:12])


def test_no_change_rests_on_no_kept_build(cli, plant, line):
    ids = plant([100] * 3)
    finished = cli(*line(ids, command=("cat", "program")))
    assert finished.status == 4
    assert "their readings are dropped" in finished.err


def test_no_change_is_refused_if_the_command_reads_another_copy(cli, package):
    own = "cat", str(Path("src/costs/__init__.py").resolve())
    finished = cli("bisect", package[0], "HEAD", "--exact", "--", *own)
    assert (finished.status, finished.out) == (2, "")
    assert "has read no file of the checkout" in " ".join(finished.err.split())


def test_no_change_names_the_files_that_were_not_read(cli, package):
    finished = cli("bisect", package[0], "HEAD", "--exact", "--", "wc", "-l", "bench.py")
    assert finished.status == 4
    assert "did not read them: src/costs/__init__.py." in finished.err
