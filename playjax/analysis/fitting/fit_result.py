"""A finished fit as plain data, its file, and the comparison of fits."""

import copy
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from playjax.analysis.fitting.layout import position_of, shifted, slope_name
from playjax.analysis.fitting.predictions import Predictive
from playjax.analysis.observations.observations_result import Observations
from playjax.analysis.sweeps.ranges import Range
from playjax.dp.parameters import read_count, read_number
from playjax.errors import InputError, require_known, unknown_name
from playjax.io import formats
from playjax.io.display import Displayed, NumberTable
from playjax.io.files import PathLike, staged_file, write_json

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_RESULTS = ["activity", "observed", "fitted", "residual"]
_GROUP_TEST = (
    "Against groups that are alike: likelihood ratio {statistic:.2f}, df {df}, p = {p:.2g}."
)


class Fit(Displayed):
    """A model fitted to field data. `fit` and `load_fit` make one.

    Attributes:
        parameters: For each free parameter, its `estimate`, and the `low` and `high` of its 95%
            interval. One that differs between groups is named as in `"m_f[north]"`.
        observation_model: The same for `free_time`, `background`, `overdispersion` and any
            `animal_sd`.
        temperature: That of smooth choice, whether fixed or estimated.
        log_likelihood: Its greatest value, with any effects of animals integrated out.
        rivals: The AIC of a `"constant"`, a `"logistic"` line and a `"spline"` in age.
        aic: Akaike's information criterion.
        converged: Whether the search converged.
        notices: What the data cannot tell, and what was assumed, one line each.
    """

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self._stored = dict(stored)
        self.parameters: dict[str, dict[str, Any]] = stored["parameters"]
        self.observation_model: dict[str, dict[str, Any]] = stored["observation_model"]
        self.temperature: float = stored["temperature"]
        self.log_likelihood: float = stored["log_likelihood"]
        self.aic: float = stored["aic"]
        self.rivals: dict[str, float] = {k: rival["aic"] for k, rival in stored["rivals"].items()}
        self.converged: bool = stored["converged"]
        self.notices: tuple[str, ...] = tuple(stored["notices"])

    @property
    def table(self) -> pd.DataFrame:
        """`parameters` and `observation_model` together, a row for each."""
        table = pd.DataFrame.from_dict(self.parameters | self.observation_model, "index")
        return table[["estimate", "low", "high"]].astype(float).rename_axis("parameter")

    @property
    def rows(self) -> pd.DataFrame:
        """The rows that were fitted, with their `observed` and `fitted` shares and `residual`.

        The fitted share is a typical animal's. The residual is Pearson's: the distance from the
        mean over animals, in standard deviations. Several activities repeat the rows.
        """
        return pd.DataFrame(self._stored["rows"])

    @property
    def curve(self) -> pd.DataFrame:
        """By group and t: `age`, the model's `budget`, the `fitted` share, and each rival's.

        `low` and `high` bound 95% of the rows of median effort. Covariates are at their means.
        """
        return pd.DataFrame(self._stored["curve"])

    @property
    def comparison(self) -> pd.DataFrame:
        """This fit beside its rivals, as `compare` gives it."""
        return compare([self])

    def estimates(
        self, group: str | None = None, at: Mapping[str, float | str] | None = None
    ) -> dict[str, float]:
        """The fitted values of the model's own parameters, ready for `model.replace`.

        Args:
            group: Whose, if they differ.
            at: A value by covariate. Any that is left out is at its mean.
        """
        return values_at(self._stored, self.parameters, group, at)

    def simulate(self, seed: int = 0) -> Observations:
        """Data drawn from the fit: the same rows, with new animals in the places of these."""
        if not (design := self._stored["design"]):
            raise InputError("This fit was saved without what a simulation needs. Fit it again.")
        expected = Predictive(*(np.array(design[name]) for name in Predictive._fields))
        counts = expected.simulate(np.random.default_rng(read_count("seed", seed, 0)))[0]
        rows = self.rows.iloc[: len(counts)].drop(columns=_RESULTS, errors="ignore")
        rows[self._activities] = counts * (rows["total"].to_numpy() / expected.trials)[:, None]
        source, unit = f"a simulation of {self._stored['source']}", design["age_unit"]
        columns = tuple(dict.fromkeys(c["column"] for c in self._stored["covariates"].values()))
        return Observations(
            rows, source, design["form"], design["counted"], {}, [], {}, {}, (), unit, columns
        )

    def summary(self) -> dict[str, Any]:
        """The whole fit as plain JSON values, as `playjax fit --json` prints it."""
        return copy.deepcopy(self._stored)

    def save(self, path: PathLike) -> Path:
        """Write the fit as JSON, for `load_fit`."""
        file = Path(path).expanduser()
        with staged_file(file) as scratch:
            write_json(self._stored, scratch)
        return file

    def plot(
        self, path: PathLike | None = None, *, activity: str | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw one activity's data, the fit with its band, and the rivals; and save that."""
        from playjax.plots import frame  # matplotlib is slow to import
        from playjax.plots.fits import plot_fit

        file, activity = frame.figure_path(path), activity or self._activities[0]
        require_known("activity", [activity], self._activities)
        ax = plot_fit(self.rows, self.curve, activity, self._stored["maturity"], ax)
        return frame.save_axes(ax, file)

    def plot_checks(self, path: PathLike | None = None) -> "Figure":
        """Draw the fit and its rivals, over its residuals by age and by animal; and save that."""
        from playjax.plots import frame

        path = frame.figure_path(path)
        return frame.save(self._figure(frame.new_figure), path)

    @property
    def _activities(self) -> list[str]:
        activity = self._stored["activity"]
        return [activity] if isinstance(activity, str) else activity

    def _figure(self, new_figure: Callable[..., "Figure"]) -> "Figure":
        from playjax.plots.fits import checks_figure

        title = f"{self._stored['title']}: temperature {self.temperature:.3g}"
        shown = self.rows, self.curve, self._activities, self._stored["maturity"]
        return checks_figure(title, *shown, self.notices, new_figure)

    def _sections(self) -> list[Any]:
        stored, entries = self._stored, self.parameters | self.observation_model
        ranges = [entry["range"] or "fixed" for entry in entries.values()]
        table = self.table.assign(searched=ranges).reset_index()
        comparison = pd.DataFrame(stored["comparison"]).rename(columns={"name": "compared with"})
        intervals = ", with 95% intervals by profile likelihood" * bool(stored["interval"]["drop"])
        how = "estimated" if stored["temperature_estimated"] else "fixed"
        starts, count = stored["starts"], len(self.rows) // len(self._activities)
        tested = [_GROUP_TEST.format(**stored["group_test"])] if "group_test" in stored else []
        return [
            f"{describe_join(stored, count)}\nStep T is age {stored['maturity']:g}. "
            f"The temperature is {self.temperature:.3g} ({how}). "
            f"{starts['agreeing']} of {starts['count']} starts reached the best fit.",
            NumberTable(table.dropna(axis=1, how="all"), f"Estimates{intervals}"),
            NumberTable(comparison, digits=".2f"),
            *tested,
        ]


def load_fit(path: PathLike) -> Fit:
    """Read a fit that `Fit.save` wrote, or the folder of `playjax fit --out`.

    Format 2 is JSON, the same as `Fit.summary`:

    - `parameters` and `observation_model`: for each parameter, its `estimate`, `low`, `high`,
      `name`, `group`, `range` and `drop`, and its `profile` as pairs of value and log-likelihood.
    - The fit's merit, and its rivals': `log_likelihood`, `aic`, `comparison`, `score` and `rivals`.
    - `group_test`, with `--test-groups`: `statistic`, `df`, `residual_df` and `p`.
    - How the search went: `converged`, `starts`, `interval` and `notices`.
    - How the model was joined to the data: `temperature`, `temperature_estimated`, `maturity`,
      `activity`, `animals`, `lived`, `covariates` and `interpolation_error`.
    - The data: `source`, `data_digest`, the `rows` that were fitted, the fitted `curve` by age, and
      the `design` that a simulation needs.
    - The model before the fit: `title`, `model`, `settings`, `choice`, `dtype`, `playjax_version`
      and `format`.

    Format 1 has a `constant` as its only rival, and no band, residuals or `design`, so it cannot be
    simulated.
    """
    file = Path(path).expanduser()
    file = file / "summary.json" if file.is_dir() else file
    with formats.FIT.reading(file):
        stored = formats.FIT.read_json(file)
        if stored["format"] == 1:
            stored["rivals"] = {"constant": stored.pop("constant")}
            stored |= {"animals": None, "lived": [], "covariates": {}, "design": None}
            stored |= {"interpolation_error": None, "format": formats.FIT.version}
        return Fit(stored)


def describe_join(stored: Mapping[str, Any], rows: int) -> str:
    """What was fitted to what, and what was assumed of it."""
    activity = stored["activity"]
    activity = activity if isinstance(activity, str) else " and ".join(activity)
    source = f"{rows:,} row{'s' * (rows > 1)} of {stored['source']}"
    lines = [f"{stored['title']}, fitted to {activity} in {source}"]
    if stored["animals"]:
        lines.append(f"Each of the {stored['animals']:,} animals has an effect of its own.")
    else:
        lines.append("The rows are taken as independent, with no effects of animals.")
    if stored["lived"]:
        lines.append(f"The policy evolved at the model's own {', '.join(stored['lived'])}.")
    for name, about in stored["covariates"].items():
        lines.append(
            f"{name} is given at {about['column']} = {about['mean']:.4g}, and its slope in log "
            f"odds is for a rise of {about['sd']:.4g}."
        )
    if (error := stored.get("interpolation_error")) is not None:
        lines.append(
            f"With nodes twice as close, no fitted share would change by over {error:.2g}."
        )
    return "\n".join(lines)


def values_at(stored: Mapping[str, Any], entries: Any, group: Any, at: Any) -> dict[str, float]:
    """The model's own parameters for a group, at some values of the covariates."""
    own = [e for e in entries.values() if e["name"] != "temperature"]
    groups = list(dict.fromkeys(e["group"] for e in own if e["group"] is not None))
    if groups and group is None:
        raise InputError(f"The values differ by group. Name one, as in estimates({groups[0]!r}).")
    if groups and group not in groups:
        raise unknown_name("group", group, groups)
    values = {e["name"]: e["estimate"] for e in own if e["group"] in (None, group)}
    if not isinstance(at := {} if at is None else at, Mapping):
        raise InputError('at takes a value by covariate, as in {"rain": 900}.')
    require_known("covariate", at, [about["column"] for about in stored["covariates"].values()])
    at = {column: read_number(column, value) for column, value in at.items()}
    for name, about in stored["covariates"].items():
        slope, span = values.pop(slope_name(name, about["column"]), None), Range(*about["range"])
        if slope is not None and about["column"] in at:
            rise = float(slope * (at[about["column"]] - about["mean"]) / about["sd"])
            values[name] = float(span.at(shifted(position_of(span, values[name]), rise)))
    return values


def compare(fits: Iterable[Fit] | Mapping[str, Fit]) -> pd.DataFrame:
    """Fits to the same rows, and their rivals, ranked by AIC. A dict gives them your names."""
    named = list(fits.items()) if isinstance(fits, Mapping) else [(None, fit) for fit in fits]
    if not named or not all(isinstance(fit, Fit) for _, fit in named):
        raise InputError("Give a list of one or more fits.")
    if len({fit._stored["data_digest"] for _, fit in named}) > 1:
        raise InputError(
            "These fits are to different rows, so their AICs cannot be compared. Fit the same "
            "data, and leave out the same rows past maturity. Scans and bouts are tallied by "
            "covariate, group and animal, so read them once, with read_observations(..., "
            "covariates=[...]) and any columns=, and give that to every fit."
        )
    entries = [fit._stored["score"] | ({"name": name} if name else {}) for name, fit in named]
    rivals = [rival for _, fit in named for rival in fit._stored["rivals"].values()]
    rivals.sort(key=lambda rival: -rival["aic"])  # of two with one name, the better stays
    return rank_by_aic([*entries, *{rival["name"]: rival for rival in rivals}.values()]).set_index(
        "name"
    )


def aic_score(name: str, log_likelihood: float, estimated: int) -> dict[str, Any]:
    """A row of a comparison. The file calls the count of estimated parameters `unknowns`."""
    aic = 2 * estimated - 2 * log_likelihood
    return {"name": name, "unknowns": estimated, "log_likelihood": log_likelihood, "aic": aic}


def rank_by_aic(scores: list[dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(scores).sort_values("aic", kind="stable", ignore_index=True)
    return table.assign(delta_aic=table["aic"] - table["aic"].min())


def with_rivals(fit: Fit, rivals: Iterable[Fit]) -> Fit:
    """The fit, with these rivals in its comparison, and a notice if a rival's search fell short."""
    rivals = list(rivals)
    comparison = compare([fit, *rivals]).reset_index().to_dict("records")
    notices = [
        f"The fit of {r._stored['title']} did not converge." for r in rivals if not r.converged
    ]
    return Fit(fit._stored | {"comparison": comparison, "notices": [*fit.notices, *notices]})
