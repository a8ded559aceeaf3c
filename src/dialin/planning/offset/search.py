"""Lay out what can happen from one start when the offset is hidden, one try at a time.

A node is a condition, a setting and a state of memory. Paths that lead to the same node merge,
which is why a sign sensor on a monotone response needs few nodes: the sets are intervals. When a
try has more nodes than `width`, those nearest to a greedy policy are kept.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dialin.ground.arrays import Floats, Ints
from dialin.planning.offset.memories import Keys, Memory, States, fingerprints
from dialin.planning.offset.model import OffsetModel

DROPPED = -1


class Nodes(NamedTuple):
    conditions: Ints
    settings: Ints
    memories: States
    detours: Ints
    """How far the path here departs from the greedy policy, as the sum of its actions' ranks."""


class Misses(NamedTuple):
    """Every way in which a try can miss. Chances are given the node and the action."""

    choices: Ints
    """The flat index on the axes (node, action)."""
    codes: Ints
    conditions: Ints
    """The condition that follows."""
    chances: Floats
    ceilings: Floats
    """No plan can turn more of `chances` into a hit with the tries then left."""


class Stage(NamedTuple):
    nodes: Nodes
    hits: Floats
    """The chance that this try hits, on the axes (node, action)."""
    ceilings: Floats
    """For each node, a chance that no plan can beat."""
    misses: Misses
    children: Ints
    """For each miss, its node in the next stage, or DROPPED."""


def expand(
    model: OffsetModel, memory: Memory, nodes: Nodes, tries: int, width: int
) -> Iterator[Stage]:
    for left in range(tries, 0, -1):
        hits, ceilings, misses = _outcomes(model, memory, nodes, left)
        following, children = _merge(model, memory, nodes, hits, misses, width)
        yield Stage(nodes, hits, ceilings, misses, children)
        nodes = following


def _outcomes(
    model: OffsetModel, memory: Memory, nodes: Nodes, left: int
) -> tuple[Floats, Floats, Misses]:
    beliefs = memory.possible(nodes.memories) * model.prior
    beliefs /= beliefs.sum(axis=1, keepdims=True)
    hit_at = beliefs @ model.hits.reshape(-1, model.offsets.size).T
    places, weights = _places(model, nodes)
    rows = np.arange(len(beliefs))[:, None, None]
    hits = hit_at[rows, places]
    codes = places[..., None] * len(model.readings) + np.arange(len(model.readings))
    shares = (beliefs @ model.misses.reshape(-1, model.offsets.size).T)[rows[..., None], codes]
    live = (weights[..., None] * shares > 0) & (left > 1)
    if model.moves is None and model.max_step is None and len(model.conditions) == 1:
        # When every setting is one move away, a try that can teach nothing is a wasted detour.
        live[:, 1:] &= (shares[:, 1:] < 1 - 1e-14) | (hits[:, 1:, :, None] > 0)
    node, action, condition, _ = np.nonzero(live)
    chances, now, later = shares[live], *_ceilings(hit_at, len(model.readings), left)
    weight = weights[node, action, condition]
    choices = node * hits.shape[1] + action
    ceilings = weight * np.minimum(chances, later[node])
    misses = Misses(choices, codes[live], condition, weight * chances, ceilings)
    return (weights * hits).sum(axis=2), now, misses


def _places(model: OffsetModel, nodes: Nodes) -> tuple[Ints, Floats]:
    """Return where a try is judged and with what chance, by node, action and next condition."""
    targets = model.targets[nodes.settings][:, :, None]
    weights = model.conditions.transitions[nodes.conditions][:, None] * (targets >= 0)
    during_move = model.conditions.during_move
    acting = np.arange(len(model.conditions)) if during_move else nodes.conditions[:, None, None]
    places = acting * model.settings.size + np.maximum(targets, 0)
    return np.broadcast_to(places, weights.shape), weights


def _ceilings(hit_at: Floats, readings: int, left: int) -> tuple[Floats, Floats]:
    """Bound the chance with `left` tries and with one fewer.

    In t tries a plan can come to t places, or 2^t - 1 if each miss has two readings. It cannot do
    better than the likeliest so many together.
    """
    totals = np.zeros((len(hit_at), hit_at.shape[1] + 1))
    np.cumsum(np.sort(hit_at, axis=1)[:, ::-1], axis=1, out=totals[:, 1:])
    now, later = (
        np.minimum(totals[:, min(tries if readings == 1 else 2**tries - 1, hit_at.shape[1])], 1)
        for tries in (left, left - 1)
    )
    return now, later


def _merge(
    model: OffsetModel, memory: Memory, nodes: Nodes, hits: Floats, misses: Misses, width: int
) -> tuple[Nodes, Ints]:
    """Return the next stage's nodes, and the one that each miss leads to."""
    parents = misses.choices // hits.shape[1]
    settings = misses.codes // len(model.readings) % model.settings.size
    marks = fingerprints(len(model.conditions), model.settings.size, seed=0)
    keys = memory.keys_after(nodes.memories, parents, misses.codes)
    detours = nodes.detours[parents] + _ranks(hits, misses).ravel()[misses.choices]
    kept, children = _distinct(keys + marks[misses.conditions, settings], detours, width)
    memories = memory.after(nodes.memories[parents[kept]], misses.codes[kept])
    return Nodes(misses.conditions[kept], settings[kept], memories, detours[kept]), children


def _ranks(hits: Floats, misses: Misses) -> Ints:
    """Rank each node's actions by their ceiling, and then by how little they leave unknown."""
    promise = misses.ceilings - 1e-3 * misses.chances**2
    scores = 1.002 * hits + np.bincount(misses.choices, promise, hits.size).reshape(hits.shape)
    order = np.argsort(-scores.round(12), axis=1, kind="stable")
    ranks = np.empty_like(order)
    np.put_along_axis(ranks, order, np.arange(order.shape[1]), axis=1)
    return ranks


def _distinct(keys: Keys, detours: Ints, width: int) -> tuple[Ints, Ints]:
    """Keep the `width` keys of least detour. Return a row for each, and every row's number."""
    distinct, groups = np.unique(keys, return_inverse=True)
    least = np.full(distinct.size, np.iinfo(np.int64).max)
    np.minimum.at(least, groups, detours * keys.size + np.arange(keys.size))
    kept = np.argsort(least)[:width]
    numbers = np.full(distinct.size, DROPPED)
    numbers[kept] = np.arange(kept.size)
    return least[kept] % max(keys.size, 1), numbers[groups]
