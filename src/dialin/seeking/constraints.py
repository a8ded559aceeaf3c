"""The posterior of where limits hold and tries do not go too far, which every noisy goal reads."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dialin.ground.arrays import Bools, Floats
from dialin.ground.goals import Limit
from dialin.seeking.evidence import Evidence
from dialin.seeking.goal import Brief
from dialin.seeking.outcomes import TOO_FAR
from dialin.seeking.response import DRAWS, Aim, Response

_WORSENS = 0.95
"""The prior chance that a limit gets harder to meet toward the end that is sought."""
_RARE_CRASH = 0.05
"""The share of tries that go too far at the boundary."""


class Constraints:
    """Metrics are independent. `names` are in the order of `responses`."""

    def __init__(
        self,
        brief: Brief,
        evidence: Evidence,
        limits: Sequence[Limit],
        crashes: float = _RARE_CRASH,
        within: tuple[float, float] = Aim.within,
    ) -> None:
        self._evidence, self.limits, self.within = evidence, list(limits), within
        self.names = [*map(str, limits), TOO_FAR]
        aims = [_aim(limit, brief) for limit in limits]
        aims.append(Aim(TOO_FAR, crashes, float(brief.far > 0), 1))
        self._responses = [
            Response(replace(aim, within=within), brief, evidence, stream)
            for stream, aim in enumerate(aims, start=1)
        ]

    @property
    def responses(self) -> list[Response]:
        """One for each limit, and one for crashes once there has been any."""
        active = self._responses if self._evidence.too_far.any() else self._responses[:-1]
        return [response.refresh() for response in active]

    def spans(self) -> tuple[Floats, Floats]:
        """Return the places from which and up to which each response (down) holds."""
        everywhere = np.full(DRAWS, -np.inf), np.full(DRAWS, np.inf)
        spans = np.array([response.span() for response in self.responses] or [everywhere])
        return spans[:, 0], spans[:, 1]

    def hold(self, places: Floats) -> Bools:
        """Return whether all hold, at each place (down) in each world (across)."""
        starts, ends = self.spans()
        return np.asarray(
            (starts.max(axis=0) <= places[:, None]) & (places[:, None] <= ends.min(axis=0))
        )

    def means(self, metric: str, places: Floats) -> Floats:
        return next(each for each in self.responses if each.aim.metric == metric).means(places)


def _aim(limit: Limit, brief: Brief) -> Aim:
    rising = _WORSENS if limit.at_most == (brief.find >= 0) else 1 - _WORSENS
    if brief.increasing is not None:
        rising = float(brief.increasing)
    return Aim(limit.metric, limit.level, rising, 1 if limit.at_most else -1)
