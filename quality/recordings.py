"""Real series that ship with the project."""

from functools import cache
from pathlib import Path

import numpy as np


@cache
def footfall():
    """Return sixteen weeks of hourly pedestrians at three sensors, from a Monday midnight."""
    path = Path(__file__).parents[1] / "examples" / "footfall.csv"
    return np.loadtxt(path, delimiter=",", skiprows=1, usecols=(1, 2, 3))
