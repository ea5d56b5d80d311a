"""One output's derivatives and finite differences."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array

from playjax.analysis.sweeps import outputs
from playjax.analysis.sweeps.design import ONE_AT_A_TIME
from playjax.analysis.sweeps.outputs import Output
from playjax.analysis.sweeps.ranges import declaration_of, require_distinct
from playjax.analysis.sweeps.sweep import sweep
from playjax.dp import Model, Smooth
from playjax.dp.adjoint import share_of_actions
from playjax.dp.backward import solve_problem
from playjax.dp.bellman import prepare
from playjax.dp.choice import ChoiceRule
from playjax.dp.description import NO_PAYOFF, grid_of
from playjax.dp.forward import follow_cohort
from playjax.dp.introspect import ParameterKind, Smoothness, classify_parameter
from playjax.dp.model import with_numbers
from playjax.dp.parameters import Declaration, Link, TabulatedFunction, declarations, read_argument
from playjax.errors import InputError


class Target(NamedTuple):
    """One number that a solved model gives."""

    output: Output
    age: int | None

    @property
    def least_scale(self) -> float:
        """The size under which relative errors no longer matter."""
        return 0.0 if self.output.measure == outputs.VALUE else 0.01

    def measure(self, model: Model, rule: ChoiceRule, values: Mapping[str, Any]) -> np.ndarray:
        """The number as each parameter takes its values alone, or else at the model itself."""
        options: dict[str, Any] = dict(outputs=self.output.name, choice=rule, design=ONE_AT_A_TIME)
        found = sweep(model, values or {"T": [model.T]}, skip_invalid=True, **options)
        column = found[self.output.name]
        return (column if self.age is None else column.sel(t=self.age)).values

    def of(self, model: Model, rule: Smooth) -> Array:
        measure, activity = self.output
        problem = prepare(model, rule, None, fields_per_age=2)
        if measure == outputs.SHARE:
            if activity == NO_PAYOFF:
                return 1 - share_of_actions(problem, tuple(range(len(problem.plan.actions))))
            return share_of_actions(problem, (problem.plan.action_index(activity),))
        solution = solve_problem(problem)
        if self.age is None:
            return getattr(solution, measure)
        cohort = follow_cohort(problem, solution)
        budget = cohort.budget if measure == outputs.BY_AGE else cohort.conditional_budget
        return budget[activity][self.age]


def read_target(model: Model, name: Any, age: Any) -> Target:
    with jax.enable_x64(True):
        actions = prepare(model, Smooth(1), None, fields_per_age=2).plan.actions
    name = name or model.focus or outputs.VALUE
    if age is not None and name in (*actions, NO_PAYOFF):
        name = Output(outputs.BY_AGE, name).name
    output, *others = outputs.read_outputs([str(name)], actions, model.focus)
    if others or output.measure in (outputs.LEAST, outputs.MOST):
        raise InputError(f"{name} has no gradient. Name one output, such as value or an action.")
    if output.has_ages != (age is not None):
        fault = "needs an age. Give one" if output.has_ages else "has no ages. Leave the age out"
        raise InputError(f"The output {name} {fault}.")
    if age is not None:
        age = read_argument("age", age, Declaration("", 0, model.T - 1, is_size=True))
    return Target(output, age)


def require_number(model: Model, name: str, purpose: str) -> None:
    """Raise unless a parameter is one real number, and so can be varied smoothly."""
    declared, stored = declaration_of(model, name), vars(model)[name]
    if declared.is_size or declared.shapes:
        kind = "a size" if declared.is_size else "a curve"
        raise InputError(f"{name} is {kind}, so it cannot be {purpose}. Try its values in turn.")
    if stored is None or np.ndim(getattr(model, name)):
        state = "is off" if stored is None else "varies with age"
        raise InputError(f"{name} {state}, so it cannot be {purpose}. Set it to a number first.")


def choose_parameters(model: Model, given: Any) -> tuple[dict[str, Smoothness], list[str]]:
    """The parameters to vary, and notices about those left out."""
    stored = {name: vars(model)[name] for name in declarations(type(model))}
    names = [name for name, value in stored.items() if isinstance(value, float)]
    if given is not None:
        names = require_distinct([given] if isinstance(given, str) else given)
    for name in names:
        require_number(model, name, "differentiated")
    links = [k for k, v in stored.items() if isinstance(v, Link) and not np.ndim(getattr(model, k))]
    with jax.enable_x64(True):
        grid = grid_of(model, np.dtype(np.float64))
        kinds = {
            name: classify_parameter(model, grid, name) for name in dict.fromkeys([*names, *links])
        }
    read = {name for name in kinds if kinds[name].kind != ParameterKind.UNUSED}
    chosen = {name: kinds[name] for name in names if given is not None or name in read}
    if not chosen:
        raise InputError("There is nothing to differentiate. Name a parameter that is a number.")
    notices = [
        f"The slope for {stored[name].name} includes {name}, which follows it."
        for name in links
        if name in read and stored[name].name in chosen
    ]
    if given is None and (
        tables := [k for k, v in stored.items() if isinstance(v, TabulatedFunction)]
    ):
        notices.append(f"A function has no single slope, so {', '.join(tables)} is left out.")
    return chosen, notices


def derivatives(
    model: Model, rule: Smooth, target: Target, names: Sequence[str]
) -> tuple[float, dict[str, float]]:
    """The target's value, and its total derivative for each name."""
    point = {name: np.asarray(getattr(model, name)) for name in names}
    # Amounts that do not vary stay concrete, which keeps their fast path.
    with jax.enable_x64(True):
        value, slopes = jax.value_and_grad(lambda p: target.of(with_numbers(model, p), rule))(point)
    if not math.isfinite(value):
        raise InputError(
            f"{target.output.name} is {value} for this model, so it has no slope. Choose another "
            "output, or a start from which a payoff can be reached."
        )
    return float(value), {name: float(slope) for name, slope in slopes.items()}


def differences(
    model: Model, rule: ChoiceRule, target: Target, steps: Mapping[str, float]
) -> pd.DataFrame:
    """Slopes over a step below and a step above, and their mean. A side without a value is NaN."""
    table = pd.DataFrame({"step": pd.Series(steps, dtype=float)})
    table["below"] = table["above"] = np.nan
    if steps:
        sides = {
            name: getattr(model, name) + np.array([-step, 0, step]) for name, step in steps.items()
        }
        found = target.measure(model, rule, sides).reshape(-1, 3)
        found = np.where(np.isfinite(found), found, np.nan)
        table[["below", "above"]] = np.diff(found) / table[["step"]].to_numpy()
    table.insert(0, "slope", table[["below", "above"]].mean(axis=1))
    return table[["slope", "step", "below", "above"]]
