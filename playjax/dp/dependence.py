"""Which parts of a model each parameter reaches, read from a trace of its description."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import numpy as np

from playjax.dp.amounts import uniform_amounts
from playjax.dp.description import actions_of, discount_of, parts_of, terminal_of
from playjax.dp.grid import Grid
from playjax.dp.model import Model, with_fields


class Dependence(NamedTuple):
    """Parameters by what they can change. Either set may hold too many, but never too few.

    Attributes:
        amounts: Those that reach a change which is the same in every state.
        solution: Those that reach anything but the start.
    """

    amounts: set[str]
    solution: set[str]


def dependence(model: Model, grid: Grid, names: Iterable[str]) -> Dependence:
    names = list(names)

    def describe(numbers: list[Any], t: Any) -> tuple[list[Any], list[Any]]:
        traced = with_fields(model, dict(zip(names, numbers, strict=True)))
        actions = actions_of(traced, grid, grid.state(), t).values()
        parts = [part for action in actions for _, part in parts_of(action)]
        ends = [terminal_of(traced, grid), discount_of(traced, grid, t)]
        return uniform_amounts(actions), parts + ends

    numbers = [np.zeros((), grid.dtype) for _ in names]
    closed, (amounts, _) = jax.make_jaxpr(describe, return_shape=True)(numbers, np.int32(0))
    program = closed.jaxpr

    def sources(outputs: list[Any]) -> set[str]:
        needed = needed_by(program, outputs)
        return {name for name, v in zip(names, program.invars, strict=False) if id(v) in needed}

    return Dependence(sources(program.outvars[: len(amounts)]), sources(program.outvars))


def needed_by(program: Any, outputs: Iterable[Any]) -> set[int]:
    """The identities of the variables of a jaxpr from which these outputs are worked out."""
    needed = set(map(id, outputs))
    for equation in reversed(program.eqns):
        if needed.intersection(map(id, equation.outvars)):
            needed.update(map(id, equation.invars))
    return needed
