"""A `Plot` as a picture."""

import io
import threading
import warnings
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogLocator

from dialin.reports.blocks import Plot, number

_STYLE: dict[str, Any] = {
    "text.parse_math": False,  # A "$" in a user's label is a dollar sign.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(
        color=["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"]
    ),
    "font.size": 9,
    "legend.frameon": False,
}
_DRAWING = threading.Lock()  # Matplotlib's style is global to the process.


def render_plot(plot: Plot) -> bytes:
    """Draw a plot as a PNG, whose size does not grow with the number of points."""
    with _DRAWING, matplotlib.style.context(_STYLE, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=plot.size, layout="constrained")
        plot.draw(figure)
        _spell_log_ticks(figure)
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=160, metadata={"Software": None})
    return image.getvalue()


def _spell_log_ticks(figure: Figure) -> None:
    """Matplotlib writes them as mathematical text, which is switched off here."""
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if axis.get_scale() == "log":
            low, high = sorted(axis.get_view_interval())
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,)))
            axis.set_major_formatter(lambda value, _: number(value))
            axis.set_minor_formatter("")
