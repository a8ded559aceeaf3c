import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from dialin import Seeker, Study

RANGE = ["--low", 0, "--high", 100, "--seed", 1, "--json"]
TARGET = [*RANGE, "--target", 120, "--tolerance", 3]
LINE = ["awk", "BEGIN { print 3 * {} }"]
# Counts its runs in a file, and does what another file says on the fourth.
COUNTED = """echo $1 >> runs
if [ $(wc -l < runs) = 4 ] && [ -f fourth ]; then . ./fourth; fi
awk "BEGIN { print 3 * $1 }"
"""


@pytest.fixture
def seek(cli):
    Path("measure.sh").write_text(COUNTED)
    return lambda *options, command=("sh", "measure.sh", "{}"): cli(
        "seek", *options, "--", *command
    )


def runs():
    return [float(line) for line in Path("runs").read_text().split()]


def test_lands_shows_progress_and_writes_a_page(seek):
    finished = seek(*TARGET, "--report", "seek.html", command=LINE)
    assert finished.status == 0
    assert finished.json()["setting"] == pytest.approx(40, abs=1)
    assert finished.err.count("try ") == len(finished.json()["history"]) < 30
    assert "<figure" in Path("seek.html").read_text()


@pytest.mark.parametrize(
    ("response", "status", "tries"),
    [("3 * {}", 3, 1), ("{}", 4, 30), ("({} < 40 ? 0 : 200)", 5, 40)],
)
def test_the_exit_status_tells_the_verdict(seek, response, status, tries):
    command = ["awk", f"BEGIN {{ print {response} }}"]
    assert seek(*TARGET, "--tries", tries, command=command).status == status


def test_limits_in_json_with_crashes_beyond_a_cliff(seek):
    program = r"""BEGIN { if ({} > 45) exit 1
        printf "{\"p99\": \"%fs\", \"errors\": %f}", {} / 200, {} / 3050 }"""
    limits = ["--limit", "p99<=200ms", "--limit", "errors<=1%", "--too-far", "high"]
    result = seek(*RANGE, "--integer", *limits, command=["awk", program]).json()
    assert 28 <= result["setting"] <= 30
    assert "errors" in result["binding"]


def test_finds_the_last_setting_that_passes(seek):
    options = ["--integer", "--exit-status", "--limit", ">=50%", "--tries", 40]
    assert 59 <= seek(*RANGE, *options, command=["test", "{}", "-le", 63]).json()["setting"] <= 63


def test_probes_safely(seek):
    seek(*TARGET, "--start", 5, "--max-step", 10, "--approach", "below")
    assert runs()[0] == 5
    assert max(later - first for first, later in zip(runs(), runs()[1:], strict=False)) < 10.001


def test_several_tries_run_at_once_and_no_more_than_allowed(seek):
    meet = "echo {} >> runs; until [ $(wc -l < runs) -ge 3 ]; do sleep 0.01; done; echo {}"
    finished = seek(*TARGET, "--jobs", 3, "--tries", 4, "--timeout", 20, command=["sh", "-c", meet])
    assert len(finished.json()["history"]) == len(runs()) == 4


def test_a_warm_start_saves_tries(seek):
    rows = "".join(f"{x},5;{3 * x + 1},5\n" for x in range(30, 50))
    Path("earlier.csv").write_text("rate;latency\n" + rows)
    assert seek(*TARGET, "--warm-start", "earlier.csv", "--setting-column", "rate").status == 0
    assert 1 <= len(runs()) <= 3


def test_unreadable_output_is_shown_and_the_search_resumes_as_if_unbroken(seek):
    unbroken = seek(*TARGET, "--tries", 6, "--all-tries", command=LINE).json()
    Path("fourth").write_text("echo connection refused; exit")
    failed = seek(*TARGET, "--tries", 6, "--all-tries")
    assert (failed.status, failed.out) == (2, "")
    assert "connection refused" in failed.err
    resumed = seek(*TARGET, "--tries", 6, "--all-tries")
    assert "Resuming after try 3" in resumed.err
    assert resumed.json()["history"] == unbroken["history"]
    assert len(runs()) == len(unbroken["history"]) + 1


@pytest.mark.parametrize("change", ["fresh", "target", "script", "folder"])
def test_another_search_does_not_take_up_an_unfinished_one(seek, change, monkeypatch, tmp_path):
    Path("fourth").write_text("exit 1")
    command = ["sh", tmp_path / "measure.sh", "{}"]
    assert seek(*TARGET, "--all-tries", "--tries", 5, command=command).status == 2
    if change == "script":
        Path("measure.sh").write_text(COUNTED + "\n")
    if change == "folder":
        monkeypatch.chdir(tmp_path / "dialin")
    options = {"fresh": ["--fresh"], "target": ["--target", 121]}.get(change, [])
    assert "try 1/5" in seek(*TARGET, "--all-tries", "--tries", 5, *options, command=command).err


def test_a_finished_search_is_measured_anew_unless_continued(seek):
    for _ in range(2):
        assert "--continue" in seek(*TARGET, "--tries", 2).err
    assert len(runs()) == 4
    continued = seek(*TARGET, "--tries", 3, "--continue").json()
    assert len(continued["history"]) == 3
    assert len(runs()) == 5


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--continue"], "no search to continue"),
        (["--timeout", 0], "--timeout"),
        (["--budget", 60], "unless --effort"),
        (["--effort", "1,10"], "{effort}"),
        (["--placeholder", "@"], "where the setting goes"),
        (["--start", 101], "start"),
        (["--store", "measure.sh"], "measure.sh"),
    ],
)
def test_bad_options_run_nothing(seek, options, complaint):
    finished = seek(*TARGET, *options)
    assert finished.status == 2
    assert complaint in finished.err
    assert not Path("runs").exists()


@pytest.mark.parametrize(("blow", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interruption_ends_the_children_and_loses_nothing(seek, blow, status):
    Path("fourth").write_text("sleep 60 & echo $! > pid; mv pid child; wait")
    options = [*map(str, TARGET), "--all-tries", "--noisy", "--tries", "5"]
    line = [sys.executable, "-m", "dialin", "seek", *options, "--", "sh", "measure.sh", "{}"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as dialin:
        while not Path("child").exists() and dialin.poll() is None:
            time.sleep(0.02)
        child = psutil.Process(int(Path("child").read_text()))
        dialin.send_signal(blow)
        # The watchdog shares standard error, so this also waits for it.
        assert "Traceback" not in dialin.communicate(timeout=30)[1]
    assert dialin.returncode == status
    assert not child.is_running() or child.status() == psutil.STATUS_ZOMBIE
    history = json.loads(seek(*options).out)["history"]
    assert [tried["setting"] for tried in history] == runs()[:3] + runs()[4:]


def test_the_same_search_twice_at_once_keeps_two_records(seek):
    Path("fourth").write_text("touch waiting; until [ -f go ]; do sleep 0.02; done")
    options = [*map(str, TARGET), "--all-tries", "--noisy", "--tries", "5"]
    line = [sys.executable, "-m", "dialin", "seek", *options, "--", "sh", "measure.sh", "{}"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as first:
        while not Path("waiting").exists() and first.poll() is None:
            time.sleep(0.02)
        second = seek(*options)
        Path("go").touch()
        results = json.loads(first.communicate(timeout=30)[0]), second.json()
    assert "running elsewhere" in second.err
    assert results[0]["study"] != results[1]["study"]
    assert [len(result["history"]) for result in results] == [5, 5]
    assert len(runs()) == 10


def test_declaring_the_unit_that_was_assumed_resumes(seek):
    goal = [*RANGE, "--target", "120ms", "--tolerance", "3ms", "--tries", 5, "--all-tries"]
    Path("measure.sh").write_text(COUNTED.replace("3 * $1 }", '3 * $1 \\"$UNIT\\" }'))
    Path("fourth").write_text("UNIT=")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UNIT", "ms")
        assert "has no unit" in seek(*goal).err
    assert "Resuming after try 3" in seek(*goal, "--unit", "ms").err
    assert "Resuming" not in seek(*goal, "--unit", "s").err


def test_warm_up_runs_are_not_measurements(seek):
    history = seek(*TARGET, "--tries", 2, "--warmup", 2).json()["history"]
    assert runs() == [tried["setting"] for tried in history for _ in range(3)]


def test_a_change_of_unit_is_still_refused_on_resuming(seek):
    Path("measure.sh").write_text("[ -f seen ] && echo 1.2s || echo 900ms; touch seen")
    for _ in range(2):
        assert "changed from ms to s" in seek(*RANGE, "--limit", "<=1000").err


def test_an_exact_search_with_no_upper_bound_runs_no_setting_twice(seek):
    options = "--low", 8, "--step", 8, "--exact", "--limit", "<=10000", "--json"
    assert seek(*options).json()["setting"] == 3328
    assert len(runs()) == len(set(runs()))


def test_values_reach_the_command_as_typed_and_status_125_skips_one(seek):
    script = "case {} in 3.9) echo 1;; 3.10) echo 2;; 3.11) exit 125;; *) echo 9;; esac"
    options = "--values", "3.9,3.10,3.11,3.12,3.13", "--exact", "--limit", "<=5", "--json"
    assert seek(*options, command=["sh", "-c", script]).json()["setting"] == "3.10"


def test_effort_is_filled_in_and_kept_within_its_budget(seek):
    command = "sh", "-c", "echo {effort} >> runs; echo {}"
    options = "--effort", "1,10", "--budget", 25, "--all-tries", "--jobs", 3
    result = seek(*RANGE, "--limit", "<=40", *options, command=command).json()
    assert sorted(runs()) == sorted(tried["effort"] for tried in result["history"])
    assert min(runs()) < 10
    assert sum(runs()) == result["effort_used"] <= 25


def test_a_search_that_ran_out_of_time_is_finished_but_can_be_continued(seek):
    options = *TARGET, "--budget", "1ms"
    for _ in range(2):
        finished = seek(*options)
        assert (finished.status, finished.json()["tries_used"]) == (3, 1)
    assert "Resuming after try 1" in seek(*TARGET, "--budget", "10m", "--continue").err


def test_the_setting_column_of_a_warm_start_is_not_guessed(seek):
    Path("earlier.csv").write_text("latency,rate\n30,10\n60,20\n")
    finished = seek(*TARGET, "--warm-start", "earlier.csv")
    assert finished.status == 2
    assert "latency" in finished.err


def test_a_search_loads_no_compiler_and_no_table_engine(tmp_path):
    line = ["seek", *map(str, TARGET), "--store", tmp_path / "s.db", "--", *LINE]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "dialin", *line],
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"numba", "duckdb", "scipy.stats", "scipy.optimize", "plotly", "sqlalchemy"}


def test_a_finished_search_is_not_resumed_by_a_model_that_is_less_sure(seek, monkeypatch):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(Seeker, "done", property(lambda seeker: seeker.tries_used >= 2))
        assert seek(*TARGET).json()["tries_used"] == 2
    assert "try 1/30" in seek(*TARGET).err


def test_an_interruption_between_two_tries_resumes(seek, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("dialin.reports.readings.spell_outcome", interrupt)
        assert seek(*TARGET).status == 130
    assert "Resuming after try 1" in seek(*TARGET).err


def test_a_writer_that_no_lock_reaches_stops_the_search(seek, monkeypatch):
    counts = Study.counts

    def after_another_writer(study):
        study.record(50, 150)
        return counts(study)

    monkeypatch.setattr(Study, "counts", after_another_writer)
    assert "another process is measuring" in seek(*TARGET).err


@pytest.mark.parametrize("edge", [2, 4, 7])
def test_an_exact_search_runs_no_setting_twice_at_once(seek, edge):
    options = "--low", 1, "--high", 9, "--integer", "--exact", "--jobs", 8, "--json"
    assert seek(*options, "--limit", f"<={3 * edge}").json()["setting"] == edge
    assert len(runs()) == len(set(runs()))


def test_a_mistyped_command_that_counts_as_too_far_shows_why(seek):
    finished = seek(*TARGET, "--too-far", "high", "--tries", 2, command=["cat", "tset{}"])
    assert finished.err.count("cat: tset") == 1
