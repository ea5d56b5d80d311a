"""Passes that follow a cohort together with its young.

n(·, t + 1) = Σ_k (E_k + B_k)ᵀ (π_k · n(·, t))
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from playjax.dp.backward import Solution, choices_in, scan_decisions
from playjax.dp.bellman import Decision, Exponents
from playjax.dp.choice import ChoiceRule, Policy
from playjax.dp.kernels.interface import Period

_MOST_MASS = 1e250  # only in states that are worth nothing can it grow so far


def _advance(period: Period, mass: Array, policy: Policy, scratch: Any) -> tuple[Any, Array, Any]:
    """The mass that takes each option, and the population a period later."""
    part = period.cache(lambda: period.split_by_cue(mass) / policy.total())
    acting = [weight * part for weight in policy.weights]
    arrived, _, scratch = period.advance(acting, scratch)
    return acting, arrived + period.newborn(acting), scratch


@eqx.filter_jit
def losses_by_age(
    solution: Solution, action: int, tie_rules: Sequence[ChoiceRule]
) -> Float[Array, "rules T"]:
    """What an unforeseen ban on an action at each single age costs, as a share of the value.

    Such a ban changes nothing before it, nor any state's value after it. So it costs
    Σ_s n(s, t) · discounting so far · (V(s, t) − V without the action(s, t)).

    Returns:
        A row for the solution's own policy, and then one for each other rule for ties.
    """
    problem = solution.problem
    plan, living = problem.plan, problem.plan.grid.living()
    others = list(plan.options.by_option([int(k != action) for k in range(len(plan.actions))]))

    def step(carry: Any, decision: Decision) -> tuple[Any, Array]:
        period, policy, tied, _ = choices_in(decision, problem.choice)
        allowed = [
            terms.allowed & (keep > 0) for terms, keep in zip(period.terms, others, strict=True)
        ]
        loss = period.cache(
            lambda: decision.value - problem.restrict(decision, period, allowed).value
        )
        exponents = Exponents(solution.exponents[period.t], solution.exponents[period.t + 1])
        factor = period.discount * exponents.rescaling(plan.grid.dtype)
        policies = [policy, *(r.among_tied(tied, plan.options, plan.grid.dtype) for r in tie_rules)]
        later = []
        for (mass, scratch), each in zip(carry, policies, strict=True):
            _, arrived, scratch = _advance(period, mass, each, scratch)
            later.append((jnp.minimum(factor * arrived, _MOST_MASS), scratch))
        costs = period.row_sums([mass * loss for mass, _ in carry])
        return later, jnp.stack([rows.sum() for rows in costs])

    first = [
        (problem.start(living), plan.kernel.scratch(living)) for _ in range(1 + len(tie_rules))
    ]
    return scan_decisions(solution, step, first)[1].T / jnp.sum(first[0][0] * solution.first_values)


class StablePopulation(NamedTuple):
    """Shares of those who have a choice at each age of the solution.

    Attributes:
        log_growth: That of the population over all those ages.
    """

    distribution: Float[Array, "T *grid"]
    budget: Float[Array, "T actions"]
    log_growth: Float[Array, ""]
    has_settled: Bool[Array, ""]


@eqx.filter_jit
def stable_population(
    solution: Solution, tolerance: Float[Array, ""], most: Int[Array, ""]
) -> StablePopulation:
    """Repeat the solution's ages from the model's start, at most `most` times, until it settles.

    Each repeat goes half-way, so that a population which would cycle finds the eigenvector.
    """
    problem = solution.problem
    plan, living = problem.plan, problem.plan.grid.living()

    def step(carry: Any, decision: Decision) -> tuple[Any, Any]:
        period, policy, *_ = choices_in(decision, problem.choice)
        acting, arrived, scratch = _advance(period, carry[0], policy, carry[1])
        budget, size = plan.options.sum_by_action(acting), arrived.sum()
        mass = period.sum_over_cues(plan.options.total(acting))
        return (arrived / size, scratch), (mass / budget.sum(), budget / budget.sum(), size)

    def repeat(mass: Array) -> tuple[Array, Any]:
        (later, _), by_age = scan_decisions(solution, step, (mass, plan.kernel.scratch(living)))
        return later, by_age

    def half_way(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        count, mass, _ = state
        later = repeat(mass)[0]
        return count + 1, (mass + later) / 2, jnp.abs(later - mass).sum()

    start = problem.start(living)
    first = jnp.zeros_like(most), start / start.sum(), jnp.full((), jnp.inf, start.dtype)
    # A population that dies out gives NaN, which ends the loop.
    _, mass, change = lax.while_loop(lambda s: (s[0] < most) & (s[2] > tolerance), half_way, first)
    distribution, budget, sizes = repeat(mass)[1]
    return StablePopulation(distribution, budget, jnp.log(sizes).sum(), change <= tolerance)
