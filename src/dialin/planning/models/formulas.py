"""Arithmetic that a user wrote in a file, applied to whole grids at once."""

import ast
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import simpleeval

from dialin.errors import InputError, LimitError
from dialin.ground.arrays import Floats

MAX_CHARACTERS = 1000

_OPERATORS = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_UNARY = ("abs", "sign", "floor", "ceil", "round", "sqrt", "exp", "log", "log2", "log10")
_TRIGONOMETRIC = ("sin", "cos", "tan", "tanh", "arctan")
_FUNCTIONS = {name: (getattr(np, name), 1) for name in (*_UNARY, *_TRIGONOMETRIC)} | {
    "min": (np.minimum, 2),
    "max": (np.maximum, 2),
    "where": (np.where, 3),
}
_SYNTAX = (ast.Name, ast.UnaryOp, ast.BinOp, ast.Compare, ast.Call)


def evaluate(name: str, formula: str, variables: Mapping[str, Floats]) -> Floats:
    """Evaluate in floating point only, so that no power or product can outgrow 8 bytes."""
    if len(formula) > MAX_CHARACTERS:
        raise LimitError(f"{name} must be at most {MAX_CHARACTERS:,} characters long")
    evaluator = simpleeval.SimpleEval(
        operators={
            node: _floating(operator, operator.nin) for node, operator in _OPERATORS.items()
        },
        functions={key: _floating(*function) for key, function in _FUNCTIONS.items()},
        names={"pi": np.pi, **variables},
    )
    evaluator.nodes = {node: evaluator.nodes[node] for node in _SYNTAX} | {ast.Constant: _number}
    try:
        tree = ast.parse(" ".join(formula.split()), mode="eval").body
        return np.asarray(evaluator.eval(formula, tree), float)
    except (simpleeval.InvalidExpression, SyntaxError, TypeError, ValueError) as error:
        raise InputError(
            f"{name} = {formula!r} cannot be worked out: {str(error).rstrip('.')}. A formula may "
            f"use {', '.join(variables)}, pi, + - * / % **, one comparison at a time and "
            f"{', '.join(_FUNCTIONS)}"
        ) from error
    except (RecursionError, MemoryError, OverflowError) as error:
        raise LimitError(f"{name} is nested too deeply, or holds too large a number") from error


def _number(node: Any) -> float:
    if not isinstance(node.value, int | float):
        raise TypeError(f"{node.value!r} is not a number")
    return float(node.value)


def _floating(function: Callable[..., Any], count: int) -> Callable[..., Floats]:
    def apply(*arguments: Floats) -> Floats:
        # NumPy would take one argument more as the array to write into.
        if len(arguments) != count:
            raise TypeError(f"{function.__name__} takes {count} argument(s)")
        return np.asarray(function(*arguments), float)

    return apply
