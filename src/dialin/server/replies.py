"""What the server answers, as OpenAPI describes it, and the status of each refusal."""

from typing import Any, Literal

from fastapi import Response
from pydantic import BaseModel, Field

from dialin.errors import DialinError, LimitError
from dialin.server.requests import Segment
from dialin.studies import (
    ConflictError,
    Counts,
    LearnerError,
    NotFoundError,
    StoreError,
)
from dialin.studies.encoding import encode
from dialin.studies.tickets import Status


class TicketReply(BaseModel):
    id: int
    value: Any
    status: Status
    outcome: Any
    proposed: Any
    probability: float | None
    context: dict[str, Any]
    asked: str
    corrected: bool


class SetAside(BaseModel):
    ticket: int
    reason: str


class StudyReply(BaseModel):
    name: str
    uid: str
    revision: int
    kind: str
    settings: dict[str, Any]
    expire_after: float | None
    default_outcome: Any
    clock: Literal["wall", "steps"] | None
    tickets: Counts
    waiting: int = Field(description="Outcomes that count once older tickets are told or expire.")
    conclusion: dict[str, Any] | None
    set_aside: list[SetAside]
    problem: str | None


class SegmentReply(BaseModel):
    context: Segment
    probabilities: list[list[float]]


class ProbabilitiesReply(BaseModel):
    uid: str
    options: list[str | int]
    start: int = Field(description="When the first period begins, in seconds since 1970.")
    step: int
    expires: int = Field(description="When the last period ends.")
    probabilities: list[list[float]] = Field(description="By period and option, for any segment.")
    segments: list[SegmentReply]


class Problem(BaseModel):
    detail: str


class RefusedTell(Problem):
    ticket: int
    status: int


class TellBatchReply(BaseModel):
    accepted: int
    refused: list[RefusedTell]


class RefusedCount(Problem):
    index: int


class CountsReply(BaseModel):
    repeated: bool
    refused: list[RefusedCount]


def reply(data: object, status: int = 200) -> Response:
    """Send data that is already plain, sparing it a second validation."""
    return Response(encode(data), status, media_type="application/json")


def refuse(status: int, detail: str) -> Response:
    return reply({"detail": detail}, status)


def status_of(error: DialinError) -> int:
    statuses = {NotFoundError: 404, ConflictError: 409, LearnerError: 409, LimitError: 413}
    statuses[StoreError] = 503
    return next((status for kind, status in statuses.items() if isinstance(error, kind)), 422)
