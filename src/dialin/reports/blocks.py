"""What a report is made of. All text is plain: each renderer escapes it."""

import html
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dialin.ground.files import FilePath, write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Table:
    """Rows of cells. With no header, it is a list of labelled facts."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    page_only: bool = False
    brief: int | None = None
    """The most rows that the terminal shows; a page shows them all."""


@dataclass(frozen=True)
class Plot:
    """A figure, drawn only when a page needs it. The size is in inches."""

    caption: str
    draw: Callable[["Figure"], None]
    size: tuple[float, float] = (8, 3.6)


Block = Heading | Text | Table | Plot


@dataclass(frozen=True)
class Report:
    title: str
    blocks: Sequence[Block]

    def save(self, path: FilePath) -> None:
        """Write one self-contained HTML page, with the plots."""
        from dialin.reports.page import render_page

        write_text(path, render_page(self))

    def __str__(self) -> str:
        from dialin.reports.terminal import render_text

        return render_text(self)

    def _repr_html_(self) -> str:
        """Show the page in a notebook, framed so that its style stays its own."""
        from dialin.reports.page import render_page

        page = html.escape(render_page(self))
        return f'<iframe srcdoc="{page}" style="width: 100%; height: 40rem; border: 0"></iframe>'


def number(value: float, digits: int = 4) -> str:
    """Spell a number for reading: `digits` significant ones, with no exponent at everyday sizes."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


def chance(probability: float) -> str:
    """Spell a probability as a percentage, never rounding it to certainty."""
    if 0.995 <= probability <= 1:
        return "over 99%"
    return "under 1%" if 0 < probability < 0.005 else f"{probability:.0%}"
