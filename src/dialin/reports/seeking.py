"""A search: its answer, and the measurements and fitted curves behind it."""

from collections.abc import Mapping

from dialin.ground.spelling import chance
from dialin.reports.blocks import Answer, Block, Report, Table
from dialin.reports.charts import Axis, Band, Chart, Line, Mark
from dialin.seeking import Result, Seeker


def seeker_report(seeker: Seeker, units: Mapping[str, str] | None = None) -> Report:
    """`units` gives each metric's unit, with "" as the name of a bare outcome."""
    if not seeker.history:
        return Report("Seek", [Answer("Nothing has been measured yet.")])
    result = seeker.result()
    blocks: list[Block] = [Answer(result.message, sure=f"Confidence {chance(result.confidence)}.")]
    for metric, unit in (units or seeker.units).items():
        settings, low, middle, high = seeker.curve(metric)
        marks: list[Mark] = [Band(settings, low, high, "fit, 90%"), Line(settings, middle)]
        blocks.append(Chart(metric or "Outcome", Axis("setting"), Axis(metric, unit=unit), marks))
    rows = [[str(told.setting), str(told.outcome)] for told in seeker.history[-200:]]
    return Report("Seek", [*blocks, Table(["Setting", "Outcome"], rows, page_only=True)])


def result_report(result: Result) -> Report:
    return seeker_report(Seeker.from_result(result))
