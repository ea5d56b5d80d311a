"""Individual lives, drawn from a solved policy."""

import itertools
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
from playjax.dp.numerics import draw_index


class SampledPaths(NamedTuple):
    """Sampled lives at the ages 0 … T. Once a life is lost, its entries stay as they are.

    Attributes:
        cells: The index along each stored axis of the whole grid.
        status: An index into `statuses`.
        cue: The flat index of the cues seen.
        action: The index of the action taken, or −1.
        record: Each level and recorded quantity, or NaN if the action has none.
        payoff: The discounted reward at each age, and the terminal payoff at the last.
    """

    cells: Int[Array, "ages lives axes"]
    status: Int[Array, "ages lives"]
    cue: Int[Array, "ages lives"]
    action: Int[Array, "ages lives"]
    record: dict[str, Float[Array, "ages lives"]]
    payoff: Float[Array, "ages lives"]


def statuses(problem: Problem) -> list[str]:
    """Being alive with a choice, which comes first, and each fate."""
    model, plan = problem.model, problem.plan
    hopeless = [HOPELESS] if model.zero_is_hopeless else []
    return [ALIVE, *causes_of_death(model.death_cause, plan.grid), *hopeless, *plan.options.endings]


@eqx.filter_jit
def sample_paths(solution: Solution, key: PRNGKeyArray, count: int) -> SampledPaths:
    problem = solution.problem
    grid, options, names = problem.plan.grid, problem.plan.options, statuses(problem)
    living, lives = grid.living(), np.arange(count)
    owners = np.concatenate([options.owners(block) for block in options.blocks]).astype(np.int32)
    firsts = np.cumsum([0, *options.block_sizes]).tolist()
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
        keys = jax.random.split(jax.random.fold_in(key, period.t), 5)
        cue = period.draw_cue(keys[4], cells)
        status = lose(status, ~period.at(decision.has_choice(), cells, cue)[0], HOPELESS)
        weights = jnp.concatenate([period.at(w, cells, cue) for w in decision.policy.weights])
        option = jnp.where(status == 0, draw_index(keys[0], weights), -1)
        is_in = [(option >= a) & (option < b) for a, b in itertools.pairwise(firsts)]

        def as_chosen(blocks: Iterable[Array | None], otherwise: float = 0) -> Array:
            found = jnp.full(count, otherwise, grid.dtype)
            for block, first, is_taken in zip(blocks, firsts, is_in, strict=False):
                if block is not None:
                    rows = period.at(block, cells, cue)
                    here = rows[jnp.clip(option - first, 0, len(rows) - 1), lives]
                    found = jnp.where(is_taken, here, found)
            return found

        reward = discount * as_chosen(terms.reward for terms in period.terms)
        record = {
            name: as_chosen((terms.record.get(name) for terms in period.terms), jnp.nan)
            for name in options.quantities
        }
        survival = as_chosen(terms.survival for terms in period.terms)
        killed = jax.random.uniform(keys[3], (count,), grid.dtype) >= survival
        later = lose(status, killed, problem.model.death_cause)
        for is_taken, ending in zip(is_in, options.block_ends, strict=True):
            later = lose(later, is_taken, ending)
        moved = period.sample(keys[1:3], cells, cue, option)
        moved = jnp.where((later == 0)[:, None], moved, cells)
        action = jnp.where(option < 0, -1, jnp.asarray(owners)[option])
        carry = (*apply_edges(moved, later), discount * period.discount)
        return carry, SampledPaths(cells, status, cue, action, record, reward)

    start = problem.start(grid.whole()).ravel()
    first = jax.random.choice(start_key, start.size, (count,), p=start)
    cells = jnp.stack(jnp.unravel_index(first, grid.shape), 1)
    born = (*apply_edges(cells, jnp.zeros(count, jnp.int32)), jnp.ones((), grid.dtype))
    (cells, status, discount), paths = scan_decisions(solution, step, born)
    terminal = living.at(problem.terminal(living), cells)
    status = lose(status, ~is_hopeful(terminal, problem.model.zero_is_hopeless), HOPELESS)
    payoff = jnp.where(status == 0, discount * terminal, 0)
    none, unrecorded = jnp.full_like(status, -1), jnp.full_like(payoff, jnp.nan)
    last = SampledPaths(cells, status, none, none, dict.fromkeys(paths.record, unrecorded), payoff)
    return jax.tree.map(lambda before, end: jnp.concatenate([before, end[None]]), paths, last)
