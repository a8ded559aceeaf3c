"""`dialin.mdp.solve` beside QuantEcon's best method for each model, both to an error of 1e-6.

Each time runs from the same arrays to the solution, so it includes each library's own checks.
Then plans from made-up logs: their speed, and the chance they claim beside the one they deliver.
"""

import time

import numpy as np
from harness import finish, row, seconds
from quantecon.markov import DiscreteDP, backward_induction
from scipy import sparse
from scipy.signal import lfilter

from dialin import mdp
from dialin.planning.from_log import plan_from_log

ERROR = 1e-6


def from_successors(successors, chances):
    states, actions, count = successors.shape
    starts = np.arange(0, successors.size + 1, count, dtype=np.int32)
    chances = np.broadcast_to(chances, successors.shape).ravel().astype(float)
    entries = (chances, successors.ravel().astype(np.int32), starts)
    return sparse.csr_array(entries, (states * actions, states))


def random_sparse(states, actions=10, count=10):
    rng = np.random.default_rng(0)
    successors = rng.integers(states, size=(states, actions, count))
    chances = rng.dirichlet(np.ones(count), (states, actions))
    return from_successors(successors, chances), rng.random((states, actions))


def random_dense(states, actions):
    rng = np.random.default_rng(0)
    return rng.dirichlet(np.ones(states), (states, actions)), rng.random((states, actions))


def queue(places):
    """Choose how fast to serve, at a price, a queue that costs more the longer it is."""
    length, service = np.arange(places)[:, None], np.linspace(0.2, 0.55, 5)
    successors = np.clip(length[..., None] + [-1, 0, 1], 0, places - 1).repeat(5, axis=1)
    chances = np.stack([service, 0.6 - service, np.full(5, 0.4)], axis=-1)
    return from_successors(successors, chances), -length / places - service**2


def slippery_grid(side):
    """Walk to one corner, slipping sideways one step in five."""
    y, x = np.divmod(np.arange(side * side), side)
    ways = [(0, 1), (1, 0), (0, -1), (-1, 0)]
    ends = [np.clip(y + dy, 0, side - 1) * side + np.clip(x + dx, 0, side - 1) for dy, dx in ways]
    successors = np.array([[ends[(a + turn) % 4] for turn in (0, 1, 3)] for a in range(4)])
    successors = successors.transpose(2, 0, 1)
    rewards = np.full((side * side, 4), -1.0)
    successors[0], rewards[0] = 0, 0
    return from_successors(successors, [0.8, 0.1, 0.1]), rewards


def peer(transitions, rewards, discount):
    if not sparse.issparse(transitions):
        return DiscreteDP(rewards, transitions, discount)
    pairs = np.divmod(np.arange(rewards.size), rewards.shape[1])
    return DiscreteDP(rewards.ravel(), transitions, discount, *pairs)


def cpu(work, size):
    return seconds(work, 50 if size <= 500 else 3 if size <= 10**6 else 1, time.process_time)


def compare(name, model, discount, methods=("mpi",), horizon=None, bar=1):
    """`methods` leaves out QuantEcon's that take many times longer on the model."""

    def ours():
        return mdp.solve(*model, discount=discount, horizon=horizon, error=ERROR).values

    def theirs(method):
        if horizon:
            return backward_induction(peer(*model, discount), horizon)[0]
        return peer(*model, discount).solve(method, epsilon=ERROR, max_iter=10**6).v

    size = model[1].size
    best, method = min((cpu(lambda m=m: theirs(m), size), m) for m in methods)
    own, gap = cpu(ours, size), np.abs(ours() - theirs(method)).max()
    times = f"{own * 1e3:.3g} ms; QuantEcon {method} {best * 1e3:.4g} ms"
    measured = f"{times}: {best / own:.1f} times; values {gap:.0e} apart"
    row(name, measured, f"{bar} times", best / own >= bar and gap <= 2 * ERROR)


AIM = {"setting": "price", "outcome": "units", "target": 250, "tolerance": 25, "tries": 4}


def sales(rng, weeks, carry, stores=1):
    """Return a log of 1000 / price^2 with luck that lingers, and the luck of its last row."""
    luck = lfilter([1], [1, -carry], rng.normal(0, 0.2, stores * weeks))
    price = rng.uniform(1.2, 3.2, luck.size).round(2)
    store, week = np.divmod(np.arange(luck.size), weeks)
    log = {"store": store, "week": week, "price": price, "units": 1000 / price**2 * np.exp(luck)}
    return log, luck[-1]


def hits(found, luck, carry, rng):
    state = dict(found.start)
    for left in range(AIM["tries"], 0, -1):
        price = found.plan.next_setting(**state, tries_left=left)
        luck = carry * luck + rng.normal(0, 0.2)
        state = {"setting": price, "error": 1000 / price**2 * np.exp(luck) - AIM["target"]}
        if abs(state["error"]) <= AIM["tolerance"]:
            return True
    return False


def calibration(weeks, carry):
    rng, claimed, delivered = np.random.default_rng(0), [], []
    for _ in range(80):
        log, luck = sales(rng, weeks, carry)
        found = plan_from_log(log, **AIM)
        claimed.append(found.chance)
        delivered += [hits(found, luck, carry, rng) for _ in range(25)]
    said, got = np.mean(claimed), np.mean(delivered)
    what = f"Chance in 4 tries from a log of {weeks} rows, carry {carry}"
    row(what, f"claimed {said:.1%}, delivered {got:.1%}", "within 5 points", abs(said - got) < 0.05)


def log_speed(stores, weeks):
    log = sales(np.random.default_rng(0), weeks, 0.3, stores)[0]
    start = time.process_time()
    plan_from_log(log, **AIM, group="store", member=0).summary()
    took = time.process_time() - start
    row(f"Fit, check and plan a log of {stores * weeks:,} rows", f"{took:.2f} s", "3 s", took <= 3)


if __name__ == "__main__":
    both = ("mpi", "pi")
    large = random_sparse(100_000)
    compare("Random sparse, 100,000 states", large, 0.99, bar=2)
    compare("The same, 20 steps", large, 0.99, ["backward induction"], horizon=20)
    compare("Random sparse, 1,000,000 states, 4 actions", random_sparse(10**6, 4, 5), 0.99)
    compare("Random sparse, 1,000 states", random_sparse(1000), 0.99, both)
    compare("Random and deterministic, 20,000 states", random_sparse(20_000, 4, 1), 0.99, both)
    compare("Random dense, 1,000 states", random_dense(1000, 10), 0.99, both)
    compare("Random dense, 100 states", random_dense(100, 5), 0.95, both)
    compare("Random dense, 5 states", random_dense(5, 2), 0.95, both)
    compare("Queue of 5,000 places, discount 0.999", queue(5000), 0.999, both)
    compare("Slippery 100 x 100 grid, discount 0.999", slippery_grid(100), 0.999)
    for weeks, carry in ((20, 0), (20, 0.6), (150, 0), (150, 0.6)):
        calibration(weeks, carry)
    log_speed(100, 100)
    log_speed(1000, 1000)
    finish()
