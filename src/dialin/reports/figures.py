"""A `Chart` as the JSON that plotly.js draws. Colours are chosen to read on light and on dark."""

import html
import textwrap
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np

from dialin.ground.arrays import Floats
from dialin.ground.spelling import interval, number, zone
from dialin.reports import thinning
from dialin.reports.charts import (
    Axis,
    Band,
    Bars,
    Chart,
    Colour,
    Heat,
    Line,
    Mark,
    Panel,
    Points,
    Rule,
    Span,
    Values,
)

Json = dict[str, Any]

_SERIES = ("#2b86d1", "#e07b1a", "#1aa37a", "#c765a8", "#b39b00", "#8571e0", "#3fb5c9", "#a1694a")
_MEANINGS = {"answer": "#e07b1a", "goal": "#1aa37a", "bad": "#e0454f", "plain": "#7a838c"}
_RISING, _ZERO = ("#3fb5c910", "#3fb5c9a0", "#4f46d8"), "#7a838c26"
_BELOW_ZERO, _ABOVE_ZERO = ("#1d4fa8", "#a5cff5"), ("#f9c996", "#b5330f")
_MOST_ROWS_NAMED = 30
_DAY = 86_400_000  # In milliseconds.


@dataclass
class Figure:
    data: list[Json] = field(default_factory=list)
    layout: Json = field(default_factory=lambda: {"shapes": []})
    legend: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The kind and colour of each named mark. The page lays these out, so that long names wrap."""
    thinned: bool = False


def figure(chart: Chart) -> Figure:
    drawn = Figure()
    across = _Scale(chart.x, _first_time(chart))
    domains = [(0.4, 1), (0, 0.34)] if chart.below else [(0, 1)]
    for suffix, panel, domain in zip(("", "2"), chart.panels, domains, strict=False):
        painter = _Painter(drawn, across, panel, f"y{suffix}")
        for mark in panel.marks:
            painter.add(mark)
        drawn.layout[f"yaxis{suffix}"] = painter.up.layout(upright=True) | {"domain": domain}
    drawn.layout["xaxis"] = across.layout(upright=False) | {"anchor": painter.axis}
    if any(isinstance(mark, Heat) for mark in chart.marks):
        drawn.layout["xaxis"]["showgrid"] = drawn.layout["yaxis"]["showgrid"] = False
    drawn.layout["height"] = _height(chart)
    return drawn


@dataclass
class _Scale:
    """An axis, and the time whose zone it is shown in if it is an axis of times."""

    axis: Axis
    first_time: datetime | None = None
    largest: float = 0.0

    def numbers(self, values: Values) -> Floats:
        """Times become milliseconds on the wall clock, as Plotly knows no zones."""
        if self.first_time is None:
            numbers = np.asarray(values, float)
            self.largest = np.abs(numbers[np.isfinite(numbers)]).max(initial=self.largest)
            return numbers
        if shown_in := self.first_time.tzinfo:
            values = [at.astimezone(shown_in).replace(tzinfo=None) for at in values]
        return np.asarray(values, "datetime64[ms]").astype(float)

    def plain(self, numbers: Floats) -> list[Any]:
        if self.first_time is None:
            return _plain(numbers)
        return list(np.datetime_as_string(numbers.astype("datetime64[ms]"), "auto").tolist())

    def ends(self, *places: Any) -> list[Any]:
        return self.plain(self.numbers(places))

    def layout(self, *, upright: bool) -> Json:
        axis = self.axis
        unit = zone(self.first_time) if self.first_time else axis.unit.strip("%")
        label = f"{axis.label} ({unit})" if axis.label and unit else axis.label or unit
        layout: Json = {
            "title": {"text": _label(label, 28 if upright else 44)},
            "type": "date" if self.first_time else "log" if axis.log else "linear",
        }
        view = axis.view and self.ends(*axis.view)
        if self.first_time:
            layout["hoverformat"] = "%a %Y-%m-%d %H:%M:%S"
            layout["tickformatstops"] = [{"dtickrange": [_DAY, 6 * _DAY], "value": "%a %-d\n%b %Y"}]
        elif axis.unit == "%":
            layout |= {"tickformat": ",.6~p", "hoverformat": ",.4~p"}
        elif 1e-5 < (max(map(abs, view or [self.largest])) or 1) < 1e12:
            layout |= {"tickformat": ",.12~r", "hoverformat": ",.8~r"}
        if axis.names:
            aliases = {f"{row:,}": _label(name, 18) for row, name in enumerate(axis.names)}
            ends = [-0.5, len(axis.names) - 0.5]
            layout |= {"labelalias": aliases, "range": ends[::-1] if upright else ends}
            layout |= {"minallowed": ends[0], "maxallowed": ends[1], "showgrid": False}
            layout |= {"rowsNamed": _MOST_ROWS_NAMED + 1} if upright else {}
        if view:
            layout["range"] = np.log10(view).tolist() if axis.log else view
        return layout | {"whole": not axis.log and (axis.whole or bool(axis.names))}


class _Painter:
    """Adds one panel's marks to a figure."""

    def __init__(self, drawn: Figure, across: _Scale, panel: Panel, axis: str) -> None:
        self.drawn, self.across, self.up, self.axis = drawn, across, _Scale(panel.y), axis

    def add(self, mark: Mark) -> None:
        if isinstance(mark, Heat):
            return self._heat(mark)
        colour = _colour(mark.colour)
        if isinstance(mark, Rule | Span):
            self._shape(mark, colour)
        elif not len(mark.x):
            return None
        elif isinstance(mark, Band):
            self._band(mark, colour)
        else:
            self._series(mark, colour)
        if mark.name:
            kind = mark.symbol if isinstance(mark, Points) else type(mark).__name__.lower()
            kind = "dashed" if getattr(mark, "dashed", False) else kind
            self.drawn.legend.setdefault(mark.name, (kind, colour))
        return None

    def _trace(self, name: str, x: Floats, y: Floats, hover: str = "%{y}", **style: Any) -> None:
        self.drawn.data.append(
            {
                "x": self.across.plain(x),
                "y": _plain(y),
                "yaxis": self.axis,
                "legendgroup": name,
                "meta": _label(name, 36),
                "hovertemplate": f"{'%{meta}<br>' if name else ''}%{{x}}: {hover}<extra></extra>",
            }
            | style
        )

    def _series(self, mark: Line | Points | Bars, colour: str) -> None:
        x, y = self.across.numbers(mark.x), self.up.numbers(mark.y)
        rows = thinning.point_rows(x, y) if isinstance(mark, Points) else thinning.line_rows(y)
        self.drawn.thinned |= len(x) > thinning.MOST_POINTS and len(rows) < len(x)
        style: Json = {"marker": {"color": colour, "size": 7 if len(rows) < 200 else 4}}
        if isinstance(mark, Bars):
            style = {"type": "bar", "marker": {"color": colour}}
        elif isinstance(mark, Line):
            width, shape = 2 if len(rows) < 500 else 1, "hv" if mark.steps else "linear"
            style["line"] = _stroke(colour, width, dashed=mark.dashed) | {"shape": shape}
            style["mode"] = "lines+markers" if mark.dots or len(rows) == 1 else "lines"
        else:
            style["marker"]["symbol"], style["mode"] = mark.symbol, "markers"
            if mark.notes:
                style["text"] = [_label(mark.notes[row], 36) for row in rows]
                style["hover"] = "%{y}<br>%{text}"
        self._trace(mark.name, x[rows], y[rows], **style)

    def _band(self, mark: Band, colour: str) -> None:
        x = self.across.numbers(mark.x)
        low, high = self.up.numbers(mark.low), self.up.numbers(mark.high)
        rows = thinning.line_rows(low, high)
        # One closed outline for each unbroken stretch: out along the top, back along the bottom.
        outlines: list[Floats] = [np.empty((2, 0))]
        for stretch in np.split(rows, np.flatnonzero(np.isnan(low + high)[rows])):
            at = on = stretch[~np.isnan(low[stretch] + high[stretch])]
            if mark.steps:
                at, on = at.repeat(2)[1:], on.repeat(2)[:-1]
            if len(at):
                outline = [[*x[at], *x[at[::-1]], x[at[0]]], [*high[on], *low[on[::-1]], np.nan]]
                outlines.append(np.array(outline))
        style: Json = {"mode": "none", "fill": "toself", "fillcolor": colour + "33"}
        xs, ys = np.hstack(outlines)
        self._trace(mark.name, xs, ys, hoverinfo="skip", hovertemplate=None, **style)

    def _shape(self, mark: Rule | Span, colour: str) -> None:
        shape: Json = {"xref": "x domain", "yref": f"{self.axis} domain", "legendgroup": mark.name}
        shape |= {"x0": 0, "x1": 1, "y0": 0, "y1": 1}
        if isinstance(mark, Rule):
            ends = (mark.at, mark.at)
            shape |= {"type": "line", "line": _stroke(colour, 1.5, dashed=mark.dashed)}
        else:
            ends = (mark.low, mark.high)
            shape |= {"fillcolor": colour + "29", "line": {"width": 0}, "layer": "below"}
        scale, reference = (self.across, "x") if mark.axis == "x" else (self.up, self.axis)
        shape[f"{mark.axis}0"], shape[f"{mark.axis}1"] = scale.ends(*ends)
        self.drawn.layout["shapes"].append(shape | {f"{mark.axis}ref": reference})

    def _heat(self, mark: Heat) -> None:
        down, across = thinning.grid_strides(len(mark.y), len(mark.x))
        self.drawn.thinned |= down * across > 1
        values = np.asarray(mark.values, float)[::down, ::across]
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
        keys: dict[str, tuple[str, ...]]
        if mark.scale == "signed":
            high = max(-low, high) or 1
            low, stops = -high, (0, 0.4999, 0.49995, 0.50005, 0.5001, 1)
            colours = [*zip(stops, (*_BELOW_ZERO, _ZERO, _ZERO, *_ABOVE_ZERO), strict=True)]
            keys = {f"below 0, to {number(low)}": _BELOW_ZERO, "0": (_ZERO, _ZERO)}
            keys[f"above 0, to {number(high)}"] = _ABOVE_ZERO
        else:
            low, high, unit = (0, 1, "%") if mark.scale == "chance" else (low, high, "")
            colours = [*zip((0, 0.5, 1), _RISING, strict=True)]
            keys = {interval(low, high, unit): _RISING}
        for key, shades in keys.items():
            gradient = f"linear-gradient(to right, {', '.join(shades)})"
            self.drawn.legend[f"{mark.name} {key}"] = ("scale", gradient)
        style: Json = {"type": "heatmap", "z": [_plain(row, 4) for row in values]}
        style |= {"zmin": low, "zmax": high, "colorscale": colours, "showscale": False}
        spelling = ".0%" if mark.scale == "chance" else ",.4~r"
        x, y = self.across.numbers(mark.x)[::across], self.up.numbers(mark.y)[::down]
        self._trace(mark.name, x, y, f"%{{y}}<br>%{{z:{spelling}}}", **style)


def _first_time(chart: Chart) -> datetime | None:
    for mark in (mark for panel in chart.panels for mark in panel.marks):
        if not isinstance(mark, Rule | Span) and len(mark.x):
            first = mark.x[0]
            if isinstance(first, np.datetime64):
                first = first.astype("datetime64[ms]").item()
            return first if isinstance(first, datetime) else None
    return None


def _height(chart: Chart) -> int:
    if not chart.y.names:
        return 460 if chart.below else 340
    lines = max(_label(name, 18).count("<br>") + 1 for name in chart.y.names)
    return 100 + (12 + 16 * lines) * min(len(chart.y.names), _MOST_ROWS_NAMED)


def _label(text: str, width: int) -> str:
    """Wrap a name, and escape it: Plotly obeys a few tags. A very long one keeps both ends."""
    if len(text) > 4 * width:
        text = f"{text[: 2 * width]}…{text[-width:]}"
    return "<br>".join(html.escape(line, quote=False) for line in textwrap.wrap(text, width))


def _colour(colour: Colour) -> str:
    return _MEANINGS[colour] if isinstance(colour, str) else _SERIES[colour % len(_SERIES)]


def _stroke(colour: str, width: float, *, dashed: bool) -> Json:
    return {"color": colour, "width": width, "dash": "dash" if dashed else "solid"}


def _plain(numbers: Floats, digits: int = 10) -> list[float | None]:
    finite = np.isfinite(numbers).tolist()
    pairs = zip(numbers.tolist(), finite, strict=True)
    return [float(f"{value:.{digits}g}") if is_finite else None for value, is_finite in pairs]
