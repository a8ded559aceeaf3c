"""The source papers' figures and tables, regenerated and set beside the printed ones."""

from collections.abc import Callable, Sequence
from importlib import import_module

from dialin.contract import Plain
from dialin.ground.spelling import count
from dialin.reports.blocks import Answer, Block, Report
from dialin.reports.reproduce.section import AGREES, DIFFERS, OUTSIDE, Claim, Section, claims_table
from dialin.validate import whole

# Each module has `section(seed) -> Section`.
_PAPERS = ("narendra_viswanathan", "witten", "nasir_baig", "locks", "notes")


def reproduce_papers(
    seed: int = 0, progress: Callable[[int, int], None] | None = None
) -> tuple[Report, Plain]:
    """Return the report, and the same results as plain data."""
    seed = whole("seed", seed)
    sections: dict[str, Section] = {}
    for paper in _PAPERS:
        if progress:
            progress(len(sections), len(_PAPERS))
        sections[paper] = import_module(f"{__name__}.{paper}").section(seed)
    claims = [claim for section in sections.values() for claim in section.cited_claims()]
    blocks = _summary(claims, seed)
    blocks += [block for section in sections.values() for block in section.all_blocks()]
    papers = {paper: section.summary() for paper, section in sections.items()}
    return Report("The papers, reproduced", blocks), {"seed": seed, "papers": papers}


def _summary(claims: Sequence[Claim], seed: int) -> list[Block]:
    agree, outside, differ = (
        [claim for claim in claims if claim.verdict == verdict]
        for verdict in (AGREES, OUTSIDE, DIFFERS)
    )
    checked = count(len(agree + outside + differ), "claim")
    sure = (
        f"We cannot reproduce {len(differ)} (✗). Another {len(outside)} fall outside our 95% "
        f"interval, but within the luck of the paper's few runs (△). Seed {seed}."
    )
    answer = f"Of the papers' {checked}, {len(agree)} agree with our results."
    if not outside and not differ:
        return [Answer(answer, f"Seed {seed}.", tone="good")]
    advice = "Those are listed first; each paper's section gives the reasons."
    return [Answer(answer, sure, advice), claims_table(differ + outside)]
