from contextlib import closing

import psutil
import pytest

from dialin import InputError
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


def test_a_child_in_the_background_does_not_hold_up_the_reading(runner):
    child = int(runner.run(["sh", "-c", "sleep 60 & echo $!"]).stdout)
    assert not gone(child)
    psutil.Process(child).kill()


def test_a_missing_program_is_named(runner):
    with pytest.raises(InputError, match=r"cannot run 'a \| b'.*no shell"):
        runner.run(["a | b"])


def test_a_time_out_ends_children_orphans_and_those_that_ignore_it():
    script = "(sleep 60 & echo $!); trap '' TERM; sleep 60 & echo $!; wait"
    with closing(Runner(timeout=1)) as runner:
        run = runner.run(["sh", "-c", script])
    assert run.timed_out
    assert [gone(int(pid)) for pid in run.stdout.split()] == [True, True]
