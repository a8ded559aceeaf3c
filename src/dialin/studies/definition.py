"""What a study is created with, and the check that it is reopened with the same."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

from dialin.contract import Learner, Plain
from dialin.errors import DialinError, InputError, refusal
from dialin.ground.clock import check_duration
from dialin.ground.seeds import was_drawn
from dialin.studies.calls import ask_context, call, in_units, teach
from dialin.studies.encoding import encode, plain
from dialin.studies.errors import ConflictError, NotFoundError
from dialin.studies.listing import listings
from dialin.studies.schema import new_uid
from dialin.studies.storage.driver import WHOLE_STORE
from dialin.studies.storage.store import Store, Transaction
from dialin.studies.tally import Tally
from dialin.validate import flag

Lifetime = float | timedelta | str

MAX_NAME = 200
_NAME = re.compile(rf"[^\x00-\x1f\x7f-\x9f\ud800-\udfff]{{1,{MAX_NAME}}}")
_COLUMNS = "kind, settings, expiry, wall_clock, warm_state"


@dataclass(frozen=True)
class Definition:
    name: str
    kind: str
    settings: Plain
    expire_after: float | None
    default_outcome: Any
    wall_clock: bool
    warm_state: str | None
    """The learner's state if it came with knowledge, which no record could rebuild."""

    @property
    def learns_in_order(self) -> bool:
        """Whether an outcome waits for those of older tickets. See `backlog`.

        Other learners need each outcome for their next move, and one hung try would stall them.
        """
        return self.kind == "chooser" and self.default_outcome is not None

    def first_learner(self, cls: type[Learner[Any]]) -> Learner[Any]:
        if self.warm_state is None:
            return cls.from_settings(self.settings)
        return cls.from_json(self.warm_state)


class Stored(NamedTuple):
    id: int
    """Marks the study's rows. A later study may get the same."""
    uid: str
    """Never given to another study."""
    definition: Definition


def check_name(name: object) -> str:
    if not (isinstance(name, str) and _NAME.fullmatch(name) and name.strip(" .")):
        raise refusal(
            "name", name, f"1 to {MAX_NAME} printable characters, not only dots or spaces"
        )
    return name


def define(
    name: str,
    learner: Learner[Any],
    expire_after: Lifetime | None,
    default_outcome: Any,
    wall_clock: bool,
) -> Definition:
    """Check the arguments of a study, touching no store."""
    if not isinstance(learner, Learner):
        raise refusal("learner", learner, "a Chooser, Seeker, Tracker, Planner or other Learner")
    if expire_after is not None:
        expire_after = check_duration("expire_after", expire_after)
    elif default_outcome is not None:
        raise InputError("default_outcome needs expire_after, the time to wait for an outcome")
    default_outcome = in_units(learner, plain("default_outcome", default_outcome))
    state = learner.to_json()
    fresh = learner.from_settings(learner.settings())
    warm_state = None if state == fresh.to_json() else state
    if default_outcome is not None:
        _check_default(fresh, default_outcome)
    settings = json.loads(state)["settings"]
    wall_clock = flag("wall_clock", wall_clock) and _has_no_clock_yet(learner)
    return Definition(
        name, learner.kind, settings, expire_after, default_outcome, wall_clock, warm_state
    )


def _has_no_clock_yet(learner: Learner[Any]) -> bool:
    """Periods, in steps or as durations, already say how time is counted."""
    clock = learner.clock
    return clock is not None and clock.dated is None and not (clock.max_period or clock.periods)


def rehearse(learner: Learner[Any], *, wall_clock: bool) -> None:
    """Refuse settings that pass the learner's own checks, yet break it once it is used."""
    copy = type(learner).from_json(learner.to_json())
    wall_clock = wall_clock and _has_no_clock_yet(learner)
    try:
        for outcome in range(3 if learner.timed else 1):  # Time has to pass for a clock to break.
            context = ask_context(copy, {}, wall_clock=wall_clock)
            value = plain("the learner's value", call(copy, "ask", (), context))
            with suppress(InputError):  # It may want another kind of outcome.
                teach(copy, {"value": value, "outcome": outcome, "context": context})
        encode([copy.to_state(), copy.summary()])
    except (ArithmeticError, MemoryError, TypeError, ValueError) as error:
        raise InputError(f"a {learner.kind} cannot work with these settings: {error}") from error


def _check_default(learner: Learner[Any], outcome: Any) -> None:
    """Refuse a bad default now, not when the first ticket expires."""
    context = ask_context(learner, {}, wall_clock=False)
    value = call(learner, "ask", (), context)
    try:
        teach(learner, {"value": value, "outcome": outcome, "context": context})
    except DialinError as error:
        raise InputError(f"default_outcome: {error}") from error


def load(store: Store, name: str, wanted: Definition | None) -> Stored:
    """Find a study, creating it as `wanted` if it is new."""
    with store.reading() as transaction:
        if found := _find(transaction, name):
            return found
        if wanted is None:
            others = ", ".join(repr(other.name) for other in listings(transaction)[:10]) or "none"
            raise NotFoundError(f"{store.driver.label} has no study {name!r}; it has {others}")
    with store.writing(WHOLE_STORE) as transaction:
        return _find(transaction, name) or _insert(transaction, wanted)


def _find(transaction: Transaction, name: str) -> Stored | None:
    sql = f"SELECT id, uid, {_COLUMNS} FROM dialin_studies WHERE name = ?"
    for study, uid, kind, settings, expiry, wall_clock, warm in transaction.rows(sql, name):
        after, outcome = json.loads(expiry)
        found = Definition(name, kind, json.loads(settings), after, outcome, bool(wall_clock), warm)
        return Stored(study, uid, found)
    return None


def _insert(transaction: Transaction, new: Definition) -> Stored:
    [(study,)] = transaction.rows("SELECT COALESCE(MAX(id), 0) + 1 FROM dialin_studies")
    uid, expiry = new_uid(), encode([new.expire_after, new.default_outcome])
    transaction.run(
        f"INSERT INTO dialin_studies (id, uid, name, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        *(study, uid, new.name, new.kind, encode(new.settings), expiry),
        *(new.wall_clock, new.warm_state),
    )
    transaction.insert("dialin_tallies", [(uid, Tally().to_json())])
    return Stored(study, uid, new)


def require_same(stored: Definition, wanted: Definition, cls: type[Learner[Any]]) -> None:
    """Refuse other settings. Those that a later release has added count as their defaults."""
    settings = stored.settings
    with suppress(InputError):
        settings = json.loads(encode(cls.from_settings(settings).settings()))
    changed = _differences(settings, wanted.settings)
    if wanted.expire_after is not None:
        changed += _differences(_expiry(stored), _expiry(wanted))
    if wanted.wall_clock and not stored.wall_clock:
        changed.append("it was made to count asks, not to follow the wall clock")
    if changed:
        raise ConflictError(
            f"study {stored.name!r} has other settings: {'; '.join(changed)}. "
            "Open it by its name alone, or choose a new name"
        )


def _expiry(definition: Definition) -> Plain:
    return {"expire_after": definition.expire_after, "default_outcome": definition.default_outcome}


def _differences(stored: Plain, given: Plain) -> list[str]:
    return [
        f"{key} is {stored.get(key)!r}, not {given.get(key)!r}"
        for key in stored | given
        if stored.get(key) != given.get(key)
        and not (key == "seed" and was_drawn(given.get(key) or 0))
    ]
