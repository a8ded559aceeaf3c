"""How a two-level system converges, measured as Narendra and Viswanathan (1972) measured it."""

from typing import NamedTuple

import numpy as np

from dialin.automata import Periodic, TwoLevel
from dialin.automata.replications import Replications
from dialin.automata.seeds import replication_seeds
from dialin.automata.two_level import CYCLES, Levels
from dialin.ground.arrays import Bools, Floats, Ints

SURE = 0.98


class Successes(NamedTuple):
    """When each run was first found to have succeeded, or infinity."""

    cycles: Floats
    steps: Floats


def time_successes(
    system: TwoLevel, environment: Periodic, *, runs: int, steps: int, every: int, seed: int
) -> Successes:
    """Look at each run `every` so many steps, until it has succeeded or `steps` is reached."""
    replications = Replications(system, environment, replication_seeds(seed, runs))
    found, going = Successes(*np.full((2, runs), np.inf)), np.arange(runs)
    for step in range(0, steps + 1, every):
        replications.run_to(step)
        done = successful(system, replications.state, environment)
        found.cycles[going[done]] = replications.state.cycle[done, CYCLES]
        found.steps[going[done]] = step
        if done.all():
            break
        if done.any():
            replications.keep(~done)
            going = going[~done]
    return found


def trace_penalties(
    system: TwoLevel, environment: Periodic, *, runs: int, steps: Ints, seed: int
) -> Floats:
    """Return M_1 at each of the steps, with a column for each run."""
    replications, penalties = Replications(system, environment, replication_seeds(seed, runs)), []
    for step in steps.tolist():
        replications.run_to(step)
        penalties.append(frozen_penalties(system, replications.state, environment))
    return np.array(penalties)


def frozen_penalties(system: TwoLevel, state: Levels, environment: Periodic) -> Floats:
    """Return each run's M_1, averaged over the period drawn and the phase at which it starts."""
    chances = system.phase_chances(state)
    by_period = [environment.expected_penalties(chances[:, :period]) for period in state.periods]
    return np.asarray((np.column_stack(by_period) * system.period_chances(state)).sum(axis=1))


def successful(system: TwoLevel, state: Levels, environment: Periodic) -> Bools:
    """Say which runs are sure of the period or its multiples, and of each best option."""
    periods, phases = system.period_chances(state), np.arange(system.max_period)
    found = periods[:, state.periods % environment.period == 0].sum(axis=1) > SURE
    right = environment.penalties_at(phases).argmin(axis=1)
    sure = system.phase_chances(state)[:, phases, right] >= SURE
    unused = phases >= state.periods[periods.argmax(axis=1), None]
    return np.asarray(found & (sure | unused).all(axis=1))
