"""The unit that a label states: `clat_ns`, `durationMs`, `Latency (ms)`, `bits_per_second`."""

import re
from functools import lru_cache

from dialin.ground.quantities import UNITS

_BRACKETED = re.compile(r"[(\[]\s*#?([^\s()\[\]]+)\s*[)\]]")
_WORD = re.compile(r"[KMGT]i?B\b|[A-Z]{2,}s\b|[A-Z]?[a-zµμ]+|[A-Z]+(?![a-z])|%")
_PER_SECOND = re.compile(r"(?i)(.*?)(?:[ _.-]?per[ _.-]?|/)(?:s|sec|second)")
# The unit in `p99 over 10s` or `slower_than_100ms` belongs to that amount, not to the value.
_ENDS_IN_AMOUNT = re.compile(r"\d%?$|(?<![a-zA-Z\d.])[\d.]+ ?[^\W\d_]+$")
_SPELLINGS = {
    "millis": "ms",
    "micros": "us",
    "nanos": "ns",
    "pct": "%",
    "percent": "%",
    "percentage": "%",
}
_SPELLINGS |= {unit.lower(): unit for unit in ("kB", "MB", "GB", "KiB", "MiB", "GiB")}
_SPELLINGS |= {unit.lower(): unit for unit in ("Mbps", "Gbps")}
# As the last word of a label, these are seldom units: `latency_min`, `chroma_h`, `day`.
_OTHER_MEANINGS = {"min", "m", "h", "d", "w", "B", "second", "minute", "hour", "day", "week"}


def bracketed_unit(text: str) -> str:
    units = (_SPELLINGS.get(word, word) for word in reversed(_BRACKETED.findall(text)))
    return next((unit for unit in units if unit in UNITS and unit != "min"), "")


def without_unit(label: str) -> str:
    """`Latency (ms)` also answers to `Latency`."""
    return _BRACKETED.sub("", label).strip() if bracketed_unit(label) else label


@lru_cache(maxsize=4096)
def stated_unit(label: str) -> str:
    """Return the unit in brackets, at the end or as a leading `%`, or else ""."""
    if unit := bracketed_unit(label):
        return unit
    if re.match(r"%|(?i:percent(?:age)?|pct)[ _]", label):
        return "%"
    if "/" in label and label in UNITS:
        return label
    if rate := _PER_SECOND.fullmatch(label):
        unit = "bit/s" if re.search(r"(?<![a-z])bits$", rate[1]) else f"{stated_unit(rate[1])}/s"
        return unit if unit in UNITS else "/s"
    *_, before, last = "", "", *(word.lower() for word in _WORD.findall(label))
    unit = _SPELLINGS.get(last, last)
    stated = unit in UNITS and unit not in _OTHER_MEANINGS and before != "per"
    return unit if stated and not _ENDS_IN_AMOUNT.search(label) else ""
