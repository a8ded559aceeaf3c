"""The seeker beside MLRsearch, bisection and questplus: safety, measuring time and speed."""

import logging
import math
import sys
import time
from pathlib import Path

import MLRsearch as mlr  # noqa: N813
import numpy as np
import questplus
from harness import finish, row, seconds

import dialin

sys.path.insert(0, str(Path(__file__).parents[1]))
from quality.boards import limits

BAND = {"low": 0, "high": 1, "target": 50, "tolerance": 1}
RUNS = 100
rng = np.random.default_rng(0)


def line(setting):
    return 50 + 60 * (setting - 0.3) + 2 * rng.normal()


def passes(setting):
    return rng.random() < 1 / (1 + math.exp((0.3 - setting) / 0.06))


def try_times(make_step, tries, runs):
    """Return the mean CPU time of each try, in milliseconds."""
    times = np.zeros((runs + 1, tries))
    for run in times:
        step = make_step()
        for index in range(tries):
            start = time.thread_time()
            step()
            run[index] = time.thread_time() - start
    return 1e3 * times[1:].mean(axis=0)


def seeker_step(measure, **options):
    seeker = dialin.Seeker(**options, tries=10_000, seed=int(rng.integers(2**31)))
    return lambda: (seeker.tell(setting := seeker.ask(), measure(setting)), seeker.done)


def queue_step():
    problem = limits.queue(rng)
    return seeker_step(problem.measure, **problem.options)


def questplus_step():
    grid = np.linspace(-40, 0, 41)
    quest = questplus.QuestPlusWeibull(
        intensities=grid,
        thresholds=grid,
        slopes=np.linspace(2, 5, 4),
        lower_asymptotes=[0.01],
        lapse_rates=[0.01],
        responses=["Yes", "No"],
        stim_scale="dB",
    )

    def step():
        level = quest.next_intensity
        quest.update(intensity=level, response="Yes" if passes(1 + level / 40) else "No")

    return step


def speed():
    for goal, make in (("a target", lambda: seeker_step(line, **BAND)), ("a limit", queue_step)):
        early, late = try_times(make, 30, 20).mean(), try_times(make, 1000, 3)[500:].mean()
        row(f"Seek {goal}, a try of the first 30", f"{early:.1f} ms", "5 ms", early <= 5)
        row(f"Seek {goal}, a try from 500 to 1,000", f"{late:.1f} ms", "no more", late <= early)
    rate = BAND | {"target": 0.5, "tolerance": 0.1}
    ours = try_times(lambda: seeker_step(passes, **rate), 30, 20).mean()
    peer = try_times(questplus_step, 30, 1).mean()
    measured = f"{ours:.1f} ms against {peer:.1f} ms"
    row("Seek, a pass/fail try against questplus", measured, "no more", ours <= peer)
    earlier = [(setting, line(setting)) for setting in rng.random(1000)]
    taken = seconds(lambda: dialin.seek(line, earlier=earlier, **BAND), 1)
    row("Seek, warm start from 1,000 measurements", f"{taken:.2f} s")


def seek(problem):
    """Each problem has its own seed, so that the figures are not those of one sample of worlds."""
    return dialin.seek(problem.run, seed=int(problem.edge), **problem.options).setting


def mlrsearch(problem, repeats):
    """With the same trial lengths and precision. `repeats` full trials decide by a majority."""

    class Measurer(mlr.AbstractMeasurer):
        def measure(self, intended_duration, intended_load):
            lost, offered = problem.run(intended_load, intended_duration)
            return mlr.MeasurementResult(intended_duration, intended_load, offered, lost)

    least, full = problem.options["effort"]
    goal = mlr.SearchGoal(0.005, 0.5, 0.05, least, full, duration_sum=repeats * full)
    config = mlr.Config()
    config.goals, config.warmup_duration = [goal], 0
    config.min_load, config.max_load = problem.options["low"], problem.options["high"]
    found = mlr.MultipleLossRatioSearch(config).search(Measurer(), debug=logging.debug)
    return float(found[goal].relevant_lower_bound)


def trial(name, method):
    """Return the shares of answers that are unsafe and good, and the mean cost."""
    figures = []
    for run in range(RUNS):
        problem = limits.ROWS[name].draw(np.random.default_rng([7, run]))
        answer = method(problem)
        figures.append((not problem.safe(answer), problem.good(answer), problem.cost))
    return np.mean(figures, axis=0)


def spell(figures, unit):
    return f"{figures[0]:.0%} unsafe, {figures[1]:.0%} good, {figures[2]:.1f} {unit}"


def searches():
    ours = trial("timed_loss", seek)
    row("Packet loss, seek with effort", spell(ours, "s"))
    for repeats in (1, 3):
        peer = trial("timed_loss", lambda problem, repeats=repeats: mlrsearch(problem, repeats))
        met = ours[2] <= peer[2] and ours[0] <= peer[0]
        what = f"Packet loss, MLRsearch deciding on {repeats} x 10 s"
        row(what, spell(peer, "s"), "seek is as safe and as quick", met)
    for name in ("queue", "slow_runs", "one_stall"):
        ours, peer = trial(name, seek), trial(name, lambda problem: limits.bisect(problem, 3, 0.02))
        measured = f"{spell(ours, 'tries')}; against {spell(peer, 'tries')}"
        what = f"Latency ({name.replace('_', ' ')}), against bisection with 3 repeats and 2% margin"
        row(what, measured, "as good to 3 points", ours[1] >= peer[1] - 0.03)
    ours = trial("exact_size", seek)
    peer = trial("exact_size", lambda problem: limits.bisect(problem, 1, 0, exact=True))
    measured = f"{ours[2]:.1f} tries against {peer[2]:.1f}"
    row("File size, the very edge, against bisection", measured, "fewer", ours[2] < peer[2])


speed()
searches()
finish()
