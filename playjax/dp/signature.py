"""A few numbers that change when a model's behaviour does, however its code is written."""

import math
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from playjax.dp.description import actions_of, discount_of, parts_of, start_of, terminal_of
from playjax.dp.grid import Grid, positions
from playjax.dp.model import Model, canonical

_GOLDEN = (math.sqrt(5) - 1) / 2


def signature(model: Model, grid: Grid) -> dict[str, float]:
    """A weighted sum over states and ages for each part of the description, by its name."""
    return {part: float(total) for part, total in _sums(canonical(model), grid).items()}


@eqx.filter_jit
def _sums(model: Model, grid: Grid) -> dict[str, Array]:
    def digest(parts: list[Any]) -> Array:
        return sum((_digest(part, grid, n) for n, part in enumerate(parts)), jnp.zeros(()))

    def at_age(t: Array) -> dict[str, Array]:
        sums = {"the discounting": digest([discount_of(model, grid, t)])}
        for name, action in actions_of(model, grid, grid.state(), t).items():
            sums[f"the action {name!r}"] = digest([part for _, part in parts_of(action)])
            moved = [axis for e in action.events for o in e.outcomes for axis in o.change]
            sums[f"the action {name!r}"] += digest([grid.names.index(axis) for axis in moved])
        return {part: total * _weight(t) for part, total in sums.items()}

    by_age = lax.map(at_age, jnp.arange(model.T, dtype=jnp.int32))
    return {part: totals.sum() for part, totals in by_age.items()} | {
        "the terminal payoff": digest([terminal_of(model, grid)]),
        "the start": digest(jax.tree.leaves(start_of(model, grid))),
    }


def _digest(part: Any, grid: Grid, place: int) -> Array:
    """Large numbers count by their logarithms, so that one cannot hide a change in another."""
    field = jnp.nan_to_num(jnp.asarray(part, grid.dtype), nan=0, posinf=0, neginf=0)
    index = sum((d + 1) ** 0.5 * positions(field.shape, d) for d in range(field.ndim))
    return jnp.sum(jnp.arcsinh(field) * _weight(index)) * _weight(place)


def _weight(index: Any) -> Array:
    return 2 + jnp.cos(_GOLDEN * jnp.asarray(index, float))
