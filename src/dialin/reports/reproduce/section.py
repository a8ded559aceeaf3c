"""What each paper contributes to `dialin reproduce`."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace

from dialin.contract import Plain
from dialin.experiments.intervals import Estimate
from dialin.ground.spelling import interval, quantity
from dialin.reports.blocks import Block, Heading, Table, Text

AGREES, OUTSIDE, DIFFERS, NOT_GIVEN = "agrees", "outside our interval", "differs", "not given"


@dataclass(frozen=True)
class Claim:
    """What a paper says beside what we find: a number, or an estimate at 95%."""

    what: str
    paper: str
    found: float | Estimate
    _: KW_ONLY
    printed: float | None = None
    """The paper's figure, where it gives one."""
    agrees: bool = True
    """False where chance in the paper's own runs cannot explain the gap."""
    note: str = ""
    unit: str = ""

    @property
    def ours(self) -> float:
        return self.found.value if isinstance(self.found, Estimate) else self.found

    @property
    def interval(self) -> tuple[float, float] | None:
        return (self.found.low, self.found.high) if isinstance(self.found, Estimate) else None

    @property
    def verdict(self) -> str:
        if not self.agrees:
            return DIFFERS
        low, high = self.interval or (self.ours, self.ours)
        printed = self.printed
        if printed is not None and not math.isclose(printed, min(max(printed, low), high)):
            return OUTSIDE
        return "" if self.paper == NOT_GIVEN else AGREES

    def cells(self) -> list[str]:
        if self.interval is None:
            ours, spread = quantity(self.ours, self.unit, digits=3), ""
        else:
            low, high = self.interval
            ours = quantity(self.ours, self.unit, within=high - low)
            spread = interval(low, high, self.unit)
        return [self.what, self.paper, ours, spread, _MARKS.get(self.verdict, "") + self.verdict]

    def summary(self) -> Plain:
        names = ("what", "paper", "ours", "interval", "agrees", "verdict", "note")
        return {name: getattr(self, name) for name in names}


_MARKS = {DIFFERS: "✗ ", OUTSIDE: "△ "}


def claims_table(claims: Sequence[Claim]) -> Table:
    header = ["", "Paper", "Ours", "95% interval", "Verdict"]
    return Table(header, [claim.cells() for claim in claims])


@dataclass(frozen=True)
class Section:
    """One paper: its claims, then figures and remarks, and the numbers behind the figures."""

    title: str
    claims: Sequence[Claim]
    blocks: Sequence[Block] = ()
    data: Plain = field(default_factory=dict)

    def cited_claims(self) -> list[Claim]:
        """Return the claims with their paper's name, as several papers have a Table 1."""
        paper = self.title.partition(":")[0]
        return [replace(claim, what=f"{paper}, {claim.what}") for claim in self.claims]

    def all_blocks(self) -> list[Block]:
        notes = [Text(f"{claim.what}: {claim.note}") for claim in self.claims if claim.note]
        return [Heading(self.title), claims_table(self.claims), *notes, *self.blocks]

    def summary(self) -> Plain:
        claims = [claim.summary() for claim in self.claims]
        return {"title": self.title, "claims": claims, "data": self.data}
