"""Put a field into the unit of the goal, or refuse and say what would settle it."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dialin.errors import InputError, refusal
from dialin.ground.quantities import UNITS, Quantity, base_unit, check_quantity, prefix_factor
from dialin.programs.fields import Field

FRACTION = "fraction"


@dataclass
class Conversion:
    """How the readings of one metric become the numbers that the seeker is told."""

    metric: str = ""
    level: str | None = None
    """The target or the limit's bound as typed. A peak or a change has none."""
    declared: str = ""
    """The unit of a bare number, from `--unit`."""
    unit: str = ""
    """The unit of the numbers told. If the goal has none, the first reading settles it."""

    def __post_init__(self) -> None:
        self.goal = check_quantity("the goal", self.level) if self.level else Quantity(0)
        self.unit = self.goal.unit or ("%" if self.declared == FRACTION else self.declared)
        self._fixed = bool(self.unit)

    def __call__(self, field: Field) -> float:
        number, printed = field.quantity()
        printed = printed or field.unit * (field.unit not in UNITS)
        if self._fixed:
            unit = printed or self.declared or field.unit
            if unit in ("", FRACTION):
                return self._bare(number, field, is_fraction=unit == FRACTION)
            return Quantity(number, unit).to(self.unit)
        if self.level is None and (printed or field.unit) in UNITS:
            self.unit = self.unit or printed or field.unit
            return Quantity(number, printed or field.unit).to(self.unit)
        return self._as_printed(number, printed)

    @property
    def is_assumed(self) -> bool:
        """Whether the unit is that of the first reading, the goal having none."""
        return bool(self.unit and not self._fixed)

    def _bare(self, number: float, field: Field, *, is_fraction: bool) -> float:
        if self.unit != "%":
            likely = dict.fromkeys([self.unit, base_unit(self.unit)])
            raise InputError(
                f"{field.text} has no unit, and the goal is in {self.unit}. "
                f"Say which it is in, as with {' or '.join(map(self._option, likely))}"
            )
        is_count = re.fullmatch(r"[1-9]\d*", field.text)
        if is_fraction or (0 <= number <= 1 and not is_count):
            return number
        raise InputError(
            f"{field.text} is no share of 1, and the goal is a percentage. "
            f"If it is a count, give the goal as a count, or add --out-of N. "
            f"Else add {self._option('%')}, "
            f"or {self._option(FRACTION)} if 1 means 100%"
        )

    def _option(self, unit: str) -> str:
        return f"--unit {shlex.quote(f'{self.metric}={unit}' if self.metric else unit)}"

    def _as_printed(self, number: float, printed: str) -> float:
        factor = prefix_factor(printed)
        if self.level and self.level.strip()[-1] in "kKMG" and (factor > 1 or printed[:1] in "bB"):
            return number * factor  # 100k against 178.8kbit/s: both count from one.
        if self.level and (factor > 1 or (printed == "%" and 0 < self.goal.number < 1)):
            other = number / 100 if printed == "%" else number * factor
            raise InputError(
                f"against a goal with no unit, {number:g}{printed} could be {number:g} or "
                f"{other:,.12g}. Give the goal a unit, such as {printed}"
            )
        self._settle(printed)
        return number

    def _settle(self, unit: str) -> None:
        if unit and self.unit and unit != self.unit:
            raise InputError(
                f"its unit changed from {self.unit} to {unit}; "
                f"give the goal a unit, as in 200{self.unit}, to have it converted"
            )
        self.unit = unit or self.unit


def conversions(levels: Mapping[str, str | None], declared: Sequence[str]) -> dict[str, Conversion]:
    """Match each `--unit UNIT` or `--unit NAME=UNIT` to the metrics of a goal."""
    units = {name.strip(): unit.strip() for name, _, unit in (t.rpartition("=") for t in declared)}
    for name, unit in units.items():
        if unit not in {*UNITS, FRACTION}:
            raise refusal("--unit", unit, f"a unit such as ms, s, kB, Mbit/s, % or {FRACTION}")
        if name not in levels and (name or len(levels) > 1):
            raise refusal("--unit", name or unit, f"NAME=UNIT, for a name in {list(levels)}")
    return {
        name: Conversion(name, level, units.get(name, units.get("", "")))
        for name, level in levels.items()
    }
