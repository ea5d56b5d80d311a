"""Lifetime totals, carried backward beside the value.

N(s, t) = Σ_k share_k(s, t) · (1 if k is the activity else 0, + survival_k · E_k[N(s', t + 1)]) is
the number of periods still to be spent on an activity. Carrying it needs no stored policy and no
forward pass, so memory does not grow with the horizon.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from playjax.dp.buffers import Buffer, apart
from playjax.dp.grid import Window
from playjax.dp.problem import Decision, Problem
from playjax.dp.pruning import Span
from playjax.dp.scaling import value_and_logarithm


class Total(NamedTuple):
    """The time spent on some actions, and how a state combines that of its choices."""

    actions: tuple[int, ...]
    tally: Callable[[Problem, Decision, list[Array]], Array]


class Carried(NamedTuple):
    """The value and each total at age 0, for every state of a window."""

    window: Window
    fields: list[Array]
    exponent: Array
    history: list[Any]  # if kept, for each span by age: the fields at t + 1, and both exponents

    def at_start(self, problem: Problem) -> tuple[Array, Array, list[Array]]:
        """The value, its logarithm and each total's lifetime share, from the problem's start."""
        start = problem.start(self.window)
        scaled, *totals = (jnp.sum(start * field) for field in self.fields)
        shares = [total / problem.plan.horizon for total in totals]
        return *value_and_logarithm(scaled, self.exponent), shares


def carry(
    problem: Problem, spans: Sequence[Span], totals: Sequence[Total], keep: bool = False
) -> Carried:
    @functools.partial(jax.checkpoint, prevent_cse=False, static_argnums=0)
    def step(window: Window, state: tuple[Array, Array, list[Buffer]], _: None) -> tuple[Any, Any]:
        t, later_exponent, later = state
        exponent = problem.exponent(t, later[0], later_exponent)
        decision, expected, buffers = problem.decide(window, t, later, (exponent, later_exponent))
        fields = [decision.value]
        for (actions, tally), by_action in zip(totals, expected, strict=True):
            periods = [n + 1 if k in actions else n for k, n in enumerate(by_action)]
            fields.append(tally(problem, decision, periods))
        written = [buffer.write(field, t) for buffer, field in zip(buffers, fields, strict=True)]
        kept = apart(lambda: [buffer.read() for buffer in later], t) if keep else None
        return (t - 1, exponent, written), (kept, (exponent, later_exponent)) if keep else None

    window, exponent, history = spans[-1].window, jnp.int32(0), list[Any]()
    value = problem.terminal(window)
    fields = [value, *(jnp.zeros_like(value) for _ in totals)]
    for span in reversed(spans):
        buffers = [Buffer.holding(span.window.crop(f, window), problem.plan) for f in fields]
        window, state = span.window, (jnp.int32(span.end - 1), exponent, buffers)
        (_, exponent, buffers), kept = lax.scan(
            functools.partial(step, window), state, length=span.end - span.begin, reverse=True
        )
        fields = [buffer.read() for buffer in buffers]
        history.insert(0, kept)
    return Carried(window, fields, exponent, history)


def mean(problem: Problem, decision: Decision, periods: list[Array]) -> Array:
    return decision.weights.mean(periods)


def least(problem: Problem, decision: Decision, periods: list[Array]) -> Array:
    return -most(problem, decision, [-n for n in periods])


def most(problem: Problem, decision: Decision, periods: list[Array]) -> Array:
    peak = jnp.array(-jnp.inf, problem.plan.grid.dtype)
    for tied, n in zip(decision.options.tied(problem.choice.tie_tolerance()), periods, strict=True):
        peak = jnp.where(tied & (n > peak), n, peak)
    return jnp.where(decision.options.has_choice(), peak, 0)
