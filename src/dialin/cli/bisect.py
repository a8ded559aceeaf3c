"""`dialin bisect`: find the commit that changed a noisy measurement."""

from dataclasses import replace
from functools import partial
from typing import Annotated

import typer

from dialin.cli import measuring
from dialin.cli.output import JsonFlag, ReportOption, SeedOption, emit, option, say

_AGAIN = (
    "The kept builds show no difference. In case the build also installs outside the checkout, "
    "their readings are dropped, and from now on it runs whenever the commit changes."
)


def bisect(
    context: typer.Context,
    good: Annotated[str, typer.Argument(metavar="GOOD", help="A commit before the change.")],
    bad: Annotated[str, typer.Argument(metavar="BAD", help="A commit after it.")],
    command: Annotated[list[str], typer.Argument(metavar="COMMAND", help="After --.")],
    *,
    build: Annotated[
        str | None, option("--build", "SCRIPT", "A shell command to run once for each commit.")
    ] = None,
    field: measuring.FieldOption = None,
    regex: measuring.RegexOption = None,
    time: measuring.TimeFlag = False,
    exit_status: measuring.ExitStatusFlag = False,
    out_of: measuring.OutOfOption = None,
    unit: measuring.UnitOption = None,
    stderr: measuring.StderrFlag = False,
    ignore_status: measuring.IgnoreStatusFlag = False,
    tolerance: Annotated[
        str | None, option("--tolerance", "Y", "The least change that counts: 5%, 10ms.")
    ] = None,
    exact: measuring.ExactFlag = None,
    skip_failed: Annotated[
        bool, option("--skip-failed", None, "Skip a commit at which the command fails.")
    ] = False,
    warmup: measuring.WarmupOption = 0,
    timeout: measuring.TimeoutOption = None,
    tries: Annotated[int, option("--tries", "N", "The most runs of the command.")] = 300,
    budget: Annotated[str | None, option("--budget", "TIME", "The most wall time: 30m.")] = None,
    confidence: measuring.ConfidenceOption = 0.95,
    store: measuring.StoreOption = None,
    fresh: measuring.FreshFlag = False,
    extend: measuring.ContinueFlag = False,
    seed: SeedOption = None,
    as_json: JsonFlag = False,
    report: ReportOption = None,
) -> None:
    """Find the commit that made a command slower, or a test flaky.

    Runs COMMAND in a worktree of its own at commits from GOOD to BAD, following first parents,
    and reads the last number that it prints. A failed build or status 125 skips a commit.
    After an interruption, the same command line resumes.

    \b
      dialin bisect v1.4 main --build 'make bench' --time -- ./bench
      dialin bisect v1.4 main --exit-status -- pytest -q tests/test_flaky.py

    Exit status: 0 found, 2 error, 3 needs more tries, 4 no change, 5 hidden by skipped commits,
    6 more than one change, 130 interrupted.
    """
    from dialin.programs.goal import Goal
    from dialin.programs.history import commits_between, differing, merged_branches
    from dialin.programs.identity import fingerprint, program_stamps
    from dialin.programs.kept_builds import is_sound
    from dialin.programs.probe import Probe
    from dialin.programs.reach import Reach
    from dialin.programs.resuming import open_search
    from dialin.programs.searching import Deadline
    from dialin.programs.subjects import Commits
    from dialin.programs.worktree import worktree
    from dialin.reports.changes import bisection_report
    from dialin.seeking import SKIP, Seeker, Verdict

    deadline = Deadline(measuring.seconds("--budget", budget))
    probe = Probe(measuring.recipe(context), Goal("change", tolerance).levels())
    line = commits_between(good, bad)
    commits = {commit.short: commit for commit in line}
    options = {"values": list(commits), "target": "change", "confidence": confidence, "seed": seed}
    options |= {"tolerance": tolerance, "exact": exact}
    seeker = Seeker.from_settings(options | {"tries": tries})
    building = [build] if build else []
    built_by = {"build": [*building, *program_stamps(building)]}
    name = f"bisect-{fingerprint(options | built_by, probe)}"
    reopen = partial(open_search, store, name, seeker)
    with worktree(name, [*command, *building], fresh=fresh) as tree:
        with reopen(fresh=fresh, extend=extend) as saved:
            proven = any(ticket.outcome != SKIP for ticket in saved.study.history())
            reach = Reach(tree.root, differing(line[0].id, line[-1].id))
            subject = Commits(probe, tree, reach, build, skip_failed=skip_failed, proven=proven)
            seeker = measuring.search(saved, subject, deadline)
            with saved.unfinished():
                sound = not build or is_sound(seeker, subject, deadline)
        if not sound:
            say(_AGAIN)
            subject.stop_keeping()
            with reopen(fresh=True, extend=False) as saved:
                for told in subject.first_hand:
                    saved.study.record(*told)
                seeker = measuring.search(saved, subject, deadline)
    result = seeker.result()
    if result.verdict is Verdict.NO_CHANGE and (left_out := reach.qualify_no_change()):
        say(left_out)
        result = replace(result, notes=(*result.notes, left_out))
    found = [commits[str(change.setting)] for change in result.changes]
    branches = {c.short: merged_branches(c, line[line.index(c) - 1]) for c in found}
    data = result.summary() | {
        "commits": [commit._asdict() for commit in found],
        "study": saved.study.name,
    }
    page = bisection_report(seeker, measuring.wording(probe, "commit"), commits, branches)
    emit(page, data, as_json=as_json, page=report)
    raise typer.Exit(measuring.EXIT_STATUS[result.verdict])
