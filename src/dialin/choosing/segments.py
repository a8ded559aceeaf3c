"""How segments differ from the pooled answer: a model of random effects.

    reward - seasonal forecast = effect of the whole combination + noise + sum over the context's
        fields of the effects of its value: always, in these four hours, in this hour, and on
        workdays or at weekends

Each effect has a part that all options share and one for each option. Most are normal about zero,
with a variance that is learnt for their kind, so that segments borrow from one another, and a field
that does not matter costs little. A few *depart*, and are far wider: however alike the others are,
an option stays in doubt where it was not tried, or not lately. The evidence is the mean residual by
segment, option and cell of time. It is fitted now and then by backfitting, and in between each
reward moves its own effects.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from dialin.choosing.contexts import MAX_FIELDS, Contexts, Key
from dialin.compiled import inner_rule, rule
from dialin.contract import Plain, pack, unpack_into
from dialin.cycles import SeasonalModel
from dialin.cycles.filtering import MEAN, REACH, VARIANCE, WEIGHT
from dialin.cycles.record import ENTRY, Entries, pool
from dialin.errors import refusal
from dialin.ground.arrays import Floats, Ints
from dialin.ground.clock import DAY, HOUR, WEEK
from dialin.validate import finite, whole

UNDATED = 48  # The cell of time after the hours of workdays and of weekends.
_CELLS = UNDATED + 1
_GRAINS = np.array(
    [(0, 1 + cell // 24, 3 + cell % 24 // 4, 9 + cell % 24) for cell in range(UNDATED)]
    + [(0, -1, -1, -1)]
)
"""By cell, which of a value's effects apply."""
_OFFSETS = np.column_stack([np.tile(_GRAINS, MAX_FIELDS), _GRAINS[:, 0]])
"""The same by cell and kind: the grains of each field, and then the combination."""
_KINDS = _OFFSETS.shape[1]
_SHARES = np.array([0.25, 0.005, 0.015, 0.005] * MAX_FIELDS + [0.03])  # Of an effect squared.
_DEPARTURES = np.array([0.08, 0.04, 0.04, 0.02] * MAX_FIELDS + [0.04])  # The share that depart,
_PRIOR_EFFECTS = 10  # and how many effects that expectation is worth.
_CHANGES = 0.02  # The chance that a value departs anew, while the entries grow by e.
_CHANGE_REACH = 0.3  # Doubt of that comes back, so settling it pays for only part of the future.
_LATELY = 1.3  # That doubt waits for this much growth, since one look may be a whole batch.
_WIDER = 9.0  # A departure's variance, over the square of the differences that are known.
_USUAL_REACH = 0.14  # The share of later decisions on which a usual effect is taken to bear.
_GROWTH, _MOST_ROWS, _SWEEPS = 0.2, 200_000, 6
_CHANGED = 4.5  # Deviations between a row's old and new means, past which the old is dropped.
# An effect's prior mean, the sum and the count of its evidence, and the age at its latest entry.
_CENTRE, _PULL, _COUNT, _SEEN = range(4)
_SIZE, _WIDTH, _CHANCE = range(3)  # The variances of usual and departed effects; how many depart.


class _Effects:
    """The own or the shared effects of one kind, while they are fitted."""

    def __init__(self, prior: Floats, kind: int, traffic: Any, peers: Ints, covering: bool) -> None:
        """`peers` have one option and time. If they are `covering` the table, what they have in
        common belongs to the seasonal model, and they average to zero over their `traffic`."""
        self.prior, self.kind, self.traffic, self.peers, self.covering = (
            prior,
            kind,
            traffic,
            peers,
            covering,
        )
        self.mean, self.common, self.pull, self.departed = np.zeros((4, len(peers)))

    def variances(self) -> Any:
        return self.prior[_SIZE] + self.departed * self.prior[_WIDTH]

    def centre(self) -> Floats:
        return -_averages(self.mean, self.traffic, self.peers) * self.covering

    def fit(self, seen: Any, count: Any, telling: Any, pooled: SeasonalModel) -> None:
        """Fit them and their prior to means of `count` rewards, of which so many are `telling`."""
        prior, peers, noise = self.prior, self.peers, pooled.noise
        # Choices heap rewards on the good segments, so these must not speak for their peers.
        say = self.covering / (1 / count + self.variances())
        all_say = np.bincount(peers, say)[peers] + noise / pooled.effect
        self.common = np.bincount(peers, say * seen)[peers] / all_say
        self.pull = count * (seen - self.common)
        self.departed, usual, wide = _posterior(prior, self.pull, count, noise)
        self.mean = self.pull * (usual + self.departed * (wide - usual))
        # MacKay's fixed point, with two effects of the expected size as a prior.
        free, stayed = 1 - say / all_say, 1 - self.departed
        known = stayed @ (free * telling / (telling + 1 / prior[_SIZE]))
        squares = stayed @ (self.pull * usual) ** 2 + 2 * _SHARES[self.kind] * pooled.effect
        prior[_SIZE] = squares / (known + 2) / noise
        found = self.departed @ free + _PRIOR_EFFECTS * _DEPARTURES[self.kind]
        prior[_CHANCE] = max(found / (free.sum() + _PRIOR_EFFECTS), _DEPARTURES[self.kind])


class _Block(NamedTuple):
    """The effects of one kind, which are fitted together."""

    own: _Effects
    shared: _Effects
    used: Ints  # The rows of the table that have such effects,
    groups: Ints  # and the own one that each has.
    count: Any  # For each own effect: its rewards,
    options: Ints  # its option,
    owners: Ints  # and its shared effect.
    places: Ints  # Those of the shared effects in the fit.

    def total(self) -> Any:
        return (
            self.own.mean + self.own.common + (self.shared.mean + self.shared.common)[self.owners]
        )

    def fit(self, left: Floats, counts: Floats, pooled: SeasonalModel) -> None:
        """Fit the effects to what the others have `left`, and take them out of it."""
        own, shared, used, groups, count, _, owners, _ = self
        before = self.total()
        seen = np.bincount(groups, (counts * left)[used]) / count + before
        # However often one option was tried, it alone cannot tell own from shared. To think so
        # would shrink the own variance, and with it all doubt of the options that were not tried.
        say = 1 / (1 / count + own.variances())
        all_say = np.bincount(owners, say)
        shared.fit(
            np.bincount(owners, say * (seen - own.common)) / all_say, all_say, all_say, pooled
        )
        others = (all_say + 1 / shared.variances())[owners] - say
        telling = count * others / (count + others)
        own.fit(seen - (shared.mean + shared.common)[owners], count, telling, pooled)
        left[used] -= (self.total() - before)[groups]

    def store(self, fit: Floats) -> None:
        own, shared = self.own, self.shared
        state = np.column_stack([own.centre(), own.pull, self.count])
        fit[self.places[self.owners], self.options, :_SEEN] = state
        fit[self.places, -1, _CENTRE] = shared.centre() + shared.mean
        fit[self.places, -1, _COUNT] = shared.traffic


class Segments:
    """In its entries, `time` numbers a segment and a cell of time together."""

    def __init__(self, options: int) -> None:
        self.contexts = Contexts()
        self.table: Entries = np.zeros(0, ENTRY)
        self._fresh: list[Entries] = []
        self._waiting = self._settled = 0
        self._values: dict[tuple[str, str], int] = {}
        self._effects, self._traffic = 0, 0.0
        self._rows = np.full((1, _KINDS), -1)  # By segment and kind, the place of its effects.
        self._fit = np.zeros((0, options + 1, 4))  # By effect, and by option or shared.
        # By kind, and own or shared. Variances are multiples of the noise.
        priors = np.column_stack([_SHARES / 5, _SHARES / 5 + 0.2, _DEPARTURES])
        self._priors = np.stack([priors, priors], axis=1)

    @property
    def _age(self) -> int:
        return self._settled + self._waiting

    def place(self, key: Key) -> int:
        """Return the number of a segment, which may be new."""
        if (segment := self.contexts.segments.get(key)) is not None:
            return segment
        segment = self.contexts.add(key)
        for pair in key:
            if pair not in self._values:
                self._values[pair] = self._effects
                self._effects += 1 + int(_GRAINS.max())
        self._rows = _with_room(self._rows, segment + 1)
        self._rows[segment] = self._rows_of(key)
        if len(key) > 1:
            self._rows[segment, -1] = self._effects
            self._effects += 1
        self._fit = _with_room(self._fit, self._effects)
        return segment

    def add_option(self) -> None:
        self._fit = np.insert(self._fit, -1, 0, axis=1)

    def busiest(self) -> list[Key]:
        entries, keys = np.concatenate([self.table, *self._fresh]), list(self.contexts.segments)
        counts = np.bincount(
            entries["time"].astype(np.int64) // _CELLS, entries["count"], len(keys)
        )
        return [keys[place] for place in np.argsort(-counts, kind="stable") if place]

    def effects(self, key: Key, cell: int, noise: float) -> Floats:
        """Return what a context adds to each option, as a mixture: beliefs by option and slot."""
        segment = self.contexts.segments.get(key)
        rows = self._rows_of(key) if segment is None else self._rows[segment]
        effects = np.zeros((self._fit.shape[1] - 1, 3 + (_GRAINS.shape[1] + 1) * len(key), 5))
        _add_up(self._fit, self._priors, rows, cell, noise, self._traffic, self._age, effects)
        return effects

    def learn(
        self, residuals: Entries, segments: Ints, cells: Any, pooled: SeasonalModel
    ) -> Floats:
        """Learn from entries, and return the part of each that is due to its segment."""
        residuals["time"] = segments * _CELLS + cells
        self._fresh.append(residuals)
        self._waiting += len(residuals)
        explained, counts = np.zeros(len(residuals)), _counts(residuals, pooled)
        self._traffic += float(counts.sum())
        due = self._waiting > min(_GROWTH * self._settled, max(len(self.table), 2000))
        if due:
            self.refit(pooled)
        _follow(
            self._fit,
            self._priors,
            self._rows,
            residuals,
            counts,
            pooled.noise,
            self._age,
            not due,
            explained,
        )
        return explained

    def refit(self, pooled: SeasonalModel) -> None:
        self._settle(pooled)
        counts, left = _counts(self.table, pooled), self.table["mean"].copy()
        parts = _GRAINS[self.table["time"].astype(np.int64) % _CELLS, 2] + 1
        common = self.table["series"] * _CELLS + parts
        blocks, gap = list(self._blocks(counts)), _squared_gap(pooled)
        self._fit[: self._effects, :, :_SEEN], self._traffic = 0, float(counts.sum())
        scale = pooled.posteriors[0].conditions.scale
        widest = (scale.success - scale.failure) ** 2 / 12  # Of a rate; NaN for other rewards.
        for _ in range(_SWEEPS):
            for block in blocks:
                block.fit(left, counts, pooled)
            # What all segments have in common belongs to the seasonal model.
            left -= _averages(left, counts, common)
            # A departure must be able to turn round the differences that are known.
            apart = gap + sum(np.mean(block.own.mean**2) for block in blocks)
            sizes = self._priors[..., _SIZE]
            width = pooled.effect + _WIDER * (apart + sizes * pooled.noise)
            self._priors[..., _WIDTH] = sizes + np.fmin(width, widest) / pooled.noise
        for block in blocks:
            block.store(self._fit)

    def _blocks(self, counts: Floats) -> Iterator[_Block]:
        segments, cells = np.divmod(self.table["time"].astype(np.int64), _CELLS)
        width = self._fit.shape[1]
        for kind in np.flatnonzero(
            self._rows[: len(self.contexts.segments)].max(axis=0) >= 0
        ).tolist():
            rows, offsets = self._rows[segments, kind], _OFFSETS[cells, kind]
            if len(used := np.flatnonzero((rows >= 0) & (offsets >= 0))):
                codes = (rows + offsets)[used] * width + self.table["series"][used]
                codes, first, groups = np.unique(codes, True, True)
                places, heads, owners = np.unique(codes // width, True, True)
                count, options = np.bincount(groups, counts[used]), codes % width
                traffic, times = np.bincount(owners, count), offsets[used[first]]
                priors, covering = self._priors[kind], len(used) == len(rows)
                own = _Effects(priors[0], kind, traffic[owners], times * width + options, covering)
                shared = _Effects(priors[1], kind, traffic, times[heads], covering)
                yield _Block(own, shared, used, groups, count, options, owners, places)

    def dump(self) -> Plain:
        contexts = [dict(key) for key in self.contexts.segments]
        entries = pack(np.concatenate([self.table, *self._fresh]))
        return {
            "contexts": contexts[1:],
            "entries": entries,
            "hourly": True,
            "fresh": self._waiting,
            "settled": self._settled,
        }

    def load(self, saved: Plain, dated: bool) -> None:
        for context in saved["contexts"]:
            self.place(self.contexts.read(context))
        entries = np.zeros(whole("entries", saved["entries"]["shape"][0], 0, 4 * _MOST_ROWS), ENTRY)
        unpack_into(entries, saved["entries"])
        waiting = whole("fresh", saved["fresh"], 0, len(entries))
        self.table, fresh = (
            some if saved.get("hourly") else _by_hour(some, dated)
            for some in np.split(entries, [len(entries) - waiting])
        )
        entries = np.concatenate([self.table, fresh])
        known = np.isin(entries["time"], range(_CELLS * len(self.contexts.segments))).all()
        known &= np.isin(entries["series"], range(self._fit.shape[1] - 1)).all()
        if not known or not math.isfinite(entries["mean"] @ entries["count"]):
            raise refusal("the saved segments", len(entries), "those of this chooser")
        self._fresh, self._waiting = [fresh], len(fresh)
        self._settled = whole("settled", saved["settled"])

    def dump_fit(self) -> Plain:
        seen = self._fit[: self._effects, -1, _COUNT] > 0
        arrays = {"seen": seen, "effects": self._fit[: self._effects][seen], "priors": self._priors}
        return {name: pack(array) for name, array in arrays.items()} | {"traffic": self._traffic}

    def load_fit(self, saved: Plain) -> None:
        seen = np.zeros(self._effects, np.bool_)
        unpack_into(seen, saved["seen"])
        effects = self._fit[: self._effects][seen]
        unpack_into(effects, saved["effects"])
        self._fit[: self._effects][seen] = effects
        unpack_into(self._priors, saved["priors"])
        finite("the sizes", self._priors.sum())
        self._traffic = finite("the traffic", saved["traffic"])

    def _rows_of(self, key: Key) -> Ints:
        rows = np.full(_KINDS, -1)
        for pair in key:
            if pair in self._values:
                first = self.contexts.fields.index(pair[0]) * _GRAINS.shape[1]
                rows[first : first + _GRAINS.shape[1]] = self._values[pair]
        return rows

    def _settle(self, pooled: SeasonalModel) -> None:
        """Move the fresh entries into the table, in which older ones count for less."""
        old, fresh = self.table, np.concatenate([self.table[:0], *self._fresh])
        old["count"] *= math.sqrt(self._settled / max(self._age, 1))
        fresh = pool(fresh, np.zeros(len(fresh), np.int64))
        cells = [some["time"] * self._fit.shape[1] + some["series"] for some in (old, fresh)]
        _, before, after = np.intersect1d(
            cells[0], cells[1], assume_unique=True, return_indices=True
        )
        variances = pooled.noise * (
            1 / _counts(old, pooled)[before] + 1 / _counts(fresh, pooled)[after]
        )
        changed = (old["mean"][before] - fresh["mean"][after]) ** 2 > _CHANGED**2 * variances
        both = np.concatenate(
            [np.delete(old, before[changed & (fresh["count"][after] >= 10)]), fresh]
        )
        table = pool(both, np.zeros(len(both), np.int64))
        self.table = table[np.sort(np.argsort(-table["count"], kind="stable")[:_MOST_ROWS])]
        self._fresh, self._settled, self._waiting = [], self._age, 0


def _counts(entries: Entries, pooled: SeasonalModel) -> Floats:
    """Return how many rewards of the usual noise each entry is worth."""
    return np.asarray(
        entries["count"] / pooled.posteriors[0].conditions.noise.series[entries["series"]]
    )


def _squared_gap(pooled: SeasonalModel) -> float:
    """Return the mean square of what the other options fall short of the best by."""
    if not len(times := pooled.record.entries["time"]):
        return 0.0
    means = pooled.moments(pooled.beliefs(times[:: len(times) // 32 + 1]))[0]
    return float(
        np.sum((means - means.max(axis=1)[:, None]) ** 2) / max(means.size - len(means), 1)
    )


def _averages(values: Floats, weights: Floats, groups: Ints) -> Floats:
    """Return for each value the weighted mean of its group."""
    return np.asarray(
        np.bincount(groups, weights * values)[groups] / np.bincount(groups, weights)[groups]
    )


def cell_of_week(time: Any) -> Any:
    """Return the hour of a time or of several, plus 24 at weekends."""
    return time // HOUR % 24 + 24 * (time % WEEK >= 5 * DAY)


def _by_hour(entries: Entries, dated: bool) -> Entries:
    """Spread entries that were saved by sixths of the day over the cells that those hold."""
    segments, parts = np.divmod(entries["time"], 6)
    cells = 4 * parts[:, None] + np.r_[:4, 24:28] if dated else np.full((len(parts), 1), UNDATED)
    spread = entries.repeat(cells.shape[1])
    spread["time"] = (segments[:, None] * _CELLS + cells).ravel()
    spread["count"] /= cells.shape[1]
    return spread


def _with_room(array: np.ndarray, rows: int) -> np.ndarray:
    if len(array) >= rows:
        return array
    return np.concatenate([array, np.zeros((rows, *array.shape[1:]), array.dtype)])


@inner_rule
def _posterior(prior: Floats, pull: Any, count: Any, noise: float) -> tuple[Any, Any, Any]:
    """Return the chance that an effect departs, and its variances if not and if so.

    Either variance times `pull` is the mean. Arrays of effects will do too.
    """
    usual, wide = 1 / (count + 1 / prior[_SIZE]), 1 / (count + 1 / prior[_WIDTH])
    against = np.sqrt(usual / prior[_SIZE] * prior[_WIDTH] / wide) * (1 / prior[_CHANCE] - 1)
    return 1 / (1 + against * np.exp(pull * pull * (usual - wide) / (2 * noise))), usual, wide


@inner_rule
def _moments(prior: Floats, effect: Floats, noise: float) -> tuple[float, float]:
    """Return an effect's mean, and its variance as a multiple of the noise."""
    departed, usual, wide = _posterior(prior, effect[_PULL], effect[_COUNT], noise)
    variance, gap = usual + departed * (wide - usual), effect[_PULL] * (wide - usual)
    mean = effect[_CENTRE] + effect[_PULL] * variance
    return mean, variance + departed * (1 - departed) * gap * gap / noise


@rule
def _add_up(
    fit: Floats,
    priors: Floats,
    rows: Ints,
    cell: int,
    noise: float,
    traffic: float,
    age: int,
    effects: Floats,
) -> None:
    """The first slot has each effect's likelier state, departed or not. Each other flips one,
    or has one change since the option was last tried there."""
    for option in range(len(effects)):
        slots, filled, total = effects[option], 1, 1.0
        mean = variance = 0.0
        slots[0, WEIGHT], slots[0, REACH] = 1.0, _USUAL_REACH
        for kind in range(_KINDS):
            if rows[kind] >= 0 and _OFFSETS[cell, kind] >= 0:
                row, slot = fit[rows[kind] + _OFFSETS[cell, kind]], slots[filled]
                pull = row[option, _PULL]
                chance, likely, other = _posterior(
                    priors[kind, 0], pull, row[option, _COUNT], noise
                )
                if chance > 0.5:
                    chance, likely, other = 1 - chance, other, likely
                mean += row[option, _CENTRE] + pull * likely
                mean += _moments(priors[kind, 1], row[-1], noise)[0]
                variance += likely
                slot[WEIGHT], slot[MEAN] = chance / (1 - chance), pull * (other - likely)
                slot[VARIANCE], slot[REACH] = other - likely, (row[-1, _COUNT] + 1) / (traffic + 1)
                filled, total = filled + 1, total + slot[WEIGHT]
                if _OFFSETS[cell, kind] == 0 and row[option, _COUNT]:
                    change = slots[filled]
                    growth = (age + 1) / (row[option, _SEEN] + 1)
                    change[WEIGHT] = _CHANGES * math.log(max(growth / _LATELY, 1.0))
                    change[VARIANCE] = priors[kind, 0, _WIDTH]
                    change[REACH] = _CHANGE_REACH * slot[REACH]
                    filled, total = filled + 1, total + change[WEIGHT]
        for place in range(filled):
            slots[place, WEIGHT] /= total
            slots[place, MEAN] += mean
            slots[place, VARIANCE] = noise * (slots[place, VARIANCE] + variance)


@rule
def _follow(
    fit: Floats,
    priors: Floats,
    rows: Ints,
    entries: Entries,
    counts: Floats,
    noise: float,
    age: int,
    learning: bool,
    explained: Floats,
) -> None:
    """Let each of an entry's effects in turn learn from what the others leave, and add them up.

    The seasonal model gets the geometric mean of the errors before and after, which varies as the
    noise does. It would learn from the same surprise again by the first, and too little noise by
    the second.
    """
    for index in range(len(entries)):
        entry = entries[index]
        segment, cell = divmod(int(entry["time"]), _CELLS)
        left, total, errors = entry["mean"], 1 / counts[index], 1.0
        for moving in range(1 + learning):
            for kind in range(_KINDS):
                row, offset = rows[segment, kind], _OFFSETS[cell, kind]
                for side in range(1 if row >= 0 and offset >= 0 else -1, -1, -1):
                    effect = fit[row + offset, -1 if side else entry["series"]]
                    effect[_SEEN] = age
                    if moving:
                        mean, variance = _moments(priors[kind, side], effect, noise)
                        left, total = left + mean, max(total - variance, 1 / counts[index])
                        effect[_PULL] += (left - effect[_CENTRE]) / total
                        effect[_COUNT] += 1 / total
                    mean, variance = _moments(priors[kind, side], effect, noise)
                    left, total = left - mean, total + variance
            errors *= left
        explained[index] = entry["mean"] - math.copysign(abs(errors) ** (1 / (1 + learning)), left)
