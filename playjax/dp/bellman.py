"""The Bellman recurrence that every pass shares, and making a model ready for it.

    Q_k(s, t) = reward_k + discounting · (E_k V(·, t + 1))(s),    for t = T−1 … 0,
    V(s, t) = the choice rule's value of Q(s, t),    V(s, T) = terminal(s).

E_k is a kernel's expectation under action k. Values at age t are stored in units of 2^exponent(t).
"""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from playjax.dp.choice import ActionValues, ChoiceRule, Policy
from playjax.dp.description import start_of, terminal_of
from playjax.dp.grid import Window, between_cells
from playjax.dp.kernels.interface import Field, Period
from playjax.dp.kernels.plan import Plan, make_plan
from playjax.dp.kernels.xla import fast_maximum
from playjax.dp.model import Model, canonical, in_range, require_model, with_fields
from playjax.dp.numerics import cast, headroom, power_of_two, read_precision
from playjax.dp.validate import check_numbers, require_memory
from playjax.errors import InputError

Tree = TypeVar("Tree")


class Exponents(NamedTuple):
    """Those of the values' units at t and at t + 1."""

    now: Array
    later: Array

    def rescaling(self, dtype: Any) -> Array:
        """The factor that takes a value from the later unit to this age's."""
        return power_of_two(self.later - self.now, dtype)


class Decision(NamedTuple):
    """What is chosen in every state at one age. `value` is zero without a choice."""

    period: Period
    q: ActionValues
    policy: Policy
    value: Array


class Problem(eqx.Module):
    """A model, a choice rule and a plan that have been checked together. `prepare` makes one."""

    model: Model
    choice: ChoiceRule
    plan: Plan = eqx.field(static=True)

    def with_choice(self, choice: ChoiceRule) -> "Problem":
        choice.check_precision(self.plan.grid.dtype)
        choice.check_actions(self.plan.actions)
        return dataclasses.replace(self, choice=cast(choice, self.plan.grid.dtype))

    def with_numbers(self, numbers: Mapping[str, Any]) -> "Problem":
        """The problem at other values, unchecked. They must be among those it was planned for."""
        moved = dataclasses.replace(self, model=with_fields(self.model, numbers))
        return cast(moved, self.plan.grid.dtype)

    def ages(self) -> Int[Array, " T"]:
        return jnp.arange(self.plan.horizon, dtype=jnp.int32)

    def period(self, window: Window, t: Int[Array, ""]) -> Period:
        return self.plan.kernel.period(self.model, window, t)

    def terminal(self, window: Window) -> Float[Array, "..."]:
        payoff = terminal_of(self.model, window.grid)
        return jnp.broadcast_to(window.take(payoff), window.shape)

    def start_cells(self) -> list[list[tuple[Array, Array]]] | None:
        """For each axis, the cells around the start and their shares; `None` for a distribution."""
        grid = self.plan.grid
        start = start_of(self.model, grid)
        if not isinstance(start, Mapping):
            return None
        cells = []
        for name, axis in zip(grid.names, grid.axes, strict=True):
            (lower, _), (_, share) = between_cells(axis.in_cells(start[name] - axis.low))
            # At the top edge, pair with the cell below: a share off the grid would lose its slope.
            back = (lower >= axis.points - 1).astype(lower.dtype)
            lower, share = lower - back, share + back
            cells.append([(lower, 1 - share), (lower + 1, share)])
        return cells

    def start(self, window: Window) -> Float[Array, "..."]:
        """The cohort at age 0. It is NaN if a traced parameter is out of its range."""
        dtype = window.grid.dtype
        finite = jnp.isfinite(self.terminal(window.grid.living())).all()
        valid = in_range(self.model) & self.choice.in_range(dtype) & finite
        mass = jnp.ones(window.shape, dtype) * jnp.where(valid, 1, jnp.nan)
        cells = self.start_cells()
        if cells is None:
            return mass * window.take(start_of(self.model, window.grid))
        for d, neighbours in enumerate(cells):
            index = window.indices(d)
            mass = mass * sum(jnp.where(index == cell, share, 0) for cell, share in neighbours)
        return mass

    def choose_units(self, period: Period, later: Field, exponent: Int[Array, ""]) -> Exponents:
        """The unit for this period's values, given those at t + 1 and their unit's exponent.

        Choices depend only on ratios, so the unit can shrink with the values and keep them from
        underflowing. Against a constant scale, values that small are tied anyway.
        """
        if self.model.payoff_scale is not None:
            return Exponents(exponent, exponent)
        now = exponent - later.headroom(period.t)
        if self.plan.rewarded:
            reward = period.largest_reward()
            now = jnp.where(reward > 0, jnp.maximum(now, -headroom(reward)), now)
        return Exponents(now, exponent)

    def decide(
        self, period: Period, later: Field, exponents: Exponents, materialise: bool = False
    ) -> tuple[Decision, Field]:
        """One step back from the values at t + 1. Their field comes back, to be written again.

        Args:
            materialise: Whether to compute the action values and the policy only once, so that
                they round alike in every use. A smooth rule reads them often, and always does.
        """
        model, choice, dtype = self.model, self.choice, self.plan.grid.dtype
        later = period.begin_expectation(later, exponents.rescaling(dtype))

        def action_values() -> list[Array]:
            values = []
            for action, future in zip(period.terms, period.expect(later), strict=True):
                value = period.discount * future
                if self.plan.rewarded:
                    value += action.reward * power_of_two(-exponents.now, dtype)
                values.append(jnp.where(action.allowed, value, -jnp.inf))
            return values

        def describe(values: list[Array]) -> ActionValues:
            best = functools.reduce(fast_maximum, values)
            rules = model.payoff_scale, model.zero_is_hopeless, period.forbids
            return ActionValues(self.plan.actions, values, best, *rules)

        evaluate = (
            period.materialise if materialise or choice.is_smooth else lambda compute: compute()
        )
        values = evaluate(action_values)
        policy = evaluate(lambda: choice.policy(describe(values)))
        q = describe(values)
        return Decision(period, q, policy, choice.state_value(q, policy)), later


def prepare(model: object, choice: ChoiceRule, dtype: Any, fields_per_age: float = 0) -> Problem:
    """Validate and plan a model. A call does this once, and hands the problem to each pass.

    Args:
        fields_per_age: How many fields the call will keep for every age, which must fit in memory.
    """
    model, dtype = canonical(require_model(model)), read_precision(dtype)
    choice.check_precision(dtype)
    plan = make_plan(model, dtype)
    choice.check_actions(plan.actions)
    require_memory(model, plan, fields_per_age=fields_per_age)
    problem = cast(Problem(model, choice, plan), dtype)
    check_numbers(problem.model, plan.grid)
    return problem


def guard_budget(budget: Tree, choice: ChoiceRule) -> Tree:
    """`budget` itself, but differentiating it raises an error unless the choice is smooth."""
    return budget if choice.is_smooth else _refuse_derivative(budget)


@jax.custom_jvp
def _refuse_derivative(budget: Any) -> Any:
    return budget


@_refuse_derivative.defjvp
def _raise_on_derivative(primals: Any, tangents: Any) -> Any:
    raise InputError(
        "A budget under exact choice cannot be differentiated: the derivative would hold the "
        "policy fixed, and can have the wrong sign. Use smooth choice by passing temperature=, "
        "as in play_fraction(model, temperature=1e-5)."
    )
