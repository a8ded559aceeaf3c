"""Many runs of one automaton in one environment, in a compiled loop."""

from collections.abc import Sequence

from dialin.automata import loops
from dialin.automata.automaton import Automaton
from dialin.automata.environments import Environment
from dialin.automata.seeds import streams_of
from dialin.automata.states import learnt_arrays
from dialin.compiled import bind
from dialin.errors import refusal
from dialin.ground.arrays import Bools


class Replications:
    """Row r runs as the automaton built with `seeds[r]` would, in `environment.start(seeds[r])`."""

    def __init__(
        self, automaton: Automaton, environment: Environment, seeds: Sequence[int]
    ) -> None:
        check_payouts(environment)
        self.state = automaton.start(len(seeds), environment.options)
        self.world = environment.world(seeds)
        self.steps = 0
        self._automaton, self._options = automaton, environment.options
        self._streams = streams_of(seeds, "automaton")
        self._advance = bind(loops.advance, self.state, self._streams, self.world, 0, 0)

    def run_to(self, step: int) -> None:
        self._advance(self.state, self._streams, self.world, self.steps, step)
        self.steps = step

    def keep(self, rows: Bools) -> None:
        """Go on with some of the runs only. None of them changes, as each has its own streams."""
        learnt = learnt_arrays(self.state)
        self.state = self._automaton.start(int(rows.sum()), self._options)
        for kept, whole in zip(learnt_arrays(self.state), learnt, strict=True):
            kept[...] = whole.reshape(len(rows), -1)[rows].reshape(kept.shape)
        own = {name: getattr(self.world, name)[rows] for name in ("situation", "totals", "streams")}
        self.world, self._streams = self.world._replace(**own), self._streams[rows]


def check_payouts(environment: Environment) -> None:
    span = float(environment.payouts.min()), float(environment.payouts.max())
    if span[0] < 0 or span[1] > 1:
        raise refusal("the range of payouts for an automaton", span, "within 0 to 1")
