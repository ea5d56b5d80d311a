"""Skipping the states that a cohort cannot have reached yet, for outputs that ignore them."""

import bisect
import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from playjax.dp.bellman import Decision, Problem
from playjax.dp.grid import Window
from playjax.dp.kernels.plan import Plan
from playjax.dp.kernels.stencil import Buffer, fusion_barrier
from playjax.dp.numerics import value_and_logarithm

# Each span is compiled on its own, so there are few, and a small problem has only one.
SPANS = 3
LEAST_WORK_TO_PRUNE = 1_000_000


class Span(NamedTuple):
    """The ages `begin` … `end` − 1, and a window that holds the cohort up to age `end`."""

    begin: int
    end: int
    window: Window


def whole_span(plan: Plan) -> list[Span]:
    return [Span(0, plan.horizon, plan.grid.living())]


def reachable_spans(problem: Problem) -> list[Span]:
    """Split life into spans whose windows grow, each inside the next.

    A window's width comes from the axes' static reach and its place from the start, so a new start
    compiles nothing. Values near a window's false edge are wrong, but the cohort never meets them.
    """
    plan, start = problem.plan, problem.start_cells()
    grid = plan.grid.living()
    if start is None or math.prod(plan.grid.living().shape) * plan.horizon < LEAST_WORK_TO_PRUNE:
        return whole_span(plan)

    def window(age: int) -> Window:
        shape = _widths(plan, age)
        corner = tuple(
            jnp.clip(cells[0][0] - reach[0] * age, 0, points - width)
            if reach and width < points
            else first
            for cells, reach, first, points, width in zip(
                start, plan.reaches, grid.corner, grid.shape, shape, strict=True
            )
        )
        return dataclasses.replace(grid, shape=shape, corner=corner)

    ends = sorted({_last_age_within(plan, part / SPANS) for part in range(SPANS + 1)} | {0})
    return [Span(begin, end, window(end)) for begin, end in itertools.pairwise(ends)]


def _widths(plan: Plan, age: int) -> tuple[int, ...]:
    """A fractional start covers two cells, and each period adds the reach in both directions."""
    return tuple(
        min(points, 2 + sum(reach) * age) if reach else points
        for points, reach in zip(plan.grid.living().shape, plan.reaches, strict=True)
    )


def _last_age_within(plan: Plan, share: float) -> int:
    """The last age at which the window has at most this share of its final size."""
    limit = share * math.prod(_widths(plan, plan.horizon))
    ages = range(1, plan.horizon + 1)
    return bisect.bisect_right(ages, limit, key=lambda age: math.prod(_widths(plan, age)))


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
        kept = fusion_barrier(lambda: [buffer.read() for buffer in later], t) if keep else None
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
