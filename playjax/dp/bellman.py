"""A model, a choice rule and a plan, made ready to pass into a compiled function."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from playjax.dp.choice import ChoiceRule, Options, Smooth, Weights, larger
from playjax.dp.description import start_of, terminal_of
from playjax.dp.grid import Window, between_cells
from playjax.dp.kernels.plan import Plan, make_plan
from playjax.dp.kernels.stencil import Buffer, Period, fusion_barrier
from playjax.dp.memory import require_memory
from playjax.dp.model import Model, canonical, in_range, require_model
from playjax.dp.numerics import headroom, occasional_headroom, power_of_two
from playjax.dp.precision import can_resolve, cast, read_precision
from playjax.dp.validate import check_numbers
from playjax.errors import InputError

Result = TypeVar("Result")


class Decision(NamedTuple):
    """What is chosen in every state at one age.

    Attributes:
        options: What there was to choose from.
        weights: How time is shared among the actions.
        value: The state's value under that choice; zero without a choice.
    """

    options: Options
    weights: Weights
    value: Array


class Problem(eqx.Module):
    """The pieces of the recurrence that every pass shares.

    Q_k(s, t) = reward_k + discounting · survival_k · E_k[V(s', t + 1)], for t = T−1 … 0,
    V(s, t) = the choice rule's value of Q(s, t), and V(s, T) = terminal(s).
    """

    model: Model
    choice: ChoiceRule
    plan: Plan = eqx.field(static=True)

    def ages(self) -> Int[Array, " T"]:
        return jnp.arange(self.plan.horizon, dtype=jnp.int32)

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
        sound = in_range(self.model) & self.choice.in_range() & finite
        sound &= can_resolve(self.choice, dtype)
        mass = jnp.ones(window.shape, dtype) * jnp.where(sound, 1, jnp.nan)
        cells = self.start_cells()
        if cells is None:
            return mass * window.take(start_of(self.model, window.grid))
        for d, neighbours in enumerate(cells):
            index = window.indices(d)
            mass = mass * sum(jnp.where(index == cell, share, 0) for cell, share in neighbours)
        return mass

    def exponent(self, t: Int[Array, ""], value: Buffer, later: Int[Array, ""]) -> Int[Array, ""]:
        """The unit 2^exponent for values at `t`, given those at t + 1 and their unit's exponent.

        Choices depend only on ratios, so the unit can shrink with the values and keep them from
        underflowing. Against a constant scale, values that small are tied anyway.
        """
        if self.model.payoff_scale is not None:
            return later
        exponent = later - occasional_headroom(value.padded, t)
        if not self.plan.rewarded:
            return exponent
        reward = self.largest_reward(t)
        return jnp.where(reward > 0, jnp.maximum(exponent, -headroom(reward)), exponent)

    def largest_reward(self, t: Int[Array, ""]) -> Float[Array, ""]:
        period = Period(self.model, self.plan, self.plan.grid.living(), t)
        return jnp.stack([jnp.abs(action.reward).max() for action in period.actions]).max()

    def decide(
        self, window: Window, t: Int[Array, ""], later: list[Buffer], exponents: tuple[Array, Array]
    ) -> tuple[Decision, list[list[Array]], list[Buffer]]:
        """One step backward from the fields at t + 1, of which the first is the value.

        Args:
            exponents: Those of the value's units at `t` and at t + 1.

        Returns:
            The decision at `t`; each further field's expectation under each action, with the dead
            counting as zero; and the buffers, ready to take the new fields.
        """
        period, dtype = Period(self.model, self.plan, window, t), window.grid.dtype
        buffer = period.expect_shared(later[0], power_of_two(exponents[1] - exponents[0], dtype))

        def action_values() -> list[Array]:
            values = []
            for action, future in zip(period.actions, period.expect_own(buffer), strict=True):
                q = period.discount * future
                if self.plan.rewarded:
                    q += action.reward * power_of_two(-exponents[0], dtype)
                values.append(jnp.where(action.allowed, q, -jnp.inf))
            return values

        others = [period.expect(field) for field in later[1:]]
        decision = self._decision(action_values, period)
        return decision, [e for e, _ in others], [buffer, *(b for _, b in others)]

    def _decision(self, action_values: Callable[[], list[Array]], period: Period) -> Decision:
        scale, zero_is_hopeless = self.model.payoff_scale, self.model.zero_is_hopeless

        def options_from(values: list[Array]) -> Options:
            best = functools.reduce(larger, values)
            return Options(self.plan.actions, values, best, scale, zero_is_hopeless, period.forbids)

        if not isinstance(self.choice, Smooth):
            options = options_from(action_values())
            value = larger(options.best, 0) if zero_is_hopeless else options.best
            return Decision(options, self.choice.weigh(options), value)
        # Smooth choice reads values and weights many times, and XLA would work them out for each.
        values = fusion_barrier(action_values, period.t)
        weights = fusion_barrier(lambda: self.choice.weigh(options_from(values)), period.t)
        options = options_from(values)
        return Decision(options, weights, weights.mean(options.finite_values()))


def prepare(model: object, choice: ChoiceRule, dtype: Any, fields_per_age: float = 0) -> Problem:
    """Check a model and the memory for a job, and get them ready for the compiled passes."""
    model, dtype = canonical(require_model(model)), read_precision(dtype, choice)
    plan = make_plan(model, dtype)
    require_memory(model, plan, fields_per_age=fields_per_age)
    problem = cast(Problem(model, choice, plan), dtype)
    check_numbers(problem.model, plan.grid)
    return problem


def guard_budget(budget: Result, choice: ChoiceRule) -> Result:
    """`budget` itself, but differentiating it raises an error unless the choice is smooth."""
    return budget if isinstance(choice, Smooth) else _refuse_derivative(budget)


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
