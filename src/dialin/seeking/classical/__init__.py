"""The classical ways to find a noisy root, under the same contract as `Seeker`, for comparison."""

from dialin.seeking.classical.approximation import RobbinsMonro, RobbinsMonroJoseph, WuLogit
from dialin.seeking.classical.base import RootFinder
from dialin.seeking.classical.bayesian import ProbabilisticBisection, ThompsonPointLocation
from dialin.seeking.classical.hierarchical import HierarchicalSearch, SymmetricalHierarchicalSearch
from dialin.seeking.classical.partition import AdaptiveDarySearch

__all__ = [
    "AdaptiveDarySearch",
    "HierarchicalSearch",
    "ProbabilisticBisection",
    "RobbinsMonro",
    "RobbinsMonroJoseph",
    "RootFinder",
    "SymmetricalHierarchicalSearch",
    "ThompsonPointLocation",
    "WuLogit",
]
