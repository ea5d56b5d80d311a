"""The Bellman recurrence that every pass shares, and making a model ready for it.

    Q_k(s, t) = reward_k + discounting · (E_k V(·, t + 1))(s),    for t = T−1 … 0,
    V(s, t) = the choice rule's value of Q(s, t), averaged over cues,    V(s, T) = terminal(s).

E_k is a kernel's expectation under action k. Values at age t are stored in units of 2^exponent(t).
"""

import dataclasses
import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from playjax.dp.choice import ActionValues, ChoiceRule, Policy
from playjax.dp.grid import Window, between_cells
from playjax.dp.kernels.interface import Field, Period
from playjax.dp.kernels.plan import Plan, make_plan
from playjax.dp.memory import require_memory
from playjax.dp.model import Model, require_model
from playjax.dp.numerics import cast, headroom, power_of_two, read_precision
from playjax.dp.traced import TracedModel, trace_model
from playjax.dp.validate import check_numbers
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

    model: TracedModel
    choice: ChoiceRule
    plan: Plan = eqx.field(static=True)

    def with_choice(self, choice: ChoiceRule) -> "Problem":
        choice.check_precision(self.plan.grid.dtype)
        choice.check_actions(self.plan.actions)
        return dataclasses.replace(self, choice=cast(choice, self.plan.grid.dtype))

    def with_numbers(self, numbers: Mapping[str, Any]) -> "Problem":
        """The problem at other values, unchecked. They must be among those it was planned for."""
        return dataclasses.replace(self, model=self.model.with_numbers(numbers))

    def ages(self) -> Int[Array, " T"]:
        return jnp.arange(self.plan.horizon, dtype=jnp.int32)

    def periods(self, window: Window) -> Callable[[Int[Array, ""]], Period]:
        return self.plan.kernel.periods(self.model, window)

    def terminal(self, window: Window) -> Float[Array, "..."]:
        return jnp.broadcast_to(window.take(self.model.terminal()), window.shape)

    def start_cells(self) -> list[list[tuple[Array, Array]]] | None:
        """For each axis, the cells around the start and their shares; `None` for a distribution."""
        grid, start = self.plan.grid, self.model.start()
        if not isinstance(start, Mapping):
            return None
        cells = []
        for name, axis in zip(grid.names, grid.axes, strict=True):
            (lower, _), (_, share) = between_cells(axis.locate(start[name]))
            # At the top edge, pair with the cell below: a share off the grid would lose its slope.
            back = (lower >= axis.points - 1).astype(lower.dtype)
            lower, share = lower - back, share + back
            cells.append([(lower, 1 - share), (lower + 1, share)])
        return cells

    def start(self, window: Window) -> Float[Array, "..."]:
        """The cohort at age 0. It is NaN if a traced parameter is out of its range."""
        dtype = window.grid.dtype
        finite = jnp.isfinite(self.terminal(window.grid.living())).all()
        valid = self.model.in_range() & self.choice.in_range(dtype) & finite
        mass = jnp.ones(window.shape, dtype) * jnp.where(valid, 1, jnp.nan)
        cells = self.start_cells()
        if cells is None:
            return mass * window.take(self.model.start())
        for d, neighbours in enumerate(cells):
            index = window.indices(d)
            mass = mass * sum(jnp.where(index == cell, share, 0) for cell, share in neighbours)
        return mass

    def choose_units(self, period: Period, room: Any, exponent: Int[Array, ""]) -> Exponents:
        """The unit for this period's values, given the `headroom` and exponent of those at t + 1.

        Choices depend only on ratios, so the unit can shrink with the values and keep them from
        underflowing. Against a constant scale, values that small are tied anyway.
        """
        if self.model.payoff_scale is not None:
            return Exponents(exponent, exponent)
        now = exponent - room
        if self.plan.rewarded:
            reward = period.largest_reward()
            now = jnp.where(reward > 0, jnp.maximum(now, -headroom(reward)), now)
        return Exponents(now, exponent)

    def decide(
        self, period: Period, later: Field, exponents: Exponents, materialise: bool = False
    ) -> tuple[Decision, Field]:
        """One step back from the values at t + 1. Their field comes back, to be written again.

        Args:
            materialise: Whether to compute the policy only once, so that it rounds alike in every
                use. Under an exact rule, that goes for the action values too.
        """
        choice, dtype = self.choice, self.plan.grid.dtype
        later = period.begin_expectation(later, exponents.rescaling(dtype))

        def action_values(later: Field) -> list[Array]:
            values = []
            for action, future in zip(period.terms, period.expect(later), strict=True):
                value = period.discount * future
                if self.plan.rewarded:
                    value += action.reward * power_of_two(-exponents.now, dtype)
                values.append(jnp.where(action.allowed, value, -jnp.inf))
            return values

        keep_values: Any
        keep_policy: Any
        if choice.is_smooth:  # which reads its action values often, and survives their rounding
            keep_values = period.cache
            keep_policy = period.materialise if materialise else period.cache
        else:
            keep_values = keep_policy = period.materialise if materialise else operator.call

        def decide_from(field: Field) -> Decision:
            q = self._describe(keep_values(lambda: action_values(field)), period.forbids)
            return self._conclude(period, q, choice.policy(q, keep_policy))

        decision = decide_from(later)
        if (again := later.unshared()) is not later and not materialise:
            decision = decision._replace(value=decide_from(again).value)
        return decision, later

    def restrict(self, decision: Decision, period: Period) -> Decision:
        """A decision from another world, made again among the actions that `period` allows.

        If the other world forbade all of those, it gives no reason to prefer one, so they tie.
        """
        options = self.plan.options
        old = self._describe(options.rearrange(decision.q.values, decision.q.options), True)
        pairs = [(t.allowed, q) for t, q in zip(period.terms, old.values, strict=True)]
        is_known = options.greatest(ok & (q > -jnp.inf) for ok, q in pairs)
        tied = jnp.where(old.has_choice(), 1, 0)
        values = period.materialise(
            lambda: [jnp.where(ok, jnp.where(is_known, q, tied), -jnp.inf) for ok, q in pairs]
        )
        q = self._describe(values, forbids=True)
        return self._conclude(period, q, self.choice.policy(q))

    def _describe(self, values: list[Array], forbids: bool) -> ActionValues:
        options, model = self.plan.options, self.model
        rules = model.payoff_scale, model.zero_is_hopeless, forbids
        return ActionValues(options, values, *rules)

    def _conclude(self, period: Period, q: ActionValues, policy: Policy) -> Decision:
        value = period.mean_over_cues(self.choice.state_value(q, policy))
        return Decision(period, q, policy, value)


def prepare(model: object, choice: ChoiceRule, dtype: Any, fields_per_age: float = 0) -> Problem:
    """Validate and plan a model. A call does this once, and hands the problem to each pass.

    Args:
        fields_per_age: How many fields the call will keep for every age, which must fit in memory.
    """
    problem = plan_problem(require_model(model), choice, read_precision(dtype), fields_per_age)
    check_numbers(problem.model)
    return problem


def plan_problem(
    model: Model, choice: ChoiceRule, dtype: np.dtype, fields_per_age: float
) -> Problem:
    """`prepare`, but for the checks of the model's numbers. It compiles and allocates nothing."""
    choice.check_precision(dtype)
    traced = trace_model(model, dtype)
    plan = make_plan(traced)
    choice.check_actions(plan.actions)
    require_memory(traced, plan, fields_per_age=fields_per_age)
    return Problem(traced, cast(choice, dtype), plan)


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
