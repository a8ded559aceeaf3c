"""Values as people type them, in a shell or a spreadsheet's cell."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from dialin.contract import Learner, Plain
from dialin.errors import refusal

_TRUTHS = {"true": True, "yes": True, "pass": True, "false": False, "no": False, "fail": False}


def from_text(text: str) -> Any:
    """Read a truth, `3/20` successes, a number or JSON. Anything else stays text."""
    if text.lower() in _TRUTHS:
        return _TRUTHS[text.lower()]
    if count := re.fullmatch(r"(\d{1,15})/(\d{1,15})", text):
        return [int(count[1]), int(count[2])]
    for read in (json.loads, float):  # JSON has no ".5", which is how `bc` prints it.
        with suppress(ValueError, RecursionError):
            return read(text)
    return text


def outcome_from(words: Sequence[str]) -> Any:
    """Read one value, or several as `p99=180 errors=0`, in one word or many."""
    if len(words) == 1 and words[0].count("=") > 1 and not words[0].startswith("{"):
        words = re.split(r",?\s+(?=[^\s=]+=)", words[0].strip())
    if all(re.match(r"[^={]+=", word) for word in words):
        return pairs_from("outcome", words)
    return from_text(" ".join(words).strip())


def as_typed(outcome: Any) -> Any:
    """Read the text in an outcome that came from a form: all of it, or each metric's."""
    if isinstance(outcome, dict):
        return {
            name: from_text(part.strip()) if isinstance(part, str) else part
            for name, part in outcome.items()
        }
    return outcome_from([outcome]) if isinstance(outcome, str) else outcome


def pairs_from(name: str, words: Sequence[str], read: Callable[[str], Any] = from_text) -> Plain:
    for word in words:
        if "=" not in word:
            raise refusal(name, word, "NAME=VALUE")
    return {key: read(text) for key, text in (word.split("=", 1) for word in words)}


def value_from(text: str, learner: Learner[Any] | None) -> Any:
    """Read a setting, or the option that is spelt so: "7" may be 7, and "EAST" may be "east"."""
    options = None if learner is None else learner.options
    typed = outcome_from([text])  # With an effort, a value is `setting=40 effort=3`.
    if options is None:
        return typed
    alike = [option for option in options if str(option).casefold() == text.casefold()]
    alike = alike or [option for option in options if option == typed]
    if not alike and isinstance(typed, dict):
        return typed
    return alike[0] if len(alike) == 1 else text


def values_from(text: str) -> list[float] | list[str]:
    """Read a seeker's values. Each must stay as typed, so `3.9,3.10` and `4k,1M` are text."""
    words = [word.strip() for word in text.split(",")]
    if not all(words):
        raise refusal("--values", text, "settings with commas between them, such as 8,16,32")
    if all(re.fullmatch(r"-?(0|[1-9]\d{0,8})(\.\d{0,5}[1-9])?", word) for word in words):
        return [float(word) if "." in word else int(word) for word in words]
    return words


def efforts_from(text: str) -> list[float]:
    if not (ends := re.fullmatch(r"(\d*\.?\d+)\s*[,:]\s*(\d*\.?\d+)", text.strip())):
        raise refusal("--effort", text, "the least and the full effort, such as 1,10")
    return [float(end) if "." in end else int(end) for end in ends.groups()]
