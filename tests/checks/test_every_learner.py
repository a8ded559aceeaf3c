"""Every learner that the package defines, crossed with every check."""

import os
from functools import partial

import pytest

from dialin.checks import CHECKS, Subject
from dialin.learners import learner_classes
from dialin.seeking.classical import RootFinder

SALT = int(os.environ.get("DIALIN_TEST_SALT", 0))

RANGE = {"low": 0, "high": 10, "target": 0.5}
ARGUMENTS = {
    "seeker": RANGE | {"tolerance": 0.1},
    "tracker": RANGE | {"tolerance": 0.1},
    "chooser": {"options": ["east", "west", "north"]},
}
CLASSES = {
    kind: cls for kind, cls in learner_classes().items() if cls.__module__.startswith("dialin.")
}


def salted(make):
    return lambda seed: make(seed=None if seed is None else seed + 10 * SALT)


def subject(kind):
    cls = CLASSES[kind]
    if kind == "planner":
        return Subject(salted(cls), respond=lambda setting: round(7 * setting) % 21 - 10)
    arguments = RANGE if issubclass(cls, RootFinder) else ARGUMENTS.get(kind, {})
    return Subject(salted(partial(cls, **arguments)))


def test_discovery_reaches_every_package():
    packages = {cls.__module__.split(".")[1] for cls in CLASSES.values()}
    assert packages == {"automata", "choosing", "planning", "seeking", "tracking"}


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("kind", sorted(CLASSES))
def test_keeps_the_contract(kind, check):
    check(subject(kind))
