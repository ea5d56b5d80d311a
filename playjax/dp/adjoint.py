"""An activity's share of a lifetime, and its bounds, as pure functions."""

import functools
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_derivatives import SymbolicZero
from jaxtyping import Array, Float

from playjax.dp.bellman import Decision, Problem, guard_budget, prepare
from playjax.dp.choice import (
    DEFAULT_TOLERANCE,
    Smooth,
    SplitTies,
    choose_rule,
    is_differentiable,
    larger,
)
from playjax.dp.grid import Window
from playjax.dp.kernels.stencil import Buffer, Period, sums, together, total
from playjax.dp.numerics import power_of_two
from playjax.dp.precision import warn_if_single
from playjax.dp.totals import Total, carry, least, mean, most, reachable_spans, whole_span


def lifetime_share(
    model: object,
    choice: object = None,
    *,
    activity: str,
    temperature: object = None,
    dtype: Any = None,
) -> Float[Array, ""]:
    """The mean over age of the share of the starting cohort that does `activity`. Pure JAX.

    The other arguments are those of `solve`. Only smooth choice can be differentiated.
    """
    problem = prepare(model, choose_rule(choice, temperature), dtype)
    warn_if_single(problem.plan.grid.dtype)
    share = share_of(problem, (problem.plan.action_index(activity),))
    return guard_budget(share, problem.choice)


def share_bounds(
    model: object, *, activity: str, tolerance: object = DEFAULT_TOLERANCE, dtype: Any = None
) -> Float[Array, "2"]:
    """The least and the most lifetime share of `activity` over all optimal policies."""
    problem = prepare(model, SplitTies(tolerance), dtype)
    return guard_budget(_bounds(problem, problem.plan.action_index(activity)), problem.choice)


@eqx.filter_jit
def share_of(problem: Problem, actions: tuple[int, ...]) -> Array:
    """The lifetime share of these actions together."""
    arrays, static = eqx.partition(problem, eqx.is_array)
    function = _share_by_adjoint if isinstance(problem.choice, Smooth) else _share
    return function(static, actions, arrays)


def _share(static: Problem, actions: tuple[int, ...], arrays: Problem) -> Array:
    problem = _joined(static, arrays)
    carried = carry(problem, reachable_spans(problem), [Total(actions, mean)])
    return carried.at_start(problem)[2][0]


# The rule finds the whole gradient, and is then linear in the tangents. Unlike `custom_vjp`, that
# serves forward mode too, and higher derivatives are those of the adjoint pass itself.
_share_by_adjoint = jax.custom_jvp(_share, nondiff_argnums=(0, 1))


@functools.partial(_share_by_adjoint.defjvp, symbolic_zeros=True)
def _(static: Problem, actions: tuple[int, ...], primals: Any, tangents: Any) -> tuple[Any, Any]:
    moving = jax.tree.map(lambda t: None if isinstance(t, SymbolicZero) else t, tangents[0])
    is_moving = jax.tree.map(lambda t: not isinstance(t, SymbolicZero), tangents[0])
    varied, held = eqx.partition(primals[0], is_moving)
    share, gradient = share_and_gradient(varied, _joined(static, held), actions)
    terms = jax.tree.leaves(jax.tree.map(jnp.vdot, gradient, moving))
    return share, sum(terms[1:], terms[0]) if terms else jnp.zeros_like(share)


def _joined(static: Problem, arrays: Problem) -> Problem:
    # Under a caller's jit most parameters are constants, which newer XLA turns into slower loops.
    return eqx.combine(lax.optimization_barrier(arrays), static)


@eqx.filter_jit
def _bounds(problem: Problem, activity: int) -> Array:
    # Bounds are asked for once, so pruning would cost more to compile than it saves.
    totals = [Total((activity,), least), Total((activity,), most)]
    return jnp.stack(carry(problem, whole_span(problem.plan), totals).at_start(problem)[2])


def share_and_gradient(varied: Any, held: Any, actions: tuple[int, ...]) -> tuple[Array, Any]:
    """The share of these actions, and its gradient with respect to `varied`.

    Args:
        varied: Some leaves of a problem. `held` has the others.
    """
    problem = eqx.combine(varied, held)
    spans = reachable_spans(problem)
    carried = carry(problem, spans, [Total(actions, mean)], keep=True)

    def at_start(varied: Any, fields: list[Array]) -> Array:
        return carried._replace(fields=fields).at_start(eqx.combine(varied, held))[2][0]

    share, (gradient, adjoints) = jax.value_and_grad(at_start, (0, 1))(varied, carried.fields)
    window = carried.window
    for span, history in zip(spans, carried.history, strict=True):
        adjoints = [_widened(field, window, span.window) for field in adjoints]
        window, ages = span.window, jnp.arange(span.begin, span.end, dtype=jnp.int32)
        buffers = [Buffer.holding(field, problem.plan) for field in adjoints]
        step = functools.partial(_step, varied, held, actions, window)
        state = (adjoints, gradient, buffers)
        (adjoints, gradient, *_), _ = lax.scan(
            jax.checkpoint(step, prevent_cse=False), state, (ages, *history)
        )

    def at_end(varied: Any) -> Array:
        return jnp.sum(adjoints[0] * eqx.combine(varied, held).terminal(window))

    return share, jax.tree.map(jnp.add, gradient, jax.grad(at_end)(varied))


def _step(
    varied: Any, held: Any, actions: tuple[int, ...], window: Window, state: Any, age: Any
) -> tuple[Any, None]:
    (adjoints, gradient, buffers), (t, later, exponents) = state, age
    problem = eqx.combine(varied, held)
    buffers = [buffer.write(field, t) for buffer, field in zip(buffers, later, strict=True)]
    decision, [expected], (values, counts) = problem.decide(window, t, buffers, exponents)
    period, dtype = Period(problem.model, problem.plan, window, t), window.grid.dtype
    periods = [n + 1 if k in actions else n for k, n in enumerate(expected)]
    by_value, by_count, heat = _through_choice(problem.choice, decision, periods, adjoints)
    on_values, on_counts = period.advance_own(by_value), period.advance_own(by_count)
    growth = period.discount * power_of_two(exponents[1] - exponents[0], dtype)

    def first_order_change(varied: Any) -> Array:
        """Everything that depends directly on the parameters at this age, times its adjoint."""
        now = eqx.combine(varied, held)
        here = Period(now.model, now.plan, window, t)
        own, others = [], [(-jnp.log(now.choice.temperature), heat)]
        doing = zip(here.actions, period.expect_own(values), by_value, by_count, strict=True)
        for action, future, q, m in doing:
            reward = action.reward * power_of_two(-exponents[0], dtype)
            others += [(reward, q), (here.discount, q * future)]
            for moves, read in zip(action.moves, (Buffer.shifted, Buffer.at), strict=True):
                own += [
                    (weight, period.discount * q * read(values, to) + m * read(counts, to))
                    for weight, to in moves
                ]
        shared = [
            (weight, growth * on_values * values.unmixed(to) + on_counts * counts.unmixed(to))
            for weight, to in here.shared
        ]
        rest = total(jnp.sum(weight * field) for weight, field in others)
        return _sum_of_products(own) + _sum_of_products(shared) + rest

    gradient = jax.tree.map(jnp.add, gradient, jax.grad(first_order_change)(varied))
    on_value, on_count = (period.advance_shared(field)[0] for field in (on_values, on_counts))
    return ([on_value * growth, on_count], gradient, [values, counts]), None


def _through_choice(
    choice: Any, decision: Decision, periods: list[Array], adjoints: list[Array]
) -> tuple[list[Array], list[Array], Array]:
    """Each Q̄_k; each M̄_k; and Σ z̄_k z_k, through which the temperature and the scale act."""
    options, weights, (on_value, on_count) = decision.options, decision.weights.weights, adjoints
    gaps, part = [q - options.best for q in options.finite_values()], 1 / decision.weights.total()
    terms = zip(weights, gaps, periods, strict=True)
    # Weighted first, these cancel exactly where one action has all the weight.
    worth = [weight * (on_value * gap + on_count * n) for weight, gap, n in terms]
    average = total(iter(worth)) * part
    pulls = [each - weight * average for each, weight in zip(worth, weights, strict=True)]
    steepness = choice.per_unit(jnp.where(is_differentiable(options), part, 0), options)
    heat = steepness * total(pull * gap for pull, gap in zip(pulls, gaps, strict=True))
    by_value = [
        on_value * part * weight + pull * steepness
        for weight, pull in zip(weights, pulls, strict=True)
    ]
    if options.scale is None:  # the best value is also the scale; ties for best share its part
        bests = larger(total(jnp.where(weight == 1, weight, 0) for weight in weights), 1)
        scaling = heat * steepness * choice.temperature * jnp.sign(options.best) / (part * bests)
        by_value = [
            q - jnp.where(w == 1, scaling, 0) for q, w in zip(by_value, weights, strict=True)
        ]
    fields = together([*by_value, *(on_count * part * weight for weight in weights)])
    return fields[: len(weights)], fields[len(weights) :], heat


def _sum_of_products(pairs: list[tuple[Array, Array]]) -> Array:
    """Σ weight · field. Most weights are level along the longest axis, so one pass sums those."""
    level = [(weight, field) for weight, field in pairs if weight.shape[-1:] in ((), (1,))]
    pairs = [(weight, field) for weight, field in pairs if weight.shape[-1:] not in ((), (1,))]
    if level:
        rows = sums([field for _, field in level], level[0][1].ndim - 1)
        pairs += [(weight, row[..., None]) for (weight, _), row in zip(level, rows, strict=True)]
    return total(jnp.sum(weight * field) for weight, field in pairs)


def _widened(field: Array, window: Window, wider: Window) -> Array:
    """The transpose of cropping `wider` to `window`."""
    like = jax.ShapeDtypeStruct(wider.shape, field.dtype)
    return jax.linear_transpose(lambda whole: window.crop(whole, wider), like)(field)[0]
