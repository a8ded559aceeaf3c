"""What a fit says of the rows to come, for one group and chosen values of the controls."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dialin.errors import InputError, refusal
from dialin.ground.arrays import Floats, Ints
from dialin.planning.models.fitted import LEVELS, Response

if TYPE_CHECKING:
    from dialin.planning.from_log.fit import Fit

COVERAGE = 0.8
_FEWEST_NEAR = 8


class Prediction(NamedTuple):
    """The median outcome, between the ends of an interval."""

    low: Floats
    middle: Floats
    high: Floats


def forecast_after(fit: "Fit", rows: Ints, terms: Floats, coverage: float) -> Prediction:
    """Forecast the row that follows each of `rows`, given the terms that it will have."""
    noise, groups = fit.noise, fit.log.groups[rows]
    centre = (
        fit.curve.mean(groups, terms) + noise.levels[rows] + noise.carry * noise.surprises[rows]
    )
    doubt = fit.curve.variance(groups, terms - noise.carry * fit.terms[rows])
    spread = np.sqrt(noise.spread(rows, terms) ** 2 + doubt)
    scores = np.interp([(1 - coverage) / 2, 0.5, (1 + coverage) / 2], LEVELS, noise.quantiles)
    return Prediction(*(fit.shape.outcome.back(centre + spread * score) for score in scores))


class Situation:
    """`rows` are the group's, `seen` their settings. A control not given takes its usual value."""

    def __init__(self, fit: "Fit", member: object, controls: Mapping[str, object]) -> None:
        log = fit.log
        names = [control.name for control in log.controls]
        if unknown := [name for name in controls if name not in names]:
            raise refusal("controls", unknown[0], f"among those of the fit, {names}")
        self.fit, self._group = fit, log.group_of(member)
        self.member = log.members[self._group] or None
        self.rows = np.flatnonzero(log.groups == self._group)
        self.seen = log.settings[self.rows]
        if np.ptp(self.seen) == 0:
            raise InputError(f"the log has only one {log.columns['setting']} for {self.member}")
        self._controls = [each.choose(controls.get(each.name), self.rows) for each in log.controls]

    @property
    def control_values(self) -> dict[str, str | float]:
        pairs = zip(self.fit.log.controls, self._controls, strict=True)
        return {control.name: control.spell(value) for control, value in pairs}

    def predict(self, settings: Floats, coverage: float = COVERAGE) -> Prediction:
        last = np.full(len(settings), self.rows[-1])
        return forecast_after(self.fit, last, self._terms(settings), coverage)

    def misses(self, settings: Floats, target: float, tolerance: float) -> Floats:
        """Return the typical outcome's distance from the target, over the noise and tolerance."""
        low, middle, high = self.predict(settings)
        return np.asarray((middle - target) / np.hypot((high - low) / 2, tolerance))

    def bias_near(self, setting: float) -> float:
        """Return how far the nearest rows lie above their forecasts, or 0 if noise could do it."""
        count, noise = max(_FEWEST_NEAR, len(self.rows) // 20), self.fit.noise
        if len(self.rows) < 3 * count:
            return 0.0
        every = noise.surprises[self.rows[1:]] - noise.carry * noise.surprises[self.rows[:-1]]
        misses = every[np.argpartition(np.abs(self.seen[1:] - setting), count)[:count]]
        # A few rows may agree by luck, so the spread of all counts too.
        luck = max(6 * misses.std(ddof=1), 4 * every.std()) / np.sqrt(count)
        if abs(misses.mean()) <= max(luck, misses.std(ddof=1)):
            return 0.0
        centre, back = self._centres(np.array([setting])), self.fit.shape.outcome.back
        return float((back(centre + misses.mean()) - back(centre))[0])

    def outcome_now(self, setting: float) -> float:
        """Return the last outcome, as it would have been at this setting and these controls."""
        scaled = self._centres(np.array([setting])) + self.fit.noise.surprises[self.rows[-1]]
        return float(self.fit.shape.outcome.back(scaled)[0])

    def response(self, settings: Floats, *, whole: bool) -> Response:
        noise, terms = self.fit.noise, self._terms(settings)
        variances, directions = np.linalg.eigh(self.fit.curve.covariances[self._group])
        return Response(
            centres=self._centres(settings),
            spreads=noise.spread(self.rows[-1:], terms),
            doubts=terms @ directions * np.sqrt(np.abs(variances)),
            carry=noise.carry,
            quantiles=noise.quantiles,
            shift=scale.shift if (scale := self.fit.shape.outcome).log else None,
            whole=whole,
        )

    def _centres(self, settings: Floats) -> Floats:
        means = self.fit.curve.mean(np.array([self._group]), self._terms(settings))
        return np.asarray(means + self.fit.noise.levels[self.rows[-1]])

    def _terms(self, settings: Floats) -> Floats:
        columns = [np.full(len(settings), value) for value in self._controls]
        return self.fit.curve.terms.at(np.full(len(settings), self._group), settings, columns)
