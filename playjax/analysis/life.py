"""`Life`, the result of a run: its tables and figures, and saving and loading it."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import xarray as xr

from playjax.analysis.drawn_levels import drawn_levels
from playjax.analysis.labels import over_states
from playjax.analysis.printing import life_sections, mean_shares
from playjax.analysis.record import (
    GivenModel,
    Record,
    pack_record,
    provenance,
    rebuild_model,
    rebuild_scenario,
    unpack_record,
    warn_of_unsaved_fields,
)
from playjax.analysis.trajectories import Lives, sample_lives
from playjax.dp import Model, Solution
from playjax.dp.backward import solve_problem
from playjax.dp.choice import ChoiceRule, rule_from_dict
from playjax.dp.forward import joint_distribution
from playjax.dp.scenario import Scenario
from playjax.errors import InputError, require_known
from playjax.io import formats
from playjax.io.display import Displayed
from playjax.io.files import PathLike
from playjax.io.result_file import file_in, read_result, write_result
from playjax.plots.policy_map import Level, read_plane, slice_policy
from playjax.plots.sides import sides_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FILE_NAME = "life.nc"

_HEADER = "playjax_life"


class Life(Displayed):
    """A solved model, and the life of a cohort that follows it. `run` and `load` make one.

    Shares are of the starting cohort. Arrays over every state and age are computed on first use.

    `values`, `distributions` and `joint` run to age T, and the other arrays to T−1. Those of
    actions and levels, and `lead`, also run over any cues. Categories are selected by label, as in
    `.sel(weather="cold")`. In dead and hopeless states, values are 0.

    Attributes:
        model: The model that was run.
        choice: Its choice rule.
        value: The expected payoff from the start: what is really got in this world.
        value_bounds: With `evolved_in`, its least and most over the ways to make the choices that
            were left open there, by ties or by having no hope. Otherwise `None`.
        log_value: Its natural logarithm, which does not underflow; `None` unless it is positive.
        budget: The share doing each action, that has left by each `ends`, and with `no_payoff`, at
            each age `t`. They sum to 1.
        conditional_budget: The budget among those with a choice; NaN at ages when none has one.
        no_payoff: The `no_payoff` share at each age, split by cause.
        distributions: For each axis, the share that is at each point and still has a choice, at
            the ages 0 … T.
        ties: The share whose best options are tied, at each age.
        means: Each level and recorded quantity by age, among those whose action has it; else NaN.
        totals: Its expected sum over a starting animal's life.
        bounds: The least and most lifetime share of the model's `focus` over all optimal policies.
        notices: What a reader of these results should know, one line each.
    """

    def __init__(
        self,
        model: Model,
        choice: ChoiceRule,
        record: Record,
        solution: Solution | None = None,
        scenario: Scenario | None = None,
    ) -> None:
        self.model = model
        self.choice = choice
        self.value = record.value
        self.value_bounds = record.value_bounds
        self.scenario = scenario or Scenario()
        self.log_value = record.log_value
        self.conditional_budget = record.conditional_budget
        self.budget = record.budget
        self.no_payoff = record.losses.isel(t=slice(-1))
        self.distributions = record.distributions
        self.ties = record.ties
        self.means = record.means
        self.totals = record.totals
        self.bounds = record.bounds
        self.notices = record.notices
        self._record = record
        self._solution = solution

    @property
    def title(self) -> str:
        """The model, any other world or ban, and the choice rule."""
        rule = "" if self.scenario.policy else f": {self.choice}"
        return f"{self.model.title()}{self.scenario.describe(self.model)}{rule}"

    @property
    def actions(self) -> tuple[str, ...]:
        """The actions' names, in the model's order."""
        return tuple(map(str, self.conditional_budget))

    @property
    def lifetime(self) -> dict[str, float]:
        """The budget's mean over age."""
        return mean_shares(self.budget)

    @property
    def fate(self) -> dict[str, float]:
        """The share lost to each cause, and that has left by each `ends`, by age T."""
        fates = [*self._record.losses.items(), *self._record.endings.items()]
        return {str(name): float(share.values[-1]) for name, share in fates}

    @property
    def tie_share(self) -> float:
        """The share of the cohort's time that is spent where the best actions are tied."""
        return float(self.ties.mean())

    @functools.cached_property
    def values(self) -> xr.DataArray:
        """Each state's value at the ages 0 … T, in this world and under the policy followed."""
        return self._over_states(Solution.values)

    @functools.cached_property
    def action_values(self) -> xr.Dataset:
        """Each action's value at its best level: zero without a choice, and −inf if forbidden."""
        return self._over_states(Solution.action_values)

    @functools.cached_property
    def policy(self) -> xr.Dataset:
        """The chance of taking each action. All are zero in dead and hopeless states."""
        return self._over_states(Solution.policy)

    @functools.cached_property
    def best_actions(self) -> xr.Dataset:
        """Where each action is the best, or tied for best. None is in dead and hopeless states.

        With `evolved_in` it is the animal's favourite, and with a rule of thumb the likeliest.
        """
        return self._over_states(Solution.best_actions)

    @functools.cached_property
    def lead(self) -> xr.DataArray:
        """The best action's value minus the runner-up's; NaN in dead and hopeless states."""
        return self._over_states(Solution.lead)

    @functools.cached_property
    def levels(self) -> xr.Dataset:
        """Each level's mean when an action that has it is taken, and NaN where none is."""
        return self._over_states(Solution.levels)

    @functools.cached_property
    def joint(self) -> xr.DataArray:
        """The share in each state that still has a choice, at the ages 0 … T."""
        return self._over_states(joint_distribution)

    def summary(self) -> dict[str, Any]:
        """The headline figures and their provenance, as `playjax run --json` prints them.

        Format 2 has `value`, `log_value`, `lifetime`, `play_bounds`, `no_payoff_by_cause` (lifetime
        means), `fate`, `tie_share`, `notices`, `model`, `parameters`, `choice`, `dtype`,
        `playjax_version` and `format`. A model with levels or records adds `totals`.
        """
        figures = {
            "value": self.value,
            "log_value": self.log_value,
            **({"value_bounds": list(self.value_bounds)} if self.value_bounds else {}),
            "lifetime": self.lifetime,
            **{f"{name}_bounds": list(bounds) for name, bounds in self.bounds.items()},
            "no_payoff_by_cause": mean_shares(self.no_payoff),
            "fate": self.fate,
            **({"totals": self.totals} if self.totals else {}),
            "tie_share": self.tie_share,
            "notices": list(self.notices),
        }
        return figures | self._provenance(formats.RUN)

    def sample(self, key: jax.Array | int, count: int = 100) -> Lives:
        """Draw `count` individual lives from the policy, with a PRNG key or a seed."""
        with jax.enable_x64(True):
            return sample_lives(self.model, self._get_solution(), key, count, self.notices)

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Draw the policy, the budget, any means and the densities; and save them at `path`.

        It saves PNG, SVG or PDF, in colours from Okabe and Ito's palette for colour-blind readers.
        The policy is mapped over age and the first axis of numbers. Each kind of tie has its own
        colour, under every choice rule, but with more than three actions all ties share one.
        Densities have a shade for each factor of ten, and white is zero.

        - A level adds a row of maps, white where its action is not taken. A level of categories
          shows the likeliest, and black in a tie.
        - A level or a record adds its mean by age.
        - Categories or cues give a map for each combination. Past eight maps, evenly spaced values
          stand for the rest. The density of a few categories is a stack.
        - One axis with a cue of over four values gives maps at three of those values, and maps over
          the cue at three ages.
        - An ending is a hatched band in the budget, for those who have left.
        - On an uneven axis, cells meet halfway between the points.
        """
        from playjax.plots import frame  # matplotlib is slow to import
        from playjax.plots.life_figure import life_figure

        path = frame.figure_path(path)
        return frame.save(life_figure(self, frame.new_figure), path)

    def plot_beside(
        self, other: "Life", path: PathLike | None = None, *, labels: Sequence[str] | None = None
    ) -> "Figure":
        """Set this life beside another: their budgets, and how they differ with age.

        Args:
            other: A life with the same actions.
            path: Where to save the figure.
            labels: A short name for each life; A and B, if not given.
        """
        from playjax.plots import frame
        from playjax.plots.two_lives import two_lives_figure

        if not isinstance(other, Life) or set(other.actions) != set(self.actions):
            raise InputError("plot_beside takes another Life, with the same actions as this one.")
        if labels is not None and (isinstance(labels, str) or len(labels) != 2):
            raise InputError('labels takes two names, as in labels=["wild", "drought"].')
        path = frame.figure_path(path)
        return frame.save(two_lives_figure([self, other], labels or "AB"), path)

    def plot_policy(
        self,
        horizontal: str = "t",
        vertical: str | None = None,
        *,
        at: Mapping[str, float | str] | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Map the best action over any two of age, the axes and the cues.

        Args:
            horizontal: `"t"`, or the name of an axis or a cue.
            vertical: Another; the first axis of numbers that is left, if not given.
            at: The number or label at which to slice each of the others; its first living point,
                if not given.
            ax: Where to draw; a new figure, if not given.
        """
        from playjax.plots import map_panels

        plane = read_plane(sides_of(self.model, self.best_actions), horizontal, vertical, at)
        return map_panels.plot_policy(self.model, slice_policy(self.best_actions, plane), ax)

    def plot_level(
        self,
        level: str | None = None,
        horizontal: str = "t",
        vertical: str | None = None,
        *,
        at: Mapping[str, float | str] | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Map a level (the first, if not given). The other arguments are those of `plot_policy`."""
        from playjax.plots import map_panels

        shown = _pick("level", level, self._drawn_levels, "Give an action one with Action.over.")
        plane = read_plane(sides_of(self.model, shown.field), horizontal, vertical, at)
        return map_panels.plot_level(self.model, shown, plane, ax)

    def plot_budget(self, *, conditional: bool = False, ax: "Axes | None" = None) -> "Axes":
        """Stack the budget, or the conditional budget, by age."""
        from playjax.plots import life_figure

        budget = self.conditional_budget if conditional else self.budget
        return life_figure.plot_budget(self.model, budget, self.actions, ax)

    def plot_mean(self, name: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the mean by age of a level or a recorded quantity (the first, if not given)."""
        from playjax.plots import life_figure

        mean = _pick("level or record", name, self.means, "Give an action one with record=.")
        return life_figure.plot_mean(self.model, mean, ax)

    def plot_density(self, axis: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Map the cohort over age and an axis (the first, if not given), on a log scale.

        A few categories are stacked instead.
        """
        from playjax.plots import life_figure

        return life_figure.plot_density(self.model, _pick("axis", axis, self.distributions), ax)

    def save(self, path: PathLike) -> Path:
        """Write a NetCDF file that `load` reads; if `path` is a folder, as `life.nc` in it."""
        file, (header, groups) = file_in(path, FILE_NAME), pack_record(self._record)
        write_result(file, _HEADER, self._provenance(formats.RUN) | header, groups)
        warn_of_unsaved_fields(self.model)
        return file

    def _sections(self) -> list[Any]:
        return life_sections(self)

    def __getstate__(self) -> dict[str, Any]:
        # JAX arrays would be unpickled as float32 wherever float64 is off, so solve again.
        return vars(self) | {"_solution": None}

    @functools.cached_property
    def _drawn_levels(self) -> dict[str, Level]:
        with jax.enable_x64(True):
            return drawn_levels(self._get_solution(), self.levels)

    def _provenance(self, stored_format: formats.Format) -> dict[str, Any]:
        made: dict[str, Any] = {"version": self._record.version, "dtype": self._record.dtype}
        return provenance(self.model, self.choice, stored_format, scenario=self.scenario, **made)

    def _over_states(self, read: Callable[[Solution], Any]) -> Any:
        with jax.enable_x64(True):
            solution = self._get_solution()
            return over_states(solution.problem.model, read(solution))

    def _get_solution(self) -> Solution:
        """A run that was loaded or unpickled is solved again, and must give the same value."""
        if self._solution is None:
            worlds = self.scenario.prepare(self.model, self.choice, self._record.dtype, 1)
            solution = solve_problem(worlds.problem())
            tolerance = 1e-9 if self._record.dtype == "float64" else 1e-4
            same = math.isclose(solution.value, self.value, rel_tol=tolerance)
            if self.log_value is not None:
                same &= math.isclose(solution.log_value, self.log_value, abs_tol=tolerance)
            if not same:
                raise InputError(
                    f"Solving this run again gives the value {float(solution.value):.12g}, not the "
                    f"saved {self.value:.12g}, so the model has changed. Run it again, or use "
                    f"the model's original code with playjax {self._record.version}."
                )
            self._solution = solution
        self._solution = self._solution.with_values()
        return self._solution


def load(
    path: PathLike, model: GivenModel = None, *, evolved_in: GivenModel = None, policy: Any = None
) -> Life:
    """Read a run that `Life.save` or `playjax run --out` wrote.

    Its summaries are read as stored. Its values and policy are solved again on first use, and
    refused if that does not give the stored value.

    Format 2 is NetCDF-4. Its attribute `playjax_life` is JSON, with `format`, `playjax_version`,
    `dtype`, `model`, `parameters` (links stay links, and functions become points), `choice`,
    `value`, `log_value`, `bounds`, `notices`, `value_bounds`, `axes` and `totals`. If the run has
    them, it adds `fields` (the model's data), `evolved_in`, `prevent` and `policy` (the rule's
    name). Its groups are:

    - `budget`: a variable for each action, each ending and `no_payoff`, over t = 0 … T−1.
    - `conditional_budget` and `means`: one for each action, and for each level and record,
      likewise.
    - `ties`: `share`, likewise.
    - `losses` and `endings`: one for each cause, and for each ending, over t = 0 … T.
    - `distributions/AXIS`: `share`, over t = 0 … T and the axis. Categories are stored by label.

    Format 1 lacks `totals`, `endings` and `means`, which then load as empty.

    Args:
        path: The file, or the folder that holds `life.nc`.
        model: For a model of your own, its class, an instance or `"file.py:name"`. A saved run
            never runs code by itself.
        evolved_in: Likewise, if it evolved in a model of another class of your own.
        policy: Its rule of thumb, if it had one and you want more than its summaries.
    """
    file = file_in(path, FILE_NAME)
    with formats.RUN.reading(file):
        header, groups = read_result(file, _HEADER, formats.RUN)
        if header["format"] == 1:  # no model could yet end or record anything
            groups |= {"endings": groups["losses"][[]], "means": groups["budget"][[]]}
            header["totals"] = {}
        record = unpack_record(header, groups)
    rebuilt = rebuild_model(header, model, file, "load(path, model={})")
    scenario = rebuild_scenario(header, rebuilt, evolved_in, policy, file)
    return Life(rebuilt, rule_from_dict(header["choice"]), record, scenario=scenario)


def _pick(kind: str, name: str | None, named: Mapping[Any, Any], remedy: str = "") -> Any:
    """The entry with this name, or else the first."""
    if not named:
        raise InputError(f"This model has no {kind} to draw. {remedy}")
    name = next(iter(named)) if name is None else name
    require_known(kind, [name], named)
    return named[name]
