"""At which value does a number or a pass rate step?"""

from dialin.seeking.changes.goal import ChangeGoal

__all__ = ["ChangeGoal"]
