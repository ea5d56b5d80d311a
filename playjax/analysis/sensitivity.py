"""Global sensitivity: Morris's screening and Sobol's indices, sampled and analysed by SALib."""

import dataclasses
import itertools
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Float

from playjax.analysis.sweeps.outputs import VALUE, is_by_age
from playjax.analysis.sweeps.ranges import Range, declaration_of, read_ranges, remedy_for_range
from playjax.analysis.sweeps.sweep import require_memory_for_sweep, sweep, without_edge_warnings
from playjax.dp import Model
from playjax.dp.choice import ChoiceRule
from playjax.dp.parameters import read_count
from playjax.dp.validate import validate_model
from playjax.errors import InputError, InvalidPoint, require_known
from playjax.io import formats
from playjax.io.display import Displayed, NumberTable
from playjax.io.files import PathLike
from playjax.io.sweep_file import sweep_header

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MORRIS, SOBOL = "morris", "sobol"

_RANKING_INDEX = {MORRIS: "mu_star", SOBOL: "total"}
_DEFAULT_SAMPLES = {MORRIS: 40, SOBOL: 512}
_MIN_SAMPLES_FOR_INTERVALS = {MORRIS: 10, SOBOL: 64}
_LEVELS = 4  # Morris's usual grid. A size has no more, since each is compiled on its own
_BOOTSTRAP_RESAMPLES = 500
_CONSTANT_TOLERANCE = 1e-12  # an output that varies by less than this fraction counts as constant

_Sample = Float[np.ndarray, "_points _parameters"]
_Column = Float[np.ndarray, " _rows"]


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Sensitivity(Displayed):
    """How much each parameter matters to one output. `sensitivity` makes one.

    Morris's `mu_star`, `mu` and `sigma` are the mean size, the mean and the spread of a parameter's
    effect, scaled to its whole range. Sobol's `first` and `total` are its share of the output's
    variance, alone and with its interactions. Intervals come from 500 bootstrap resamples.

    Attributes:
        indices: A row for each parameter, the most influential first. Morris gives `mu_star`, `mu`
            and `sigma`; Sobol gives `total` and `first`. Columns that end in `_low` and `_high`
            are 95% intervals.
        pairs: Sobol's `second` index for each pair of parameters, if they were asked for.
        ranges: Each parameter's (low, high, scale).
        notices: What a reader of the indices should know, one line each.
        points: The sweep that the indices come from.
    """

    method: str
    output: str
    samples: int
    seed: int
    indices: pd.DataFrame
    pairs: pd.DataFrame | None
    ranges: dict[str, Range]
    notices: tuple[str, ...]
    points: xr.Dataset

    def summary(self) -> dict[str, Any]:
        """The indices and their provenance, as `playjax sensitivity --json` prints them.

        Format 1 has `method`, `output`, `samples`, `seed`, `indices`, `pairs`, `ranges` and
        `notices`, and the model's settings as for a run.
        """
        header = sweep_header(self.points)
        return {
            "method": self.method,
            "output": self.output,
            "samples": self.samples,
            "seed": self.seed,
            "indices": self.indices.to_dict("index"),
            "pairs": None if self.pairs is None else self.pairs.to_dict("records"),
            "ranges": {name: span._asdict() for name, span in self.ranges.items()},
            "notices": list(self.notices),
            **{
                key: header[key]
                for key in ("model", "parameters", "fields", "choice", "dtype")
                if key in header
            },
            **formats.SENSITIVITY_SUMMARY.footer(header["playjax_version"]),
        }

    def plot(self, path: PathLike | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the indices with their intervals; and save that, if given a `path`."""
        from playjax.plots import frame  # matplotlib is slow to import
        from playjax.plots.tornado import plot_indices

        path = frame.figure_path(path)
        return frame.save_axes(plot_indices(self.indices, self.method, self.output, ax), path)

    def _sections(self) -> list[Any]:
        solves = self.points[self.output].size
        table = self.indices.assign(range=[str(self.ranges[name]) for name in self.indices.index])
        tables = [table.reset_index(), *([] if self.pairs is None else [self.pairs.head(10)])]
        return [
            f"{sweep_header(self.points)['title']}\n{self.method.title()} indices of "
            f"{self.output} with 95% intervals, from {solves:,} solves (seed {self.seed})",
            *(NumberTable(each, digits=".4f", missing="NaN") for each in tables),
        ]


def sensitivity(
    model: Model,
    ranges: Any = None,
    *,
    method: str = MORRIS,
    output: str | None = None,
    samples: int | str | None = None,
    seed: int | str = 0,
    pairs: bool = False,
    choice: ChoiceRule | None = None,
    temperature: float | None = None,
    checkpoint: PathLike | None = None,
    progress: bool = True,
) -> Sensitivity:
    """Rank parameters by their effect on one output, as they all vary together.

    Args:
        model: The model.
        ranges: Names, or by name `(low, high)` or `(low, high, scale)`, where the scale is
            `"linear"`, `"log"` or `"whole"`. If not given, the model's `scan_ranges` without sizes.
            `"food[2]"` is one entry of an array or a list by age, and `"food"` is all of them.
        method: `"morris"` to screen cheaply, or `"sobol"` for shares of the output's variance.
        output: An output of `sweep` with one number a point; the model's focus, or else its value.
        samples: Morris's trajectories (40), or Sobol's base samples, a power of two (512).
        seed: Fixes the sample and the intervals.
        pairs: Also give Sobol's index for each pair, at nearly twice the cost.

    The other arguments are those of `sweep`.
    """
    model, method = validate_model(model), str(method).lower()
    require_known("method", [method], _DEFAULT_SAMPLES)
    if pairs and method != SOBOL:
        raise InputError("Only Sobol's method gives indices for pairs. Choose the method sobol.")
    spans, output = read_ranges(model, ranges, with_sizes=False), output or model.focus or VALUE
    if pairs and len(spans) < 2:
        raise InputError("One parameter has no pairs. Vary two or more.")
    if not isinstance(output, str) or not _is_one_number(output):
        raise InputError(
            f"The output {output} is several numbers, or a list. Name one, such as value."
        )
    samples = _DEFAULT_SAMPLES[method] if samples is None else samples
    samples = read_count("samples", samples, 2)
    seed = read_count("seed", seed, 0)
    if method == SOBOL and samples & (samples - 1):
        raise InputError(
            f"samples = {samples} would unbalance Sobol's sequence. Give a power of two, such as "
            f"{2 ** samples.bit_length()}."
        )
    require_memory_for_sweep(samples * (2 * len(spans) + 2), len(spans), width=1)

    problem = {"num_vars": len(spans), "names": list(spans), "bounds": [[0, 1]] * len(spans)}
    salib_seed = seed + 1  # SALib takes a seed of 0 for none
    unit = _sample_unit_cube(problem, method, samples, salib_seed, pairs)
    values = {
        name: _parameter_values(model, name, span, fractions, method)
        for (name, span), fractions in zip(spans.items(), unit.T, strict=True)
    }
    options: dict[str, Any] = dict(choice=choice, temperature=temperature, checkpoint=checkpoint)
    options["progress"] = progress
    try:
        with without_edge_warnings():
            points = sweep(model, values, design="points", outputs=output, **options)
    except InvalidPoint as error:
        remedy = "Indices need every point, so narrow the ranges."
        raise InputError(f"{error.fault} {remedy_for_range(spans, error.fault, remedy)}") from None
    results = points[output].values
    if not np.isfinite(results).all():
        raise InputError(f"{output} is not finite at some points. Narrow the ranges.")
    least_scale = 0 if output == VALUE else 1
    is_constant = np.ptp(results) <= _CONSTANT_TOLERANCE * max(np.abs(results).max(), least_scale)
    results = 0 * results if is_constant else results
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):  # if it is constant
        if method == MORRIS:
            indices, by_pair = _morris_indices(problem, unit, results, salib_seed), None
            indices = _correct_for_rounded_steps(indices, spans)
        else:
            indices, by_pair = _sobol_indices(problem, results, salib_seed, pairs)
    indices = indices.sort_values(_RANKING_INDEX[method], ascending=False, kind="stable")
    if is_constant:
        notices = [f"{output} does not change over these ranges."]
    else:
        notices = _precision_notices(indices, method, samples)
    notices += _size_notices(model, spans, ranges is None) + sweep_header(points).get("notices", [])
    return Sensitivity(
        method, output, samples, seed, indices, by_pair, spans, tuple(notices), points
    )


def _is_one_number(output: str) -> bool:
    return not (is_by_age(output) or output.endswith("bounds") or output in ("lifetime", "totals"))


def _sample_unit_cube(
    problem: dict[str, Any], method: str, samples: int, seed: int, pairs: bool
) -> _Sample:
    from SALib.sample import morris, sobol

    if method == MORRIS:
        return morris.sample(problem, samples, num_levels=_LEVELS, seed=seed)
    return sobol.sample(problem, samples, calc_second_order=pairs, seed=seed)


def _parameter_values(
    model: Model, name: str, span: Range, fractions: _Column, method: str
) -> _Column:
    if method == MORRIS or span.scale != "whole":
        return span.at(fractions)
    # Equal slices of the unit range, since rounding would give each end only half its share.
    count = span.high - span.low + 1
    count = min(count, _LEVELS) if declaration_of(model, name).is_size else count
    return span.at(np.minimum(np.floor(fractions * count), count - 1) / (count - 1))


def _morris_indices(
    problem: dict[str, Any], unit: _Sample, results: _Column, seed: int
) -> pd.DataFrame:
    from SALib.analyze import morris

    estimates = morris.analyze(
        problem, unit, results, num_resamples=_BOOTSTRAP_RESAMPLES, num_levels=_LEVELS, seed=seed
    )
    columns = _with_interval("mu_star", estimates["mu_star"], estimates["mu_star_conf"])
    columns |= {name: np.asarray(estimates[name]) for name in ("mu", "sigma")}
    return pd.DataFrame(columns, pd.Index(problem["names"], name="parameter"))


def _sobol_indices(
    problem: dict[str, Any], results: _Column, seed: int, pairs: bool
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The indices of single parameters, and those of pairs if asked for."""
    from SALib.analyze import sobol

    names = problem["names"]
    if results.any():
        scaled = results / np.abs(results).max()
        estimates = sobol.analyze(problem, scaled, pairs, _BOOTSTRAP_RESAMPLES, seed=seed)
    else:  # there is no variance to divide
        estimates = dict.fromkeys(("S1", "S1_conf", "ST", "ST_conf"), np.zeros(len(names)))
        estimates |= dict.fromkeys(("S2", "S2_conf"), np.zeros((len(names), len(names))))
    columns = _with_interval("total", estimates["ST"], estimates["ST_conf"])
    columns |= _with_interval("first", estimates["S1"], estimates["S1_conf"])
    indices = pd.DataFrame(columns, pd.Index(names, name="parameter"))
    if not pairs:
        return indices, None
    upper = np.triu_indices(len(names), 1)
    columns = _with_interval("second", estimates["S2"][upper], estimates["S2_conf"][upper])
    by_pair = pd.DataFrame(itertools.combinations(names, 2), columns=["parameter", "with"])
    by_pair = by_pair.assign(**columns).sort_values("second", ascending=False, ignore_index=True)
    return indices, by_pair


def _with_interval(name: str, centre: Any, half_width: Any) -> dict[str, _Column]:
    centre, half = (np.nan_to_num(np.asarray(x, float)) for x in (centre, half_width))
    return {name: centre, f"{name}_low": centre - half, f"{name}_high": centre + half}


def _correct_for_rounded_steps(indices: pd.DataFrame, spans: Mapping[str, Range]) -> pd.DataFrame:
    """SALib divides by its own step, but a step between whole numbers was rounded."""
    step = _LEVELS / (2 * (_LEVELS - 1))
    taken = [
        (span.at(step) - span.low) / (span.high - span.low) if span.scale == "whole" else step
        for span in spans.values()
    ]
    return indices.mul(step / np.array(taken), axis=0)


def _precision_notices(indices: pd.DataFrame, method: str, samples: int) -> list[str]:
    index = _RANKING_INDEX[method]
    remedy = "Raise the samples: four times as many halve an interval."
    if samples < _MIN_SAMPLES_FOR_INTERVALS[method]:
        return [
            f"With {samples} samples the intervals are too wide or too unsure to rank anything. "
            f"Use {_MIN_SAMPLES_FOR_INTERVALS[method]} or more."
        ]
    influential = indices[indices[index] > 1e-6 * indices[index].max()]
    low, high = influential[f"{index}_low"], influential[f"{index}_high"]
    if len(influential) < 2:
        return []
    if low.max() <= high.min():
        return [f"The intervals all overlap, so they are too wide to rank anything. {remedy}"]
    leaders = influential.index[high >= low.iloc[0]]
    if len(leaders) > 1:
        return [f"The intervals are too wide to say which of {', '.join(leaders)} leads. {remedy}"]
    return []


def _size_notices(model: Model, spans: Mapping[str, Range], by_default: bool) -> list[str]:
    named = model.scan_ranges() if by_default else spans
    sizes = ", ".join(name for name in named if declaration_of(model, name).is_size)
    if not sizes:
        return []
    if by_default:
        return [f"Each new size needs compiling, so {sizes} stayed fixed. Name one to vary it."]
    return [
        f"Each new size needs compiling, so {sizes} took at most {_LEVELS} evenly spaced values."
    ]
