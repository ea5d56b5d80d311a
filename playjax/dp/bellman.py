"""The Bellman recurrence that every pass shares, and making a model ready for it.

    Q_k(s, t) = reward_k + discounting · ((E_k + B_k) V(·, t + 1))(s),    for t = T−1 … 0,
    V(s, t) = the choice rule's value of Q(s, t), averaged over cues,    V(s, T) = terminal(s).

E_k is a kernel's expectation under action k, and B_k counts its offspring. With a `Guide`, V is the
mean of Q under the guide's policy. Values at age t are stored in units of 2^exponent(t).
"""

import abc
import dataclasses
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from playjax.dp.choice import ActionValues, ChoiceRule, Policy
from playjax.dp.grid import Window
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


class Choices(NamedTuple):
    """What is chosen in every state at one age, and which options are tied for best."""

    period: Period
    policy: Policy
    tied: list[Array]
    has_choice: Array


class Decision(NamedTuple):
    """The action values at one age, and what is chosen. `value` is zero without a choice.

    Attributes:
        guided: The choices, if they were not made by `q`.
    """

    period: Period
    q: ActionValues
    policy: Policy
    value: Array
    guided: Choices | None = None

    def has_choice(self) -> Array:
        return self.guided.has_choice if self.guided else self.q.has_choice()

    def tied_for_best(self, choice: ChoiceRule) -> list[Array]:
        return self.guided.tied if self.guided else self.q.tied_for_best(choice.tie_tolerance())


class Guide(eqx.Module):
    """What an animal chooses by, if not by the values of the world that it lives in."""

    @abc.abstractmethod
    def chooser(self, problem: "Problem") -> Callable[[Period], Choices]:
        """The choices in a period of `problem`, over all living states. Call it before a scan."""

    def state_value(self, q: ActionValues, choices: Choices) -> Array:
        return choices.policy.mean(q.finite_values())


class Problem(eqx.Module):
    """A model, a choice rule and a plan that have been checked together. `prepare` makes one."""

    model: TracedModel
    choice: ChoiceRule
    plan: Plan = eqx.field(static=True)
    guide: Guide | None = None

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
        periods = self.plan.kernel.periods(self.model, window)
        if self.guide is None:
            return periods
        guidance = self.guide.chooser(self)

        def guided(t: Int[Array, ""]) -> Period:
            period = periods(t)
            period.guidance = guidance
            return period

        return guided

    def terminal(self, window: Window) -> Float[Array, "..."]:
        return jnp.broadcast_to(window.take(self.model.terminal()), window.shape)

    def start_cells(self) -> list[list[tuple[Array, Array]]] | None:
        """For each axis, the cells around the start and their shares; `None` for a distribution."""
        grid, start = self.plan.grid, self.model.start()
        if not isinstance(start, Mapping):
            return None
        pairs = zip(grid.names, grid.axes, strict=True)
        return [axis.neighbours(start[name]) for name, axis in pairs]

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
            futures = zip(period.terms, period.expect(later), period.births(later), strict=True)
            for action, future, young in futures:
                value = period.discount * (future if young is None else future + young)
                if self.plan.rewarded:
                    value += action.reward * power_of_two(-exponents.now, dtype)
                values.append(jnp.where(action.allowed, value, -jnp.inf))
            return values

        if self.guide and period.guidance:
            q, choices = (
                self._describe(action_values(later), period.forbids),
                period.guidance(period),
            )
            value = period.mean_over_cues(self.guide.state_value(q, choices))
            return Decision(period, q, choices.policy, value, choices), later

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

    def restrict(self, decision: Decision, period: Period, allowed: Sequence[Any] = ()) -> Decision:
        """A decision from another world, made again among the actions that `period` allows.

        If the other world forbade all of those, it gives no reason to prefer one, so they tie.

        Args:
            allowed: Where each block is allowed, in place of the period's own.
        """
        options, allowed = self.plan.options, allowed or [terms.allowed for terms in period.terms]
        old = decision.q._replace(options=options, forbids=True)
        old = old._replace(values=options.rearrange(decision.q.values, decision.q.options))
        pairs = list(zip(allowed, old.values, strict=True))
        values = [jnp.where(ok, q, -jnp.inf) for ok, q in pairs]
        if decision.q.forbids:
            is_known = options.greatest(q > -jnp.inf for q in values)
            tied = jnp.where(old.has_choice(), 1, 0)
            values = [jnp.where(ok, jnp.where(is_known, q, tied), -jnp.inf) for ok, q in pairs]
        q = old._replace(
            values=period.materialise(lambda: values) if self.choice.is_smooth else values
        )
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
    model: Model,
    choice: ChoiceRule,
    dtype: np.dtype,
    fields_per_age: float,
    rule: Callable[..., Any] | None = None,
) -> Problem:
    """`prepare`, but for the checks of the model's numbers. It compiles and allocates nothing."""
    choice.check_precision(dtype)
    traced = trace_model(model, dtype, rule)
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
