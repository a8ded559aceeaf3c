"""Charts as plain data. The browser draws them; `figures` translates.

Values are sequences or arrays of numbers, or for x of datetimes. NaN breaks a line.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

if TYPE_CHECKING:
    from numpy.typing import NDArray

Values: TypeAlias = "Sequence[Any] | NDArray[Any]"
Place = float | datetime
Colour = int | Literal["answer", "goal", "bad", "plain"]
"""A series' number, from 0, or a meaning that has one colour on every page."""


@dataclass(frozen=True)
class Axis:
    """An axis of numbers, of times (its label gains their zone), or of `names`."""

    label: str = ""
    _: KW_ONLY
    unit: str = ""
    """Added to the label. With "%", the values are fractions."""
    log: bool = False
    whole: bool = False
    """Ticks fall on whole numbers only."""
    names: Sequence[str] = ()
    """What the values 0, 1, 2, ... stand for. On a y axis they run downward."""
    view: tuple[Place, Place] | None = None
    """What is in view at first. The reader can zoom out to the rest."""


@dataclass(frozen=True)
class Line:
    x: Values
    y: Values
    name: str = ""
    colour: Colour = 0
    _: KW_ONLY
    steps: bool = False
    dashed: bool = False
    dots: bool = False


@dataclass(frozen=True)
class Points:
    x: Values
    y: Values
    name: str = ""
    colour: Colour = "plain"
    _: KW_ONLY
    symbol: Literal["circle", "circle-open", "x", "diamond"] = "circle"
    notes: Sequence[str] = ()
    """A line for each point, shown on hover."""


@dataclass(frozen=True)
class Band:
    x: Values
    low: Values
    high: Values
    name: str = ""
    colour: Colour = 0
    _: KW_ONLY
    steps: bool = False


@dataclass(frozen=True)
class Bars:
    x: Values
    y: Values
    name: str = ""
    colour: Colour = 0


@dataclass(frozen=True)
class Rule:
    """A line across the whole panel, at one value of an axis."""

    axis: Literal["x", "y"]
    at: Place
    name: str = ""
    colour: Colour = "plain"
    _: KW_ONLY
    dashed: bool = False


@dataclass(frozen=True)
class Span:
    """A shaded strip across the whole panel, between two values of an axis."""

    axis: Literal["x", "y"]
    low: Place
    high: Place
    name: str = ""
    colour: Colour = "goal"


@dataclass(frozen=True)
class Heat:
    """A map of `values[row of y, column of x]`.

    A "chance" runs from 0 to 1. A "signed" map shows exactly 0 apart from the least step off it.
    """

    x: Values
    y: Values
    values: Values
    name: str
    scale: Literal["amount", "chance", "signed"] = "amount"


Mark = Line | Points | Band | Bars | Rule | Span | Heat


@dataclass(frozen=True)
class Panel:
    y: Axis
    marks: Sequence[Mark]


@dataclass(frozen=True)
class Chart:
    """Marks on two axes, the later ones on top. Those with a name make the legend.

    Hand it a whole history: a long one is thinned for the page, keeping its extremes.
    """

    caption: str
    x: Axis
    y: Axis
    marks: Sequence[Mark]
    below: Panel | None = None
    """A second panel, which shares the x axis and its zoom."""

    @property
    def panels(self) -> list[Panel]:
        return [Panel(self.y, self.marks), *filter(None, [self.below])]
