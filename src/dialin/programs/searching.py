"""The loop: ask a study, run the command, tell the study."""

import statistics
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from typing import Any, NamedTuple, cast

from dialin.contract import Plain
from dialin.programs.running import Runner
from dialin.programs.subjects import Subject
from dialin.seeking import Seeker
from dialin.studies import ConflictError, Study, Ticket


class Measured(NamedTuple):
    """A try that has been saved, and the seeker that has learnt from it."""

    setting: Any
    effort: float | None
    outcome: Any
    seeker: Seeker


class Deadline:
    """A budget of wall time. No try starts that is not expected to end within it."""

    def __init__(self, seconds: float | None) -> None:
        self._end = None if seconds is None else time.monotonic() + seconds
        self._taken: list[tuple[float, float]] = []
        self.reached = False

    def note(self, effort: float | None, seconds: float) -> None:
        self._taken.append((effort or 1, seconds))

    def admits(self, effort: float | None) -> bool:
        if self._end is not None and self._taken:
            alike = [seconds for spent, seconds in self._taken if spent == (effort or 1)]
            most, seconds = max(self._taken)
            expected = max(alike[-3:], default=seconds * max((effort or 1) / most, 1))
            self.reached = time.monotonic() + expected > self._end
        return not self.reached

    def hints(self, jobs: int) -> Plain:
        if self._end is None or not self._taken:
            return {}
        usual = statistics.fmean(seconds for _, seconds in self._taken[-5:])
        return {"left": max(int(jobs * (self._end - time.monotonic()) / usual), 1)}


def measurements(
    study: Study, subject: Subject, deadline: Deadline, *, jobs: int = 1, stop_early: bool = True
) -> Iterator[Measured]:
    """Measure until the search is over, with up to `jobs` commands running at once."""
    seeker, waiting = cast(Seeker, study.learner), study.pending()
    flying: dict[Future[Any], tuple[Ticket, float]] = {}

    def wants_more() -> bool:
        is_over = seeker.done if stop_early or seeker.result().exact else seeker.spent
        return not is_over and _has_room(seeker, [ticket for ticket, _ in flying.values()])

    def next_ticket() -> Ticket:
        if not waiting:
            waiting.append(study.ask(**subject.costs(), **deadline.hints(jobs)))
        return waiting[0]

    def is_repeat(ticket: Ticket) -> bool:
        others = [*study.history(), *(other for other, _ in flying.values())]
        return ticket.value in [other.value for other in others]

    # The runner closes first: the pool would otherwise wait for the commands to end themselves.
    with ThreadPoolExecutor(jobs) as pool, closing(Runner(subject.environment)) as runner:
        while True:
            while len(flying) < jobs and not deadline.reached and wants_more():
                setting, effort = _parts(ticket := next_ticket())
                if flying and seeker.result().exact and is_repeat(ticket):
                    study.withdraw(waiting.pop(0).id)  # All that is worth trying is running.
                    break
                if deadline.admits(effort):
                    future = pool.submit(subject.measure, runner, setting, effort)
                    flying[future] = waiting.pop(0), time.monotonic()
            if not flying:
                break
            # Ctrl-C may reach another thread, and is then acted on only when this one wakes.
            while not (done := wait(flying, 0.2, FIRST_COMPLETED).done):
                pass
            finished = done.pop()
            ticket, started = flying.pop(finished)
            setting, effort = _parts(ticket)
            outcome = finished.result()
            if study.counts().told != seeker.tries_used:  # No lock reaches another machine.
                raise ConflictError(f"another process is measuring for study {study.name!r}")
            deadline.note(effort, time.monotonic() - started)
            with study.batch():  # However dialin ends, a pending ticket shows that more was due.
                study.tell(ticket.id, outcome)
                seeker.tell(ticket.value, outcome)  # A new copy would be fitted from the start.
                if wants_more():
                    next_ticket()
            yield Measured(setting, effort, outcome, seeker)
    for ticket in waiting:
        study.withdraw(ticket.id)


def _has_room(seeker: Seeker, flying: list[Ticket]) -> bool:
    """Tries that are running count against the tries and the budget already."""
    settings = seeker.settings()
    if "budget" in settings:
        promised = (seeker.effort_used or 0) + sum(_parts(ticket)[1] or 0 for ticket in flying)
        if flying and promised + settings["effort"][0] > settings["budget"]:
            return False
    return seeker.tries_used + len(flying) < seeker.tries


def _parts(ticket: Ticket) -> tuple[Any, float | None]:
    value = ticket.value
    return (value["setting"], value["effort"]) if isinstance(value, dict) else (value, None)
