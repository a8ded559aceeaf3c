"""What a tracker says about the present and the steps to come."""

from datetime import datetime
from enum import StrEnum
from typing import NamedTuple


class Status(StrEnum):
    LEARNING = "learning"
    """The response is not known yet, so the settings are probes."""
    TRACKING = "tracking"
    """The setting is expected to meet the goal, and recent outcomes did."""
    OFF_TARGET = "off target"
    """The setting is the best known, but too many recent outcomes missed."""
    HELD_BACK = "held back"
    """The goal is within the range, but the largest step, the cost or rounding keeps it away."""
    OUT_OF_REACH = "out of reach"
    """Even the end of the range is expected to miss."""
    NOT_RESPONDING = "not responding"
    """Outcomes have stopped following the setting, so it keeps to its usual course."""
    STALE = "stale"
    """No outcome has come for ten steps or more."""


class Forecast(NamedTuple):
    """One coming step: the setting planned, the outcome expected, and its chance of the goal.

    With a delay, the outcome comes from an earlier step's setting.
    """

    at: float | datetime
    target: float
    setting: float
    outcome: float
    chance: float


class Step(NamedTuple):
    """One measured step. Under a limit, that is the `target`, and there is no `tolerance`."""

    at: float | datetime
    target: float
    tolerance: float | None
    setting: float
    outcome: float
    in_band: bool
