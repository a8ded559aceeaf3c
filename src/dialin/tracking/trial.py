"""Try a tracker on a recorded series, beside what one would use without it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np

from dialin.contract import Plain
from dialin.errors import InputError, LimitError, refusal
from dialin.ground.arrays import Floats
from dialin.ground.goals import parse_limits
from dialin.ground.knob import Knob
from dialin.ground.quantities import check_quantity
from dialin.tables import Series, Source, Times, read_series
from dialin.tracking.outlook import Step
from dialin.tracking.plant import MAX_DELAY
from dialin.tracking.rivals import SimulatedPlant, pi_loops, run_rules, usual_rules
from dialin.tracking.tracker import Tracker
from dialin.validate import between, finite, flag, whole

MAX_ROWS = 1_000_000
_FEWEST_ROWS = 20
_FIXED_SETTINGS = 201
_HEADROOMS = np.geomspace(0.02, 3, 24)  # Under a limit, in the readings' standard deviations.


@dataclass(frozen=True)
class Trial:
    """A run over the rows that have a reading. The scores leave out the first tenth of them."""

    tracker: Tracker
    column: str
    plant: SimulatedPlant
    times: Times
    settings: Floats
    outcomes: Floats
    misses: dict[str, float]
    mean_settings: dict[str, float]
    notes: list[str]

    def rank(self, name: str) -> tuple[float, float]:
        """Order the controllers, the best first."""
        return _rank(self.tracker, self.plant, self.misses[name], self.mean_settings[name])

    def steps(self) -> list[Step]:
        goal = self.tracker.goals[0]
        level = goal.given.level
        columns = zip(
            self.times.moments(), self.settings.tolist(), self.outcomes.tolist(), strict=True
        )
        return [
            Step(at, level, goal.tolerance(level), setting, outcome, goal.is_met(level, outcome))
            for at, setting, outcome in columns
        ]

    def summary(self) -> Plain:
        scores = {"misses": self.misses, "mean_settings": self.mean_settings}
        facts = {"column": self.column, "rows": len(self.times), **scores}
        return facts | {"tracker": self.tracker.summary(), "notes": self.notes}

    def columns(self) -> dict[str, Any]:
        """Return every step, for a table or a data frame."""
        return {"time": self.times.column(), "setting": self.settings, "outcome": self.outcomes}


def try_on(
    source: Source,
    *,
    column: str | None = None,
    time: str | None = None,
    label: str | None = None,
    value: str | None = None,
    gain: float = 1.0,
    multiplicative: bool = False,
    delay: int = 0,
    inertia: float = 0.0,
    progress: Callable[[int, int], None] | None = None,
    **arguments: Any,
) -> Trial:
    """Run a tracker on a column of readings, through a knob of which it is told nothing.

    Other `arguments` go to `Tracker`. The target is the median reading unless given, the tolerance
    a quarter of the readings' standard deviation, and the range a little wider than is needed.
    """
    columns = None if column is None else [column]
    series = read_series(source, time=time, columns=columns, label=label, value=value)
    times, readings = _readings(series)
    plant = SimulatedPlant(
        finite("gain", gain),
        flag("multiplicative", multiplicative),
        whole("delay", delay, 0, MAX_DELAY),
        between("inertia", inertia, 0, 0.99),
    )
    given = {name: value for name, value in arguments.items() if value is not None}
    tracker = Tracker(**_complete(given, plant, times, readings))
    settings, outcomes = np.empty((2, len(readings)))
    step = plant.start(tracker.settings()["start"])
    for row, at in enumerate(times.moments()):
        settings[row] = setting = tracker.ask(at)
        outcomes[row] = outcome = float(step(readings.item(row), setting))
        tracker.tell(setting, outcome, at=at)
        if progress and row % 500 == 0:
            progress(row, len(readings))
    scores = _compare(tracker, plant, readings, settings, outcomes)
    misses, means = (
        {name: float(score[part]) for name, score in scores.items()} for part in (0, 1)
    )
    return Trial(
        tracker, series.names[0], plant, times, settings, outcomes, misses, means, series.notes()
    )


def _readings(series: Series) -> tuple[Times, Floats]:
    if len(series.names) > 1:
        raise InputError(f"column must name one of the series: {', '.join(series.names[:30])}")
    rows = np.flatnonzero(~np.isnan(series.values[:, 0]))
    if len(rows) > MAX_ROWS:
        raise LimitError(f"the series must have at most {MAX_ROWS:,} readings; got {len(rows):,}")
    readings = series.values[rows, 0]
    if len(rows) < _FEWEST_ROWS or not np.ptp(readings):
        raise InputError(
            f"{series.names[0]!r} must have at least {_FEWEST_ROWS} readings that vary"
        )
    return series.times.take(rows), readings


def _complete(
    given: Mapping[str, Any], plant: SimulatedPlant, times: Times, readings: Floats
) -> dict[str, Any]:
    """Fill in the tracker's arguments that were left out."""
    usual: dict[str, Any] = {}
    if "total" in given or ("limits" in given and len(parse_limits(given["limits"])) > 1):
        raise InputError("a trial takes a target or one limit")
    if "limits" in given:
        level = parse_limits(given["limits"])[0].level
    else:
        tolerance = float(readings.std()) / 4
        places = 2 - math.floor(math.log10(tolerance or 1))  # The tolerance keeps three digits.
        usual = {
            "target": round(float(np.median(readings)), places),
            "tolerance": round(tolerance, places),
        }
        target = check_quantity("target", given.get("target", usual["target"]))
        level = target.to(target.unit)
    if plant.gain == 0:
        raise refusal("gain", plant.gain, "a number other than 0")
    if plant.multiplicative:
        least = {"target": level, "low": given.get("low", 1), "a reading": readings.max()}
        for name, value in least.items():
            if not finite(name, value) > 0:
                raise refusal(name, value, "above 0 for a multiplicative response")
    needs = plant.needs(readings, level)
    margin = 0.2 * np.ptp(needs)
    low, high = plant.unscaled(np.array([needs.min() - margin, needs.max() + margin])).tolist()
    if given.get("integer"):
        low, high = (
            max(math.floor(low), 1 if plant.multiplicative else -math.inf),
            math.ceil(high) + 1,
        )
    step = timedelta(seconds=times.spacing()) if times.dated else times.spacing()
    arguments: dict[str, Any] = usual | {"low": low, "high": high, "step": step} | {**given}
    knob = Knob(arguments["low"], arguments["high"], arguments.get("integer", False))
    return {"start": knob.nearest(float(plant.unscaled(needs[0])))} | arguments


def _compare(
    tracker: Tracker, plant: SimulatedPlant, readings: Floats, settings: Floats, outcomes: Floats
) -> dict[str, tuple[float, float]]:
    """Return the misses and mean setting of the tracker, and of its rivals at their best."""
    goal, knob, first = tracker.goals[0], tracker.knob, len(readings) // 10
    level = goal.given.level
    low, high = edges = goal.edges(level)
    needs, aims = plant.needs(readings, level), np.array([level])
    if goal.limit:
        room = _HEADROOMS * abs(plant.gain) * needs.std() * (-1 if goal.limit.at_most else 1)
        aims = plant.unscaled(plant.scaled(level) + room)
    fixed = plant.unscaled(np.quantile(needs, np.linspace(0, 1, _FIXED_SETTINGS)))
    rules = {"pi_loop": pi_loops(plant, aims)}
    if plant.multiplicative:
        rules["usual_rule"] = usual_rules(plant, aims, knob.integer)
    rules["fixed"] = (lambda *_: fixed, len(fixed))
    missed = (outcomes < low) | (outcomes > high)
    scores = {"tracker": (missed[first:].mean(), settings[first:].mean())}
    for name, (rule, count) in rules.items():
        tunings = run_rules(
            rule, count, plant, tracker.moves, tracker.settings()["start"], readings, edges
        )
        scores[name] = min(
            zip(*tunings, strict=True), key=lambda score: _rank(tracker, plant, *score)
        )
    return scores


def _rank(
    tracker: Tracker, plant: SimulatedPlant, misses: float, mean: float
) -> tuple[float, float]:
    """Prefer fewer misses; under a limit, the leanest setting among those with few enough."""
    if not (limit := tracker.goals[0].limit):
        return misses, 0.0
    excess = max(misses - 1 + tracker.settings()["confidence"], 0.0)
    return excess, mean if limit.at_most == (plant.gain < 0) else -mean
