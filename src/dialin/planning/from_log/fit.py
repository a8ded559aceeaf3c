"""A response fitted to a log, and how well it foretold the rows that it had not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from dialin.errors import InputError
from dialin.ground.arrays import Bools, Floats
from dialin.planning.from_log.curve import (
    Shape,
    best_shape,
    fit_curve,
    require_variation,
)
from dialin.planning.from_log.log import MIN_ROWS, Log, near_seen, read_log
from dialin.planning.from_log.noise import fit_noise
from dialin.planning.from_log.regression import group_means
from dialin.planning.from_log.situation import COVERAGE, Prediction, Situation, forecast_after
from dialin.planning.models.grids import as_numbers
from dialin.validate import fraction

if TYPE_CHECKING:
    from dialin.tables import Source

HELD_OUT = 0.25
_REFITS = 5
_FEWEST_OUTCOMES = 4


@dataclass(frozen=True)
class HoldOut:
    """How each of the later rows was forecast, one step ahead, from earlier rows alone.

    `coverage` is the share inside their 80% intervals. `error` is the median distance from the
    forecast to the outcome, and `blind_error` that of a forecast that ignores the setting.
    """

    rows: int
    coverage: float
    error: float
    blind_error: float

    @property
    def verdict(self) -> str:
        """Call the intervals too narrow or too wide only if luck is an unlikely cause."""
        from scipy.special import bdtr, bdtrc

        inside = round(self.coverage * self.rows)
        if self.coverage < COVERAGE - 0.05 and bdtr(inside, self.rows, COVERAGE) < 0.025:
            return "too narrow"
        if self.coverage > COVERAGE + 0.05 and bdtrc(inside - 1, self.rows, COVERAGE) < 0.025:
            return "too wide"
        return "sound" if self.rows >= 20 else "untested"


class Fit:
    """The outcome to expect next at any setting near those in a log. `fit_log` makes one."""

    def __init__(self, log: Log, known: Bools, shape: Shape) -> None:
        self.log, self.shape = log, shape
        self.curve, self.terms = fit_curve(log, known, shape)
        scaled = shape.outcome.forward(log.outcomes)
        residuals = scaled - self.curve.mean(log.groups, self.terms)
        self.noise = fit_noise(log, known, residuals, self.terms, floor=1e-6 * scaled.std())

    def predict(
        self,
        settings: ArrayLike,
        *,
        member: object = None,
        controls: Mapping[str, object] | None = None,
        coverage: float = COVERAGE,
    ) -> Prediction:
        """Forecast the row that follows the last one of a `member` of the group column."""
        situation = Situation(self, member, controls or {})
        wanted = as_numbers("settings", settings).ravel()
        for setting in wanted.tolist():
            near_seen("settings", setting, situation.seen)
        return situation.predict(wanted, fraction("coverage", coverage))

    @cached_property
    def hold_out(self) -> HoldOut | None:
        """The check on the log's last quarter, in stretches that each follow a fit of their own."""
        log = self.log
        cuts = np.quantile(log.times, np.linspace(1 - HELD_OUT, 1, _REFITS + 1), method="lower")
        shape = best_shape(log, log.times <= cuts[0])
        stretches = [_test(log, shape, *ends) for ends in pairwise(np.unique(cuts))]
        outcomes, low, middle, high, blind = np.hstack([np.empty((5, 0)), *stretches])
        if not len(outcomes):
            return None
        errors = (float(np.median(np.abs(outcomes - guess))) for guess in (middle, blind))
        return HoldOut(
            len(outcomes), float(np.mean((low <= outcomes) & (outcomes <= high))), *errors
        )


def _test(log: Log, shape: Shape, after: float, until: float) -> Floats:
    """Return a stretch's outcomes, their forecasts, and forecasts that ignore the setting."""
    log = log.take(np.flatnonzero(log.times <= until))
    known = log.times <= after
    rows = np.flatnonzero(~known & known[log.starts][log.groups])
    if known.sum() < MIN_ROWS // 2:
        return np.empty((5, 0))
    earlier = Fit(log, known, shape)
    forecast = forecast_after(earlier, rows - 1, earlier.terms[rows], COVERAGE)
    typical = shape.outcome.back(group_means(log, known, shape.outcome.forward(log.outcomes)))
    return np.array([log.outcomes[rows], *forecast, typical[log.groups[rows]]])


def fit_log(
    source: "Source",
    *,
    setting: str,
    outcome: str,
    group: str | None = None,
    controls: Sequence[str] = (),
    time: str | None = None,
) -> Fit:
    """Fit how the column `outcome` responds to the column `setting`.

    Args:
        source: A file, a data frame or a dict of columns.
        group: A column, such as the store, whose members each have a curve of their own.
        controls: Columns that also move the outcome, such as a promotion.
        time: The column that orders the rows, if it is not found by its name or content.
    """
    names = [controls] if isinstance(controls, str) else list(controls)
    log = read_log(source, setting, outcome, group, names, time)
    if len(np.unique(log.outcomes)) < _FEWEST_OUTCOMES:
        raise InputError(
            f"{outcome!r} takes under {_FEWEST_OUTCOMES} different values, too few for a curve; "
            "for passes and failures, use seek"
        )
    everything = np.ones(len(log.times), bool)
    require_variation(log, everything)
    return Fit(log, everything, best_shape(log, everything))
