"""The keys of a problem file. The model and the plan check their own values."""

from typing import Any

from dialin.ground.documents import Section


class ProblemFile(Section):
    model: dict[str, Any]
    start: dict[str, Any] | None = None
    tries: Any = None
    objective: Any = None
    discount: Any = None
    accuracy: Any = None
    memory: Any = None
