"""Backward induction over every state, and the solution that it leaves."""

import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from playjax.dp.bellman import Decision, Problem, guard_budget, prepare
from playjax.dp.choice import choose_rule
from playjax.dp.kernels.stencil import Buffer, Period, fusion_barrier
from playjax.dp.memory import require_memory
from playjax.dp.numerics import power_of_two, value_and_logarithm
from playjax.dp.precision import warn_if_single
from playjax.errors import InputError


class Solution(eqx.Module):
    """The value of every state at every age.

    Only values are stored. Each method works its answer out from them when it is called.

    Attributes:
        value: The expected payoff from the model's start.
        log_value: Its natural logarithm, which stays finite where the value underflows to zero.
    """

    value: Float[Array, ""]
    log_value: Float[Array, ""]
    _problem: Problem
    _ages: Int[Array, "T"]
    _first_values: Float[Array, "*grid"]
    _next_values: Float[Array, "T *grid"]
    _exponents: Int[Array, "ages"]  # the true values at age t are the stored ones · 2^exponent[t]

    @property
    def problem(self) -> Problem:
        return self._problem

    @property
    def actions(self) -> tuple[str, ...]:
        """The actions' names, in the model's order."""
        return self._problem.plan.actions

    def values(self) -> Float[Array, "ages *grid"]:
        """V at the ages 0 … T."""
        self._require_memory(1)
        return _values(self)

    def action_values(self) -> dict[str, Float[Array, "T *grid"]]:
        """Q for each action: zero without a choice, and −inf where the action is not allowed."""
        return self._by_action(_action_values, 1)

    def policy(self) -> dict[str, Float[Array, "T *grid"]]:
        """The chance of taking each action. All are zero in dead and hopeless states."""
        return guard_budget(self._by_action(_policy, 1), self._problem.choice)

    def best_actions(self) -> dict[str, Bool[Array, "T *grid"]]:
        """Where each action is the best or tied for best. None is in dead and hopeless states."""
        return self._by_action(_best_actions, 1 / 8)

    def lead(self) -> Float[Array, "T *grid"]:
        """The best action's value minus the runner-up's: NaN without a choice."""
        self._require_memory(1)
        return _at_every_age(self, _lead, jnp.nan)

    def _by_action(self, read: Callable[..., list[Array]], size: float) -> dict[str, Array]:
        self._require_memory(size * len(self.actions))
        return dict(zip(self.actions, _at_every_age(self, read, 0), strict=True))

    def _require_memory(self, more_fields: float) -> None:
        if self.value.ndim:
            raise InputError("This is a batch of solutions. Call its methods inside jax.vmap.")
        plan = self._problem.plan
        share_of_horizon = len(self._ages) / plan.horizon
        require_memory(
            self._problem.model, plan, fields_per_age=(1 + more_fields) * share_of_horizon
        )


def solve(
    model: object, choice: object = None, *, temperature: object = None, dtype: Any = None
) -> Solution:
    """Find the value of every state at every age. Pure JAX: jit, vmap and grad apply.

    Args:
        model: The model.
        choice: A choice rule; `SplitTies()` if not given.
        temperature: Short for `choice=Smooth(temperature)`.
        dtype: `"float32"` to accept single precision. Otherwise JAX must have float64 enabled.
    """
    problem = prepare(model, choose_rule(choice, temperature), dtype, fields_per_age=1)
    warn_if_single(problem.plan.grid.dtype)
    return _solve(problem)


def induct(problem: Problem, terminal: Float[Array, "..."], ages: Int[Array, "T"]) -> Solution:
    """Work back over `ages`, from these values after the last of them."""
    grid = problem.plan.grid.living()

    @functools.partial(jax.checkpoint, prevent_cse=False)
    def step(carry: tuple[Buffer, Array], t: Array) -> tuple[Any, Any]:
        later, later_exponent = carry
        exponent = problem.exponent(t, later, later_exponent)
        decision, _, [buffer] = problem.decide(grid, t, [later], (exponent, later_exponent))
        return (buffer.write(decision.value, t), exponent), (
            fusion_barrier(later.read, t),
            exponent,
        )

    last = (Buffer.holding(terminal, problem.plan), jnp.int32(0))
    (buffer, _), (later, exponents) = lax.scan(step, last, ages, reverse=True)
    exponents = jnp.pad(exponents, (0, 1))
    scaled = jnp.sum(problem.start(grid) * buffer.read())
    value, log_value = value_and_logarithm(scaled, exponents[0])
    return Solution(value, log_value, problem, ages, buffer.read(), later, exponents)


def underflows(solution: Solution) -> bool:
    """Whether some state counts as hopeless only because its value is too small for a float."""
    if not solution._problem.model.zero_is_hopeless or not _has_tiny_values(solution):
        return False
    return bool(_has_false_despair(solution))


def revisit(
    solution: Solution,
    step: Callable[[Any, Array, Decision], tuple[Any, Any]],
    carry: Any = None,
) -> tuple[Any, Any]:
    """Scan `step(carry, t, decision)` over the ages, making each decision again."""
    problem = solution._problem
    grid = problem.plan.grid.living()

    @functools.partial(jax.checkpoint, prevent_cse=False)
    def at_age(carried: tuple[Any, Buffer], age: tuple[Any, ...]) -> tuple[Any, Any]:
        (carry, buffer), (t, later, exponents) = carried, age
        decision, _, [buffer] = problem.decide(grid, t, [buffer.write(later, t)], exponents)
        carry, output = step(carry, t, decision)
        return (carry, buffer), output

    buffer = Buffer.holding(solution._first_values, problem.plan)
    exponents = (solution._exponents[:-1], solution._exponents[1:])
    by_age = (solution._ages, solution._next_values, exponents)
    (carry, _), outputs = lax.scan(at_age, (carry, buffer), by_age)
    return carry, outputs


@eqx.filter_jit
def _solve(problem: Problem) -> Solution:
    return induct(problem, problem.terminal(problem.plan.grid.living()), problem.ages())


@eqx.filter_jit
def _values(solution: Solution) -> Array:
    values = jnp.concatenate([solution._first_values[None], solution._next_values])
    return _unscaled(solution, solution._problem.plan.grid.as_declared(values))


def _unscaled(solution: Solution, by_age: Array) -> Array:
    factor = power_of_two(solution._exponents[: len(by_age)], by_age.dtype)
    factor = jnp.expand_dims(factor, range(1, by_age.ndim))
    return by_age * jnp.where(jnp.isinf(by_age), 1, factor)


@eqx.filter_jit
def _at_every_age(
    solution: Solution, read: Callable[[Problem, Decision], Any], for_the_dead: float
) -> Any:
    problem = solution._problem

    def step(_: None, t: Array, decision: Decision) -> tuple[None, Any]:
        fields = fusion_barrier(lambda: read(problem, decision), t)
        return None, jax.tree.map(lambda f: problem.plan.grid.as_declared(f, for_the_dead), fields)

    fields = revisit(solution, step)[1]
    if read in (_action_values, _lead):
        return jax.tree.map(functools.partial(_unscaled, solution), fields)
    return fields


def _action_values(problem: Problem, decision: Decision) -> list[Array]:
    return [jnp.where(decision.options.has_choice(), q, 0) for q in decision.options.values]


def _policy(problem: Problem, decision: Decision) -> list[Array]:
    return decision.weights.shares()


def _best_actions(problem: Problem, decision: Decision) -> list[Array]:
    return decision.options.tied(problem.choice.tie_tolerance())


def _lead(problem: Problem, decision: Decision) -> Array:
    best = second = jnp.array(-jnp.inf, problem.plan.grid.dtype)
    for q in decision.options.values:
        best, second = jnp.maximum(best, q), jnp.maximum(second, jnp.minimum(best, q))
    return jnp.where(decision.options.has_choice(), best - second, jnp.nan)


@eqx.filter_jit
def _has_tiny_values(solution: Solution) -> Array:
    tiny = jnp.sqrt(jnp.finfo(solution.value.dtype).tiny)
    return jnp.any(lax.map(lambda v: jnp.any((v > 0) & (v < tiny)), solution._next_values))


@eqx.filter_jit
def _has_false_despair(solution: Solution) -> Array:
    """Whether an action can lead from a hopeless state to a hopeful one."""
    problem = solution._problem
    grid = problem.plan.grid.living()

    def step(_: None, t: Array, decision: Decision) -> tuple[None, Array]:
        hope = (solution._next_values[t] > 0).astype(solution.value.dtype)
        chances, _buffer = Period(problem.model, problem.plan, grid, t).expect(
            Buffer.holding(hope, problem.plan)
        )
        pairs = zip(chances, decision.options.values, strict=True)
        can_reach_hope = jnp.stack([(chance > 0) & (q == 0) for chance, q in pairs]).any(0)
        return None, jnp.any(can_reach_hope & ~decision.options.has_choice())

    return jnp.any(revisit(solution, step)[1])
