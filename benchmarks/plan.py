"""The price model beside QuantEcon, which is given the same model as a sparse matrix.

Each memory figure is the peak of a process of its own. dialin's times include building its model;
QuantEcon's do not.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from harness import finish, row, seconds

from dialin import plan
from dialin.planning import OffsetModel, Planner, grid, price_example

DISCOUNT, ACCURACY = 0.95, 1e-6
SIZE, TRIES = 101, 11
warnings.filterwarnings("ignore", "infinite horizon solution methods are disabled")


def ours(objective, size=SIZE, tries=TRIES):
    model = price_example(errors=size, settings=size)
    return plan(model, tries=tries, objective=objective, discount=DISCOUNT, accuracy=ACCURACY)


def flat_step(model):
    """Return the allowed (state, action) pairs over (error, setting), and their transitions."""
    from scipy import sparse

    states, actions = np.nonzero(np.tile(model.targets >= 0, (model.errors.size, 1)))
    following, chances, _ = model.successors(states, actions)
    rows, columns = np.nonzero(chances)
    entries = (chances[rows, columns], (rows, following[rows, columns]))
    return states, actions, sparse.csr_matrix(entries, (states.size, model.in_band.size))


def full_problem(model, discount):
    """The state is (count of tries, error, setting), and one more for failure."""
    from quantecon.markov import DiscreteDP
    from scipy import sparse

    states, actions, step = flat_step(model)
    in_band, count = model.in_band.ravel(), model.in_band.size
    failure, hit = TRIES * count, in_band[step.indices]
    blocks, rewards = [], []
    for layer in range(TRIES):
        missed = np.minimum(step.indices + (layer + 1) * count, failure)
        entries = (step.data, np.where(hit, step.indices, missed), step.indptr)
        blocks.append(sparse.csr_matrix(entries, (states.size, failure + 1)))
        costs = model.costs[states % model.settings.size, actions]
        rewards.append(np.where(in_band[states], 1, np.exp(-layer - 1)) - costs)
    blocks.append(sparse.csr_matrix(([1.0], ([0], [failure])), (1, failure + 1)))
    return DiscreteDP(
        np.append(rewards, 0) * (discount < 1),
        sparse.vstack(blocks, format="csr"),
        discount,
        np.append(states + count * np.arange(TRIES)[:, None], failure),
        np.append(np.tile(actions, TRIES), 0),
    )


def their_chance(model):
    from quantecon.markov import backward_induction

    problem, at_deadline = (
        full_problem(model, 1),
        np.append(np.tile(model.in_band.flat, TRIES), 0.0),
    )
    return lambda: backward_induction(problem, TRIES, at_deadline)[0][0]


def their_discounted(model):
    problem = full_problem(model, DISCOUNT)
    return lambda: problem.solve("modified_policy_iteration", epsilon=ACCURACY).v


THEIRS = {"chance": their_chance, "discounted": their_discounted}


def without_the_count():
    """For the chance, the horizon can stand in for the count of tries: QuantEcon's best case."""
    from quantecon.markov import DiscreteDP, backward_induction

    model = price_example(errors=SIZE, settings=SIZE)
    states, actions, step = flat_step(model)
    problem = DiscreteDP(np.zeros(states.size), step, 1, states, actions)
    slow = seconds(lambda: backward_induction(problem, TRIES, model.in_band.ravel() + 0.0))
    fast = seconds(lambda: ours("chance"))
    figures = f"{fast:.4f} s; QuantEcon {slow:.4f} s: {slow / fast:.1f}x"
    row(
        f"Price model, chance, with QuantEcon's model cut to {SIZE}x{SIZE} states",
        figures,
        "5x",
        slow >= 5 * fast,
    )


def peak_megabytes(*job):
    finished = subprocess.run([sys.executable, __file__, *job], check=True, capture_output=True)
    return float(finished.stdout)


def run_job(who, objective, size=SIZE, tries=TRIES):
    if who == "dialin":
        ours(objective, int(size), int(tries))
    else:
        THEIRS[objective](price_example(errors=SIZE, settings=SIZE))()
    status = Path("/proc/self/status").read_text()  # Unlike ru_maxrss, this is not inherited.
    print(int(status.partition("VmHWM:")[2].split()[0]) / 1024)


def beside_quantecon(objective):
    solved = ours(objective)
    solve = THEIRS[objective](solved.model)
    sample = np.arange(0, solved.model.in_band.size, 7)
    values = [solved.value(**solved.model.state_at(index)) for index in sample]
    gap = np.abs(solve()[sample] - values).max()
    fast, slow = seconds(lambda: ours(objective)), seconds(solve, repeats=1)
    name = f"Price model {SIZE}x{SIZE}x{TRIES + 1}, {objective}"
    figures = f"{fast:.3f} s; QuantEcon {slow:.3f} s: {slow / fast:.1f}x, agreeing to {gap:.0e}"
    row(name, figures, "10x", slow >= 10 * fast and gap <= ACCURACY)
    small, large = peak_megabytes("dialin", objective), peak_megabytes("quantecon", objective)
    figures = f"{small:.0f} MB; QuantEcon {large:.0f} MB: {large / small:.1f}x"
    row(f"{name}: memory", figures, "5x", large >= 5 * small)


def large_model(objective):
    start = time.perf_counter()
    peak = peak_megabytes("dialin", objective, "501", "19")
    taken = time.perf_counter() - start
    figures = f"{taken:.1f} s, {peak:.0f} MB"
    row(f"Price model 501x501x20, {objective}", figures, "10 s, 1 GB", taken < 10 and peak < 1000)


def hidden_offset(count):
    model = OffsetModel(
        response="setting - offset",
        offsets=grid(1, count, 1),
        settings=grid(1, count, 1),
        prior=f"exp(-(6 * offset / {count} - 3) ** 2 / 2)",
        tolerance=0.4,
        sensor="sign",
        move_cost=1,
    )
    start = time.perf_counter()
    outlook = plan(model, tries=5).outlook(setting=1)
    figures = f"chance {outlook.chance:.4f} of at most {outlook.best_possible:.4f}"
    row(f"Hidden offset, {count:,} values", f"{time.perf_counter() - start:.2f} s; {figures}")


def everyday_use():
    row("Price example, planned", f"{1e3 * seconds(lambda: plan(price_example())):.1f} ms")
    planner = Planner()
    taken = seconds(lambda: [planner.tell(planner.ask(), 4) for _ in range(1000)])
    row("Planner, ask and tell", f"{1e3 * taken:.0f} µs")
    with tempfile.TemporaryDirectory() as folder:
        for errors, settings in ((21, 41), (210, 410)):
            file = Path(folder, "price.toml")
            file.write_text(f'[model]\nkind = "price"\nerrors = {errors}\nsettings = {settings}')
            command = [sys.executable, "-m", "dialin", "plan", file, "--error=-5", "--setting=3"]
            taken = seconds(lambda c=command: subprocess.run(c, check=True, capture_output=True), 2)
            row(f"`dialin plan`, {errors}x{settings}x6", f"{taken:.2f} s")


if __name__ == "__main__":
    if sys.argv[1:]:
        run_job(*sys.argv[1:])
        sys.exit()
    for objective in THEIRS:
        beside_quantecon(objective)
        large_model(objective)
    without_the_count()
    for count in (100, 1000):
        hidden_offset(count)
    everyday_use()
    finish()
