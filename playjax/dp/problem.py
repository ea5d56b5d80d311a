"""A model, a choice rule and a plan, made ready to pass into a compiled function."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from playjax.dp.buffers import Buffer
from playjax.dp.choice import ChoiceRule, Options, Smooth, Weights, larger
from playjax.dp.grid import Window, between_cells
from playjax.dp.model import Model, canonical, in_range, require_model
from playjax.dp.period import Period
from playjax.dp.plan import Plan, make_plan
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
        payoff = jnp.asarray(self.model.terminal(window.grid.state()), window.grid.dtype)
        return jnp.broadcast_to(window.take(payoff), window.shape)

    def start_cells(self) -> list[list[tuple[Array, Array]]] | None:
        """For each axis, the cells around the start and their shares; `None` for a distribution."""
        start, grid = self.model.start(), self.plan.grid
        if not isinstance(start, Mapping):
            return None
        return [
            between_cells(axis.in_cells(jnp.asarray(start[name], grid.dtype) - axis.low))
            for name, axis in zip(grid.names, grid.axes, strict=True)
        ]

    def start(self, window: Window) -> Float[Array, "..."]:
        """The cohort at age 0. It is NaN if a traced parameter is out of its range."""
        dtype = window.grid.dtype
        mass = jnp.ones(window.shape, dtype) * jnp.where(in_range(self.model), 1, jnp.nan)
        cells = self.start_cells()
        if cells is None:
            return mass * window.take(jnp.asarray(self.model.start(), dtype))
        for d, neighbours in enumerate(cells):
            index = window.indices(d)
            mass = mass * sum(jnp.where(index == cell, share, 0) for cell, share in neighbours)
        return mass

    def decide(
        self, window: Window, t: Int[Array, ""], later: list[Buffer]
    ) -> tuple[Decision, list[list[Array]], list[Buffer]]:
        """One step backward from the fields at t + 1, of which the first is the value.

        Returns:
            The decision at `t`; each further field's expectation under each action, with the dead
            counting as zero; and the buffers, ready to take the new fields.
        """
        period = Period(self.model, self.plan, window, t)
        expected, buffers = zip(*map(period.expect, later), strict=True)
        return self._decision(period, expected[0]), list(expected[1:]), list(buffers)

    def _decision(self, period: Period, futures: list[Array]) -> Decision:
        discount = jnp.asarray(self.model.discounting(), self.plan.grid.dtype)
        values = [
            jnp.where(action.allowed, action.reward + discount * future, -jnp.inf)
            for action, future in zip(period.actions, futures, strict=True)
        ]
        best = functools.reduce(larger, values)
        scale, zero_is_hopeless = self.model.payoff_scale, self.model.zero_is_hopeless
        options = Options(self.plan.actions, values, best, scale, zero_is_hopeless)
        weights = self.choice.weigh(options)
        if isinstance(self.choice, Smooth):
            value = weights.mean([jnp.where(q > -jnp.inf, q, 0) for q in values])
        else:
            value = larger(best, 0) if zero_is_hopeless else best
        return Decision(options, weights, value)


def pose(model: object, choice: ChoiceRule, dtype: Any) -> Problem:
    """Get a model ready for the compiled passes, in float64 unless `dtype` asks for float32."""
    model, dtype = canonical(require_model(model)), _precision(dtype)
    plan = make_plan(model, dtype)

    def cast(leaf: Any) -> Any:
        needs_cast = eqx.is_inexact_array(leaf) and leaf.dtype != dtype
        return leaf.astype(dtype) if needs_cast else leaf

    return jax.tree.map(cast, Problem(model, choice, plan))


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


def _precision(requested: Any) -> np.dtype:
    dtype = np.dtype(np.float64 if requested is None else requested)
    if dtype not in (np.float32, np.float64):
        raise InputError(f"dtype = {dtype} is not allowed. Use 'float64' or 'float32'.")
    if jax.dtypes.canonicalize_dtype(dtype) != dtype:
        raise InputError(
            "JAX is set to float32, which cannot resolve the small gaps between actions. Call "
            "jax.config.update('jax_enable_x64', True) first, or pass dtype='float32' to accept it."
        )
    return dtype
