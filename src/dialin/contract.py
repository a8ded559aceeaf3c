"""The one contract that simulation, replay, storage and the server rely on."""

import base64
import json
import math
import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from dialin.errors import DialinError, InputError, refusal
from dialin.ground.keywords import call_with
from dialin.validate import whole

Plain = dict[str, Any]
"""Data that JSON holds exactly: no NaN, infinity, tuples or keys other than text."""

Value = TypeVar("Value")

_DAMAGE = (AttributeError, LookupError, OverflowError, TypeError, ValueError, zlib.error)


class _Optional:
    """A member that is None unless a learner has it, and that gives no dataclass a default."""

    def __get__(self, learner: object, owner: type) -> None:
        if learner is None:
            raise AttributeError


class Learner(ABC, Generic[Value]):
    """Proposes a value with `ask` and learns from its outcome with `tell`.

    What it saves is its settings and its evidence, in a form that outlives the algorithm. What
    the algorithm has made of the evidence may ride along, as a cache.
    """

    kind: ClassVar[str]
    """The name in saved states, studies and experiment files."""

    version: ClassVar[int] = 1
    """Rises whenever `_dump` changes shape or meaning. `_upgrade` reads the earlier ones."""

    fit_version: ClassVar[int] = 1
    """Rises whenever `_dump_fit` changes shape or meaning. An earlier fit is made anew."""

    timed: ClassVar[bool] = False
    """Whether `ask` and `tell` take `at`, a step number or a datetime."""

    changes: ClassVar[tuple[str, ...]] = ()
    """Methods besides `ask` and `tell` that change the learner, which a study records."""

    clock: Any = _Optional()
    """A timed learner's `Clock`, from which a study takes the present."""

    options: Any = _Optional()
    """The values that it picks from now, if they can be listed."""

    units: Any = _Optional()
    """The unit in which each metric is told, by name. A bare outcome has the name ""."""

    last_probability: Any = _Optional()
    """The probability with which the last `ask` chose what it did, for off-policy estimates."""

    last_draw: Any = _Optional()
    """Plain data on the last `ask`'s random draw, if learning depends on it."""

    @abstractmethod
    def ask(self) -> Value:
        """Return the setting or option to try next."""

    @abstractmethod
    def tell(self, value: Value, outcome: Any, /) -> None:
        """Learn from the value that was really used. Bad input raises and changes nothing."""

    def withdraw(self, value: Value, /) -> None:
        """Note that an asked value will never be told."""

    def restore_draw(self, draw: Any, /) -> None:
        """In a replay, put back the `last_draw` that was really made."""

    def summary(self) -> Plain | None:
        """Return the present conclusion, if it draws one."""
        return None

    @abstractmethod
    def settings(self) -> Plain:
        """Return the arguments as given, so that `from_settings` builds this learner anew."""

    @abstractmethod
    def _dump(self) -> Plain:
        """Return the evidence: a bounded account of what it was told, and its random stream."""

    @abstractmethod
    def _load(self, learnt: Plain) -> None:
        """Restore `_dump` into a new learner with the same settings."""

    def _dump_fit(self) -> Plain | None:
        """Return what it has made of the evidence, if `_refit` would be slow or inexact."""
        return None

    def _load_fit(self, fit: Plain) -> None:
        """Restore `_dump_fit`, after `_load`."""

    def _refit(self) -> None:
        """Learn from the evidence alone, after `_load`."""

    @classmethod
    def _upgrade(cls, state: Plain) -> Plain:
        """Return a saved state of an earlier version in the form of the version after it."""
        raise refusal("the saved state's version", state["version"], str(cls.version))

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        try:
            return call_with(cls, f"a {cls.kind}", settings)
        except TypeError as error:
            raise InputError(f"bad settings for a {cls.kind}: {error}") from error

    def to_state(self) -> Plain:
        """Return plain data from which `from_state` resumes exactly."""
        state = {"kind": self.kind, "version": self.version, "settings": self.settings()}
        state["learnt"] = self._dump()
        if (fit := self._dump_fit()) is not None:
            state |= {"fit": fit, "fit_version": self.fit_version}
        return state

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """Resume from `to_state`, of this release or of an earlier one."""
        try:
            return cls._resume(cls._up_to_date(dict(state)))
        except DialinError:
            raise
        except _DAMAGE as error:
            raise InputError(f"the saved {cls.kind} is damaged: {error!r}") from error

    @classmethod
    def _up_to_date(cls, state: Plain) -> Plain:
        if state["kind"] != cls.kind:
            raise refusal("the saved state's kind", state["kind"], repr(cls.kind))
        if whole("the saved state's version", state["version"], least=1) > cls.version:
            raise InputError(
                f"a later release saved this {cls.kind}: its version is {state['version']}, "
                f"and this release reads up to {cls.version}"
            )
        for version in range(state["version"], cls.version):
            state = cls._upgrade(state) | {"version": version + 1}
        return state

    @classmethod
    def _resume(cls, state: Plain) -> Self:
        if state.get("fit_version") == cls.fit_version:
            learner = cls._with_evidence(state)
            with suppress(*_DAMAGE):
                learner._load_fit(state["fit"])
                return learner
        learner = cls._with_evidence(state)
        learner._refit()
        return learner

    @classmethod
    def _with_evidence(cls, state: Plain) -> Self:
        learner = cls.from_settings(state["settings"])
        learner._load(state["learnt"])
        return learner

    def to_json(self) -> str:
        return json.dumps(self.to_state(), allow_nan=False)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        try:
            state = json.loads(text)
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(f"the saved state is not JSON: {error}") from error
        return cls.from_state(state)


def pack(array: NDArray[Any]) -> Plain:
    """Spell an array as plain data, bit for bit."""
    content = base64.b64encode(zlib.compress(array.tobytes(), 1)).decode()
    return {"dtype": array.dtype.str, "shape": list(array.shape), "data": content}


def unpack(packed: Plain, dtype: DTypeLike, most: int) -> NDArray[Any]:
    """Return a new array from `pack`, of at most `most` elements."""
    whole("a saved array's size", math.prod(packed["shape"]), limit=most)
    array = np.empty(packed["shape"], dtype)
    unpack_into(array, packed)
    return array


def unpack_into(array: NDArray[Any], packed: Plain) -> None:
    """Fill `array` from `pack`. Compiled rules check no dtype or shape, so this does."""
    expected, found = (array.dtype.str, list(array.shape)), (packed["dtype"], packed["shape"])
    if found != expected:
        raise refusal("a saved array's dtype and shape", found, str(expected))
    content = zlib.decompressobj().decompress(base64.b64decode(packed["data"]), array.nbytes + 1)
    array[...] = np.frombuffer(content, array.dtype).reshape(array.shape)
