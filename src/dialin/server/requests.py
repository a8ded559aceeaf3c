"""What a request may hold, as OpenAPI describes it."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self
from urllib.parse import unquote

from fastapi import Request
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

from dialin.errors import InputError
from dialin.learners import TOOLS
from dialin.studies import (
    Study,
    Ticket,
)
from dialin.studies.tickets import Status
from dialin.studies.typed import as_typed
from dialin.validate import MAX_TRIALS

MAX_BATCH = 1_000
TOO_MANY = "too_many"

Name = Annotated[str, AfterValidator(unquote)]
"""Routing sees the path still encoded, so that a study's name may hold a slash."""

Segment = dict[str, str | int | bool | None]
Outcome = Annotated[
    Any,
    Field(description='A number, [k, n], true, {"p99": 180}, or text as typed: "3/20", "180ms".'),
]


def parameters(*, uid: bool = True, key: bool = False) -> dict[str, Any]:
    """Describe what routes read from the request themselves, in a tenth of FastAPI's time."""
    described = [("uid", "query", "Refuse if the name is now another study's.")] * uid
    described += [("Idempotency-Key", "header", "The same as the body's key.")] * key
    return {
        "parameters": [
            {"name": name, "in": place, "description": about, "schema": {"type": "string"}}
            for name, place, about in described
        ]
    }


def one_key(in_body: str | None, request: Request) -> str | None:
    in_header = request.headers.get("idempotency-key")
    if len({in_body, in_header} - {None}) > 1:
        raise InputError("the body's key and the Idempotency-Key header differ")
    return in_header if in_body is None else in_body


def _batch(size: Callable[[Any], int]) -> AfterValidator:
    def check(batch: Any) -> Any:
        if size(batch) > MAX_BATCH:
            raise PydanticCustomError(TOO_MANY, "at most {most} in a batch", {"most": MAX_BATCH})
        return batch

    return AfterValidator(check)


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class NewStudy(Body):
    kind: Literal[tuple(kind for kind, tool in TOOLS.items() if tool.quick)]  # type: ignore[valid-type]
    settings: dict[str, Any] = Field(
        description="The learner's arguments, as in Python.",
        examples=[{"options": ["east", "west"]}],
    )
    expire_after: float | str | None = Field(
        default=None, description='How long a ticket may stay untold: seconds, or as "30m".'
    )
    default_outcome: Outcome = None


class Passing(Body):
    """Fields that are not named here go to the learner as keywords."""

    model_config = ConfigDict(extra="allow")


class Ask(Passing):
    key: str | None = Field(default=None, description="Makes the ask safe to repeat.")
    at: int | float | str | None = Field(
        default=None, description="A step or an ISO time; default now."
    )
    available: list[str | int] | None = Field(
        default=None, description="A chooser picks among these."
    )
    context: Segment | None = Field(default=None, description="A chooser's segment.")
    target: float | str | list[float | str] | None = Field(
        default=None, description="A tracker's, from now on."
    )

    def arguments(self, request: Request) -> dict[str, Any]:
        return vars(self) | (self.model_extra or {}) | {"key": one_key(self.key, request)}


class AskBatch(Ask):
    count: Annotated[int, Field(ge=1, json_schema_extra={"maximum": MAX_BATCH}), _batch(int)]


class Undo(Body):
    ticket: int = Field(ge=1)


class Tell(Passing):
    ticket: int = Field(ge=1)
    outcome: Outcome
    value: Any = Field(default=None, description="What was really used, if not the ticket's value.")

    def tell(self, study: Study) -> Ticket:
        return study.tell(**self._arguments(study))

    def correct(self, study: Study) -> Ticket:
        return study.correct(**self._arguments(study))

    def _arguments(self, study: Study) -> dict[str, Any]:
        arguments = vars(self) | (self.model_extra or {})
        arguments["outcome"] = as_typed(self.outcome)
        if isinstance(self.value, str):
            arguments["value"] = study.value_from(self.value)
        return arguments


class TellBatch(Body):
    tells: Annotated[list[Tell], Field(json_schema_extra={"maxItems": MAX_BATCH}), _batch(len)]


class CountRow(Body):
    option: str | int
    at: float = Field(ge=0, le=1e11, description="Seconds since 1970: the start of the period.")
    context: Segment | None = None
    trials: int = Field(ge=1, le=MAX_TRIALS, description="How many decisions.")
    total: float = Field(ge=-1e100, le=1e100, description="The sum of their rewards.")
    squares: float | None = Field(
        default=None, ge=0, le=1e200, description="The sum of squares; none if each was 0 or 1."
    )

    @model_validator(mode="after")
    def _successes_are_whole(self) -> Self:
        if self.squares is None and (self.total % 1 or not 0 <= self.total <= self.trials):
            raise ValueError("without squares, total must be a whole number from 0 to trials")
        return self


class CountsPost(Body):
    key: str | None = Field(default=None, description="Needed here or as Idempotency-Key.")
    sequence: int = Field(default=0, ge=0, le=2**53, description="Rises with each post of a key.")
    counts: Annotated[list[CountRow], Field(json_schema_extra={"maxItems": MAX_BATCH}), _batch(len)]


class TicketFilter(BaseModel):
    after: int = Field(default=0, ge=0, description="Only ids above this.")
    before: int | None = Field(default=None, ge=1, description="Only ids below this.")
    limit: int = Field(default=100, ge=1, le=MAX_BATCH)
    status: Status | None = None
    corrected: bool = False
    value: str | None = None
    newest_first: bool = False


class Change(Body):
    method: str = Field(examples=["add", "retire"])
    arguments: list[Any] = Field(examples=[["north"]])
