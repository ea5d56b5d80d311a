"""What a sweep reports at each point, and the least computation that gives it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from playjax.analysis.sweeps.ranges import read_names
from playjax.dp import totals
from playjax.dp.backward import solve_problem, value_from_start
from playjax.dp.bellman import Problem
from playjax.dp.description import NO_PAYOFF
from playjax.dp.forward import follow_cohort
from playjax.errors import InputError, require_known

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


def needs_forward_pass(outputs: Iterable[Output]) -> bool:
    return any(output.has_ages for output in outputs)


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
    names = read_names(given)
    if not names:
        raise InputError("No output is named. Name one or more, such as value.")
    require_known("output", names, known)
    return tuple(dict.fromkeys(output for name in names for output in known[name]))


def is_by_age(name: str) -> bool:
    return name in ("budget", "conditional_budget") or name.endswith(
        (f"_{BY_AGE}", f"_{CONDITIONAL}")
    )


def carried_totals(outputs: Iterable[Output], actions: Sequence[str]) -> dict[Output, totals.Total]:
    """The fields to carry backward. A forward pass gives the lifetime shares by itself."""
    outputs = list(outputs)
    combine = {LEAST: totals.least_among_ties, MOST: totals.most_among_ties}
    if not needs_forward_pass(outputs):
        combine[SHARE] = totals.under_policy
    fields = {
        output: totals.Total((actions.index(output.activity),), combine[output.measure])
        for output in outputs
        if output.measure in combine and output.activity in actions
    }
    others = tuple(k for k, action in enumerate(actions) if Output(SHARE, action) not in fields)
    if SHARE in combine and Output(SHARE, NO_PAYOFF) in outputs and others:
        # The share without a payoff is what all the actions leave.
        fields[Output(SHARE)] = totals.Total(others, totals.under_policy)
    return fields


def evaluate(
    outputs: tuple[Output, ...], problem: Problem, row: Mapping[str, Any]
) -> Float[Array, "starts width"]:
    """Solve once, and give for each start the value and then the outputs, end to end.

    Args:
        row: The `numbers` of the solve; and the first `count` of its `starts`, if it has several.
    """
    problem, starts = problem.with_numbers(row["numbers"]), row["starts"]
    plan = problem.plan
    fields = carried_totals(outputs, plan.actions)
    goes_forward = needs_forward_pass(outputs)
    if fields or not goes_forward:
        spans = totals.whole_span(plan) if starts else totals.reachable_spans(problem)
        carried = totals.carry_totals(problem, spans, list(fields.values()))
    if goes_forward:
        solution = solve_problem(problem)

    def read(at_start: Problem) -> Array:
        found: dict[Output, Any] = {}
        if fields or not goes_forward:
            value, log_value, shares = carried.read(at_start)
            found = dict(zip(fields, shares, strict=True))
            active = sum(share for output, share in found.items() if output.measure == SHARE)
            found[Output(SHARE, NO_PAYOFF)] = jnp.maximum(1 - active, 0)
        if goes_forward:
            value, log_value = value_from_start(
                at_start, solution.first_values, solution.exponents[0]
            )
            cohort = follow_cohort(at_start, solution)
            found |= {Output(SHARE, name): share for name, share in cohort.lifetime.items()}
            found |= {Output(BY_AGE, name): share for name, share in cohort.budget.items()}
            found |= {Output(CONDITIONAL, k): v for k, v in cohort.conditional_budget.items()}
        found |= {Output(VALUE): value, Output(LOG_VALUE): log_value}
        # An action that only other points have takes no time at this one.
        for output in outputs:
            if output.activity not in ("", NO_PAYOFF, *plan.actions):
                found[output] = jnp.zeros(plan.horizon if output.has_ages else (), plan.grid.dtype)
        return jnp.hstack([value, *(found[output] for output in outputs)])

    if not starts:
        return read(problem)[None]

    def read_start(index: Array, table: Array) -> Array:
        start = jax.tree.map(lambda column: column[index], starts)
        return table.at[index].set(read(problem.with_numbers(start)))

    width = 1 + sum(plan.horizon if output.has_ages else 1 for output in outputs)
    capacity = len(next(iter(starts.values())))
    return lax.fori_loop(0, row["count"], read_start, jnp.zeros((capacity, width), plan.grid.dtype))
