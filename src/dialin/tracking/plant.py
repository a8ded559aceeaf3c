"""The model of the plant: how a setting reaches the outcome, and what may be believed beforehand.

    acting[t] = inertia * acting[t - 1] + (1 - inertia) * setting[t]
    outcome[t] = disturbance[t] + gain * acting[t - delay]

Settings and outcomes are each taken as they are or as logarithms, which gives four forms.
Whole units, such as replicas, may instead take the delay to warm up, and stop at once. That gives

    gain * min(setting[t - delay], ..., setting[t])
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dialin.contract import Plain
from dialin.ground.arrays import Bools, Floats, Ints
from dialin.ground.knob import Knob
from dialin.ground.scales import Scale
from dialin.validate import between, finite, whole

MAX_DELAY = 500
LAGS = 28  # How many steps of a response are looked at, from the shortest delay on.
WARM_UPS = 9  # And how many lengths of a warm-up, for a whole setting.


@dataclass(frozen=True)
class Prior:
    longest_delay: int = 12
    delay_odds: float = 0.55
    """Of each further step of delay."""
    inertias: tuple[float, ...] = tuple(1 - 0.87**k for k in range(22))
    no_inertia: float = 0.6
    warm_up: float = 0.5
    """The odds that a whole setting's delay is a warm-up."""
    no_effect: float = 0.5
    """The chance that the knob does nothing where it has been tried."""
    wrong_direction: float = 0.005
    """The chance that `increasing`, where given, is wrong."""
    effect_size: float = 30.0
    """Zellner's g: the variance of the gain, in units of that of its estimate."""
    elasticity: float = 4.0
    """Between two logarithms a gain has no unit, and is seldom over this."""
    other_form: float = 0.2
    mixed_form: float = 0.02
    """The odds of a form with one logarithm, and above of one with none or two, to the first."""


PRIOR = Prior()


class Form(NamedTuple):
    name: str
    setting: Scale
    outcome: Scale
    odds: float


class Plant(NamedTuple):
    form: Form
    gain: float = 0.0
    delay: int = 0
    inertia: float = 0.0
    warms_up: bool = False

    def response(self, first: int, terms: int = LAGS) -> Floats:
        """Return the weights of the settings from `first` steps back, then of any warm-ups."""
        shape = responses(*map(np.array, (self.delay - first, self.inertia, self.warms_up)))
        return np.asarray(self.gain * shape[:terms])

    def behind(self, series: Floats, rows: Ints) -> Floats:
        """Return the value of a series of settings that reaches the outcome at each row."""
        if not self.warms_up:
            return series.take(rows - self.delay, mode="clip")
        return np.asarray(
            series.take(rows - np.arange(self.delay + 1)[:, None], mode="clip").min(0)
        )

    def effects(self, settings: Floats) -> Floats:
        """Return the effects of series of settings that are past their delay, less the first."""
        effects = self.gain * (1 - self.inertia) * (settings - settings[:, :1])
        for lag in 2 ** np.arange(7) if self.inertia else ():  # The recursion, by doubling.
            effects[:, lag:] += self.inertia**lag * effects[:, :-lag]
        return effects

    def follow(self, acting: float, setting: float) -> float:
        """Return what is acting once `setting` has had its first step."""
        return float(
            self.inertia * acting + (1 - self.inertia) * self.form.setting.forward(setting)
        )

    def dump(self) -> Plain:
        return self._asdict() | {"form": self.form.name}

    @property
    def steps_to_show(self) -> int:
        """For how long a rise must stand to have any effect."""
        return 1 + self.delay * self.warms_up

    @property
    def strength(self) -> float:
        """The root mean square effect of settings that vary by one at random."""
        return float(abs(self.gain) * ((1 - self.inertia) / (1 + self.inertia)) ** 0.5)


def distance(plant: Plant, other: Plant) -> float:
    """Return how far two responses differ, as a share of the first."""
    if plant.form != other.form:
        return math.inf
    first = min(plant.delay, other.delay)
    response, rival = (each.response(first, LAGS + WARM_UPS) for each in (plant, other))
    return float(np.linalg.norm(response - rival) / np.linalg.norm(response))


def read_plant(forms: list[Form], saved: Plain) -> Plant:
    form = {form.name: form for form in forms}[saved["form"]]
    delay, inertia = whole("delay", saved["delay"], 0, MAX_DELAY), saved["inertia"]
    gain, warms_up = finite("gain", saved["gain"]), bool(saved.get("warms_up"))
    return Plant(form, gain, delay, between("inertia", inertia, 0, 0.99), warms_up)


def responses(delays: Ints, inertias: Floats, warm_ups: Bools) -> Floats:
    """Return the response of each plant of gain one, along a new last axis."""
    delay, inertia, warms_up = delays[..., None], inertias[..., None], warm_ups[..., None]
    since = np.arange(LAGS) - delay
    impulse = np.where(since < 0, 0.0, (1 - inertia) * inertia ** np.maximum(since, 0))
    return np.concatenate((impulse * ~warms_up, (np.arange(WARM_UPS) == delay) * warms_up), -1)


def possible_forms(knob: Knob, level: float, tolerance: float) -> list[Form]:
    """Return the forms that the signs of the range and the goal allow, the likeliest first."""
    plain = Scale()
    log_setting = Scale(True, 0.0 if knob.low > 0 else knob.high / 1000)
    log_outcome = Scale(True, min(tolerance, level) / 50)
    # A positive range with ends far apart is likelier to act by ratios.
    by_ratios = level > 0 and (knob.log or knob.high > 3 * knob.low > 0)
    forms = [Form("additive", plain, plain, PRIOR.other_form if by_ratios else 1.0)]
    if knob.low >= 0 and level > 0:
        odds = 1.0 if by_ratios else PRIOR.other_form
        forms.append(Form("multiplicative", log_setting, log_outcome, odds))
    if knob.low >= 0:
        forms.append(Form("logarithmic", log_setting, plain, PRIOR.mixed_form))
    if level > 0:
        forms.append(Form("exponential", plain, log_outcome, PRIOR.mixed_form))
    return sorted(forms, key=lambda form: -form.odds)
