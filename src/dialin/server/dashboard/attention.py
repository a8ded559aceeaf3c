"""Which studies need a look: those off target, stale or finished."""

import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from dialin.reports.studies import overview
from dialin.server.open_studies import OpenStudies
from dialin.studies import Listing, NotFoundError, Study

_BUDGET = 0.3  # Seconds that one refresh of the list may spend on loading learners.
_REST = 10  # A busy study is left alone for this many times as long as it took to check.
_AGEING = 600  # Seconds after which even an unchanged study is checked again.
_STALE_GAPS, _GAPS_KEPT = 3, 20
_LEAST_PATIENCE, _FIRST_PATIENCE = timedelta(hours=1), timedelta(days=1)


@dataclass(frozen=True)
class _Check:
    revision: int
    due: float
    answer: str
    flags: list[str]
    patience: timedelta


@dataclass(frozen=True)
class Row:
    listing: Listing
    answer: str
    """Empty until the study has had its turn to be checked."""
    flags: list[str]


class Attention:
    """Remembers each study's last check, so that a long list costs little to keep fresh."""

    def __init__(self, studies: OpenStudies) -> None:
        self._studies = studies
        self._checks: dict[str, _Check] = {}

    def rows(self) -> list[Row]:
        """Return the studies: first those in trouble, last the finished ones."""
        listings, start = self._studies.listings(), time.monotonic()
        checks = {one.uid: check for one in listings if (check := self._checks.get(one.uid))}
        for one in sorted(listings, key=lambda one: one.uid in checks and checks[one.uid].due):
            check = checks.get(one.uid)
            if check and start < check.due + _AGEING * (check.revision == one.revision):
                continue
            if time.monotonic() > start + _BUDGET:
                break
            with suppress(NotFoundError):
                checks[one.uid] = _check(self._studies.open(one.name))
        self._checks = checks
        rows = [_row(one, checks.get(one.uid)) for one in listings]
        return sorted(rows, key=lambda row: (row.flags == ["finished"]) - bool(row.flags) / 2)


def _check(study: Study) -> _Check:
    start, revision, seen = time.monotonic(), study.revision, overview(study)
    troubles = {"warn": ["off target" if seen.learner else "broken"], "stale": ["stale"]}
    flags = troubles.get(seen.answer.tone, []) + ["finished"] * seen.finished
    asked = [ticket.asked for ticket in study.tickets(newest_first=True, limit=_GAPS_KEPT + 1)]
    waits = [_STALE_GAPS * (later - earlier) for later, earlier in pairwise(asked)]
    patience = max(_LEAST_PATIENCE, max(waits, default=_FIRST_PATIENCE))
    end = time.monotonic()
    return _Check(revision, end + _REST * (end - start), seen.answer.text, flags, patience)


def _row(listing: Listing, check: _Check | None) -> Row:
    if check is None:
        return Row(listing, "", [])
    # Outcomes may stop while asks go on.
    last = listing.last_told or listing.last_used
    stale = last is not None and datetime.now(UTC) - last > check.patience
    flags = check.flags + ["stale"] * (stale and not {"finished", "stale"} & {*check.flags})
    return Row(listing, check.answer, flags)
