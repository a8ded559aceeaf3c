"""How a two-level system converges, measured as Narendra and Viswanathan (1972) measured it."""

from dataclasses import dataclass

import numpy as np

from dialin.automata import Periodic, TwoLevel
from dialin.automata.replications import Replications
from dialin.automata.seeds import replication_seeds
from dialin.automata.two_level import CYCLES, Levels
from dialin.ground.arrays import Bools, Floats, Ints

SURE = 0.98


@dataclass(frozen=True)
class Convergence:
    steps: Ints  # where the runs were looked at
    penalties: Floats  # (looks, runs): M_1
    success_cycles: Floats  # (runs,): at the first look that found success, or infinity
    success_steps: Floats


def trace_convergence(
    system: TwoLevel, environment: Periodic, *, runs: int, steps: int, every: int, seed: int
) -> Convergence:
    """Look at the runs `every` so many steps, until all have succeeded or `steps` is reached."""
    replications = Replications(system, environment, replication_seeds(seed, runs))
    state, penalties = replications.state, []
    cycles, times = np.full((2, runs), np.inf)
    for step in range(0, steps + 1, every):
        replications.run_to(step)
        penalties.append(frozen_penalties(system, state, environment))
        new = successful(system, state, environment) & np.isinf(times)
        cycles[new], times[new] = state.cycle[new, CYCLES], step
        if np.isfinite(times).all():
            break
    return Convergence(every * np.arange(len(penalties)), np.array(penalties), cycles, times)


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
