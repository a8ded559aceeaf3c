"""What a series' filters do not hold: that it has changed, or departs at some times."""

import math

from numpy import uint64

from dialin.compiled import inner_rule
from dialin.cycles.bank import (
    RESTARTS,
    RESULT,
    Bank,
    Index,
)
from dialin.cycles.likelihood import likelihood
from dialin.ground.arrays import Floats

Reading = tuple[float, float, float, float, float, float, float]
"""A value less what is shared, its noise, and the white part of that; the unit of variances, the
`sign` of a 0/1 value, and the densities of an outlier and of the value as it was foreseen."""
ODDS, PULL, PRECISION = range(3)  # The evidence of a departure.
_MOST_RISE = 0.1  # From such odds on, a fresh filter follows a change.


@inner_rule
def change_chance(bank: Bank, head: Index, time: float) -> float:
    """Return the chance of a change since a series was last seen. Changes grow rarer with age."""
    totals, seen = bank.totals[0], bank.filters[head]["time"]
    growth = max((time - totals["origin"]) / (seen - totals["origin"]), 1.0)
    expected = totals["changes"] * math.log(growth)
    return expected / (1 + expected)  # type: ignore[no-any-return]


@inner_rule
def restart(bank: Bank, head: Index, time: float) -> None:
    """Let changes pass, and start the least likely fresh filter anew once that is likelier."""
    filters, totals = bank.filters, bank.totals[0]
    stop = head + totals["slots"]
    filters[head]["unborn"] += change_chance(bank, head, time)
    filters[head]["unborn"] += 0.2 * totals["changes"] / totals["freedom"]
    gap = time - filters[head]["time"]
    for index in range(stop - uint64(RESTARTS), stop):
        fresh = filters[index]
        if gap > 0:
            back = (
                fresh["weight"] * fresh["weight"] * totals["returns"] * gap / (time - fresh["born"])
            )
            fresh["weight"] -= back
            filters[head + fresh["variant"]]["weight"] += back
    spare = stop - uint64(1)
    spare -= uint64(filters[spare - uint64(1)]["weight"] < filters[spare]["weight"])
    chance = min(float(filters[head]["unborn"]), 0.5)
    total, leader = 0.0, head
    if chance <= filters[spare]["weight"]:
        return
    filters[spare]["weight"] = filters[head]["unborn"] = 0.0
    for index in range(head, stop):
        total += filters[index]["weight"]
        leader = index if filters[index]["weight"] > filters[leader]["weight"] else leader
    for index in range(head, stop):
        filters[index]["weight"] *= (1 - chance) / total
    new, old = filters[spare], filters[leader]
    new["variant"], new["first"], new["last"] = old["variant"], old["first"], old["last"]
    new["weight"] = chance
    new["born"] = new["risen"] = max(time, filters[head]["time"])
    base, chosen = bank.moments[head + new["variant"]], totals["chosen"] != 0
    for i in range(new["first"], new["last"]):
        kept = chosen and bank.states[i]["seasonal"] != 0
        bank.moments[spare, -1, i] = base[-1, i] * kept
        for j in range(new["first"], new["last"]):
            bank.moments[spare, i, j] = base[i, j] * kept * bank.states[j]["seasonal"]


@inner_rule
def watch_rise(
    bank: Bank,
    head: Index,
    time: float,
    error: float,
    spread: float,
    profile: float,
    reading: Reading,
) -> None:
    """Keep the odds that a series has risen, by Shiryaev's recursion.

    One good value raises them at once, so it is followed up until a poor one comes. A fresh filter
    expects a fall as much as a rise, and gains nothing from the first few noisy values.
    """
    _, _, white, scale, sign, _, foreseen = reading
    own, size = bank.filters[head], bank.totals[0]["rise"] * profile * profile
    risen = likelihood(error - math.sqrt(scale * size), spread + size / 8, white, scale, sign, True)
    own["rise"] = min(
        (own["rise"] + change_chance(bank, head, time)) * risen / foreseen, _MOST_RISE
    )


@inner_rule
def watch_departures(
    bank: Bank, series: Index, parts: tuple[Index, Index], profile: float, reading: Reading
) -> None:
    """Add a value to the evidence of a departure in its phase, and of one on its day."""
    value, noise, white, scale, sign, outlier, foreseen = reading
    head = series * bank.totals[0]["slots"]
    usual = bank.work[usual_slot(bank, head), RESULT]
    miss, variance = value - usual[0], noise + usual[1]
    for kind in range(2):
        if bank.totals[0]["departures"][kind]:
            evidence = bank.departures[series, parts[kind]]
            offset, doubt = departure_moments(bank, head, evidence, profile)
            departed = likelihood(miss - offset, variance + doubt, white, scale, sign, True)
            evidence[ODDS] += math.log((departed + outlier) / foreseen)
            evidence[PULL] += miss / variance
            evidence[PRECISION] += 1 / variance


@inner_rule
def usual_slot(bank: Bank, head: Index) -> Index:
    """Return the slot of a series' likeliest variant, from which its departures are measured.

    A fresh start would not serve: it follows a departure for as long as that lasts.
    """
    usual: Index = uint64(0)
    for slot in range(bank.totals[0]["slots"] - uint64(RESTARTS)):
        if bank.filters[head + slot]["weight"] > bank.filters[head + usual]["weight"]:
            usual = slot
    return usual


@inner_rule
def departure_moments(
    bank: Bank, head: Index, evidence: Floats, profile: float
) -> tuple[float, float]:
    """Return the mean and the variance of a series' departure in one part, if there is one."""
    size = bank.totals[0]["level"]
    telling = size / (size + bank.filters[head]["noise"])
    size *= profile * profile * (1 + bank.totals[0]["departure_width"] * telling * telling)
    doubt = size / (1 + size * evidence[PRECISION])
    return doubt * evidence[PULL], doubt
