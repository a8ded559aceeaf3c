"""Level, drift and cycles, learnt from noisy values: the model behind `Chooser` and `Tracker`."""

from dialin.cycles.claims import Cycle
from dialin.cycles.seasonal import SeasonalModel

__all__ = ["Cycle", "SeasonalModel"]
