"""A report as one self-contained HTML page."""

import base64
import gzip
from functools import cache
from importlib.resources import files

import jinja2

from dialin.reports.blocks import Report, Table
from dialin.reports.charts import Chart
from dialin.reports.figures import figure

_LONG_WORD, _PHONE_WIDTH = 24, 42  # In characters.


def render_page(report: Report) -> str:
    has_charts = any(isinstance(block, Chart) for block in report.blocks)
    library = base64.b64encode(chart_library()).decode() if has_charts else ""
    page = templates("dialin.reports").get_template("page.html")
    return page.render(title=report.title, blocks=report.blocks, library=library)


@cache
def chart_library() -> bytes:
    """Return plotly.js, gzipped, from the package that its makers publish."""
    source = files("plotly").joinpath("package_data", "plotly.min.js").read_bytes()
    return gzip.compress(source, compresslevel=4, mtime=0)


@cache
def templates(*packages: str) -> jinja2.Environment:
    """Return an environment that finds the templates and static files of these packages."""
    folders = ("templates", "static")
    loaders = [jinja2.PackageLoader(package, folder) for package in packages for folder in folders]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"kind": lambda block: type(block).__name__, "figure": figure}
    environment.tests["long"] = lambda text: _longest_word(text) > _LONG_WORD
    environment.tests["wide"] = _is_wide
    return environment


def _longest_word(text: str) -> int:
    return max(map(len, text.split()), default=0)


def _is_wide(table: Table) -> bool:
    """Say whether a phone is too narrow for the table, even with one word to a line."""
    columns = zip(table.header, *table.rows, strict=False)
    return sum(max(map(_longest_word, column)) + 2 for column in columns) > _PHONE_WIDTH
