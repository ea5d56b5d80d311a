"""Running a model: backward induction, then a cohort's life."""

import functools
import math
import operator
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr

from playjax.analysis.labels import coordinate
from playjax.analysis.life import Life
from playjax.analysis.record import Record
from playjax.dp import Cohort, Model, Solution, SplitTies
from playjax.dp.backward import solve_problem, underflows
from playjax.dp.bellman import Problem, prepare
from playjax.dp.choice import DEFAULT_TOLERANCE, ChoiceRule, choose_rule
from playjax.dp.description import HOPELESS, NO_PAYOFF, axes_of
from playjax.dp.forward import follow_cohort, notices_of_edges
from playjax.dp.guides import Inherited, payoff_bound
from playjax.dp.numerics import CAVEAT, warn_if_single
from playjax.dp.options import Options
from playjax.dp.scenario import Scenario, Worlds
from playjax.dp.totals import share_bounds
from playjax.dp.validate import validate_model
from playjax.errors import InputError, overflow
from playjax.parallel import Workers, cores

# Ties earn a notice once they cover this share of the cohort's time.
_NOTABLE_TIE_SHARE = 0.01
# Choices that were left open earn one once they span this share of the payoff.
_NOTABLE_OPEN_PAYOFF = 0.01
# Writing more takes as long as the solve, so they are found again if they are asked for.
_MOST_VALUES_KEPT = 1_000_000


def run(
    model: Model,
    choice: ChoiceRule | None = None,
    *,
    temperature: float | None = None,
    dtype: Any = None,
    evolved_in: Model | Mapping[str, Any] | None = None,
    policy: Callable[..., Any] | None = None,
    prevent: Any = None,
) -> Life:
    """Solve a model and follow a cohort from its start.

    Args:
        model: The world that the cohort lives in.
        choice: A choice rule; `SplitTies()` if not given.
        temperature: Short for `choice=Smooth(temperature)`.
        dtype: `"float32"` to accept single precision. Otherwise float64, whatever JAX is set to.
        evolved_in: The world whose action values it chooses by: a model, or a dict of the settings
            in which that world differs from this one. Where its favourite action is not allowed,
            it takes the best that is.
        policy: A rule of thumb to follow instead. `policy(state, t)` returns a dict of chances by
            action, and may add a value for each level.
        prevent: Ages by action: `{"play": (0, 50)}` forbids play at 0 ≤ t < 50. A list of pairs
            gives several bans, and a name alone a ban for life. The animal foresees them, unless
            `evolved_in` is given.
    """
    model, rule = validate_model(model), choose_rule(choice, temperature)
    scenario = read_scenario(evolved_in, policy, prevent, rule)
    return run_scenario(model, rule, scenario, dtype, None if scenario.policy else model.focus)


def run_scenario(
    model: Model, rule: ChoiceRule, scenario: Scenario, dtype: Any, focus: str | None
) -> Life:
    """`run`, once its arguments are read. The bounds and ties of `focus` are reported."""
    with jax.enable_x64(True):
        worlds = scenario.prepare(model, rule, dtype, fields_per_age=1)
        warn_if_single(worlds.lived.plan.grid.dtype, depth=1)
    return run_worlds(model, rule, scenario, worlds, focus)


def run_worlds(
    model: Model, rule: ChoiceRule, scenario: Scenario, worlds: Worlds, focus: str | None
) -> Life:
    """`run_scenario`, once the model is checked and planned."""
    with jax.enable_x64(True):
        problem = worlds.problem()
        jobs: dict[str, Any] = {"cohort": functools.partial(_solve_and_follow, problem)}
        if focus:
            jobs["bounds"] = lambda: _share_bounds(_under_exact_choice(worlds, problem), focus)
        if problem.guide:
            jobs["value"] = functools.partial(solve_problem, problem, for_cohort=True)
        if worlds.evolved:
            jobs["value_bounds"] = functools.partial(_value_bounds, problem)
        found = dict(zip(jobs, Workers(cores()).map(operator.call, jobs.values()), strict=True))
        solution, cohort = found["cohort"]
        solution = solution or found["value"]
        chosen_by = problem.guide.solution if isinstance(problem.guide, Inherited) else solution
        underflow = not scenario.policy and underflows(chosen_by)
        notices = notices_of_edges(problem, cohort)
    value, log_value = float(solution.value), float(solution.log_value)
    dtype = str(solution.value.dtype)
    if not math.isfinite(value):
        raise overflow(dtype)
    if dtype == "float32":
        notices.append(CAVEAT)
    if underflow:
        notices.append(
            f"Some values are too small for {dtype}, so states with a slight hope count as "
            "hopeless. Raise the smallest chances, or shorten the horizon."
        )
        warnings.warn(notices[-1], RuntimeWarning, stacklevel=4)
    elif model.zero_is_hopeless and log_value == -math.inf and not problem.guide:
        notices.append("No animal can reach a payoff from this start, so none has a choice.")
    elif rule.tie_tolerance() > DEFAULT_TOLERANCE and not math.isclose(
        value, cohort.payoff, rel_tol=1e-6
    ):
        notices.append(
            f"The tolerance lets worse actions count as tied, so this cohort's payoff is "
            f"{cohort.payoff:.6g}, not the optimal {value:.6g}."
        )
    if value_bounds := found.get("value_bounds"):
        notices += _open_payoff_notices(value, *value_bounds)
    bounds = {}
    if focus:
        bounds[focus] = found["bounds"]
        with jax.enable_x64(True):
            notices += _tie_notices(model, scenario, worlds, focus, cohort)
    tables = _tables(model, problem.plan.options, cohort)
    logarithm = log_value if math.isfinite(log_value) else None
    record = Record(value, logarithm, bounds, tuple(notices), **tables, dtype=dtype)
    return Life(model, rule, record._replace(value_bounds=value_bounds), solution, scenario)


def read_scenario(evolved_in: Any, policy: Any, prevent: Any, rule: ChoiceRule) -> Scenario:
    """`Scenario.read`, for a function that returns plain numbers."""
    if isinstance(evolved_in, Model):
        evolved_in = validate_model(evolved_in)
    if policy is not None and rule.as_dict() != SplitTies().as_dict():
        raise InputError(
            "A rule of thumb gives its own chances, so a choice rule or a temperature would have "
            "no effect. Leave that out."
        )
    return Scenario.read(evolved_in, policy, prevent)


def lifetime_bounds(
    model: Model, *, activity: str, tolerance: float = DEFAULT_TOLERANCE
) -> tuple[float, float]:
    """The least and the most lifetime share of `activity` over all optimal policies.

    They come from a second induction, over only the actions tied for best within `tolerance`.
    """
    with jax.enable_x64(True):
        return _share_bounds(prepare(validate_model(model), SplitTies(tolerance), None), activity)


def play_bounds(model: Model, *, tolerance: float = DEFAULT_TOLERANCE) -> tuple[float, float]:
    """The least and the most lifetime play: `lifetime_bounds` for the activity `"play"`."""
    return lifetime_bounds(model, activity="play", tolerance=tolerance)


def _solve_and_follow(problem: Problem) -> tuple[Solution | None, Cohort]:
    if problem.guide:
        return None, jax.device_get(follow_cohort(problem, None))
    plan = problem.plan
    is_large = math.prod(plan.grid.shape) * plan.horizon > _MOST_VALUES_KEPT
    solution = solve_problem(problem, for_cohort=True) if is_large else solve_problem(problem)
    return solution, jax.device_get(follow_cohort(problem, solution))


def _share_bounds(problem: Problem, activity: str) -> tuple[float, float]:
    least, most = np.asarray(share_bounds(problem, problem.plan.action_index(activity))).tolist()
    return least + 0.0, most  # the sum turns -0.0 into 0.0


def _under_exact_choice(worlds: Worlds, problem: Problem) -> Problem:
    exact = SplitTies(problem.choice.tie_tolerance())
    if problem.choice.is_smooth:
        return worlds.with_choice(exact).problem()
    return problem.with_choice(exact)


def _value_bounds(problem: Problem) -> tuple[float, float]:
    least, most = (float(payoff_bound(problem, jnp.array(is_most))) for is_most in (False, True))
    return least + 0.0, most


def _open_payoff_notices(value: float, least: float, most: float) -> list[str]:
    if most - least <= _NOTABLE_OPEN_PAYOFF * abs(value):
        return []
    return [
        "The world that it evolved in leaves some choices open, where actions tie or no payoff is "
        f"possible. Made in other ways, they would give a payoff here of {least:.4g} to {most:.4g}."
    ]


def _tie_notices(
    model: Model, scenario: Scenario, worlds: Worlds, activity: str, cohort: Cohort
) -> list[str]:
    settled_by = "the rule for ties"
    if worlds.lived.choice.is_smooth:
        # Smooth choice nudges tied values apart, so only the exact model shows what is open.
        exact = worlds.with_choice(SplitTies())
        if worlds.lived.plan.grid.dtype != np.float64:  # which would add ties of its own
            exact = scenario.prepare(model, SplitTies(), np.float64)
        _, cohort = _solve_and_follow(exact.problem())
        settled_by = "how smooth choice settles ties"
    share = float(cohort.ties_with[activity].mean())
    if share < _NOTABLE_TIE_SHARE:
        return []
    return [
        f"Ties leave the timing of {activity} open: it is tied for best over {share:.0%} of the "
        f"cohort's time, so its curve by age reflects {settled_by}."
    ]


def _tables(model: Model, options: Options, cohort: Cohort) -> dict[str, Any]:
    def by_age(shares: Mapping[str, Any], names: Iterable[str], count: int) -> xr.Dataset:
        return xr.Dataset({name: ("t", shares[name]) for name in names}, {"t": np.arange(count)})

    causes = sorted(
        cohort.losses, key=lambda cause: (cause != model.death_cause, cause == HOPELESS)
    )
    distributions = {
        name: xr.DataArray(
            cohort.distributions[name],
            {"t": np.arange(model.T + 1), name: coordinate(name, axis)},
            ("t", name),
            "share",
        )
        for name, axis in axes_of(model).items()
    }
    return {
        "budget": by_age(cohort.budget, (*options.names, *options.endings, NO_PAYOFF), model.T),
        "conditional_budget": by_age(cohort.conditional_budget, options.names, model.T),
        "losses": by_age(cohort.losses, causes, model.T + 1),
        "endings": by_age(cohort.endings, options.endings, model.T + 1),
        "ties": xr.DataArray(cohort.ties, {"t": np.arange(model.T)}, "t", "share"),
        "distributions": distributions,
        "means": by_age(cohort.means, options.quantities, model.T),
        "totals": {name: float(cohort.totals[name]) for name in options.quantities},
    }
