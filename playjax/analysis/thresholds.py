"""The intervals of a parameter's range over which an activity passes a given share."""

import itertools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from playjax.analysis.sweeps.design import ONE_AT_A_TIME
from playjax.analysis.sweeps.outputs import SHARE
from playjax.analysis.sweeps.ranges import Range, read_ranges, remedy_for_range
from playjax.analysis.sweeps.sweep import require_memory_for_sweep, sweep, without_edge_warnings
from playjax.analysis.sweeps.sweep_result import Sweep
from playjax.dp import Model
from playjax.dp.choice import ChoiceRule
from playjax.dp.parameters import Declaration, read_argument, read_count
from playjax.dp.validate import validate_model
from playjax.errors import InputError, InvalidPoint
from playjax.io.display import Displayed, WordTable
from playjax.io.files import PathLike
from playjax.io.sweep_file import VARIED, sweep_header

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLAY_THRESHOLD = 0.05  # the paper's threshold for play
_PRECISION = 1e-3  # as a fraction of a range's length, on its own scale

Curves = dict[str, dict[float, float]]  # by parameter, the share at each value tried
Intervals = list[tuple[float, float]]


class Thresholds(Displayed, dict[str, Intervals]):
    """A dict from each parameter to its intervals, (low, high). `thresholds` makes one.

    Attributes:
        activity: The action.
        share: The lifetime share that it takes, or more, in those intervals.
        ranges: Each parameter's (low, high, scale), as searched.
        notices: What a reader of the intervals should know, one line each.
    """

    def __init__(
        self, curves: Curves, activity: str, share: float, ranges: dict[str, Range], scan: Sweep
    ) -> None:
        super().__init__({name: passing_intervals(each, share) for name, each in curves.items()})
        self.activity, self.share, self.ranges = activity, share, ranges
        self.notices, self._scan = scan.notices, scan

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Draw the share at the values that were tried first; and save that, given a `path`."""
        return self._scan.plot(path, output=self.activity, share=self.share)

    def _sections(self) -> list[Any]:
        rows = [[k, show_intervals(self[k]), str(self.ranges.get(k, ""))] for k in self]
        where = f"Where {self.activity} takes {100 * self.share:g}% of life or more"
        return [
            sweep_header(self._scan)["title"],
            WordTable(["Parameter", where, "Searched"], rows),
        ]


def thresholds(
    model: Model,
    ranges: Any = None,
    *,
    activity: str | None = None,
    share: float | str = PLAY_THRESHOLD,
    count: int | str = 41,
    choice: ChoiceRule | None = None,
    temperature: float | None = None,
    progress: bool = True,
) -> Thresholds:
    """For each parameter alone, the intervals (low, high) where an activity takes `share` or more.

    Both ends of an interval pass. Each is within a thousandth of the range from a value that fails,
    or next to one if the numbers are whole, unless it is an end of the range.

    Args:
        model: The model.
        ranges: As for `sensitivity`.
        activity: An action, or `"no_payoff"`; the model's focus, if not given.
        share: The lifetime share to reach.
        count: How many values to try before bisecting. An interval or a gap that lies between two
            of them is missed.

    The other arguments are those of `sweep`.
    """
    model = validate_model(model)
    ranges, activity = read_ranges(model, ranges, with_sizes=False), activity or model.focus
    if activity is None:
        raise InputError(f"{type(model).__name__} has no focus, so name the activity to follow.")
    share = read_argument("share", share, Declaration("a share of the lifetime", 0, 1))
    count = read_count("count", count, 2)
    require_memory_for_sweep(count * len(ranges), len(ranges), width=1)

    options: dict[str, Any] = dict(choice=choice, temperature=temperature, progress=progress)

    def scan(values: Mapping[str, Any]) -> Sweep:
        try:
            result = sweep(model, values, design=ONE_AT_A_TIME, outputs=activity, **options)
        except InvalidPoint as error:
            remedy = remedy_for_range(values, error.fault, "Narrow the range.")
            raise InputError(f"{error.fault} {remedy}") from None
        if list(sweep_header(result)["outputs"].values()) != [[SHARE, activity]]:
            raise InputError(f"{activity} is not an activity. Name an action, or no_payoff.")
        return result

    def measure(values: Mapping[str, Any]) -> Curves:
        return curves_by_parameter(scan(values), activity)

    first = scan({name: span.spaced(count) for name, span in ranges.items()})
    with without_edge_warnings():  # the first sweep, which spans the ranges, has given them
        curves = bisect_crossings(curves_by_parameter(first, activity), ranges, share, measure)
    return Thresholds(curves, activity, share, ranges, first)


def curves_by_parameter(result: xr.Dataset, output: str) -> Curves:
    """One output of a one-at-a-time sweep."""
    varied = result[VARIED].values
    curves = {}
    for name in dict.fromkeys(varied):
        rows = varied == name
        values, shares = (result[column].values[rows].tolist() for column in (name, output))
        curves[name] = dict(zip(values, shares, strict=True))
    return curves


def bisect_crossings(
    curves: Curves,
    ranges: Mapping[str, Range],
    share: float,
    measure: Callable[[Mapping[str, list[float]]], Curves],
) -> Curves:
    """The curves with more values, until every crossing in `ranges` is located."""
    while True:
        wanted = {name: _midpoints(curves[name], span, share) for name, span in ranges.items()}
        wanted = {name: values for name, values in wanted.items() if values}
        if not wanted:
            return curves
        curves = curves | {name: curves[name] | more for name, more in measure(wanted).items()}


def passing_intervals(curve: Mapping[float, float], share: float) -> Intervals:
    runs = itertools.groupby(sorted(curve), lambda value: curve[value] >= share)
    passing = [list(values) for passes, values in runs if passes]
    return [(values[0], values[-1]) for values in passing]


def show_intervals(intervals: Intervals, digits: int = 4) -> str:
    """As in "2 to 3, and 7". Whole numbers are not rounded."""

    def show(end: float) -> str:
        rounded = float(f"{end:.{digits}g}") if end % 1 else end
        return f"{rounded:.12g}"

    texts = [" to ".join(dict.fromkeys(map(show, interval))) for interval in intervals]
    return ", and ".join(texts) or "nowhere"


def _midpoints(curve: Mapping[float, float], span: Range, share: float) -> list[float]:
    """A new value between each pair of neighbours that still brackets a crossing too widely."""

    def length(low: float, high: float) -> float:
        return np.log(high) - np.log(low) if span.scale == "log" else high - low

    resolution = 1 if span.scale == "whole" else _PRECISION * length(span.low, span.high)
    midpoints = []
    for low, high in itertools.pairwise(sorted(curve)):
        if (curve[low] >= share) != (curve[high] >= share) and length(low, high) > resolution:
            middle = float(Range(low, high, span.scale).at(0.5))
            if low < middle < high:
                midpoints.append(middle)
    return midpoints
