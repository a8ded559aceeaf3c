"""Finite Markov decision processes, dense or sparse, solved with a certified error bound."""

from dialin.mdp.environments import from_gymnasium
from dialin.mdp.forms import from_toolbox
from dialin.mdp.solver import METHODS, Solution, solve
from dialin.mdp.stopping import ConvergenceError, iteration_bound

__all__ = [
    "METHODS",
    "ConvergenceError",
    "Solution",
    "from_gymnasium",
    "from_toolbox",
    "iteration_bound",
    "solve",
]
