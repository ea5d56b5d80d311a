"""`gradient`: how one output changes with each parameter, and how far to trust that."""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array

from playjax.analysis.games.equilibrium import (
    SearchOptions,
    is_asked_for,
    read_search,
    settled_model,
)
from playjax.analysis.games.game import Game
from playjax.analysis.games.implicit import value_and_slopes
from playjax.analysis.gradient_result import DERIVATIVE, NOT_FINITE, WHOLE_STEP, Gradient
from playjax.analysis.run import read_scenario
from playjax.analysis.sweeps import outputs
from playjax.analysis.sweeps.design import ONE_AT_A_TIME
from playjax.analysis.sweeps.outputs import Output
from playjax.analysis.sweeps.ranges import by_entry, require_number
from playjax.analysis.sweeps.sweep import sweep, without_edge_warnings
from playjax.dp import Model, Smooth, SplitTies
from playjax.dp.adjoint import share_of_actions
from playjax.dp.array_parameters import Entry
from playjax.dp.backward import solve_problem
from playjax.dp.bellman import Problem
from playjax.dp.choice import USUAL_TEMPERATURE, ChoiceRule
from playjax.dp.description import NO_PAYOFF, grid_of
from playjax.dp.expressions import Link, TabulatedFunction
from playjax.dp.forward import follow_cohort, notices_of_edges
from playjax.dp.introspect import ParameterKind, Smoothness, classify_parameters
from playjax.dp.model import value_of, with_numbers
from playjax.dp.options import Options
from playjax.dp.parameters import declarations, is_list, read_count
from playjax.dp.scenario import Scenario
from playjax.dp.traced import trace_model
from playjax.dp.validate import locate_infinite_slope, must_keep_its_sum, validate_model
from playjax.errors import InputError

_DIFFERENTIABLE = (
    outputs.VALUE,
    outputs.LOG_VALUE,
    outputs.SHARE,
    outputs.BY_AGE,
    outputs.CONDITIONAL,
    outputs.MEAN,
    outputs.TOTAL,
)

# A slope disagrees with its check if they differ by over this fraction of the larger, unless over
# the check's own step that comes to a negligible fraction of the output.
_CHECK_TOLERANCE, _NEGLIGIBLE = 0.2, 1e-6
_NOTABLE_SMOOTHING_BIAS = 0.05
_NAMES_IN_A_SWEEP = 256  # its result has a column for each name at each point
_MOST_NAMES_SHOWN = 16


class Target(NamedTuple):
    """One number that a solved model gives; with `search`, at its game's equilibrium."""

    output: Output
    age: int | None
    scenario: Scenario
    search: SearchOptions | None

    @property
    def least_scale(self) -> float:
        """The size under which relative errors no longer matter."""
        return 0.0 if self.output.measure == outputs.VALUE else 0.01

    def measure(self, model: Model, rule: ChoiceRule, values: Mapping[str, Any]) -> np.ndarray:
        """The number as each parameter takes its values alone, or else at the model itself."""
        options: dict[str, Any] = dict(outputs=self.output.name, choice=rule, design=ONE_AT_A_TIME)
        options |= vars(self.scenario)
        if self.search:  # from the equilibrium alone, so that a step stays on its branch
            options["equilibrium"] = self.search._replace(starts=1)._asdict()
        with without_edge_warnings():
            found = sweep(model, values or {"T": [model.T]}, skip_invalid=True, **options)
        column = found[self.output.name]
        return (column if self.age is None else column.sel(t=self.age)).values

    def of(self, model: Model, rule: ChoiceRule) -> Array:
        measure, activity = self.output
        problem = self.scenario.prepare(model, rule, None, fields_per_age=2).problem()
        goes_forward = outputs.needs_forward_pass([self.output], problem.plan.options)
        if measure == outputs.SHARE and not goes_forward:
            if activity == NO_PAYOFF:
                return 1 - share_of_actions(problem, tuple(range(len(problem.plan.actions))))
            return share_of_actions(problem, (problem.plan.action_index(activity),))
        solution = solve_problem(problem)
        if not goes_forward:
            return getattr(solution, measure)
        found = outputs.cohort_outputs(follow_cohort(problem, solution))[self.output]
        return found if self.age is None else found[self.age]


def gradient(
    model: Model,
    parameters: Sequence[str] | str | None = None,
    *,
    output: str | None = None,
    age: int | str | None = None,
    temperature: float | str = USUAL_TEMPERATURE,
    check: bool = False,
    evolved_in: Any = None,
    policy: Any = None,
    prevent: Any = None,
    equilibrium: bool | Mapping[str, Any] = False,
) -> Gradient:
    """How an output changes with each parameter, as the animal adapts its policy. In float64.

    A parameter that is given as a function of age is left out. A slope includes the parameters that
    follow its own. Those that need whole steps are found from the moves at age 0, or for an entry
    at the first age at which it moves anything, and from comparisons with the parameter.

    Args:
        model: The model.
        parameters: Their names. If not given, every number that the model reads, except those that
            follow another. `"food[2]"` is one entry of an array or a list by age, and `"food"` is
            all of them.
        output: `"value"`, `"log_value"`, an action, an ending, `"no_payoff"`, a total such as
            `"eggs_total"`, or with `age` an output by age of `sweep`. The model's focus if not
            given, or else its value.
        age: The t at which to read an output by age.
        temperature: The temperature of the smooth choice rule.
        check: Also take central differences of the exact model: over ±3% of each parameter, ±0.001
            for one that is zero, or one whole step. A slope is flagged if the two differ by more
            than a fifth. Entries that must keep their sum are left unchecked.
        evolved_in: As for `sweep`. With a model, the animal does not adapt to the change.
        policy: As for `run`.
        prevent: As for `run`.
        equilibrium: As for `sweep`. The slopes then include the population's response.
    """
    model, smoothing = validate_model(model), Smooth(temperature)
    scenario = read_scenario(evolved_in, policy, prevent, SplitTies())
    rule = SplitTies() if scenario.policy else smoothing
    search = read_search(equilibrium, scenario, rule, None) if is_asked_for(equilibrium) else None
    exact_rule = rule if search else SplitTies()
    with jax.enable_x64(True):
        worlds = scenario.prepare(model, rule, None, fields_per_age=2)
        game = Game(model, rule) if search else None
    target = Target(*_read_output(model, worlds.lived.plan.options, output, age), scenario, search)
    smoothness, notices = _choose_parameters(model, parameters, game)
    with jax.enable_x64(True):
        if game and search:
            model, found = settled_model(game, search)
            worlds, notices = scenario.prepare(model, rule, None), found + notices
        problem = worlds.problem()
    names = list(smoothness)
    whole_steps = {name: kind.step for name, kind in smoothness.items() if kind.step}
    smooth, slopes = _derivatives(model, rule, target, [n for n in names if n not in whole_steps])
    table = _differences(model, rule, target, whole_steps).reindex(names)
    table["slope"] = table["slope"].fillna(pd.Series(slopes, dtype=float))
    table.insert(0, "value", [float(value_of(model, name)) for name in names])
    elasticity = table["slope"] * table["value"] / (abs(smooth) or np.nan)
    table.insert(2, "elasticity", elasticity + 0.0)  # the sum turns -0.0 into 0.0
    table.insert(3, "method", [WHOLE_STEP if name in whole_steps else DERIVATIVE for name in names])
    missing = ~np.isfinite(table["slope"])
    table.loc[missing, "method"] = NOT_FINITE
    with jax.enable_x64(True):
        # One entry speaks for its array.
        for name in {Entry.read(name).name: name for name in table.index[missing]}.values():
            notices.append(_explain_missing_slope(model, problem, name, name in whole_steps))
        notices += _notices_of_tied_entries(problem, names) + notices_of_edges(problem)

    exact = smooth if search or policy else float(target.measure(model, exact_rule, {})[0])
    scale = max(abs(exact), target.least_scale)
    if not abs(smooth - exact) <= _NOTABLE_SMOOTHING_BIAS * scale:  # as well if exact is NaN
        notices.insert(
            0,
            f"Smooth choice moves {target.output.name} from {exact:.3g} to {smooth:.3g}, so these "
            "slopes may not be the exact model's. Try a lower temperature, and the check.",
        )
    if whole_steps:
        notices.append(
            f"For {_listed(whole_steps)} a derivative would be one-sided or missing, so the "
            "slope is a difference over one whole step below and one above, where those exist."
        )
    if check:
        table = _check_slopes(model, exact_rule, target, table, scale)
        if unchecked := _listed(table.index[table["agree"].isna()]):
            notices.append(
                f"The check could not be made for {unchecked}: a step either way makes the model "
                "invalid, as in chances that must sum to 1, or gives no finite result."
            )
        if wrong := _listed(table.index[table["agree"].eq(False)]):
            notices.append(
                f"The exact model disagrees on {wrong}. It may "
                "bend sharply here, or have ties that smooth choice settles in its own way."
            )
    table = table.sort_values("elasticity", key=abs, ascending=False, kind="stable")
    table = table.rename_axis("parameter")
    found_for = model, float(smoothing.temperature), target.output.name, target.age
    return Gradient(*found_for, smooth, exact, table, tuple(notices), scenario, bool(search))


def _listed(names: Iterable[str]) -> str:
    names = list(names)
    more = len(names) - _MOST_NAMES_SHOWN
    return ", ".join(names[:_MOST_NAMES_SHOWN]) + f" and {more:,} more" * (more > 0)


def _notices_of_tied_entries(problem: Problem, names: Iterable[str]) -> list[str]:
    traced = problem.model
    varied = {Entry.read(name).name for name in names}
    return [
        f"The entries of {name} cannot move alone, as chances that sum to 1 cannot, so only "
        "differences between their slopes have a meaning. To move a chance from one entry to "
        "another in its row, subtract the first's slope from the second's."
        for name, declared in traced.declared
        if declared.rank and name in varied and must_keep_its_sum(traced, name)
    ]


def _check_slopes(
    model: Model, rule: ChoiceRule, target: Target, table: pd.DataFrame, scale: float
) -> pd.DataFrame:
    """The table with the exact model's finite differences, and whether each agrees."""
    small_steps = (0.03 * table["value"].abs()).replace(0, 1e-3)
    exact = _differences(model, rule, target, dict(table["step"].fillna(small_steps)))
    gap = abs(exact["slope"] - table["slope"])
    is_close = gap <= _CHECK_TOLERANCE * np.fmax(abs(exact["slope"]), abs(table["slope"]))
    is_negligible = gap * exact["step"] <= _NEGLIGIBLE * scale
    agree, is_made = is_close | is_negligible, exact["slope"].notna()
    agree = agree if is_made.all() else agree.astype(object).where(is_made, None)
    return table.assign(exact=exact["slope"], agree=agree)


def _explain_missing_slope(model: Model, problem: Problem, name: str, is_step: bool) -> str:
    def numbers(value: Any) -> dict[str, Any]:
        return trace_model(with_numbers(model, {name: value}), problem.plan.grid.dtype).numbers

    if is_step:
        return f"{name} has no slope: neither whole step from its value gives a finite result."
    tangent = jax.jvp(numbers, (np.asarray(value_of(model, name)),), (np.ones(()),))[1]
    if where := locate_infinite_slope(problem.model, tangent):
        return (
            f"The slope for {name} is not finite. {where} has no finite derivative in it, as a "
            f"root has none at zero. Move {name} a little, or compare its values in a sweep."
        )
    return f"The slope for {name} is too large for float64. Raise the temperature, or use a sweep."


def _read_output(model: Model, options: Options, name: Any, age: Any) -> tuple[Output, Any]:
    name = name or model.focus or outputs.VALUE
    if age is not None and name in (*options.names, *options.endings, NO_PAYOFF):
        name = Output(outputs.BY_AGE, name).name
    elif name in options.quantities and name not in (*options.names, *options.endings):
        name = Output(outputs.TOTAL if age is None else outputs.MEAN, name).name
    output, *others = outputs.read_outputs([str(name)], [options], model.focus)
    if others or output.measure not in _DIFFERENTIABLE:
        raise InputError(f"{name} has no gradient. Name one output, such as value or an action.")
    if output.has_ages != (age is not None):
        fault = "needs an age. Give one" if output.has_ages else "has no ages. Leave the age out"
        raise InputError(f"The output {name} {fault}.")
    if age is not None:
        age = read_count("age", age, 0, model.T - 1)
    return output, age


def _choose_parameters(
    model: Model, given: Any, game: Game | None
) -> tuple[dict[str, Smoothness], list[str]]:
    """The parameters to vary, and notices about those left out."""
    stored = {name: vars(model)[name] for name in declarations(type(model))}
    numeric = [name for name, value in stored.items() if isinstance(value, float) or is_list(value)]
    is_set = game.shapes if game else {}
    numeric = [name for name in numeric if name not in is_set]
    names = list(by_entry(model, numeric if given is None else given))
    for name in names:
        if (whole := Entry.read(name).name) in is_set:
            raise InputError(f"The population sets {whole}, so it has no slope. Name another.")
        require_number(model, name, "differentiated")
    varied = {Entry.read(name).name for name in names}
    links = {
        name: str(Entry(name, (0,) * np.ndim(getattr(model, name))))
        for name, value in stored.items()
        if isinstance(value, Link) and value.name in varied
    }
    with jax.enable_x64(True):
        kinds = classify_parameters(model, grid_of(model), [*names, *links.values()])
    read = {Entry.read(name).name for name in kinds if kinds[name].kind != ParameterKind.UNUSED}
    read |= game.read_by_feedback(varied) if game else set()
    chosen = {k: kinds[k] for k in names if given is not None or Entry.read(k).name in read}
    if not chosen:
        raise InputError("There is nothing to differentiate. Name a parameter that is a number.")
    notices = [
        f"The slope for {stored[name].name} includes {name}, which follows it."
        for name in links
        if name in read
    ]
    if given is None and (
        tables := [k for k, v in stored.items() if isinstance(v, TabulatedFunction)]
    ):
        notices.append(f"A function has no single slope, so {', '.join(tables)} is left out.")
    return chosen, notices


def _derivatives(
    model: Model, rule: ChoiceRule, target: Target, names: Sequence[str]
) -> tuple[float, dict[str, float]]:
    """The target's value, and its total derivative for each name."""
    entries = {name: Entry.read(name) for name in names}
    point = {name: np.asarray(getattr(model, name)) for name, _ in entries.values()}
    # Amounts that do not vary stay concrete, which keeps their fast path.
    with jax.enable_x64(True):
        output = functools.partial(target.of, rule=rule)
        if target.search:
            value, slopes = value_and_slopes(Game(model, rule), output, point)
        else:
            value, slopes = jax.value_and_grad(lambda p: output(with_numbers(model, p)))(point)
    if not math.isfinite(value):
        raise InputError(
            f"{target.output.name} is {value} for this model, so it has no slope. Choose another "
            "output, or a start from which a payoff can be reached."
        )
    slopes = jax.device_get(slopes)
    return float(value), {k: float(slopes[name][at]) for k, (name, at) in entries.items()}


def _differences(
    model: Model, rule: ChoiceRule, target: Target, steps: Mapping[str, float]
) -> pd.DataFrame:
    """Slopes over a step below and a step above, and their mean. A side without a value is NaN."""
    table = pd.DataFrame({"step": pd.Series(steps, dtype=float)})
    table["below"] = table["above"] = np.nan
    if steps:
        sides = [(k, value_of(model, k) + np.array([-step, 0, step])) for k, step in steps.items()]
        parts = (sides[n : n + _NAMES_IN_A_SWEEP] for n in range(0, len(sides), _NAMES_IN_A_SWEEP))
        found = np.hstack([target.measure(model, rule, dict(part)) for part in parts])
        found = np.where(np.isfinite(found), found, np.nan).reshape(-1, 3)
        table[["below", "above"]] = np.diff(found) / table[["step"]].to_numpy()
    table.insert(0, "slope", table[["below", "above"]].mean(axis=1))
    return table[["slope", "step", "below", "above"]]
