"""Try a tracker on a recorded series, beside what one would use without it."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np

from dialin.contract import Plain
from dialin.errors import InputError, LimitError, refusal
from dialin.ground.arrays import Bools, Floats
from dialin.ground.goals import parse_band
from dialin.ground.knob import Knob
from dialin.tables import Series, read_series
from dialin.tables.table import Source
from dialin.tables.times import Times
from dialin.tracking.tracker import Tracker
from dialin.validate import finite, flag

MAX_ROWS = 1_000_000
_FEWEST_ROWS = 20
_PI_RATES = np.array(list(itertools.product((0.02, 0.1, 0.3, 0.5, 0.7, 1, 1.3), (-0.3, 0, 0.3))))
_FIXED_SETTINGS = 201


@dataclass(frozen=True)
class Plant:
    """outcome = reading + gain * setting, or reading * setting ** gain if `multiplicative`."""

    gain: float
    multiplicative: bool

    def outcome(self, reading: Any, setting: Any) -> Any:
        if self.multiplicative:
            return reading * setting**self.gain
        return reading + self.gain * setting

    def needs(self, readings: Floats, target: float) -> Floats:
        """Return what would hit the target: settings, or their logarithms if multiplicative."""
        if self.multiplicative:
            ratios = target / np.maximum(readings, readings[readings > 0].min())
            return np.asarray(np.log(ratios) / self.gain)
        return (target - readings) / self.gain

    def setting(self, need: Any) -> Any:
        return np.exp(need) if self.multiplicative else need


@dataclass(frozen=True)
class Trial:
    """A run over the rows that have a reading. `misses` leaves out the first tenth of them."""

    tracker: Tracker
    column: str
    plant: Plant
    times: Times
    settings: Floats
    outcomes: Floats
    misses: dict[str, float]
    notes: list[str]

    def summary(self) -> Plain:
        facts = {"column": self.column, "rows": len(self.times), "misses": self.misses}
        return facts | {"tracker": self.tracker.summary(), "notes": self.notes}

    def columns(self) -> dict[str, Any]:
        """Return every step, for a table or a data frame."""
        return {"time": self.times.column(), "setting": self.settings, "outcome": self.outcomes}


def try_on(
    source: Source,
    *,
    column: str | None = None,
    time: str | None = None,
    gain: float = 1.0,
    multiplicative: bool = False,
    progress: Callable[[int, int], None] | None = None,
    **arguments: Any,
) -> Trial:
    """Run a tracker on a column of readings, through a knob with a `gain` that it is not told.

    Other `arguments` go to `Tracker`. The target is the median reading unless given, the tolerance
    a quarter of the readings' standard deviation, and the range a little wider than is needed.
    """
    series = read_series(source, time=time, columns=None if column is None else [column])
    times, readings = _readings(series)
    plant = Plant(finite("gain", gain), flag("multiplicative", multiplicative))
    given = {name: value for name, value in arguments.items() if value is not None}
    tracker = Tracker(**_complete(given, plant, times, readings))
    settings = np.empty(len(readings))
    for row, at in enumerate(times.moments()):
        settings[row] = setting = tracker.ask(at)
        tracker.tell(setting, plant.outcome(readings[row], setting), at=at)
        if progress and row % 500 == 0:
            progress(row, len(readings))
    outcomes = plant.outcome(readings, settings)
    misses = _compare(tracker, plant, readings, outcomes)
    return Trial(tracker, series.names[0], plant, times, settings, outcomes, misses, series.notes())


def pi_loops(plant: Plant, needs: Floats, knob: Knob) -> Iterator[Floats]:
    """Yield each step's settings for many proportional-integral loops that know the plant."""
    settings = np.full(len(_PI_RATES), knob.nearest(plant.setting(needs[0])))
    reach, last = knob.max_step or np.inf, np.zeros(len(settings))
    integral, proportional = _PI_RATES.T
    for need in needs.tolist():
        yield settings
        value = np.log(settings) if plant.multiplicative else settings
        error = need - value
        wanted = plant.setting(value + integral * error + proportional * (error - last))
        settings = wanted.clip(settings - reach, settings + reach).clip(knob.low, knob.high)
        last = error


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
    given: Mapping[str, Any], plant: Plant, times: Times, readings: Floats
) -> dict[str, Any]:
    """Fill in the tracker's arguments that were left out."""
    target = finite("target", given.get("target", np.median(readings)))
    if plant.gain == 0:
        raise refusal("gain", plant.gain, "a number other than 0")
    if plant.multiplicative:
        least = {"target": target, "low": given.get("low", 1), "a reading": readings.max()}
        for name, value in least.items():
            if not finite(name, value) > 0:
                raise refusal(name, value, "above 0 for a multiplicative response")
    needs = plant.needs(readings, target)
    margin = 0.2 * np.ptp(needs)
    low, high = plant.setting(np.array([needs.min() - margin, needs.max() + margin]))
    usual = {"target": target, "tolerance": float(readings.std()) / 4, "low": low, "high": high}
    step = timedelta(seconds=times.spacing()) if times.dated else times.spacing()
    arguments: dict[str, Any] = usual | {"step": step} | {**given}
    # The PI loops start from the first reading's need too.
    start = Knob(arguments["low"], arguments["high"]).nearest(plant.setting(needs[0]))
    return {"start": start} | arguments


def _compare(
    tracker: Tracker, plant: Plant, readings: Floats, outcomes: Floats
) -> dict[str, float]:
    """Return the share of misses of the tracker, and of its rivals at their best in hindsight."""
    target, knob, first = tracker.settings()["target"], tracker.knob, len(readings) // 10
    tolerance = parse_band(target, tracker.settings()["tolerance"]).tolerance

    def missed(outcomes: Floats) -> Bools:
        return np.asarray(np.abs(outcomes - target) > tolerance)

    needs, scored = plant.needs(readings, target), readings[first:]
    loops = itertools.islice(pi_loops(plant, needs, knob), first, None)
    fixed = plant.setting(np.quantile(needs, np.linspace(0, 1, _FIXED_SETTINGS)))
    pi = sum(missed(plant.outcome(*step)) for step in zip(scored, loops, strict=True))
    return {
        "tracker": float(missed(outcomes[first:]).mean()),
        "pi_loop": float(np.min(pi) / len(scored)),
        "fixed": min(float(missed(plant.outcome(scored, knob.nearest(s))).mean()) for s in fixed),
    }
