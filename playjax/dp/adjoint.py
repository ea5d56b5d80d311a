"""Lifetime shares and functions of the budget, with gradients by a pass back and a pass forward.

The backward pass gives the value V and the total N. The share's derivatives with respect to them
at each state, λ and μ, then move forward in age. μ is the cohort itself. The choice rule turns them
into Q̄_k and M̄_k for each action, and

    λ' = Σ_k E_kᵀ (discounting · Q̄_k),    μ' = Σ_k E_kᵀ M̄_k.

JAX still differentiates the model's description, so this holds for any model whose options are
unstacked. For the others it differentiates the backward pass.
"""

import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero
from jaxtyping import Array, Float

from playjax.dp.backward import Solution, solve_problem
from playjax.dp.bellman import Exponents, Problem
from playjax.dp.forward import scan_cohort
from playjax.dp.grid import Window
from playjax.dp.numerics import add_up, power_of_two
from playjax.dp.totals import (
    Total,
    carry_totals,
    reachable_spans,
    under_policy,
    whole_span,
)


@eqx.filter_jit
def share_of_actions(problem: Problem, actions: tuple[int, ...]) -> Array:
    """The lifetime share of these actions together."""
    arrays, static = eqx.partition(problem, eqx.is_array)
    has_adjoint = problem.choice.is_smooth and not (problem.plan.options.rank or problem.guide)
    function = _share_by_adjoint if has_adjoint else _share
    return function(static, Total(actions, under_policy), arrays)


def _share(static: Problem, total: Total, arrays: Problem) -> Array:
    problem = eqx.combine(static.plan.kernel.as_inputs(arrays), static)
    return carry_totals(problem, reachable_spans(problem), [total]).read(problem)[2][0]


# The rule finds the whole gradient, and is then linear in the tangents. Unlike `custom_vjp`, that
# serves forward mode too, and higher derivatives are those of the adjoint pass itself.
_share_by_adjoint = jax.custom_jvp(_share, nondiff_argnums=(0, 1))


@functools.partial(_share_by_adjoint.defjvp, symbolic_zeros=True)
def _share_jvp(static: Problem, total: Total, primals: Any, tangents: Any) -> tuple[Any, Any]:
    varied, held = _split_varied(static, primals[0], tangents[0])
    share, gradient = _share_and_gradient(varied, held, total)
    return share, _inner_product(gradient, tangents[0], share.dtype)


@eqx.filter_jit
def conditional_budget(problem: Problem) -> Float[Array, "T actions"]:
    """The actions' shares among those with a choice; zero if there are none."""
    return _normalise(_scaled_budget(solve_problem(problem))[0])


@eqx.filter_jit
def function_of_budget(function: Callable[..., Array], problem: Problem, others: Any) -> Array:
    """The number `function(conditional_budget(problem), others)`, under smooth choice.

    To first order it is a total with a weight for each action at each age, so it has an adjoint.
    """
    arrays, static = eqx.partition(problem, eqx.is_array)
    of_budget = _of_budget if problem.plan.options.rank else _of_budget_by_adjoint
    return of_budget(function, static, arrays, others)


def _scaled_budget(solution: Solution) -> tuple[Array, Array]:
    """The budget, in a unit that shrinks with the cohort; and each age's unit over the next's."""
    return scan_cohort(solution.problem, solution, lambda step: (step.budget, step.growth))[1]


def _normalise(budget: Array) -> Array:
    total = budget.sum(-1, keepdims=True)
    return budget / jnp.where(total == 0, 1, total)


def _of_budget(function: Any, static: Problem, arrays: Problem, others: Any) -> Array:
    problem = eqx.combine(static.plan.kernel.as_inputs(arrays), static)
    return function(conditional_budget(problem), others)


_of_budget_by_adjoint = jax.custom_jvp(_of_budget, nondiff_argnums=(0, 1))


@functools.partial(_of_budget_by_adjoint.defjvp, symbolic_zeros=True)
def _of_budget_jvp(function: Any, static: Problem, primals: Any, tangents: Any) -> tuple[Any, Any]:
    varied, held = _split_varied(static, primals[0], tangents[0])
    varied_others, held_others = eqx.partition(primals[1], _is_varied(tangents[1]))
    solution = solve_problem(eqx.combine(varied, held))
    budget, growth = _scaled_budget(solution)

    def result_of(budget: Array, varied_others: Any) -> Array:
        return function(_normalise(budget), eqx.combine(varied_others, held_others))

    result, (weights, on_others) = jax.value_and_grad(result_of, (0, 1))(budget, varied_others)
    gradient = varied
    if jax.tree.leaves(varied):
        # Where none has a choice the budget is zero by definition, whatever the parameters are.
        weights = jnp.where(budget.sum(-1, keepdims=True) > 0, weights, 0)
        total = Total((), under_policy, static.plan.horizon * weights, growth)
        _, gradient = _share_and_gradient(varied, held, total, solution)
    return result, _inner_product((gradient, on_others), tuple(tangents), result.dtype)


def _is_varied(tangents: Any) -> Any:
    return jax.tree.map(lambda tangent: not isinstance(tangent, SymbolicZero), tangents)


def _split_varied(static: Problem, arrays: Problem, tangents: Any) -> tuple[Any, Any]:
    varied, held = eqx.partition(arrays, _is_varied(tangents))
    return varied, eqx.combine(static.plan.kernel.as_inputs(held), static)


def _inner_product(gradient: Any, tangents: Any, dtype: Any) -> Array:
    terms = jax.tree.map(jnp.vdot, gradient, eqx.filter(tangents, _is_varied(tangents)))
    return add_up([jnp.zeros((), dtype), *jax.tree.leaves(terms)])


def _share_and_gradient(
    varied: Any, held: Any, total: Total, solution: Solution | None = None
) -> tuple[Array, Any]:
    """The gradient is with respect to `varied`, some leaves of a problem. `held` has the others.

    Args:
        solution: The problem's, if it is at hand, so that its values are not stored twice.
    """
    problem = eqx.combine(varied, held)
    kernel = problem.plan.kernel
    spans = whole_span(problem.plan) if solution else reachable_spans(problem)
    totals = carry_totals(problem, spans, [total], keep_history=True)
    if solution:
        (((_, later_totals), exponents),) = totals.history
        totals = totals._replace(history=[([solution.next_values, later_totals], exponents)])

    def at_start(varied: Any, fields: list[Array]) -> Array:
        return totals._replace(fields=fields).read(eqx.combine(varied, held))[2][0]

    share, (gradient, adjoints) = jax.value_and_grad(at_start, (0, 1))(varied, totals.fields)
    window = totals.window
    for span, history in zip(spans, totals.history, strict=True):
        adjoints = [_pad_to(span.window, adjoint, window) for adjoint in adjoints]
        window, ages = span.window, jnp.arange(span.begin, span.end, dtype=jnp.int32)
        step = functools.partial(_adjoint_step, varied, held, total, window)
        fields = list(map(kernel.field, adjoints))
        carry = (adjoints, gradient, fields, [kernel.scratch(window) for _ in fields])
        (adjoints, gradient, *_), _ = kernel.scan(step, carry, (ages, *history))

    def at_end(varied: Any) -> Array:
        return jnp.sum(adjoints[0] * eqx.combine(varied, held).terminal(window))

    return share, jax.tree.map(jnp.add, gradient, jax.grad(at_end)(varied))


def _adjoint_step(
    varied: Any, held: Any, total: Total, window: Window, carry: Any, age: Any
) -> tuple[Any, None]:
    adjoints, gradient, (values, totals), scratch = carry
    t, (later_values, later_totals), exponents = age
    problem, dtype = eqx.combine(varied, held), window.grid.dtype
    period, rescaling = problem.periods(window)(t), exponents.rescaling(dtype)

    # The backward pass's step again, with the later values already in this age's unit.
    values = values.write(rescaling * later_values, t)
    decision, values = problem.decide(period, values, Exponents(exponents.now, exponents.now))
    totals = period.begin_expectation(totals.write(total.growth_at(t) * later_totals, t))

    on_q, on_m, on_sharpness = problem.choice.pull_back(
        decision.q, decision.policy, total.by_action(period, totals), *adjoints
    )
    on_futures = [period.discount * cotangent for cotangent in on_q]
    (on_value, on_total), through_moves, scratch = period.pull_back(
        [values, totals], [on_futures, on_m], scratch
    )

    def first_order_change(varied: Any) -> Array:
        """Everything that depends directly on the parameters at this age, times its adjoint."""
        moved = eqx.combine(varied, held)
        here = moved.periods(window)(t)
        pairs = [(-jnp.log(moved.choice.temperature), on_sharpness)]
        for action, future, cotangent in zip(here.terms, period.expect(values), on_q, strict=True):
            pairs.append((action.reward * power_of_two(-exponents.now, dtype), cotangent))
            pairs.append((here.discount, cotangent * future))
        return through_moves(here) + add_up(jnp.sum(term * adjoint) for term, adjoint in pairs)

    gradient = jax.tree.map(jnp.add, gradient, jax.grad(first_order_change)(varied))
    adjoints = [rescaling * on_value, total.growth_at(t) * on_total]
    return (adjoints, gradient, [values, totals], scratch), None


def _pad_to(wider: Window, field: Array, window: Window) -> Array:
    """The transpose of cropping `wider` to `window`."""
    like = jax.ShapeDtypeStruct(wider.shape, field.dtype)
    return jax.linear_transpose(lambda whole: window.crop(whole, wider), like)(field)[0]
