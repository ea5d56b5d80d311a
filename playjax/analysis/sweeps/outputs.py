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
from playjax.dp.forward import Cohort, follow_cohort
from playjax.dp.guides import inherit
from playjax.dp.options import Options
from playjax.errors import InputError, require_known

VALUE, LOG_VALUE = "value", "log_value"
SHARE, LEAST, MOST, BY_AGE, CONDITIONAL = "share", "least", "most", "by_age", "conditional"
MEAN, TOTAL = "mean", "total"


class Output(NamedTuple):
    """One variable of the result: a measure, and the activity or quantity that it is of."""

    measure: str
    activity: str = ""

    @property
    def name(self) -> str:
        if self.measure == SHARE:
            return self.activity
        return f"{self.activity}_{self.measure}" if self.activity else self.measure

    @property
    def has_ages(self) -> bool:
        return self.measure in (BY_AGE, CONDITIONAL, MEAN)


def needs_forward_pass(outputs: Iterable[Output], options: Options) -> bool:
    """The time after leaving is not carried backward, so nor is what it leaves for `no_payoff`."""
    after_leaving = (*options.endings, NO_PAYOFF) if options.endings else ()
    return any(o.has_ages or o.measure == TOTAL or o.activity in after_leaving for o in outputs)


def read_outputs(given: Any, models: Sequence[Options], focus: str | None) -> tuple[Output, ...]:
    """The outputs with these names, among those of any of the models."""
    actions, endings, quantities = (
        list(dict.fromkeys(name for options in models for name in getattr(options, kind)))
        for kind in ("names", "endings", "quantities")
    )
    activities = [*actions, *endings, NO_PAYOFF]
    means, sums = ([Output(measure, name) for name in quantities] for measure in (MEAN, TOTAL))
    lifetime = [Output(SHARE, activity) for activity in activities]
    budget = [Output(BY_AGE, activity) for activity in activities]
    conditional = [Output(CONDITIONAL, action) for action in actions]
    bounds = {action: [Output(LEAST, action), Output(MOST, action)] for action in actions}
    singles = [Output(VALUE), Output(LOG_VALUE), *lifetime, *budget, *conditional, *means, *sums]
    known = {"lifetime": lifetime, "budget": budget, "conditional_budget": conditional}
    known |= {"means": means, "totals": sums} if quantities else {}
    known |= {"bounds": bounds[focus]} if focus else {}
    known |= {f"{action}_bounds": pair for action, pair in bounds.items()}
    known |= {o.name: [o] for pair in bounds.values() for o in pair}
    known |= {output.name: [output] for output in singles}
    if given is None:
        return (Output(VALUE), *lifetime, *sums)
    names = read_names(given)
    if not names:
        raise InputError("No output is named. Name one or more, such as value.")
    require_known("output", names, known)
    return tuple(dict.fromkeys(output for name in names for output in known[name]))


def is_by_age(name: str) -> bool:
    return name in ("budget", "conditional_budget", "means") or name.endswith(
        (f"_{BY_AGE}", f"_{CONDITIONAL}", f"_{MEAN}")
    )


def carried_totals(outputs: Iterable[Output], options: Options) -> dict[Output, totals.Total]:
    """The fields to carry backward. A forward pass gives the lifetime shares by itself."""
    outputs, actions = list(outputs), options.names
    combine = {LEAST: totals.least_among_ties, MOST: totals.most_among_ties}
    if not needs_forward_pass(outputs, options):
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


def cohort_outputs(cohort: Cohort) -> dict[Output, Any]:
    tables = {SHARE: cohort.lifetime, BY_AGE: cohort.budget, CONDITIONAL: cohort.conditional_budget}
    tables |= {MEAN: cohort.means, TOTAL: cohort.totals}
    return {Output(measure, k): v for measure, table in tables.items() for k, v in table.items()}


def evaluate(
    outputs: tuple[Output, ...], problem: Problem, evolved: Problem | None, row: Mapping[str, Any]
) -> Float[Array, "starts width"]:
    """Solve once, and give for each start the value and then the outputs, end to end.

    Args:
        evolved: The world that the animal evolved in, if that must be solved too.
        row: The `numbers` of the solve; the first `count` of its `starts`, if it has several; and
            the numbers of the world it `evolved` in.
    """
    problem, starts = problem.with_numbers(row["numbers"]), row["starts"]
    if evolved:
        problem = inherit(problem, evolved.with_numbers(row["evolved"]))
    plan = problem.plan
    fields = carried_totals(outputs, plan.options)
    goes_forward = needs_forward_pass(outputs, plan.options)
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
            found |= cohort_outputs(cohort)
        found |= {Output(VALUE): value, Output(LOG_VALUE): log_value}
        # What only other points have takes no time at this one, and has no mean.
        options = plan.options
        for output in outputs:
            is_quantity = output.measure in (MEAN, TOTAL)
            own = options.quantities if is_quantity else (*plan.actions, *options.endings)
            if output.activity not in ("", NO_PAYOFF, *own):
                shape, filling = (
                    (plan.horizon,) * output.has_ages,
                    jnp.nan if output.measure == MEAN else 0,
                )
                found[output] = jnp.full(shape, filling, plan.grid.dtype)
        return jnp.hstack([value, *(found[output] for output in outputs)])

    if not starts:
        return read(problem)[None]

    def read_start(index: Array, table: Array) -> Array:
        start = jax.tree.map(lambda column: column[index], starts)
        return table.at[index].set(read(problem.with_numbers(start)))

    width = 1 + sum(plan.horizon if output.has_ages else 1 for output in outputs)
    capacity = len(next(iter(starts.values())))
    return lax.fori_loop(0, row["count"], read_start, jnp.zeros((capacity, width), plan.grid.dtype))
