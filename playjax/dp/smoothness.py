"""Whether a parameter has a derivative that can be trusted, read from the model's description."""

import enum
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from playjax.dp.dependence import needed_by
from playjax.dp.description import actions_of, discount_of, parts_of, start_of, terminal_of
from playjax.dp.grid import Grid
from playjax.dp.model import Model, with_numbers
from playjax.dp.parameters import declarations


class Kind(enum.Enum):
    IDLE = "the model does not read it"
    SMOOTH = "it has a derivative"
    ON_GRID = "it lies on a grid point, where its derivative is one-sided"
    THRESHOLD = "it acts only in steps"


class Smoothness(NamedTuple):
    """`step` is the change that moves the model by one grid point, where that is what matters."""

    kind: Kind
    step: float = 0.0


def smoothness(model: Model, grid: Grid, name: str) -> Smoothness:
    value = np.float64(getattr(model, name))

    def at(number: Any) -> Model:
        return with_numbers(model, {name: number})

    def describe(number: Any) -> list[Array]:
        return _description(at(number), grid)

    is_read, is_compared = _reach(describe, value)
    if not is_read:
        return Smoothness(Kind.IDLE)
    low, high = declarations(type(model))[name].ends
    is_whole = value.is_integer() and (
        isinstance(high, str) or isinstance(low, str) or high - low > 1
    )
    if not _reach(lambda tangent: jax.jvp(describe, (value,), (tangent,))[1], value)[0]:
        return Smoothness(
            Kind.THRESHOLD, 1 if is_whole else min(1, *(a.spacing for a in grid.axes))
        )
    if _reach(lambda number: _moves(at(number), grid), value)[0]:
        rate, off_grid = jax.jit(lambda: _movement(lambda n: _moves(at(n), grid), value))()
        if rate and not off_grid:
            return Smoothness(Kind.ON_GRID, float(1 / rate))
    return Smoothness(Kind.ON_GRID, 1) if is_compared and is_whole else Smoothness(Kind.SMOOTH)


def _description(model: Model, grid: Grid) -> list[Array]:
    actions = actions_of(model, grid, grid.state(), jnp.zeros((), int)).values()
    parts = [part for action in actions for _, part in parts_of(action)]
    parts += [terminal_of(model, grid), discount_of(model, grid, 0)]
    return [
        jnp.asarray(part, grid.dtype) for part in parts + jax.tree.leaves(start_of(model, grid))
    ]


def _moves(model: Model, grid: Grid) -> list[Array]:
    """Every change at age 0, and the start, in cells."""
    axes, start = dict(grid.declared), start_of(model, grid)
    actions = actions_of(model, grid, grid.state(), 0).values()
    changes = [o.change for action in actions for event in action.events for o in event.outcomes]
    if isinstance(start, Mapping):
        changes.append({name: start[name] - axes[name].low for name in start})
    cells = [axes[name].in_cells(change[name]) for change in changes for name in change]
    return [jnp.asarray(amount, grid.dtype) for amount in cells]


def _movement(moves: Callable[[Any], list[Array]], value: np.float64) -> tuple[Array, Array]:
    """The most cells moved for a unit of the parameter, and whether any such move is fractional."""
    pairs = list(zip(*jax.jvp(moves, (value,), (np.float64(1),)), strict=True))
    fractional = [jnp.any((rate != 0) & (jnp.abs(at - at.round()) > 1e-9)) for at, rate in pairs]
    return jnp.stack([jnp.abs(rate).max() for _, rate in pairs]).max(), jnp.stack(fractional).any()


def _reach(function: Callable[[Any], Any], value: np.float64) -> tuple[bool, bool]:
    """Whether the argument reaches a result, and whether it does so through a comparison."""
    program = jax.make_jaxpr(function)(value).jaxpr
    needed, reached = needed_by(program, program.outvars), {id(program.invars[0])}
    is_compared = False
    for equation in program.eqns:
        if reached.intersection(map(id, equation.invars)):
            reached.update(map(id, equation.outvars))
            results = (v.aval.dtype.kind for v in equation.outvars if id(v) in needed)
            is_compared |= any(kind in "biu" for kind in results)
    return id(program.invars[0]) in needed, is_compared
