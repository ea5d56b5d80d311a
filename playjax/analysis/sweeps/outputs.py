"""What a sweep reports at each point, and the least computation that gives it."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from playjax.analysis.sweeps.ranges import unrepeated
from playjax.dp import totals
from playjax.dp.backward import induct
from playjax.dp.bellman import Problem
from playjax.dp.description import NO_PAYOFF
from playjax.dp.forward import follow
from playjax.dp.model import with_fields
from playjax.dp.numerics import value_and_logarithm
from playjax.dp.precision import cast
from playjax.dp.totals import reachable_spans, whole_span
from playjax.errors import InputError, unknown_name

VALUE, LOG_VALUE = "value", "log_value"
SHARE, LEAST, MOST, BY_AGE, CONDITIONAL = "share", "least", "most", "by_age", "conditional"


class Output(NamedTuple):
    """One variable of the result: a measure, and the activity that it is of."""

    measure: str
    activity: str = ""

    @property
    def name(self) -> str:
        if self.measure == SHARE:
            return self.activity
        return f"{self.activity}_{self.measure}" if self.activity else self.measure

    @property
    def has_ages(self) -> bool:
        return self.measure in (BY_AGE, CONDITIONAL)


def read_outputs(given: Any, actions: Sequence[str], focus: str | None) -> tuple[Output, ...]:
    activities = [*actions, NO_PAYOFF]
    lifetime = [Output(SHARE, activity) for activity in activities]
    budget = [Output(BY_AGE, activity) for activity in activities]
    conditional = [Output(CONDITIONAL, action) for action in actions]
    bounds = {action: [Output(LEAST, action), Output(MOST, action)] for action in actions}
    singles = [Output(VALUE), Output(LOG_VALUE), *lifetime, *budget, *conditional]
    known = {"lifetime": lifetime, "budget": budget, "conditional_budget": conditional}
    known |= {"bounds": bounds[focus]} if focus else {}
    known |= {f"{action}_bounds": pair for action, pair in bounds.items()}
    known |= {o.name: [o] for pair in bounds.values() for o in pair}
    known |= {output.name: [output] for output in singles}
    if given is None:
        return (Output(VALUE), *lifetime)
    names = unrepeated([given] if isinstance(given, str) else given)
    if not names:
        raise InputError("No output is named. Name one or more, such as value.")
    for name in names:
        if name not in known:
            raise unknown_name("output", name, known)
    return tuple(dict.fromkeys(output for name in names for output in known[name]))


def is_by_age(name: str) -> bool:
    return name in ("budget", "conditional_budget") or name.endswith(
        (f"_{BY_AGE}", f"_{CONDITIONAL}")
    )


def carried_totals(outputs: Iterable[Output], actions: Sequence[str]) -> dict[Output, totals.Total]:
    """The fields to carry backward. A forward pass gives the lifetime shares by itself."""
    outputs = list(outputs)
    tallies = {LEAST: totals.least, MOST: totals.most}
    if not any(output.has_ages for output in outputs):
        tallies[SHARE] = totals.mean
    fields = {
        output: totals.Total((actions.index(output.activity),), tallies[output.measure])
        for output in outputs
        if output.measure in tallies and output.activity in actions
    }
    others = tuple(k for k, action in enumerate(actions) if Output(SHARE, action) not in fields)
    if SHARE in tallies and Output(SHARE, NO_PAYOFF) in outputs and others:
        fields[Output(SHARE)] = totals.Total(others, totals.mean)  # no_payoff is what all leave
    return fields


def at_point(problem: Problem, numbers: Mapping[str, Any]) -> Problem:
    moved = dataclasses.replace(problem, model=with_fields(problem.model, numbers))
    return cast(moved, problem.plan.grid.dtype)


def evaluate(
    outputs: tuple[Output, ...], problem: Problem, row: Mapping[str, Any]
) -> Float[Array, "starts width"]:
    """Solve once, and give for each start the value and then the outputs, end to end.

    Args:
        row: The `numbers` of the solve; and the first `count` of its `starts`, if it has several.
    """
    problem, starts = at_point(problem, row["numbers"]), row["starts"]
    plan, living = problem.plan, problem.plan.grid.living()
    fields = carried_totals(outputs, plan.actions)
    has_ages = any(output.has_ages for output in outputs)
    if fields or not has_ages:
        spans = whole_span(plan) if starts else reachable_spans(problem)
        carried = totals.carry(problem, spans, list(fields.values()))
    if has_ages:
        solution = induct(problem, problem.terminal(living), problem.ages())

    def read(world: Problem) -> Array:
        found: dict[Output, Any] = {}
        if fields or not has_ages:
            value, log_value, shares = carried.at_start(world)
            found = dict(zip(fields, shares, strict=True))
            active = sum(share for output, share in found.items() if output.measure == SHARE)
            found[Output(SHARE, NO_PAYOFF)] = jnp.maximum(1 - active, 0)
        if has_ages:
            scaled = jnp.sum(world.start(living) * solution._first_values)
            value, log_value = value_and_logarithm(scaled, solution._exponents[0])
            cohort = follow(world, solution)
            found |= {Output(SHARE, name): share for name, share in cohort.lifetime.items()}
            found |= {Output(BY_AGE, name): share for name, share in cohort.budget.items()}
            found |= {Output(CONDITIONAL, k): v for k, v in cohort.conditional_budget.items()}
        found |= {Output(VALUE): value, Output(LOG_VALUE): log_value}
        # An action that only other points have takes no time at this one.
        parts = [
            found.get(o, jnp.zeros(plan.horizon if o.has_ages else (), plan.grid.dtype))
            for o in outputs
        ]
        return jnp.hstack([value, *parts])

    if not starts:
        return read(problem)[None]

    def read_start(place: Array, table: Array) -> Array:
        start = jax.tree.map(lambda column: column[place], starts)
        return table.at[place].set(read(at_point(problem, start)))

    width = 1 + sum(plan.horizon if output.has_ages else 1 for output in outputs)
    room = len(next(iter(starts.values())))
    return lax.fori_loop(0, row["count"], read_start, jnp.zeros((room, width), plan.grid.dtype))
