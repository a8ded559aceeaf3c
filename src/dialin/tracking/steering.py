"""From the model's forecast to a setting and a status."""

from dataclasses import dataclass

import numpy as np

from dialin.ground.arrays import Floats
from dialin.ground.knob import Knob
from dialin.tracking.forms import band
from dialin.tracking.lookahead import Goals, best_move, horizon
from dialin.tracking.model import Model
from dialin.tracking.outlook import Status
from dialin.tracking.target import Target


@dataclass(frozen=True)
class Steering:
    knob: Knob
    move_cost: float
    target: Target

    @property
    def looks_ahead(self) -> bool:
        return self.knob.max_step is not None or self.move_cost > 0

    def aim(self, model: Model, previous: float | None) -> tuple[float, Status]:
        """Return the best setting for the latest step, before any probe, and how it stands."""
        response, target = model.leader, self.target.at(model.now)
        middle, half = band(response.form.outcome, target, self.target.tolerance(target))
        scale, room = response.form.setting, half / abs(response.gain)
        ideal = (middle - model.forecast(0, 1).item(0)) / response.gain
        setting = wanted = min(max(scale.back(ideal), self.knob.low), self.knob.high)
        if self.looks_ahead and previous is not None:
            setting = self.path(model, 0, 1, previous)[0]
        elif self.knob.integer:
            setting = self.knob.nearest(wanted)
        if abs(scale.forward(setting) - ideal) <= room:
            return setting, Status.TRACKING
        reachable = abs(scale.forward(wanted) - ideal) <= room
        return setting, Status.HELD_BACK if reachable else Status.OUT_OF_REACH

    def path(self, model: Model, ahead: int, steps: int, previous: float) -> list[float]:
        """Return the settings for `steps` steps, from `ahead` past the latest."""
        scale = model.leader.form.setting
        if not self.looks_ahead:
            ideals = self._goals(model, ahead, steps).ideals
            return [self.knob.nearest(setting) for setting in scale.back(ideals).tolist()]
        reach, path = horizon(self.knob), [previous]
        series = self._goals(model, ahead, steps + reach - 1)
        for step in range(steps):
            goals = Goals(*(values[step : step + reach] for values in series))
            wanted = best_move(self.knob, self.move_cost, scale, goals, path[-1])
            path.append(self.knob.nearest(wanted, path[-1]))
        return path[1:]

    def _goals(self, model: Model, ahead: int, steps: int) -> Goals:
        gain, scale = model.leader.gain, model.leader.form.outcome
        bands = self.target.bands(model.now + ahead, steps)
        scaled = {each: band(scale, *each) for each in set(bands)}
        middles, halves = np.array([scaled[each] for each in bands]).T
        ideals = (middles - model.forecast(ahead, steps)) / gain
        return Goals(ideals, halves / abs(gain), self._spreads(model, ahead, steps) / abs(gain))

    def _spreads(self, model: Model, ahead: int, steps: int) -> Floats:
        """Return the spread of the error at each step, which grows from the last outcome on."""
        row, measured = model.history.size - 1, model.history.measured()
        blind = max(row + ahead - 1 - (measured[-1] if len(measured) else 0), 0)
        return model.leader.spread(row + ahead) * model.leader.growth(blind + steps)[blind:]
