"""The policy far from the horizon, and the population that lives by it."""

import dataclasses
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr

from playjax.analysis.drawn_levels import drawn_levels
from playjax.analysis.labels import over_states
from playjax.analysis.printing import mean_shares
from playjax.analysis.record import GivenModel, provenance, rebuild_model, warn_of_unsaved_fields
from playjax.dp import Model, Solution
from playjax.dp.backward import backward_induction
from playjax.dp.bellman import Problem, prepare
from playjax.dp.choice import ChoiceRule, choose_rule, rule_from_dict
from playjax.dp.memory import require_memory
from playjax.dp.parameters import Declaration, read_argument, read_count
from playjax.dp.population import StablePopulation, stable_population
from playjax.dp.traced import trace_model
from playjax.dp.validate import validate_model
from playjax.dp.value_iteration import (
    HUGE,
    Iterate,
    changes_with_age,
    has_rewards,
    iterate_values,
    mean_log_discount,
)
from playjax.errors import InputError
from playjax.io import formats
from playjax.io.display import Displayed
from playjax.io.files import PathLike
from playjax.io.result_file import file_in, read_result, write_result
from playjax.plots.policy_map import MANY_ACTIONS, Level

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FILE_NAME = "stationary.nc"

_HEADER = "playjax_stationary"
_FIGURES = ("status", "growth_rate", "gain", "periods", "repeats_every")
_TABLES = ("values", "policy", "best_actions", "levels", "distribution", "budget")
_MOST_PERIODS_WITHOUT_YOUNG = 5000  # survivors alone often have no stable distribution
_LEAST_CHANGE = 1e-14  # rounding
_SAME_RATE = 1e-6


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Stationary(Displayed):
    """What `stationary` found. Check `status` before using the rest.

    Attributes:
        status: `"converged"`, `"oscillates"` or `"not converged"`.
        growth_rate: Without rewards, the factor by which value changes for each extra period:
            the long-run survival rate, if the payoff is for surviving. With offspring it is λ, the
            population's growth in each period, whatever the discounting. With rewards, `None`.
        gain: With rewards, the value that each extra period adds from the model's start: zero if
            the total is finite. `None` without rewards, or if the values did not converge.
        periods: How many periods were worked back.
        repeats_every: The periods after which the values repeat, or `None` if they did not.
        values: Each state's value. Only ratios matter without rewards, and only differences if
            there is a gain.
        policy: The chance of each action, over one repeat.
        best_actions: Where each action is best or tied for best, likewise.
        levels: Each level's mean when its action is taken, likewise; NaN where it is not.
        distribution: The stable population over the cycle: at each t, the share in each state, of
            those who have a choice. It is what the model's start leads to, and is `None` if that
            dies out or does not settle.
        budget: That population's share taking each action, likewise.
        notices: What a reader of these results should know, one line each.
        model: The model.
        choice: Its choice rule.
    """

    status: Literal["converged", "oscillates", "not converged"]
    growth_rate: float | None
    gain: float | None
    periods: int
    repeats_every: int | None
    values: xr.DataArray
    policy: xr.Dataset
    best_actions: xr.Dataset
    notices: tuple[str, ...]
    levels: xr.Dataset
    distribution: xr.DataArray | None
    budget: xr.Dataset | None
    model: Model
    choice: ChoiceRule
    _drawn_levels: dict[str, Level]

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Draw the best actions, any levels, the values and a cycle's budget; and save them."""
        from playjax.plots import frame  # matplotlib is slow to import

        path = frame.figure_path(path)
        return frame.save(self._figure(frame.new_figure), path)

    def summary(self) -> dict[str, Any]:
        """The headline figures and their provenance, as `playjax stationary --json` prints them."""
        figures = {name: getattr(self, name) for name in _FIGURES}
        figures["budget"] = None if self.budget is None else mean_shares(self.budget)
        figures["notices"] = list(self.notices)
        source = provenance(self.model, self.choice, formats.STATIONARY)
        return formats.nan_to_none(figures) | source

    def save(self, path: PathLike) -> Path:
        """Write a NetCDF file for `load_stationary`; in a folder, as `stationary.nc`."""
        groups = {name: getattr(self, name) for name in _TABLES}
        groups["drawn_levels"] = xr.Dataset({k: v.field for k, v in self._drawn_levels.items()})
        groups = {
            name: table.to_dataset(name="value") if isinstance(table, xr.DataArray) else table
            for name, table in groups.items()
            if table is not None
        }
        file = file_in(path, FILE_NAME)
        write_result(file, _HEADER, self.summary(), groups)
        warn_of_unsaved_fields(self.model)
        return file

    def _figure(self, new_figure: Callable[..., "Figure"]) -> "Figure":
        from playjax.plots.stationary_figure import stationary_figure

        title = f"{self.model.title()}: stationary policy ({self.status})"
        shown = self.best_actions, self._drawn_levels, self.values, self.budget
        return stationary_figure(self.model, title, *shown, self.notices, new_figure)

    def _sections(self) -> list[Any]:
        if self.growth_rate is not None:
            rate = f"Growth or survival rate for each period: {self.growth_rate:.6g}"
        elif self.gain is None:
            rate = "No steady gain was found."
        elif self.gain:
            rate = f"Gain for each period: {self.gain:.6g}"
        else:
            rate = "The total reward is finite."
        lines = [f"Stationary policy: {self.status} (periods worked back: {self.periods:,})", rate]
        if self.budget is not None and len(self.budget) <= MANY_ACTIONS:
            shares = (f"{name} {share:.2%}" for name, share in mean_shares(self.budget).items())
            lines.append(f"The stable population's budget: {', '.join(shares)}")
        return ["\n".join(lines)]


def stationary(
    model: Model,
    choice: ChoiceRule | None = None,
    *,
    temperature: float | None = None,
    age: int | str = 0,
    tolerance: float = 1e-12,
    max_periods: int | str = 100_000,
) -> Stationary:
    """Work back from the terminal payoff until the policy no longer feels the horizon.

    Its `status` is `"converged"` if the values' pattern changed by less than `tolerance` in the
    last cycle, and no action is catching up with the best. It is `"oscillates"` if the values
    repeat: the policy then covers one repeat, and the rate is its mean. Otherwise, or if the values
    ran away, it is `"not converged"`, and the results are provisional.

    `values` are at the cycle's first age. Without rewards they are scaled to a peak of 1, and if
    parts of the grid cannot reach each other, `growth_rate` is the best part's. Without offspring,
    `distribution` and `budget` describe the long-run survivors, and are `None` unless those settle
    within 5,000 periods.

    A notice says when the best actions themselves change from cycle to cycle.

    Args:
        model: The model. The dynamics of `model.cycle_length()` periods are repeated.
        choice: A choice rule; `SplitTies()` if not given.
        temperature: Short for `choice=Smooth(temperature)`.
        age: The first age of the cycle to repeat. It matters only if the dynamics change with age.
        tolerance: The relative change in one cycle under which the values have settled.
        max_periods: When to give up.
    """
    model, rule = validate_model(model), choose_rule(choice, temperature)
    tolerance = read_argument("tolerance", tolerance, Declaration("", 0, 1))
    max_periods = read_count("max_periods", max_periods, 1, 2**31 - 1)
    with jax.enable_x64(True):
        problem = prepare(model, rule, None)
        cycle = read_count("cycle_length()", model.cycle_length(), 1, model.T)
        age = read_count("age", age, 0, model.T - cycle)
        ages = jnp.arange(age, age + cycle, dtype=jnp.int32)
        rewarded = bool(has_rewards(problem, ages))
        breeds = problem.plan.options.breeds
        if rewarded and breeds:
            raise InputError(
                "The model has both rewards and offspring, so it has no growth rate to maximise. "
                "Count each gain as offspring, or use run for a finite horizon."
            )
        discount = float(mean_log_discount(problem, ages)) if breeds else 0
        if discount == -math.inf:
            raise InputError("With a discounting of 0 the young are worth nothing. Set it to 1.")
        last, solution, repeat = _iterate_until_stable(
            problem, ages, rewarded, tolerance, math.ceil(max_periods / cycle)
        )
        grid = problem.plan.grid
        t = range(age, age + 2 * max(repeat, 1) * cycle)
        best = over_states(problem.model, solution.best_actions(), t)
        policy = over_states(problem.model, solution.policy(), t)
        one_repeat = {"t": slice(max(repeat, 1) * cycle)}
        levels = over_states(problem.model, solution.levels(), t)
        levels = levels.isel(one_repeat, missing_dims="ignore")
        drawn = drawn_levels(solution, levels, t)
        values = over_states(problem.model, grid.as_declared(last.values[None]))
        varies = cycle < model.T and bool(changes_with_age(problem, cycle))
        last, changing = jax.device_get(last), _count_changing_states(best, cycle)
        periods = cycle * (max(repeat, 1) if changing else 1)
        most = max_periods if breeds else min(max_periods, _MOST_PERIODS_WITHOUT_YOUNG)
        settled = _settle(solution, periods, tolerance, most)
        distribution = budget = None
        if settled.has_settled:
            t = t[:periods]
            distribution = over_states(
                problem.model, grid.as_declared(jnp.asarray(settled.distribution)), t
            )
            by_action = zip(problem.plan.actions, settled.budget.T, strict=True)
            budget = xr.Dataset({name: ("t", share) for name, share in by_action}, {"t": list(t)})

    rate = float(last.rate) / cycle - discount  # which scales values, and no birth or death
    notices = _convergence_notices(last, repeat, cycle, changing)
    if breeds and repeat and rate > -math.inf:
        notices += _population_notices(settled, periods, rate)
    if varies:
        notices.append(
            f"The model's dynamics change with age, and these results repeat those from t = {age}. "
            "Choose another with age=, or give the model a cycle_length."
        )
    if rate == -math.inf:
        notices.append("Far from the horizon, no state can reach a payoff.")
    return Stationary(
        status="not converged" if repeat == 0 else "converged" if repeat == 1 else "oscillates",
        growth_rate=None if rewarded else math.exp(rate),
        gain=rate if rewarded and repeat else None,
        periods=int(last.cycles) * cycle,
        repeats_every=repeat * cycle or None,
        values=values.isel(t=0, drop=True),
        policy=policy.isel(one_repeat),
        best_actions=best.isel(one_repeat),
        notices=tuple(notices),
        levels=levels,
        distribution=distribution,
        budget=budget,
        model=model,
        choice=rule,
        _drawn_levels=drawn,
    )


def load_stationary(path: PathLike, model: GivenModel = None) -> Stationary:
    """Read what `Stationary.save` wrote. The arguments are those of `load`.

    Format 1 is NetCDF-4, with the summary as JSON in the attribute `playjax_stationary`. Its groups
    are `values`, `policy`, `best_actions`, `levels`, `drawn_levels`, and any `distribution` and
    `budget`.
    """
    file = file_in(path, FILE_NAME)
    with formats.STATIONARY.reading(file):
        header, groups = read_result(file, _HEADER, formats.STATIONARY)
        stored: dict[str, Any] = {name: groups.get(name) for name in _TABLES}
        for name in {"values", "distribution"} & groups.keys():
            stored[name] = groups[name]["value"].rename(None)
        stored |= {name: header[name] for name in _FIGURES}
        stored |= {"notices": tuple(header["notices"]), "choice": rule_from_dict(header["choice"])}
        fields = groups["drawn_levels"]
    rebuilt = rebuild_model(header, model, file, "load_stationary(path, model={})")
    with jax.enable_x64(True):
        axes = trace_model(rebuilt, np.dtype(np.float64)).options.level_axes
    drawn = {name: Level(axes[name], fields[name]) for name in axes if name in fields}
    return Stationary(**stored, model=rebuilt, _drawn_levels=drawn)


def _settle(solution: Solution, periods: int, tolerance: float, most: int) -> StablePopulation:
    """The stable population under the solution's first `periods`."""
    assert solution.next_values is not None
    first = dataclasses.replace(
        solution,
        ages=solution.ages[:periods],
        next_values=solution.next_values[:periods],
        exponents=solution.exponents[: periods + 1],
        best=None,
    )
    limits = max(tolerance, _LEAST_CHANGE), math.ceil(most / periods)
    return jax.device_get(stable_population(first, *map(jnp.array, limits)))


def _population_notices(settled: StablePopulation, periods: int, rate: float) -> list[str]:
    if not settled.has_settled:
        return [
            "The population from the model's start dies out or does not settle, so there is no "
            "stable distribution. Start it in a state that can breed, or raise max_periods."
        ]
    if abs((own := float(settled.log_growth) / periods) - rate) > _SAME_RATE:
        return [
            f"The model's start cannot reach the states that grow fastest. Its population grows by "
            f"{math.exp(own):.6g} in each period, and the distribution and budget are of that one."
        ]
    return []


def _iterate_until_stable(
    problem: Problem, ages: jax.Array, rewarded: bool, tolerance: float, most: int
) -> tuple[Iterate, Solution, int]:
    """The last iterate, two more repeats from there, and the cycles in one (0 for none)."""
    least = 0
    while True:
        last = iterate_values(problem, ages, rewarded, *map(jnp.array, (tolerance, least, most)))
        repeat, plan = int(last.repeat), problem.plan
        cycles = 2 * max(repeat, 1)
        fields = (2 + 4 * len(plan.actions) * plan.options.cue_count) * cycles * len(ages)
        require_memory(problem.model, plan, fields_per_age=fields / plan.horizon)
        solution = backward_induction(problem, last.values, jnp.tile(ages, cycles))
        if not repeat or _is_stable(solution, rewarded, max(1e-9, 1000 * tolerance)):
            return last, solution, repeat
        least = 2 * int(last.cycles)


def _is_stable(solution: Solution, rewarded: bool, tolerance: float) -> bool:
    """Whether the policy of two repeats would hold for ever.

    The pattern can look settled while parts of the grid that grow at different rates are still
    drawing apart. An action that leads to the faster part is then catching up with the best.
    """
    q, values = np.stack(list(solution.action_values().values())), np.asarray(solution.values())
    with np.errstate(all="ignore"):  # the dead and the forbidden give NaN, which passes each test
        best = q.max(0)
        gaps = (q - best) / (np.abs(values).max() if rewarded else np.abs(best))
        earlier, later = np.split(gaps, 2, axis=1)
        first, middle, final = values[:: len(best) // 2]
        unsteady = not rewarded and np.any(
            np.abs(first / middle / (middle / final) - 1) > tolerance
        )
        dropping_out = (later >= -tolerance / 2) & (earlier < -tolerance)
        return not (unsteady or np.any((earlier - later > tolerance) | dropping_out))


def _count_changing_states(best: xr.Dataset, cycle: int) -> int:
    """The number of states whose best actions differ from one cycle to the next."""
    is_best = np.stack([field.values for field in best.values()])
    return int((is_best[:, cycle:] != is_best[:, :-cycle]).any((0, 1)).sum())


def _convergence_notices(last: Iterate, repeat: int, cycle: int, changing: int) -> list[str]:
    policy = f"The best action changes from cycle to cycle in {changing:,} of the states."
    if not changing:
        policy = "The best actions are the same from one cycle to the next."
    notices = []
    if np.abs(last.values).max() >= HUGE:
        notices.append("The values grow without limit, ever faster. Is the discounting above 1?")
    elif repeat == 0:
        notices.append(
            f"The values or the policy had not settled after {last.cycles * cycle:,} periods, so "
            f"these results are provisional. {policy} Raise max_periods."
        )
    elif repeat > 1:
        notices.append(
            f"The values never settle: they repeat every {repeat * cycle} periods, and the rate is "
            f"the mean over those. {policy}"
        )
    elif changing:
        notices.append(policy)
    if last.underflows:
        notices.append(
            "Some states cannot reach the best part of the grid, and their values have vanished "
            "beside its. They may look hopeless or tied, so solve their part on its own."
        )
    return notices
