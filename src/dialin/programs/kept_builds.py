"""No verdict may rest on a kept build until the command has shown that it runs that build.

A build may also install outside the checkout. A commit that is brought back is then measured with
the copy of whichever commit was built last, and while nothing is built, all commits read alike.
"""

from contextlib import closing

from dialin.programs.running import Runner
from dialin.programs.searching import Deadline
from dialin.programs.subjects import Commits
from dialin.seeking import SKIP, Seeker, Verdict


def is_sound(seeker: Seeker, subject: Commits, deadline: Deadline) -> bool:
    """Return whether a search used no kept build, or its change shows with no build in between.

    A search that is not yet sure claims little, and stands unless its readings speak against it.
    """
    result = seeker.result()
    if len(subject.first_hand) == seeker.tries_used:
        return True
    if not result.changes:
        return result.verdict is not Verdict.NO_CHANGE
    sides = _sides(seeker)
    check = Seeker.from_settings(seeker.settings() | {"values": sides})
    check.warm_start([told for told in subject.since_build if told[0] in sides])
    if result.verdict is Verdict.NEEDS_MORE:
        return check.result().verdict is not Verdict.NO_CHANGE
    with closing(Runner(subject.environment)) as runner:
        while not check.done and deadline.admits(None):
            commit = check.ask()
            check.tell(commit, subject.measure(runner, commit, None))
    return check.result().verdict is Verdict.LANDED


def _sides(seeker: Seeker) -> list[str]:
    """Return the nearest commits that were measured on either side of the largest change."""
    line = seeker.settings()["values"]
    first, last = map(line.index, seeker.result().interval)
    measured = {told.setting for told in seeker.history if told.outcome != SKIP}
    sides = line[first - 1 :: -1], line[last:]
    return [next(commit for commit in side if commit in measured) for side in sides]
