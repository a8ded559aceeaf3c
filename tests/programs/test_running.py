from contextlib import closing

import psutil
import pytest

from dialin import InputError
from dialin.programs import running, watchdog
from dialin.programs.probe import MeasurementError, Probe, Recipe
from dialin.programs.running import KEPT_MEGABYTES, Runner


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def runner():
    with closing(Runner()) as runner:
        yield runner


def test_arguments_stay_text(runner):
    assert runner.run(["echo", "$HOME; *"]).stdout == "$HOME; *\n"


def test_only_the_end_of_huge_output_is_kept(runner):
    run = runner.run(["sh", "-c", "head -c 50000000 /dev/zero; printf '\\377 7'; exit 3"])
    assert len(run.stdout) == KEPT_MEGABYTES * 10**6
    assert run.stdout.endswith(" 7")
    assert run.status == 3


def test_a_missing_program_is_named(runner):
    with pytest.raises(InputError, match=r"cannot run 'a \| b'.*no shell"):
        runner.run(["a | b"])


def test_a_time_out_ends_children_orphans_and_those_that_ignore_it(runner, monkeypatch):
    monkeypatch.setattr(watchdog, "GRACE_SECONDS", 0.2)
    script = "(sleep 60 & echo $!); trap '' TERM; sleep 60 & echo $!; wait"
    run = runner.run(["sh", "-c", script], timeout=1)
    assert run.timed_out
    assert [gone(int(pid)) for pid in run.stdout.split()] == [True, True]


def test_output_that_comes_late_is_read(runner):
    assert runner.run(["sh", "-c", "echo 1; (sleep 0.8; echo 2) &"]).stdout == "1\n2\n"


@pytest.mark.parametrize("redirection", ["", ">/dev/null", ">/dev/null 2>&1"])
def test_children_in_the_background_end_with_the_run(runner, redirection):
    run = runner.run(["sh", "-c", f"sleep 60 {redirection} & echo $!"], awaited=None)
    assert gone(int(run.stdout))


def read(runner, script, **options):
    probe = Probe(Recipe(["sh", "-c", script], **options), {"": "1"})
    return probe.outcome(runner.run(probe.recipe.command, awaited=probe.stream))


@pytest.mark.parametrize(
    ("script", "options"),
    [
        ("echo 1; (sleep 60; echo 2) &", {}),
        ("while sleep 0.02; do echo 1; done &", {}),
        ("echo 1 >&2; (sleep 60; echo 2 >&2) >/dev/null &", {"stderr": True}),
        ("echo p99: 1 >&2; (sleep 60; echo p99: 2 >&2) >/dev/null &", {"field": "p99#last"}),
    ],
)
def test_an_early_number_never_stands_in_for_a_late_one(runner, script, options, monkeypatch):
    monkeypatch.setattr(running, "LATE_SECONDS", 0.3)
    with pytest.raises(MeasurementError, match="end the command with `wait`"):
        read(runner, script, **options)


def test_a_child_that_holds_a_stream_which_is_not_read_does_no_harm(runner):
    assert read(runner, "sleep 60 >/dev/null & echo 7") == 7
    assert read(runner, "sleep 60 & true", exit_status=True) is True
