"""Lifetime totals, carried backward beside the value.

    N(s, t) = Σ_k π_k(s, t) · M_k(s, t),    M_k = [k is the activity] + E_k N(·, t + 1)

is the number of periods still to be spent on an activity. Carrying it needs no stored policy and no
forward pass, so memory does not grow with the horizon. States that the cohort cannot have reached
yet are skipped.
"""

import bisect
import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from playjax.dp.bellman import Decision, Problem
from playjax.dp.grid import Window
from playjax.dp.kernels.interface import Field, Period, periods_between_peaks
from playjax.dp.kernels.plan import Plan
from playjax.dp.numerics import headroom, power_of_two, value_and_logarithm

# Each span is compiled on its own, so there are few, and a small problem has only one.
_SPANS = 3
LEAST_WORK_TO_PRUNE = 1_000_000
# With so few states, rescaling is half of a step. So many ages repay a second loop's compiling.
_MOST_STATES_NESTED, _FEWEST_AGES_NESTED = 2000, 500


Carry = tuple[Array, Array, list[Field]]  # the age, the exponent, and the fields an age later


class AgeSpan(NamedTuple):
    """The ages `begin` … `end` − 1, and a window that holds the cohort up to age `end`."""

    begin: int
    end: int
    window: Window


class Total(NamedTuple):
    """The time spent on some actions. `combine` gives N from the M_k.

    Attributes:
        weights: What each action counts for at each age, in place of 1 for those in `actions`.
        growth: If N has a unit for each age, the next one over this one.
    """

    actions: tuple[int, ...]
    combine: Callable[[Problem, Decision, list[Array]], Array]
    weights: Float[Array, "T actions"] | None = None
    growth: Float[Array, " T"] | None = None

    def growth_at(self, t: Array) -> Any:
        return 1 if self.growth is None else self.growth[t]

    def by_action(self, period: Period, begun: Field) -> list[Array]:
        """Each M_k."""
        options = period.options
        if self.weights is not None:
            return list(map(jnp.add, period.expect(begun), self.weights[period.t]))
        counts = options.by_option([int(k in self.actions) for k in range(len(options.names))])
        pairs = zip(period.expect(begun), counts, strict=True)
        return [n + count if np.any(count) else n for n, count in pairs]


class TotalsAtStart(NamedTuple):
    """The value and then each total at age 0, for every state of a window."""

    window: Window
    fields: list[Array]
    exponent: Array
    history: list[Any]  # if kept, for each span by age: the fields at t + 1, and the exponents

    def read(self, problem: Problem) -> tuple[Array, Array, list[Array]]:
        """The value, its logarithm and each total's lifetime share, from the problem's start."""
        start = problem.start(self.window)
        scaled, *totals = (jnp.sum(start * field) for field in self.fields)
        shares = [total / problem.plan.horizon for total in totals]
        return *value_and_logarithm(scaled, self.exponent), shares


def carry_totals(
    problem: Problem, spans: Sequence[AgeSpan], totals: Sequence[Total], keep_history: bool = False
) -> TotalsAtStart:
    kernel = problem.plan.kernel

    def step(periods: Any, rescales: bool, carry: Carry, _: None) -> tuple[Carry, Any]:
        t, exponent, later = carry
        period = periods(t)
        exponents = problem.choose_units(period, later[0].headroom(t) if rescales else 0, exponent)
        decision, values = problem.decide(period, later[0], exponents)
        fields = [values.write(decision.value, t)]
        for total, field in zip(totals, later[1:], strict=True):
            field = period.begin_expectation(field, total.growth_at(t))
            now = total.combine(problem, decision, total.by_action(period, field))
            if total.growth is not None:
                # In a safe state that a dwindling cohort never reaches, it would overflow.
                most = float(jnp.finfo(now.dtype).max) ** 0.95
                now = jnp.where(jnp.abs(now) > most, 0, now)
            fields.append(field.write(period.mean_over_cues(now), t))
        history = ([field.snapshot(t) for field in later], exponents) if keep_history else None
        return (t - 1, exponents.now, fields), history

    def rescaled_steps(periods: Any, length: int, carry: Carry, _: None) -> tuple[Carry, None]:
        """Rescale once, and then take some steps that need not."""
        t, exponent, (values, *others) = carry
        room = headroom(jnp.abs(values.read()).max()) * (problem.model.payoff_scale is None)
        values = values.write(values.read() * power_of_two(room, window.grid.dtype), t)
        carry, at_age = (
            (t, exponent - room, [values, *others]),
            functools.partial(step, periods, False),
        )
        return kernel.scan(at_age, carry, length=length, reverse=True)

    window, exponent, history = spans[-1].window, jnp.int32(0), list[Any]()
    terminal = problem.terminal(window)
    arrays = [terminal, *(jnp.zeros_like(terminal) for _ in totals)]
    for span in reversed(spans):
        fields = [kernel.field(span.window.crop(array, window)) for array in arrays]
        window, carry = span.window, (jnp.int32(span.end - 1), exponent, fields)
        periods, ages = problem.periods(window), span.end - span.begin
        length = 1 if keep_history else _ages_between_rescalings(window, ages)
        turn = functools.partial(step, periods, True)
        if length > 1:
            turn = functools.partial(rescaled_steps, periods, length)
        (_, exponent, fields), kept = kernel.scan(turn, carry, length=ages // length, reverse=True)
        arrays = [field.read() for field in fields]
        history.insert(0, kept)
    return TotalsAtStart(window, arrays, exponent, history)


def _ages_between_rescalings(window: Window, ages: int) -> int:
    if math.prod(window.shape) > _MOST_STATES_NESTED or ages < _FEWEST_AGES_NESTED:
        return 1
    most = periods_between_peaks(window.grid.dtype)
    return max(n for n in range(1, most + 1) if ages % n == 0)


def under_policy(problem: Problem, decision: Decision, by_action: list[Array]) -> Array:
    return decision.policy.mean(by_action)


def least_among_ties(problem: Problem, decision: Decision, by_action: list[Array]) -> Array:
    return -most_among_ties(problem, decision, [-n for n in by_action])


def most_among_ties(problem: Problem, decision: Decision, by_action: list[Array]) -> Array:
    pairs = zip(decision.tied_for_best(problem.choice), by_action, strict=True)
    most = problem.plan.options.greatest(jnp.where(tied, n, -jnp.inf) for tied, n in pairs)
    return jnp.where(decision.has_choice(), most, 0)


@eqx.filter_jit
def share_bounds(problem: Problem, action: int) -> Float[Array, "2"]:
    """The least and the most lifetime share of an action over all optimal policies."""
    totals = [Total((action,), least_among_ties), Total((action,), most_among_ties)]
    # Bounds are asked for once, so pruning would cost more to compile than it saves.
    return jnp.stack(carry_totals(problem, whole_span(problem.plan), totals).read(problem)[2])


@eqx.filter_jit
def value_at_start(problem: Problem) -> tuple[Array, Array]:
    """The value and its logarithm, with nothing kept by age."""
    return carry_totals(problem, whole_span(problem.plan), []).read(problem)[:2]


def whole_span(plan: Plan) -> list[AgeSpan]:
    return [AgeSpan(0, plan.horizon, plan.grid.living())]


def reachable_spans(problem: Problem) -> list[AgeSpan]:
    """Split life into spans whose windows grow, each inside the next.

    A window's width comes from the axes' static reach and its place from the start, so a new start
    compiles nothing. Values near a window's false edge are wrong, but the cohort never meets them.
    """
    plan, start = problem.plan, problem.start_cells()
    living = plan.grid.living()
    is_small = math.prod(living.shape) * plan.horizon < LEAST_WORK_TO_PRUNE
    if start is None or is_small or problem.guide:
        return whole_span(plan)

    def window(age: int) -> Window:
        shape, corner = _widths(plan, age), list(living.corner)
        for d, reach in enumerate(plan.kernel.reaches):
            if reach and shape[d] < living.shape[d]:
                (lowest, _), _ = start[d]
                corner[d] = jnp.clip(lowest - reach[0] * age, 0, living.shape[d] - shape[d])
        return dataclasses.replace(living, shape=shape, corner=tuple(corner))

    ends = sorted({_last_age_within(plan, part / _SPANS) for part in range(_SPANS + 1)} | {0})
    return [AgeSpan(begin, end, window(end)) for begin, end in itertools.pairwise(ends)]


def _widths(plan: Plan, age: int) -> tuple[int, ...]:
    """A fractional start covers two cells, and each period adds the reach in both directions."""
    return tuple(
        min(points, 2 + sum(reach) * age) if reach else points
        for points, reach in zip(plan.grid.living().shape, plan.kernel.reaches, strict=True)
    )


def _last_age_within(plan: Plan, share: float) -> int:
    """The last age at which the window has at most this share of its final size."""
    limit = share * math.prod(_widths(plan, plan.horizon))
    ages = range(1, plan.horizon + 1)
    return bisect.bisect_right(ages, limit, key=lambda age: math.prod(_widths(plan, age)))
