"""The loop: ask a study, run the command, tell the study."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from typing import Any, NamedTuple, cast

from dialin.programs.probe import Probe
from dialin.programs.resuming import is_over
from dialin.programs.running import Run, Runner
from dialin.seeking import Seeker
from dialin.studies import ConflictError, Study, Ticket


class Measured(NamedTuple):
    """A try that has been saved, and the seeker that has learnt from it."""

    setting: float
    outcome: Any
    seeker: Seeker


def measurements(study: Study, probe: Probe, *, jobs: int, stop_early: bool) -> Iterator[Measured]:
    """Measure until the search is over, with up to `jobs` commands running at once."""
    seeker, interrupted = cast(Seeker, study.learner), study.pending()
    flying: dict[Future[Run], Ticket] = {}
    # The runner closes first: the pool would otherwise wait for the commands to end themselves.
    with ThreadPoolExecutor(jobs) as pool, closing(Runner(probe.recipe.timeout)) as runner:
        while True:
            room = 0 if is_over(seeker, stop_early) else seeker.tries - seeker.tries_used
            while len(flying) < min(jobs, room):
                ticket = interrupted.pop(0) if interrupted else study.ask()
                flying[pool.submit(runner.run, probe.arguments(ticket.value))] = ticket
            if not flying:
                break
            finished = wait(flying, return_when=FIRST_COMPLETED).done.pop()
            ticket = flying.pop(finished)
            outcome = probe.outcome(ticket.value, finished.result())
            with suppress(ConflictError):  # The same search in another terminal told it first.
                study.tell(ticket.id, outcome)
            seeker = cast(Seeker, study.learner)
            yield Measured(ticket.value, outcome, seeker)
    for ticket in interrupted:
        study.withdraw(ticket.id)
