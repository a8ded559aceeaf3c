"""At which setting is a response highest or lowest, and where does it level off?"""

from dialin.seeking.peaks.belief import Objective
from dialin.seeking.peaks.goal import PeakGoal

__all__ = ["Objective", "PeakGoal"]
