"""Value iteration: working back from the horizon until the values converge or oscillate."""

import math
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from playjax.dp.backward import backward_induction
from playjax.dp.bellman import Problem
from playjax.dp.numerics import power_of_two
from playjax.tracing import hoisted

HUGE = 1e250
# A rise that is dying away looks steady once rounding hides its fall, so it must be this exact.
_MOST_ROUNDING = 1e-8


class Iterate(NamedTuple):
    """The state of value iteration after `cycles` cycles of the model's dynamics.

    What must converge is a pattern. Without rewards it is the values divided by their peak, which
    then shrink at a steady rate. With rewards it is their rise in one cycle: zero if the total is
    finite, and a steady gain if it is not.

    Attributes:
        level: The log of the peak so far, or with rewards the value from the start.
        rate: The rise in `level` for each cycle, over the last cycle or the last oscillation.
        mark: The pattern at the last cycle that was a power of two, as in Brent's method.
        repeat: 0 while iterating; 1 once converged; else the cycles in one oscillation.
        underflows: Whether some state's value has come near to underflowing.
    """

    cycles: Int[Array, ""]
    values: Float[Array, "*grid"]
    pattern: Float[Array, "*grid"]
    level: Float[Array, ""]
    rate: Float[Array, ""]
    mark: Float[Array, "*grid"]
    mark_cycle: Int[Array, ""]
    mark_level: Float[Array, ""]
    repeat: Int[Array, ""]
    underflows: Bool[Array, ""]


@eqx.filter_jit
def iterate_values(
    problem: Problem,
    ages: Int[Array, "cycle"],
    rewarded: bool,
    tolerance: Array,
    least: Array,
    most: Array,
) -> Iterate:
    """Work back for `least` cycles, and then until the pattern converges or `most` have passed."""

    def peak(field: Array) -> Array:
        return jnp.abs(field).max()

    def divisor(field: Array) -> Array:
        return jnp.where(peak(field) > 0, peak(field), 1)

    def relative(difference: Array, reference: Array) -> Array:
        return peak(difference) / divisor(reference)

    def is_steady(change: Array, rounding: Array) -> Array:
        return (change <= tolerance + rounding) & (rounding < _MOST_ROUNDING)

    def drop_negligible(gain: Array, values: Array) -> Array:
        return jnp.where(relative(gain, values) <= tolerance, 0, gain)

    def step(old: Iterate) -> Iterate:
        solution = backward_induction(problem, old.values, ages)
        values, exponent = solution.first_values, solution.exponents[0]
        eps = 16 * jnp.finfo(values.dtype).eps
        if not rewarded:
            level = old.level + jnp.log(peak(values)) + exponent * math.log(2)
            pattern = values = values / divisor(values)
            if problem.plan.options.breeds:
                # If all breed at one age, whole steps would cycle for ever, with false ties.
                values = jnp.where(peak(values) > 0, values + old.values, 0)
                pattern = values = values / divisor(values)
            at_rest, start_is_steady = peak(values) == 0, jnp.array(True)
            rate, rounding = level - old.level, eps * peak(values)
        else:
            values = values * power_of_two(exponent, values.dtype)
            level, pattern = solution.value, values - old.values
            at_rest, rounding = (
                relative(pattern, values) <= tolerance,
                eps * relative(values, pattern),
            )
            rate = drop_negligible(level - old.level, values)
            # Other parts of the grid may gain for ever, while the start's total is finite.
            start_rounding = eps * relative(level, rate)
            start_is_steady = (rate == 0) | is_steady(
                relative(rate - old.rate, rate), start_rounding
            )
        cycles, change = old.cycles + 1, relative(pattern - old.pattern, pattern)
        converged = at_rest | (is_steady(change, rounding) & start_is_steady)
        # Measured against the swing itself, so that one which is dying away does not count.
        is_back = relative(pattern - old.mark, pattern) <= tolerance * change + rounding
        oscillates = is_back & (change > jnp.sqrt(rounding)) & (rounding < _MOST_ROUNDING)
        oscillates &= ~converged
        lag, watched = cycles - old.mark_cycle, cycles - least
        rate = jnp.where(oscillates, (level - old.mark_level) / lag, rate)
        rate = drop_negligible(rate, values) if rewarded else rate
        mark, mark_cycle, mark_level = jax.tree.map(
            lambda new, kept: jnp.where((watched <= 0) | (watched & (watched - 1) == 0), new, kept),
            (pattern, cycles, level),
            (old.mark, old.mark_cycle, old.mark_level),
        )
        repeat = jnp.where(converged, 1, jnp.where(oscillates, lag, 0)) * (watched > 0)
        underflows = old.underflows | jnp.any((values != 0) & (jnp.abs(values) < 1 / HUGE))
        return Iterate(
            cycles, values, pattern, level, rate, mark, mark_cycle, mark_level, repeat, underflows
        )

    def continues(state: Iterate) -> Array:
        return (state.repeat == 0) & (state.cycles < most) & (peak(state.values) < HUGE)

    values = problem.terminal(problem.plan.grid.living())
    if problem.plan.options.breeds:  # λ does not depend on the terminal payoff, which may be zero
        values = jnp.ones_like(values)
    elif not rewarded:
        values = values / divisor(values)
    blank, zero, none = jnp.zeros_like(values), jnp.zeros((), values.dtype), jnp.int32(0)
    first = Iterate(none, values, blank, zero, zero, blank, none, zero, none, jnp.array(False))
    return lax.while_loop(continues, step, first)


@eqx.filter_jit
def has_rewards(problem: Problem, ages: Int[Array, "cycle"]) -> Bool[Array, ""]:
    periods = problem.periods(problem.plan.grid.living())
    return lax.map(lambda t: periods(t).largest_reward(), ages).max() > 0


@eqx.filter_jit
def mean_log_discount(problem: Problem, ages: Int[Array, "cycle"]) -> Float[Array, ""]:
    return jnp.log(lax.map(problem.model.discount, ages)).mean()


@eqx.filter_jit
def changes_with_age(problem: Problem, cycle: int) -> Bool[Array, ""]:
    """Whether the dynamics at some age differ from those a cycle later."""
    model = problem.model
    numbers = hoisted(lambda t: [*model.stacked(t).numbers(), model.discount(t)])

    def differs(t: Array) -> Array:
        pairs = [(a, b) for a, b in zip(numbers(t), numbers(t + cycle), strict=True) if a is not b]
        return ~jnp.array([jnp.allclose(a, b, 1e-9, 1e-14) for a, b in pairs], bool).all()

    return lax.map(differs, problem.ages()[:-cycle]).any()
