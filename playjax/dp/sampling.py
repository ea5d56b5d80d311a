"""Individual lives, drawn from the very moves that the forward pass sums over."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from playjax.dp.backward import Solution, scan_decisions
from playjax.dp.bellman import Decision, Problem
from playjax.dp.choice import is_hopeful
from playjax.dp.description import ALIVE, HOPELESS, causes_of_death
from playjax.dp.grid import Cells
from playjax.dp.numerics import add_up, draw_index


class SampledPaths(NamedTuple):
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
    hopeless = [HOPELESS] if problem.model.zero_is_hopeless else []
    return [ALIVE, *causes_of_death(problem.model, problem.plan.grid), *hopeless]


@eqx.filter_jit
def sample_paths(solution: Solution, key: PRNGKeyArray, count: int) -> SampledPaths:
    problem = solution.problem
    grid, names = problem.plan.grid, statuses(problem)
    living = grid.living()
    start_key, key = jax.random.split(key)

    def lose(status: Array, where: Array, cause: str | None) -> Array:
        if cause is None or cause not in names:
            return status
        return jnp.where((status == 0) & where, names.index(cause), status)

    def apply_edges(cells: Cells, status: Array) -> tuple[Cells, Array]:
        cells = jnp.clip(cells, 0, np.array([grid.shape]) - 1).astype(jnp.int32)
        for name, axis in grid.declared:
            index = cells[:, grid.names.index(name)]
            status = lose(status, index == 0, axis.death_at_low)
            status = lose(status, index == axis.points - 1, axis.death_at_high)
        return cells, status

    def step(carry: tuple[Array, ...], decision: Decision) -> tuple[Any, SampledPaths]:
        (cells, status, discount), period = carry, decision.period
        keys = jax.random.split(jax.random.fold_in(key, period.t), 4)
        status = lose(status, ~living.at(decision.q.has_choice(), cells), HOPELESS)
        action = draw_index(keys[0], [living.at(w, cells) for w in decision.policy.weights])
        action = jnp.where(status == 0, action, -1)

        def under_action(fields: Iterable[Array]) -> Array:
            here = (living.at(field, cells) for field in fields)
            return add_up(jnp.where(action == k, value, 0) for k, value in enumerate(here))

        survival = under_action(terms.survival for terms in period.terms)
        reward = discount * under_action(terms.reward for terms in period.terms)
        killed = jax.random.uniform(keys[3], (count,), grid.dtype) >= survival
        later = lose(status, killed, problem.model.death_cause)
        moved = jnp.where((later == 0)[:, None], period.sample(keys[1:3], cells, action), cells)
        carry = (*apply_edges(moved, later), discount * period.discount)
        return carry, SampledPaths(cells, status, action, reward)

    start = problem.start(grid.whole()).ravel()
    first = jax.random.choice(start_key, start.size, (count,), p=start)
    cells = jnp.stack(jnp.unravel_index(first, grid.shape), 1)
    born = (*apply_edges(cells, jnp.zeros(count, jnp.int32)), jnp.ones((), grid.dtype))
    (cells, status, discount), paths = scan_decisions(solution, step, born)
    terminal = living.at(problem.terminal(living), cells)
    status = lose(status, ~is_hopeful(terminal, problem.model.zero_is_hopeless), HOPELESS)
    payoff = jnp.where(status == 0, discount * terminal, 0)
    last = SampledPaths(cells, status, jnp.full_like(status, -1), payoff)
    return jax.tree.map(lambda before, end: jnp.concatenate([before, end[None]]), paths, last)
