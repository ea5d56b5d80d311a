"""What an activity is worth: over a whole life, and at each age."""

import dataclasses
import functools
import math
import operator
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
import xarray as xr

from playjax.analysis.record import GivenModel, provenance, rebuild_model, warn_of_unsaved_fields
from playjax.dp import Model, Priority
from playjax.dp.backward import solve_problem
from playjax.dp.bellman import Problem, prepare
from playjax.dp.choice import DEFAULT_TOLERANCE, ChoiceRule, choose_rule, rule_from_dict
from playjax.dp.forward import notices_of_edges
from playjax.dp.population import losses_by_age
from playjax.dp.scenario import Scenario
from playjax.dp.totals import value_at_start
from playjax.dp.validate import check_numbers, validate_model
from playjax.errors import InputError, overflow
from playjax.io import formats
from playjax.io.display import Displayed
from playjax.io.files import PathLike
from playjax.io.result_file import file_in, read_result, write_result
from playjax.parallel import Workers

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FILE_NAME = "worth.nc"

_HEADER = "playjax_worth"
_FIGURES = ("activity", "selection", "value", "value_without")
_NOTABLE_SPREAD = 0.05  # of the curve's peak
_NEGLIGIBLE = 1e-9  # of the payoff


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Worth(Displayed):
    """The share of its payoff that an animal would lose without an activity. `worth` makes one.

    Attributes:
        activity: The action.
        selection: 1 − `value_without` / `value`: the selection against a mutant that cannot do it.
        value: The best payoff from the start.
        value_without: The best for an animal that can never do it, and has adapted to that.
        table: At each age t, `by_age`; and under exact choice the same if every tie goes to the
            activity (`ties_for`), or against it (`ties_against`).
        notices: What a reader of these results should know, one line each.
        model: The model.
        choice: Its choice rule.
    """

    activity: str
    selection: float
    value: float
    value_without: float
    table: xr.Dataset
    notices: tuple[str, ...]
    model: Model
    choice: ChoiceRule

    @property
    def by_age(self) -> xr.DataArray:
        """The share of the payoff lost to an unforeseen ban at each single age."""
        return self.table["by_age"]

    @property
    def peak_age(self) -> int | None:
        """The age at which a ban costs most; `None` if it costs nothing at any."""
        cost = np.sign(self.value) * self.by_age.values
        return int(cost.argmax()) if cost.max() > DEFAULT_TOLERANCE else None

    @property
    def depends_on_ties(self) -> bool:
        """Whether another rule for ties moves `by_age` by over a twentieth of its peak."""
        return _spread(self.table) > _NOTABLE_SPREAD

    def summary(self) -> dict[str, Any]:
        """The figures and their provenance, as `playjax worth --json` prints them."""
        figures = {name: getattr(self, name) for name in (*_FIGURES, "peak_age")}
        figures |= {str(name): curve.values.tolist() for name, curve in self.table.items()}
        figures["notices"] = list(self.notices)
        return figures | provenance(self.model, self.choice, formats.WORTH)

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Draw the cost of a ban by age; and save that, if given a `path`."""
        from playjax.plots import frame  # matplotlib is slow to import

        path = frame.figure_path(path)
        return frame.save(self._figure(frame.new_figure), path)

    def save(self, path: PathLike) -> Path:
        """Write a NetCDF file for `load_worth`; in a folder, as `worth.nc`."""
        header = {name: value for name, value in self.summary().items() if name not in self.table}
        write_result(file := file_in(path, FILE_NAME), _HEADER, header, {"table": self.table})
        warn_of_unsaved_fields(self.model)
        return file

    def _sections(self) -> list[Any]:
        peak = "At no single age does an unforeseen ban cost anything."
        if self.peak_age is not None:
            peak = (
                f"An unforeseen ban at one age costs most at t = {self.peak_age}: "
                f"{self.by_age.values[self.peak_age]:.4g} of the payoff."
            )
        lines = [
            f"Selection for {self.activity}: {self.selection:.4g}",
            f"The best payoff is {self.value:.6g} with it, and {self.value_without:.6g} without.",
            peak,
        ]
        return [f"{self.model.title()}: {self.choice}", "\n".join(lines)]

    def _figure(self, new_figure: Callable[..., "Figure"]) -> "Figure":
        from playjax.plots.worth_figure import worth_figure

        title = f"{self.model.title()}: selection for {self.activity} is {self.selection:.3g}"
        return worth_figure(self.model, title, self.activity, self.table, self.notices, new_figure)


def worth(
    model: Model, activity: str | None = None, *, temperature: float | str | None = None
) -> Worth:
    """Find how much of its payoff an animal owes to an activity, and at which ages. In float64.

    Args:
        model: The model.
        activity: One of its actions; its focus, if not given.
        temperature: That of smooth choice. Without it, choice is exact and ties are split.
    """
    model, rule = validate_model(model), choose_rule(None, temperature)
    with jax.enable_x64(True):
        problem = prepare(model, rule, None, fields_per_age=1)
        if (activity := activity or model.focus) is None:
            actions = ", ".join(problem.plan.actions)
            raise InputError(f"Name the activity to value. Choose from: {actions}.")
        problem.plan.action_index(activity)
        without = Scenario.read(prevent=activity).with_bans(problem)
        check_numbers(without.model)
        jobs: list[Any] = [
            functools.partial(_costs_by_age, problem, activity),
            lambda: (jax.device_get(value_at_start(without)), notices_of_edges(problem)),
        ]
        (value, log_value, table), (lacking, notices) = Workers(2).map(operator.call, jobs)
    value_without, log_without = map(float, lacking)
    if not math.isfinite(value):
        raise overflow()
    if value == 0 and not math.isfinite(log_value):
        raise InputError(
            "The best payoff from this start is 0, so no share of it can be lost. Choose a start "
            "from which a payoff can be reached."
        )
    if math.isfinite(log_value) and not math.isnan(log_without):  # the values may have underflowed
        selection = -math.expm1(log_without - log_value) + 0.0
    else:
        selection = 1 - value_without / value
    if value < 0:
        notices.append(
            "The payoff is negative, so a loss shows as a negative share of it. Compare value with "
            "value_without, or add a constant that makes payoffs positive."
        )
    if _spread(table) > _NOTABLE_SPREAD:
        notices.append(
            f"Ties leave the curve by age open: giving them all to {activity}, or all to other "
            f"actions, moves it by up to {_spread(table):.0%} of its peak."
        )
    return Worth(activity, selection, value, value_without, table, tuple(notices), model, rule)


def load_worth(path: PathLike, model: GivenModel = None) -> Worth:
    """Read what `Worth.save` wrote. The arguments are those of `load`.

    Format 1 is NetCDF-4, with the group `table`. Its attribute `playjax_worth` is the summary as
    JSON, without the curves.
    """
    file = file_in(path, FILE_NAME)
    with formats.WORTH.reading(file):
        header, groups = read_result(file, _HEADER, formats.WORTH)
        stored = {name: header[name] for name in _FIGURES}
        stored |= {"table": groups["table"], "notices": tuple(header["notices"])}
    rebuilt = rebuild_model(header, model, file, "load_worth(path, model={})")
    return Worth(**stored, model=rebuilt, choice=rule_from_dict(header["choice"]))


def _spread(table: xr.Dataset) -> float:
    """The widest gap between the curves, as a share of their peak. Rounding alone makes none."""
    curves = table.to_dataarray().values
    return float(np.ptp(curves, 0).max() / max(np.abs(curves).max(), _NEGLIGIBLE))


def _costs_by_age(problem: Problem, activity: str) -> tuple[float, float, xr.Dataset]:
    """The value, its logarithm, and the curves as shares of it."""
    others = [name for name in problem.plan.actions if name != activity]
    rules = {"ties_for": Priority([activity]), "ties_against": Priority([*others, activity])}
    rules = {} if problem.choice.is_smooth else rules
    solution = solve_problem(problem)
    shares = losses_by_age(solution, problem.plan.action_index(activity), list(rules.values()))
    curves = zip(["by_age", *rules], np.asarray(shares) + 0.0, strict=True)
    table = xr.Dataset(
        {name: ("t", curve) for name, curve in curves}, {"t": np.arange(shares.shape[1])}
    )
    return float(solution.value), float(solution.log_value), table
