"""Choosing by something other than this world's values: another world's, or a rule of thumb."""

import dataclasses
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from playjax.dp.backward import Solution, backward_induction, choices_from_bits, choices_in
from playjax.dp.bellman import Choices, Exponents, Guide, Problem
from playjax.dp.choice import ActionValues, Policy
from playjax.dp.kernels.interface import Period
from playjax.dp.options import Options
from playjax.dp.totals import value_at_start
from playjax.errors import InputError
from playjax.tracing import hoisted

_AS_LIKELY = 1 - 1e-9


class Inherited(Guide):
    """The action values of the world that the animal evolved in.

    Attributes:
        has_bits: Whether the solution's `best` holds in the world that is lived in.
    """

    solution: Solution
    has_bits: bool = eqx.field(static=True)

    def chooser(self, problem: Problem) -> Callable[[Period], Choices]:
        solution, evolved = self.solution, self.solution.problem
        if self.has_bits:
            bits = jnp.asarray(solution.best)
            return lambda period: choices_from_bits(bits[period.t], period, problem.choice)
        periods = evolved.periods(evolved.plan.grid.living())
        values, exponents = jnp.asarray(solution.next_values), jnp.asarray(solution.exponents)

        def choose(period: Period) -> Choices:
            t, is_smooth = period.t, evolved.choice.is_smooth
            later, units = evolved.plan.kernel.field(values[t]), exponents[jnp.stack([t, t + 1])]
            decision, _ = evolved.decide(periods(t), later, Exponents(*units), is_smooth)
            if again := _chooses_again(problem, evolved):
                decision = problem.restrict(decision, period)
            return choices_in(decision, problem.choice, again)._replace(period=period)

        return choose


def follow_solution(problem: Problem, solution: Solution) -> Problem:
    """The problem, for an animal that keeps a solution from another world."""
    require_alike(problem, solution.problem)
    has_bits = solution.best is not None and not _chooses_again(problem, solution.problem)
    return dataclasses.replace(problem, guide=Inherited(solution, has_bits))


def inherit(problem: Problem, evolved: Problem) -> Problem:
    """`follow_solution`, which solves the other world and keeps only what is needed of it."""
    return dataclasses.replace(problem, guide=_solve_for(problem, evolved))


@eqx.filter_jit
def _solve_for(problem: Problem, evolved: Problem) -> Inherited:
    is_stacked = problem.plan.options.rank or evolved.plan.options.rank
    has_bits = not (is_stacked or evolved.choice.is_smooth)
    lived = problem if has_bits and problem.model.forbids else None
    terminal = evolved.terminal(evolved.plan.grid.living())
    solution = backward_induction(evolved, terminal, evolved.ages(), lived)
    spare: dict[str, Any] = {"next_values" if has_bits else "best": None}
    return Inherited(dataclasses.replace(solution, **spare), has_bits)


def _chooses_again(problem: Problem, evolved: Problem) -> bool:
    mine, theirs = problem.plan.options, evolved.plan.options
    return problem.model.forbids or (mine.blocks, mine.rank) != (theirs.blocks, theirs.rank)


def require_alike(problem: Problem, evolved: Problem) -> None:
    """Raise unless a policy for one world has a meaning in the other."""

    def frame(each: Problem) -> dict[str, Any]:
        model, options = each.model, each.plan.options
        looks = {"label": "", "limit_at_low": False, "limit_at_high": False}
        return {
            "axes": [name for name, _ in model.grid.declared],
            "actions": list(options.names),
            "horizon T": model.T,
            **{
                f"axis {name!r}": dataclasses.replace(axis, **looks)  # type: ignore[arg-type]
                for name, axis in model.grid.declared
            },
            "levels": options.levels,
            "cues": options.cues,
            "zero_is_hopeless": model.zero_is_hopeless,
        }

    here, there = frame(problem), frame(evolved)
    for part in (part for part in here if here[part] != there[part]):
        shown = [_show(each[part]) for each in (there, here)]
        detail = f": {shown[0]} where it evolved, and {shown[1]} where it lives"
        raise InputError(
            f"The two models differ in their {part}{detail * (shown[0] != shown[1])}. A policy "
            "carries over only between models with the same grid, horizon, actions, levels and "
            "cues. To take an action away, keep it in the model and use prevent."
        )


def _show(part: Any) -> str:
    if hasattr(part, "points"):
        return f"{part.points:,} points from {part.low:g} to {part.high:g}"
    return (
        ", ".join(part) if isinstance(part, list) else "" if isinstance(part, tuple) else str(part)
    )


class RuleOfThumb(Guide):
    """The chances that the model's traced rule gives, shared out among the allowed actions.

    Where it gives none of those a chance, they are equally likely.
    """

    def chooser(self, problem: Problem) -> Callable[[Period], Choices]:
        at_age, options = hoisted(problem.model.rule_of_thumb), problem.plan.options

        def choose(period: Period) -> Choices:
            given, window = at_age(period.t), period.window
            chances, spares = list[Array](), list[Array]()
            for block, size, terms in zip(
                options.blocks, options.block_sizes, period.terms, strict=True
            ):
                allowed = jnp.broadcast_to(terms.allowed, (size, options.cue_count, *window.shape))
                ends = np.cumsum([options.sizes[k] for k in block])[:-1]
                rows = zip(block, jnp.split(allowed.astype(window.grid.dtype), ends), strict=True)
                shares = {k: _shares_of_levels(options, k, given, ok) for k, ok in rows}
                named = [given.get(options.names[k], 0) * share for k, share in shares.items()]
                for parts, whole in ((named, chances), (list(shares.values()), spares)):
                    whole.append(jnp.concatenate(parts) if options.rank else parts[0][0, 0])
            has_any = options.total(chances) > 0
            weights = [jnp.where(has_any, x, y) for x, y in zip(chances, spares, strict=True)]
            total, most = options.total(weights), options.greatest(weights)
            tied = [weight >= _AS_LIKELY * most for weight in weights]
            policy = Policy([weight / total for weight in weights], options)
            return Choices(period, policy, tied, total > 0)

        return choose


def _shares_of_levels(
    options: Options, action: int, given: dict[str, Array], allowed: Array
) -> Array:
    """An action's time by option: around the rule's levels, or else split equally."""
    if not (levels := dict(options.levels[action])):
        return allowed
    shape, wanted = [axis.points for axis in levels.values()], allowed
    indices = np.unravel_index(np.arange(options.sizes[action]), shape)
    for (name, axis), index in zip(levels.items(), indices, strict=True):
        if name in given and name not in options.names:
            column = np.expand_dims(index, tuple(range(1, allowed.ndim)))
            wanted *= sum(jnp.where(column == at, x, 0) for at, x in axis.neighbours(given[name]))
    wanted = jnp.where(wanted.sum(0, keepdims=True) > 0, wanted, allowed)
    total = wanted.sum(0, keepdims=True)
    return wanted / jnp.where(total > 0, total, 1)


class _Extreme(Guide):
    """A guide whose open choices all go the way that really pays most, or least."""

    guide: Guide
    is_most: Bool[Array, ""]
    settles_ties: bool = eqx.field(static=True)

    def chooser(self, problem: Problem) -> Callable[[Period], Choices]:
        return self.guide.chooser(problem)

    def state_value(self, q: ActionValues, choices: Choices) -> Array:
        sign = jnp.where(self.is_most, 1, -1)
        pairs = zip(choices.tied, q.values, strict=True)
        value = sign * q.options.greatest(jnp.where(tied, sign * x, -jnp.inf) for tied, x in pairs)
        value = value if self.settles_ties else self.guide.state_value(q, choices)
        return jnp.where(choices.has_choice, value, jnp.where(self.is_most, q.best, 0))


@eqx.filter_jit
def payoff_bound(problem: Problem, is_most: Bool[Array, ""]) -> Float[Array, ""]:
    """The most, or the least, that an inherited policy can pay.

    It leaves a choice open at a tie, and in a state that was hopeless where it evolved.
    """
    assert problem.guide
    guide = _Extreme(problem.guide, is_most, not problem.choice.is_smooth)
    return value_at_start(dataclasses.replace(problem, guide=guide))[0]
