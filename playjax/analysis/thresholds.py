"""The stretches of a parameter's range over which an activity passes a given share."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from playjax.analysis.run import validate_model
from playjax.analysis.sweeps.design import ONE_AT_A_TIME, VARIED
from playjax.analysis.sweeps.outputs import SHARE
from playjax.analysis.sweeps.ranges import Range, read_ranges
from playjax.analysis.sweeps.results import require_room
from playjax.analysis.sweeps.storage import header_of
from playjax.analysis.sweeps.sweep import sweep
from playjax.dp import Model
from playjax.dp.choice import ChoiceRule
from playjax.dp.parameters import Declaration, read_argument
from playjax.errors import InputError, InvalidPoint

USUAL_SHARE = 0.05  # the paper's bar for play
PRECISION = 1e-3  # of a range's length on its own scale

Curves = dict[str, dict[float, float]]  # by parameter, the share at each value tried
Pieces = list[tuple[float, float]]


def thresholds(
    model: Model,
    ranges: Any = None,
    *,
    activity: str | None = None,
    share: float = USUAL_SHARE,
    count: int = 41,
    choice: ChoiceRule | None = None,
    temperature: float | None = None,
    progress: bool = True,
) -> dict[str, Pieces]:
    """For each parameter alone, the stretches (low, high) where an activity takes `share` or more.

    Both ends of a stretch pass. Each is within a thousandth of the range from a value that fails,
    or next to one if the numbers are whole, unless it is an end of the range.

    Args:
        model: The model.
        ranges: As for `sensitivity`.
        activity: An action, or `"no_payoff"`; the model's focus, if not given.
        share: The lifetime share to reach.
        count: How many values to try before bisecting. A stretch or a gap that lies between two
            of them is missed.

    The other arguments are those of `sweep`.
    """
    model = validate_model(model)
    spans, activity = read_ranges(model, ranges, with_sizes=False), activity or model.focus
    if activity is None:
        raise InputError(f"{type(model).__name__} has no focus, so name the activity to follow.")
    share = read_argument("share", share, Declaration("a share of the lifetime", 0, 1))
    count = read_argument("count", count, Declaration("the values to try", 2, is_size=True))
    require_room(count * len(spans), len(spans), width=1)

    def measure(values: Mapping[str, Any]) -> Curves:
        options: dict[str, Any] = dict(choice=choice, temperature=temperature, progress=progress)
        try:
            result = sweep(model, values, design=ONE_AT_A_TIME, outputs=activity, **options)
        except InvalidPoint as error:
            raise InputError(f"{error.fault} Narrow the range.") from None
        if list(header_of(result)["outputs"].values()) != [[SHARE, activity]]:
            raise InputError(f"{activity} is not an activity. Name an action, or no_payoff.")
        return curves_of(result, activity)

    curves = measure({name: span.spaced(count) for name, span in spans.items()})
    return {k: pieces(curve, share) for k, curve in bisected(curves, spans, share, measure).items()}


def curves_of(result: Any, output: str) -> Curves:
    """One output of a one-at-a-time sweep."""
    varied = result[VARIED].values
    own = {name: varied == name for name in dict.fromkeys(varied)}
    return {
        name: dict(zip(result[name].values[at].tolist(), result[output].values[at], strict=True))
        for name, at in own.items()
    }


def bisected(
    curves: Curves,
    spans: Mapping[str, Range],
    share: float,
    measure: Callable[[Mapping[str, list[float]]], Curves],
) -> Curves:
    """The curves with more values, until every crossing in `spans` is pinned down."""
    while True:
        wanted = {name: _midpoints(curves[name], span, share) for name, span in spans.items()}
        wanted = {name: values for name, values in wanted.items() if values}
        if not wanted:
            return curves
        curves = curves | {name: curves[name] | more for name, more in measure(wanted).items()}


def pieces(curve: Mapping[float, float], share: float) -> Pieces:
    runs = itertools.groupby(sorted(curve), lambda value: curve[value] >= share)
    passing = [list(values) for passes, values in runs if passes]
    return [(values[0], values[-1]) for values in passing]


def show_pieces(stretches: Pieces, digits: int = 4) -> str:
    ends = [
        dict.fromkeys(f"{float(f'{end:.{digits}g}') if end % 1 else end:.12g}" for end in piece)
        for piece in stretches
    ]
    return ", and ".join(" to ".join(piece) for piece in ends) or "nowhere"


def _midpoints(curve: Mapping[float, float], span: Range, share: float) -> list[float]:
    warp = np.log if span.scale == "log" else np.asarray
    finest = 1 if span.scale == "whole" else PRECISION * (warp(span.high) - warp(span.low))
    middles = [
        (low, float(Range(low, high, span.scale).at(0.5)), high)
        for low, high in itertools.pairwise(sorted(curve))
        if (curve[low] >= share) != (curve[high] >= share) and warp(high) - warp(low) > finest
    ]
    return [middle for low, middle, high in middles if low < middle < high]
