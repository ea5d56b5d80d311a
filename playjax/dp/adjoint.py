"""The gradient of a lifetime share under smooth choice, by one pass back and one pass forward.

The backward pass gives V = Σ π_k Q_k and N = Σ π_k M_k, where M_k is the time still to be spent on
the activity after choosing k, and π = softmax(z). The share's derivatives with respect to V and N
at each state, λ and μ, then move forward in age. μ is the cohort itself.

    z̄_k = π_k · (λ (Q_k − V) + μ (M_k − N))
    Q̄_k = λ π_k + Σ_j z̄_j ∂z_j/∂Q_k,    M̄_k = μ π_k
    λ' = discounting · Σ_k E_kᵀ Q̄_k,     μ' = Σ_k E_kᵀ M̄_k

JAX would derive the same, but it transposes each slice into a pass of its own, and stores halos.
It still differentiates the model's description, so this holds for any model.
"""

import functools
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from playjax.dp.buffers import Buffer, sums, together, total
from playjax.dp.choice import is_differentiable, larger
from playjax.dp.grid import Window
from playjax.dp.period import Period
from playjax.dp.problem import Decision
from playjax.dp.pruning import reachable_spans
from playjax.dp.scaling import power_of_two
from playjax.dp.totals import Total, carry, mean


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
