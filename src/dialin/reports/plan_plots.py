"""Pictures of a plan: its moves and its chances."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from dialin.contract import Plain
from dialin.ground.arrays import Floats
from dialin.planning import ErrorModel, MeasuredPlan, OffsetPlan
from dialin.planning.solving.answers import AnyPlan
from dialin.reports.blocks import Plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Axis = tuple[str, Floats]


def plan_plots(plan: AnyPlan, answers: Plain) -> list[Plot]:
    plots = []
    if "start" in answers:
        caption = "The chance of a first hit at each try, and of a hit by then."
        plots.append(Plot(caption, partial(_draw_outlook, answers), (8, 2.8)))
    if isinstance(plan, MeasuredPlan):
        condition = answers.get("start", {}).get("condition", plan.model.conditions.values[0])
        under = f" under condition {condition:g}" if len(plan.model.conditions) > 1 else ""
        index, _ = plan.model.locate(plan.model.settings[0], condition)
        caption = f"The best move and the chance of a hit by the deadline{under}."
        plots.append(Plot(caption, partial(_draw_policy, plan, index)))
    elif isinstance(plan, OffsetPlan) and "start" in answers:
        caption = "The offsets still possible, and those that the next try would hit."
        plots.append(Plot(caption, partial(_draw_belief, plan, answers), (8, 2.8)))
    return plots


def moves_by_layer(plan: MeasuredPlan) -> Floats:
    """Return the moves on the axes (tries left, condition, error, setting)."""
    return np.asarray(plan.model.sizes[np.arange(plan.model.settings.size), plan.policy])


def draw_moves(axes: "Axes", across: Axis, up: Axis, moves: Floats) -> None:
    largest = np.abs(moves).max() or 1
    _draw_map(axes, across, up, moves, "move", "RdBu_r", (-largest, largest))


def _draw_map(
    axes: "Axes",
    across: Axis,
    up: Axis,
    values: Floats,
    label: str,
    colours: str,
    limits: tuple[float, float],
) -> None:
    mesh = axes.pcolormesh(across[1], up[1], values, cmap=colours, clim=limits, shading="nearest")
    axes.set(xlabel=across[0], ylabel=up[0])
    if (up[1] % 1 == 0).all():
        axes.locator_params(axis="y", integer=True)
    axes.figure.colorbar(mesh, ax=axes, label=label)


def _draw_policy(plan: MeasuredPlan, condition: int, figure: "Figure") -> None:
    model, moves = plan.model, moves_by_layer(plan)
    layers: tuple[int | slice, ...]
    if isinstance(model, ErrorModel):
        up, layers = (f"error, with {plan.tries} tries left", model.errors), np.s_[-1, condition]
    else:
        up, layers = ("tries left", np.arange(1.0, plan.tries + 1)), np.s_[1:, condition, 0]
    left, right = figure.subplots(1, 2)
    across = ("setting", model.settings)
    draw_moves(left, across, up, moves[layers])
    _draw_map(right, across, up, plan.chances[layers], "chance", "viridis", (0, 1))


def _draw_outlook(answers: Plain, figure: "Figure") -> None:
    axes = figure.subplots()
    tries = range(len(answers["hit_at"]))
    axes.bar(tries, answers["hit_at"], width=0.6, label="first hit")
    axes.plot(tries, answers["by_deadline"], "o-", color="C1", markersize=4, label="hit by then")
    axes.set(xlabel="tries", ylabel="chance", ylim=(0, 1.03))
    axes.locator_params(axis="x", integer=True)
    figure.legend(loc="outside upper right", ncols=2)


def _draw_belief(plan: OffsetPlan, answers: Plain, figure: "Figure") -> None:
    model, axes = plan.model, figure.subplots()
    belief = plan.belief(**answers["start"])
    hit = model.hits[model.locate(answers["next_setting"], answers["start"].get("condition"))]
    axes.vlines(model.offsets[~hit], 0, belief[~hit], label="missed")
    axes.vlines(model.offsets[hit], 0, belief[hit], color="C1", label="hit")
    axes.set(xlabel="offset", ylabel="chance", ylim=(0, None))
    figure.legend(loc="outside upper right", ncols=2)
