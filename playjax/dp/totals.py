"""Lifetime totals, carried backward beside the value.

N(s, t) = Σ_k share_k(s, t) · (1 if k is the activity else 0, + survival_k · E_k[N(s', t + 1)]) is
the number of periods still to be spent on an activity. Carrying it needs no stored policy and no
forward pass, so memory does not grow with the horizon.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from playjax.dp.buffers import Buffer
from playjax.dp.choice import DEFAULT_TOLERANCE, SplitTies, choose_rule
from playjax.dp.grid import Window
from playjax.dp.problem import Decision, Problem, guard_budget, pose
from playjax.dp.pruning import Span, reachable_spans

Tally = Callable[[Problem, Decision, list[Array]], Array]


def lifetime_share(
    model: object,
    choice: object = None,
    *,
    activity: str,
    temperature: object = None,
    dtype: Any = None,
) -> Float[Array, ""]:
    """The mean over age of the share of the starting cohort that does `activity`. Pure JAX.

    The other arguments are those of `solve`. Only smooth choice can be differentiated.
    """
    problem = pose(model, choose_rule(choice, temperature), dtype)
    share = _share(problem, problem.plan.action_index(activity))
    return guard_budget(share, problem.choice)


def share_bounds(
    model: object, *, activity: str, tolerance: object = DEFAULT_TOLERANCE
) -> Float[Array, "2"]:
    """The least and the most lifetime share of `activity` over all optimal policies."""
    problem = pose(model, SplitTies(tolerance), None)
    return guard_budget(_bounds(problem, problem.plan.action_index(activity)), problem.choice)


@eqx.filter_jit
def _share(problem: Problem, activity: int) -> Array:
    # Under a caller's jit most parameters are constants, which newer XLA turns into slower loops.
    arrays, rest = eqx.partition(problem, eqx.is_array)
    problem = eqx.combine(lax.optimization_barrier(arrays), rest)
    return _carry(problem, reachable_spans(problem), activity, [_mean])[0]


@eqx.filter_jit
def _bounds(problem: Problem, activity: int) -> Array:
    # Bounds are asked for once, so pruning would cost more to compile than it saves.
    everything = [Span(0, problem.plan.horizon, problem.plan.grid.living())]
    return _carry(problem, everything, activity, [_least, _most])


def _carry(
    problem: Problem, spans: Sequence[Span], activity: int, tallies: Sequence[Tally]
) -> Float[Array, "tallies"]:
    @functools.partial(jax.checkpoint, prevent_cse=False, static_argnums=0)
    def step(window: Window, carry: tuple[Array, Array, list[Buffer]], _: None) -> tuple[Any, None]:
        t, later_exponent, later = carry
        exponent = problem.exponent(t, later[0], later_exponent)
        decision, expected, buffers = problem.decide(window, t, later, (exponent, later_exponent))
        fields = [decision.value]
        for tally, by_action in zip(tallies, expected, strict=True):
            periods = [n + 1 if k == activity else n for k, n in enumerate(by_action)]
            fields.append(tally(problem, decision, periods))
        written = [buffer.write(field, t) for buffer, field in zip(buffers, fields, strict=True)]
        return (t - 1, exponent, written), None

    window, exponent = spans[-1].window, jnp.int32(0)
    value = problem.terminal(window)
    fields = [value, *(jnp.zeros_like(value) for _ in tallies)]
    for span in reversed(spans):
        buffers = [Buffer.holding(span.window.crop(f, window), problem.plan) for f in fields]
        window, carry = span.window, (jnp.int32(span.end - 1), exponent, buffers)
        (_, exponent, buffers), _ = lax.scan(
            functools.partial(step, window), carry, length=span.end - span.begin
        )
        fields = [buffer.read() for buffer in buffers]
    start = problem.start(window)
    return jnp.stack([jnp.sum(start * field) for field in fields[1:]]) / problem.plan.horizon


def _mean(problem: Problem, decision: Decision, periods: list[Array]) -> Array:
    return decision.weights.mean(periods)


def _least(problem: Problem, decision: Decision, periods: list[Array]) -> Array:
    return -_most(problem, decision, [-n for n in periods])


def _most(problem: Problem, decision: Decision, periods: list[Array]) -> Array:
    most = jnp.array(-jnp.inf, problem.plan.grid.dtype)
    for tied, n in zip(decision.options.tied(problem.choice.tie_tolerance()), periods, strict=True):
        most = jnp.where(tied & (n > most), n, most)
    return jnp.where(decision.options.has_choice(), most, 0)
