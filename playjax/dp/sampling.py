"""Individual lives, drawn from the very moves that the forward pass sums over."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from playjax.dp.backward import Solution, revisit
from playjax.dp.bellman import Decision, Problem
from playjax.dp.choice import hopeful
from playjax.dp.description import ALIVE, HOPELESS, causes_of_death
from playjax.dp.grid import Grid
from playjax.dp.kernels.stencil import Period

Cells = Int[Array, "lives axes"]


class Paths(NamedTuple):
    """Sampled lives at the ages 0 … T. Once a life is lost, its entries stay as they are.

    Attributes:
        cells: The index along each stored axis of the whole grid.
        status: An index into `statuses`.
        action: The index of the action taken, or −1.
        payoff: The discounted reward at each age, and the terminal payoff at the last.
    """

    cells: Int[Array, "ages lives axes"]
    status: Int[Array, "ages lives"]
    action: Int[Array, "ages lives"]
    payoff: Float[Array, "ages lives"]


def statuses(problem: Problem) -> list[str]:
    """Being alive with a choice, which comes first, and each cause of loss."""
    despair = [HOPELESS] if problem.model.zero_is_hopeless else []
    return [ALIVE, *causes_of_death(problem.model, problem.plan.grid), *despair]


@eqx.filter_jit
def sample_paths(solution: Solution, key: PRNGKeyArray, count: int) -> Paths:
    problem = solution._problem
    grid, names = problem.plan.grid, statuses(problem)
    living = grid.living()
    start_key, key = jax.random.split(key)

    def at(field: Any, cells: Cells) -> Array:
        index = jnp.clip(cells - np.array([living.corner]), 0, np.array([living.shape]) - 1)
        return jnp.broadcast_to(field, living.shape)[tuple(index.T)]

    def lose(status: Array, where: Array, cause: str) -> Array:
        return (
            jnp.where((status == 0) & where, names.index(cause), status)
            if cause in names
            else status
        )

    def land(cells: Cells, status: Array) -> tuple[Cells, Array]:
        cells = jnp.clip(cells, 0, np.array([grid.shape]) - 1).astype(jnp.int32)
        for name, axis in grid.declared:
            index = cells[:, grid.names.index(name)]
            status = lose(status, index == 0, axis.death_at_low or "")
            status = lose(status, index == axis.points - 1, axis.death_at_high or "")
        return cells, status

    def step(carry: tuple[Array, ...], t: Array, decision: Decision) -> tuple[Any, Paths]:
        cells, status, worth = carry
        keys = jax.random.split(jax.random.fold_in(key, t), 4)
        period = Period(problem.model, problem.plan, living, t)
        status = lose(status, ~at(decision.options.has_choice(), cells), HOPELESS)
        action = _draw(keys[0], [at(weight, cells) for weight in decision.weights.weights])
        action = jnp.where(status == 0, action, -1)

        def chosen(fields: Sequence[Array]) -> Array:
            return sum(jnp.where(action == k, at(f, cells), 0) for k, f in enumerate(fields))  # type: ignore[return-value]

        def move(key: PRNGKeyArray, options: list[tuple[Array, Sequence[Any]]]) -> Cells:
            steps = jnp.stack([jnp.stack([at(s, cells) for s in steps], 1) for _, steps in options])
            return steps[_draw(key, [weight for weight, _ in options]), jnp.arange(count)]

        own = [
            (jnp.where(action == k, at(weight, cells), 0), steps)
            for k, now in enumerate(period.actions)
            for weight, steps in (*now.moves.shifts, *_as_steps(now.moves.jumps, grid))
        ]
        shared = [(at(weight, cells), steps) for weight, steps in period.shared]
        moved = cells + move(keys[1], own) + move(keys[2], shared)
        luck = jax.random.uniform(keys[3], (count,), grid.dtype)
        killed = luck >= chosen([now.survival for now in period.actions])
        later = lose(status, killed, problem.model.death_cause)
        reward = worth * chosen([now.reward for now in period.actions])
        arrived = land(jnp.where((later == 0)[:, None], moved, cells), later)
        return (*arrived, worth * period.discount), Paths(cells, status, action, reward)

    start = problem.start(grid.whole()).ravel()
    first = jax.random.choice(start_key, start.size, (count,), p=start)
    born = land(jnp.stack(jnp.unravel_index(first, grid.shape), 1), jnp.zeros(count, jnp.int32))
    (cells, status, worth), paths = revisit(solution, step, (*born, jnp.ones((), grid.dtype)))
    terminal = at(problem.terminal(living), cells)
    status = lose(status, ~hopeful(terminal, problem.model.zero_is_hopeless), HOPELESS)
    last = Paths(
        cells, status, jnp.full_like(status, -1), jnp.where(status == 0, worth * terminal, 0)
    )
    return jax.tree.map(lambda before, end: jnp.concatenate([before, end[None]]), paths, last)


def _as_steps(
    jumps: list[tuple[Array, Sequence[Array]]], grid: Grid
) -> list[tuple[Array, list[Array]]]:
    living = grid.living()
    return [
        (weight, [cell + living.corner[d] - living.indices(d) for d, cell in enumerate(cells)])
        for weight, cells in jumps
    ]


def _draw(key: PRNGKeyArray, weights: list[Array]) -> Int[Array, "lives"]:
    """For each life, an index with a chance in proportion to its weight."""
    running = jnp.cumsum(jnp.stack(weights), 0)
    point = jax.random.uniform(key, running.shape[1:], running.dtype) * running[-1]
    return jnp.sum(running[:-1] <= point[None], 0, dtype=jnp.int32)
