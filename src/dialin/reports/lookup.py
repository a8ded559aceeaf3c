"""The one way to a report from Python."""

from importlib import import_module

from dialin.errors import refusal
from dialin.learners import TOOLS
from dialin.reports.blocks import Report

# By class name, so that a report of one tool does not import the others.
_REPORTS = {
    **{kind.title(): tool.report for kind, tool in TOOLS.items()},
    "Result": "seeking.result_report",
    "Plan": "planning.plan_report",
    "LogPlan": "fitted.fitted_report",
    "Trial": "tracking.trial_report",
    "Automaton": "experiments.automaton_report",
    "Comparison": "experiments.comparison_report",
    "Replay": "replays.replay_report",
    "LogReplay": "replays.replay_report",
    "Study": "studies.study_report",
}


def report(subject: object) -> Report:
    """Describe a learner, a plan, a study, or the result of a replay or a simulation.

    `print` the report, `save` it as an HTML page with charts, or let a notebook show it.
    """
    found = find_report(subject)
    if found is None:
        raise refusal("the subject of a report", subject, "a " + " or ".join(_REPORTS))
    return found


def find_report(subject: object) -> Report | None:
    """Return the report, or None for a kind of thing that has none."""
    for cls in type(subject).__mro__:
        if cls.__module__.startswith("dialin.") and cls.__name__ in _REPORTS:
            module, function = _REPORTS[cls.__name__].split(".")
            found: Report = getattr(import_module(f"dialin.reports.{module}"), function)(subject)
            return found
    return None
