"""Working back from the horizon until the values settle, repeat, or time runs out."""

import math
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from playjax.dp.backward import Solution, induct
from playjax.dp.bellman import Problem
from playjax.dp.description import actions_of, discount_of, parts_of
from playjax.dp.numerics import power_of_two

HUGE = 1e250


class Search(NamedTuple):
    """The search's state after `rounds` cycles of the model's dynamics.

    What must settle is a pattern. Without rewards it is the values divided by their peak, which
    then shrink at a steady rate. With rewards it is their rise in one cycle: zero if the total is
    finite, and a steady gain if it is not.

    Attributes:
        level: The log of the peak so far, or with rewards the value from the start.
        rate: The rise in `level` for each cycle, over the last cycle or the last oscillation.
        mark: The pattern at the last round that was a power of two, as in Brent's method.
        repeat: 0 while searching; 1 once settled; else the cycles in one oscillation.
        faded: Whether some state's value has come near to underflowing.
    """

    rounds: Int[Array, ""]
    values: Float[Array, "*grid"]
    pattern: Float[Array, "*grid"]
    level: Float[Array, ""]
    rate: Float[Array, ""]
    mark: Float[Array, "*grid"]
    mark_round: Int[Array, ""]
    mark_level: Float[Array, ""]
    repeat: Int[Array, ""]
    faded: Bool[Array, ""]


@eqx.filter_jit
def search(
    problem: Problem,
    ages: Int[Array, "cycle"],
    rewarded: bool,
    tolerance: Array,
    least: Array,
    most: Array,
) -> Search:
    """Work back for `least` cycles, and then until the pattern settles or `most` have passed."""

    def peak(field: Array) -> Array:
        return jnp.abs(field).max()

    def divisor(field: Array) -> Array:
        return jnp.where(peak(field) > 0, peak(field), 1)

    def relative(difference: Array, reference: Array) -> Array:
        return peak(difference) / divisor(reference)

    def step(old: Search) -> Search:
        solution = induct(problem, old.values, ages)
        values = solution._first_values
        if not rewarded:
            level = old.level + jnp.log(peak(values)) + solution._exponents[0] * math.log(2)
            pattern = values = values / divisor(values)
            at_rest = peak(values) == 0
            rate, size = level - old.level, peak(values)
        else:
            values = values * power_of_two(solution._exponents[0], values.dtype)
            level, pattern = solution.value, values - old.values
            at_rest = relative(pattern, values) <= tolerance
            size = relative(values, pattern)
            rate = jnp.where(at_rest, 0, level - old.level)
        rounds, change = old.rounds + 1, relative(pattern - old.pattern, pattern)
        rounding = 16 * jnp.finfo(values.dtype).eps * size
        settled = at_rest | (change <= tolerance + rounding)
        # Measured against the swing itself, so that one which is dying away does not count.
        miss = relative(pattern - old.mark, pattern)
        repeats = (miss <= tolerance * change + rounding) & (change > jnp.sqrt(rounding)) & ~settled
        lag, watched = rounds - old.mark_round, rounds - least
        rate = jnp.where(repeats, (level - old.mark_level) / lag, rate)
        mark, mark_round, mark_level = jax.tree.map(
            lambda new, kept: jnp.where((watched <= 0) | (watched & (watched - 1) == 0), new, kept),
            (pattern, rounds, level),
            (old.mark, old.mark_round, old.mark_level),
        )
        repeat = jnp.where(settled, 1, jnp.where(repeats, lag, 0)) * (watched > 0)
        faded = old.faded | jnp.any((values != 0) & (jnp.abs(values) < 1 / HUGE))
        return Search(
            rounds, values, pattern, level, rate, mark, mark_round, mark_level, repeat, faded
        )

    def going(state: Search) -> Array:
        return (state.repeat == 0) & (state.rounds < most) & (peak(state.values) < HUGE)

    values = problem.terminal(problem.plan.grid.living())
    if not rewarded:
        values = values / divisor(values)
    blank, zero, none = jnp.zeros_like(values), jnp.zeros((), values.dtype), jnp.int32(0)
    first = Search(none, values, blank, zero, zero, blank, none, zero, none, jnp.array(False))
    return lax.while_loop(going, step, first)


@eqx.filter_jit
def has_rewards(problem: Problem, ages: Int[Array, "cycle"]) -> Bool[Array, ""]:
    return lax.map(problem.largest_reward, ages).max() > 0


@eqx.filter_jit
def solve_cycles(
    problem: Problem, values: Float[Array, "..."], ages: Int[Array, "cycle"]
) -> Solution:
    return induct(problem, values, ages)


@eqx.filter_jit
def changes_with_age(problem: Problem, cycle: int) -> Bool[Array, ""]:
    """Whether the dynamics at some age differ from those a cycle later."""
    model, grid = problem.model, problem.plan.grid

    def numbers(t: Array) -> list[Array]:
        actions = actions_of(model, grid, grid.state(), t).values()
        parts = [part for action in actions for _, part in parts_of(action)]
        return [jnp.asarray(part, grid.dtype) for part in (*parts, discount_of(model, grid, t))]

    def differs(t: Array) -> Array:
        pairs = zip(numbers(t), numbers(t + cycle), strict=True)
        return ~jnp.array([jnp.allclose(a, b, 1e-9, 1e-14, equal_nan=True) for a, b in pairs]).all()

    return lax.map(differs, problem.ages()[:-cycle]).any()
