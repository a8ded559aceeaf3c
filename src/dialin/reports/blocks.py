"""What a report is made of. All text is plain: each renderer escapes it."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from dialin.ground.files import FilePath, write_text
from dialin.reports.charts import Chart

Tone = Literal["good", "open", "warn", "stale"]


@dataclass(frozen=True)
class Answer:
    """What every report opens with: the answer, how sure it is, and what to do next.

    Each is a plain sentence in the user's own words and units. The tone is "good" when the goal
    is met, "warn" when the user should look (off target, out of reach), "stale" when the evidence
    is too old to say, and "open" meanwhile.
    """

    text: str
    sure: str = ""
    next: str = ""
    tone: Tone = "open"

    @property
    def lines(self) -> list[str]:
        return [line for line in (self.text, self.sure, self.next) if line]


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
    folded: str = ""
    """If given, a page shows only this title until it is clicked."""


Block = Answer | Heading | Text | Table | Chart


@dataclass(frozen=True)
class Report:
    title: str
    blocks: Sequence[Block]

    def save(self, path: FilePath) -> None:
        """Write one self-contained HTML page, with the charts."""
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
