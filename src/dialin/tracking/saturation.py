"""Saturation: the setting past which the knob does no more, as when a bid wins all there is.

A plant with no such end blames the disturbance for all that a push fails to bring. If that comes
round in each cycle, the cycle learnt grows with the push, and the push with the cycle.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dialin.contract import Plain
from dialin.cycles.short_term import BREAK, ERROR, SPREAD, TAIL
from dialin.ground.arrays import Bools, Floats, Ints
from dialin.tracking.decomposition import Decomposition
from dialin.tracking.hindsight import explain, likelihoods, usable_steps
from dialin.tracking.history import OUTCOMES, TARGETS
from dialin.tracking.moves import Moves
from dialin.tracking.plant import Plant
from dialin.validate import finite, whole

_ROWS, _RIVAL_ROWS = 400, 100  # Those that an end must explain, and another delay.
_FEWEST_MISSES, _MOST_MISSES = 3, 24  # Between reviews.
_FOUND, _UNEXPECTED = 8.0, 30.0  # The log odds that an end needs, if it has cost misses or not.
_ROUTINE = 8  # Under a limit a surplus misses nothing, so one step in so many counts as a miss.
_BREAK = 3.0  # What each break in the present account takes from its log odds.
_UPSET = 16  # Steps that any upset may leave badly explained.
_FOLLOWED, _DOUBTED, _IDLE = 6.0, -3.0, -4.0  # Log odds that pushes past an end have an effect.
_SHARES = np.array([1.0, 0.3])  # Of the gain, with which they may.
_GRACE = 2
_FURTHER = 1.5  # How far an end moves out, as a ratio, where steps are small.
_ECHO = 8  # Steps for which a push is traced through the forecasts.
_PLACES = np.linspace(0.04, 0.97, 13)  # Quantiles of the settings, at which an end may lie.
_BULK = (0.02, 0.95)  # With no misses, these must lie twice as far past an end as short of it.
_NEARBY = np.array([-8, -4, -2, 2, 4, 8])  # And spreads from the present end.
_WITHIN = 0.01  # The least share of the settings short of an end. With none, nothing would act.
_SHORT, _BROKEN = 0.25, 0.12  # Shares of the pushes past an end that miss a band, or a limit.


class Account(NamedTuple):
    plant: Plant
    ends: list[float]
    """The settings below and above which the knob does no more."""
    row: int
    """The first that it explains."""
    futile: bool = True
    """Whether pushes past the end have failed to mend misses. If not, it only trims a surplus."""


class Saturation:
    def __init__(self, parts: Decomposition, moves: Moves) -> None:
        self._parts, self._up, self._misses = parts, moves.up, 0
        self._followed = np.zeros(len(_SHARES))
        self._grace: int | None = None  # The misses left to an end that has only trimmed a surplus.
        self._lifted: int | None = None  # The step at which an end last gave way.

    @property
    def is_in_doubt(self) -> bool:
        """Whether an end is new, or a recent push past it may have been followed."""
        return bool(self._followed.max() > _DOUBTED)

    def gives_way(self, row: int) -> bool:
        """Take in an outcome. If pushes past an end are followed, drop or move it, and say so."""
        parts, (low, high) = self._parts, self._parts.ends
        if (low, high) == parts.range:
            return False
        plant, setting = parts.plant, parts.setting_behind(row)
        at_end = not parts.knob.nearest(low) < setting < parts.knob.nearest(high)
        if self._grace and at_end and not parts.is_met(parts.reading(row)[0]):
            self._grace -= 1
            if not self._grace:
                return self._lift(row, list(parts.range))
        rows = np.arange(max(row - _ECHO, 0), row + 1)
        settings = plant.behind(parts.history.settings, rows)
        past = settings.clip(low, high) != settings
        if not past[-2:].any() or math.isnan(error := parts.trace.item(ERROR, row)):
            return False
        scale, noise = plant.form.setting, TAIL * parts.trace.item(SPREAD, row - 1) ** 2
        pushes = scale.forward(settings) - scale.forward(settings.clip(low, high))
        pushes[0] = 0.0
        # The forecast takes up whatever a push does, so its end shows as well as its start.
        push = parts.disturbance.short.whiten(plant.effects(pushes[None])[0], rows.item(0)).item(-1)
        ratios = (noise + error**2) / (noise + (error - _SHARES * push) ** 2)
        self._followed = np.maximum(self._followed + (TAIL + 1) / 2 * np.log(ratios), _IDLE)
        if self._followed.max() < _FOLLOWED:
            return False
        ends, side = [low, high], bool(settings[past][-1] > high)
        furthest = float(settings.max() if side else settings.min())
        # A faint response may be the shoulder of a soft cap, so then the end only moves out.
        further = parts.knob.nearest(2 * furthest - ends[side])
        ends[side] = further if self._followed.argmax() else self._dropped(furthest)[side]
        return self._lift(row, ends)

    def _dropped(self, acts: float) -> list[float]:
        """Return the ends to go on with, once those in use are refuted by a setting that acts.

        Steps too small for pulses could climb far past a cap unnoticed, so its end only moves out.
        """
        parts, (low, high) = self._parts, self._parts.range
        if low >= 0 and self._up < acts / 4 and parts.ends[1] < high:
            high = parts.knob.nearest(_FURTHER * max(acts, parts.ends[1]))
        return [low, high]

    def _lift(self, row: int, ends: list[float]) -> bool:
        self._parts.ends, self._followed[:], self._grace = ends, 0.0, None
        self.forget(row)
        return True

    def forget(self, row: int) -> None:
        """Let no outcome up to a row speak for an end."""
        self._lifted = self._parts.history.origin + row

    def review(self, row: int, rivals: Callable[[], list[Plant]]) -> Account | None:
        """Take in an outcome. As misses add up, return any end or rival that explains them."""
        parts, table = self._parts, self._parts.history.table
        met = parts.goal.is_met(table.item(TARGETS, row), table.item(OUTCOMES, row))
        self._misses += not met or (parts.goal.limit is not None and row % _ROUTINE == 0)
        if self._misses < min(_FEWEST_MISSES + row // 30, _MOST_MISSES):
            return None
        self._misses = 0
        upset = parts.since or tuple(parts.ends) != parts.range
        if upset and (rival := _find_rival(parts, rivals(), self._dropped(parts.ends[1]))):
            self.forget(rival.row)
            return rival
        return self.find(parts.plant, missing=not parts.goal.limit)

    def find(self, plant: Plant, *, missing: bool = False) -> Account | None:
        """Return the end that best explains the recent outcomes, if one clearly does.

        Under a limit only one on the safe side matters. If `missing`, it must account for misses.
        """
        parts, history = self._parts, self._parts.history
        parts.update(history.size)
        first = 0 if self._lifted is None else self._lifted + 1 - history.origin
        rows = np.arange(max(history.size - _ROWS, first, 0), history.size)
        for way in (1, -1) if len(rows) > _UPSET else ():
            if way * plant.gain * parts.goal.side > 0:
                continue
            if (not missing or _falls_short(parts, way, rows)) and (
                end := _find_end(parts, plant, way, rows)
            ):
                self._followed = np.maximum(self._followed, 0.0)
                self._grace = None if end.futile else _GRACE
                return end
        return None

    def dump(self) -> Plain:
        counts = [self._grace, self._lifted]
        return {"followed": self._followed.tolist(), "misses": self._misses, "counts": counts}

    def load(self, state: Plain) -> None:
        self._followed[:] = [finite("followed", odds) for odds in state["followed"]]
        self._misses = whole("misses", state["misses"])
        self._grace, self._lifted = (None if n is None else int(n) for n in state["counts"])


def _find_end(parts: Decomposition, plant: Plant, way: int, rows: Ints) -> Account | None:
    """Judge each candidate by how well the disturbance that it leaves can be forecast.

    Good control leaves outcomes that are easier to forecast than the disturbance is, which would
    favour any end. So a candidate must also beat the forecasts that were really made.
    """
    scale, least = plant.form.setting, parts.resolution / 20
    settings = way * scale.forward(plant.behind(parts.history.settings, rows))
    outcomes, steps, errors = _evidence(parts, rows, settings)
    if np.isfinite(errors).sum() < 3 * len(steps):
        return None
    other, present = (way * scale.forward(end) for end in parts.ends[::way])
    ends = _candidates(settings, min(present, settings.max()), parts.spread() / abs(plant.gain))
    effects = plant.effects(way * np.minimum(np.maximum(settings, other), ends[:, None]))
    left, gains = explain(outcomes[steps], effects[:, steps], least)
    scores = likelihoods(left, least)
    best = int(scores.sum(axis=1).argmax())

    past = (settings[steps[:2]] > ends[best]).any(axis=0)
    odds = scores[best] - scores[0]
    # A stall made no forecast. It speaks for an end only under a limit, where one is soon lifted.
    stalled = np.isnan(errors) & bool(parts.goal.limit)
    over_none = _support(odds, past)
    over_made = _support(np.where(stalled, odds, _against(left[best], errors, least)), past)
    over_made += _BREAK * parts.trace[BREAK, rows[1:]].sum()
    pushed = steps[0, past]
    if parts.goal.limit:  # A response that merely flattens still mends things further out.
        pushed = pushed[np.argsort(settings[pushed])[len(pushed) // 2 :]]
    short = _shortfalls(parts, way * plant.gain, rows[pushed])
    often = _BROKEN if parts.goal.limit else _SHORT
    futile, (near, far) = bool(short.sum() > often * len(short)), np.quantile(settings, _BULK)
    if not (futile or (parts.goal.limit and far - ends[best] > 2 * (ends[best] - near))):
        return None
    if min(over_none, over_made) < (_FOUND if futile else _UNEXPECTED):
        return None
    found = list(parts.ends)
    found[way > 0] = parts.knob.nearest(scale.back(way * ends.item(best)))
    return Account(plant._replace(gain=plant.gain * gains.item(best)), found, rows.item(0), futile)


def _find_rival(parts: Decomposition, rivals: list[Plant], dropped: list[float]) -> Account | None:
    """Return a plant that clearly does better, as an upset may have left a wrong one.

    Ends that were found under another delay mean nothing, and the plant may do better without.
    """
    history, least = parts.history, parts.resolution / 20
    parts.update(history.size)
    rows = np.arange(max(history.size - _RIVAL_ROWS, 0), history.size)
    settings = parts.plant.form.setting.forward(history.settings[: history.size])
    outcomes, steps, errors = _evidence(parts, rows, settings[rows])
    if np.isfinite(errors).sum() < 3 * len(steps):
        return None
    same = [plant.delay == parts.plant.delay for plant in rivals] + [False]
    rivals = [*rivals, parts.plant]
    effects = [
        plant.effects(plant.behind(parts.settings if ended else settings, rows)[None])
        for plant, ended in zip(rivals, same, strict=True)
    ]
    left, gains = explain(outcomes[steps], np.vstack(effects)[:, steps], least)
    scores, every = likelihoods(left, least), np.ones(len(errors), bool)
    best = int(scores.sum(axis=1).argmax())
    odds = scores[best] - scores[0], _against(left[best], errors, least)
    if min(_support(each, every) for each in odds) < _FOUND:
        return None
    plant = rivals[best]._replace(gain=parts.plant.gain * gains.item(best))
    return Account(plant, list(parts.ends) if same[best] else dropped, rows.item(0))


def _evidence(parts: Decomposition, rows: Ints, settings: Floats) -> tuple[Floats, Ints, Floats]:
    """Return some rows' outcomes, the steps that can be used, and the errors really made there."""
    outcomes = parts.outcomes[rows]
    # A stall may be what an end looks like, unless its reading is frozen.
    same = np.diff(outcomes) == 0
    frozen = np.append(same, False) | np.append(False, same)
    outcomes[frozen] += parts.left_out[rows[frozen]]
    steps = usable_steps(outcomes, settings)
    return outcomes, steps, parts.trace[ERROR, rows[steps[0]]]


def _against(own: Floats, errors: Floats, least: float) -> Floats:
    """Return each outcome's log odds for an account, against any forecast that was really made."""
    made, odds = ~np.isnan(errors), np.zeros(len(errors))
    odds[made] = np.subtract(*likelihoods(np.array([own[made], errors[made]]), least))
    return odds


def _candidates(settings: Floats, present: float, spread: float) -> Floats:
    """Return the present end, and then its rivals."""
    ends = np.append(present + _NEARBY * spread, np.quantile(settings, _PLACES, method="lower"))
    return np.append(present, ends[(settings < ends[:, None]).mean(axis=1) > _WITHIN])


def _support(odds: Floats, past: Bools) -> float:
    """Add up the log odds for an end, but for their best stretch, as any upset gives one.

    Only the outcomes `past` it can speak for it, as it may mend the others' fit by chance.
    """
    stretch = np.convolve(odds * past, np.ones(_UPSET)).max()
    return float(odds[past].sum() + min(odds[~past].sum(), 0.0) - max(stretch, 0.0))


def _falls_short(parts: Decomposition, way: int, rows: Ints) -> bool:
    """Whether the settings that went furthest often fell short. It spares most searches."""
    settings = way * parts.plant.behind(parts.history.settings, rows)
    rows = rows[np.argsort(settings)[-len(rows) // 3 :]]
    short = _shortfalls(parts, way * parts.plant.gain, rows).sum()
    return bool(short > max(_FEWEST_MISSES, len(rows) / 7))


def _shortfalls(parts: Decomposition, push: float, rows: Ints) -> Bools:
    """Say which rows missed on the side that a push should mend."""
    levels, outcomes = parts.history.targets[rows], parts.history.outcomes[rows]
    met = np.array([*map(parts.goal.is_met, levels.tolist(), outcomes.tolist())], bool)
    return np.asarray(~met & (push * (levels - outcomes) > 0))
