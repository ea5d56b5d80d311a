"""A sampled posterior as plain data, and its file."""

import copy
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from playjax.analysis.fitting.fit_result import describe_join, rank_by_aic, values_at
from playjax.io import formats
from playjax.io.display import Displayed, NumberTable
from playjax.io.files import PathLike
from playjax.io.result_file import file_in, read_result, write_result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FILE_NAME = "posterior.nc"

_HEADER = "playjax_posterior"


class Posterior(Displayed):
    """Draws from a posterior, and their summary. `posterior` and `load_posterior` make one.

    Attributes:
        parameters: For each free parameter, its median as the `estimate`, the `low` and `high` of
            its central 95% interval, its `sd`, its `prior` in words, and its range's `scale`.
        observation_model: The same for the settings of the observation model.
        draws: In ArviZ's layout, as one chain: `posterior`, `prior`, `sample_stats`,
            `observed_data`, and the `log_likelihood` of each row or else of each animal.
        log_evidence: The logarithm of the marginal likelihood.
        effective_sample_size: How many independent draws these are worth, at most.
        rivals: As for a `Fit`.
        notices: What the data cannot tell, and what was assumed, one line each.
    """

    def __init__(self, stored: Mapping[str, Any], groups: Mapping[str, xr.Dataset]) -> None:
        self._stored, self._groups = dict(stored), dict(groups)
        self.parameters: dict[str, dict[str, Any]] = stored["parameters"]
        self.observation_model: dict[str, dict[str, Any]] = stored["observation_model"]
        self.draws = xr.DataTree.from_dict(self._groups)
        self.log_evidence: float = stored["log_evidence"]
        self.effective_sample_size: float = stored["effective_sample_size"]
        self.rivals: dict[str, float] = {k: rival["aic"] for k, rival in stored["rivals"].items()}
        self.notices: tuple[str, ...] = tuple(stored["notices"])

    @property
    def table(self) -> pd.DataFrame:
        """`parameters` and `observation_model` together, a row for each."""
        table = pd.DataFrame.from_dict(self.parameters | self.observation_model, "index")
        return table[["estimate", "low", "high", "sd", "prior"]].rename_axis("parameter")

    def estimates(
        self, group: str | None = None, at: Mapping[str, float | str] | None = None
    ) -> dict[str, float]:
        """The medians of the model's own parameters, as `Fit.estimates` gives them."""
        return values_at(self._stored, self.parameters, group, at)

    def summary(self) -> dict[str, Any]:
        """All but the draws, as `playjax fit --bayes --json` prints it."""
        return copy.deepcopy(self._stored)

    def save(self, path: PathLike) -> Path:
        """Write a NetCDF file that ArviZ and `load_posterior` read; in a folder, `posterior.nc`."""
        write_result(file := file_in(path, FILE_NAME), _HEADER, self._stored, self._groups)
        return file

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Draw the joint posterior of the first eight parameters; and save that, given a `path`."""
        from playjax.plots import frame  # matplotlib is slow to import

        path = frame.figure_path(path)
        return frame.save(self._figure(frame.new_figure), path)

    def _sections(self) -> list[Any]:
        stored, error = self._stored, self._stored["log_evidence_error"]
        scores = rank_by_aic([stored["score"], *stored["rivals"].values()])
        scores = scores.rename(columns={"name": "the best draw, compared with"})
        return [
            f"{describe_join(stored, stored['rows'])}\nStep T is age {stored['maturity']:g}. "
            f"The {stored['particles']:,} draws are worth at most "
            f"{self.effective_sample_size:.0f} independent ones.\nThe log evidence is "
            f"{self.log_evidence:.2f}, with an error of {error:.2f} or more.",
            NumberTable(self.table.reset_index(), "Medians, with central 95% intervals"),
            NumberTable(scores, digits=".2f"),
        ]

    def _figure(self, new_figure: Callable[..., "Figure"]) -> "Figure":
        from playjax.plots.posterior_figure import posterior_figure

        draws, prior = (self._groups[name].to_dataframe() for name in ("posterior", "prior"))
        title = f"{self._stored['title']}: the joint posterior"
        entries = self.parameters.items()
        on_log = [variable_name(label) for label, entry in entries if entry.get("scale") == "log"]
        return posterior_figure(title, draws, prior, on_log, self.notices, new_figure)


def load_posterior(path: PathLike) -> Posterior:
    """Read what `Posterior.save` wrote, or the folder of `playjax fit --bayes --out`.

    Format 1 is NetCDF-4, with a group for each of `draws`, and the summary as JSON in the attribute
    `playjax_posterior`. A checkpoint, also format 1, is a NumPy archive of the particles at the
    latest stage, with the settings as JSON in `header`.
    """
    file = file_in(path, FILE_NAME)
    with formats.POSTERIOR.reading(file):
        stored, groups = read_result(file, _HEADER, formats.POSTERIOR)
        return Posterior(stored, {name: group for name, group in groups.items() if name})


def variable_name(label: str) -> str:
    """In NetCDF a slash parts groups, and a group of animals may have one in its name."""
    return label.replace("/", "\N{DIVISION SLASH}")
