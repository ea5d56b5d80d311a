"""An experiment's arms beside its curves, and the effects of many against their margins."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from playjax.io.files import PathLike
from playjax.plots import frame, style

_WIDTH, _MIN_HEIGHT, _ROW_HEIGHT = 8.0, 3.4, 0.14
_DOTS_PER_INCH, _LONGEST_NAME = 130, 20
_LOWEST_SCORE = -1  # an untrained learner's is far lower, and would flatten the rest


class ArmComparison(NamedTuple):
    """A measure in each arm: its value at every seed, and its average, low and high."""

    measure: str
    lower_is_better: bool
    favoured: str
    rivals: Sequence[str]
    seeds: dict[str, np.ndarray]
    intervals: dict[str, tuple[float, float, float]]


class LearningLines(NamedTuple):
    """By label, a score indexed by steps."""

    y_label: str
    lines: dict[str, pd.Series]


class CurvePanels(NamedTuple):
    """By title and label, the x and y of each line. `levels` are drawn across every panel."""

    x_label: str
    y_label: str
    panels: dict[str, dict[str, np.ndarray]]
    levels: dict[str, float]


class Effect(NamedTuple):
    """A deciding contrast. It `counts` if it has a verdict that stands."""

    name: str
    outcome: str
    estimate: float | None
    low: float | None
    high: float | None
    margin: float
    counts: bool
    non_inferiority: bool = False


def plot_effects(effects: Sequence[Effect], path: PathLike | None) -> Figure:
    """In units of each one's margin, on a scale that turns logarithmic for the largest."""
    with frame.figure_for(
        path, _DOTS_PER_INCH, (frame.PAGE_WIDTH, 1.2 + len(effects) / 4)
    ) as figure:
        ax = figure.subplots()
        ax.axvspan(-1, 1, color=style.NO_PAYOFF, lw=0)
        ax.axvline(0, color=style.NO_PAYOFF_LINE, lw=0.6)
        reach = 4.0
        for row, each in enumerate(effects):
            values = np.array([each.estimate, each.low, each.high], float) / (each.margin or np.nan)
            colour = style.SERIES[0] if each.counts else style.NO_PAYOFF_LINE
            ax.plot(values[1:], [row, row], c=colour, lw=1.5)
            ax.plot(values[0], row, "o", c=colour, mfc=colour if each.counts else "white", ms=5)
            reach = np.nanmax([reach, *1.3 * abs(values)])
        ticks = [0, 1, 2, *(n * 10**k for k in range(9) for n in (5, 20) if n * 10**k <= reach)]
        ax.set_xscale("symlog", linthresh=2)
        ax.set_xticks(ticks := sorted({*ticks, *(-x for x in ticks)}), [f"{x:,}" for x in ticks])
        ax.minorticks_off()
        ax.set_yticks(range(len(effects)), [_label_effect(each) for each in effects])
        ax.set(xlim=(-reach, reach), ylim=(len(effects) - 0.5, -0.5))
        ax.set_xlabel(
            "Effect ÷ its margin, on a log scale beyond 2. Above 0, the favoured arm leads"
        )
        figure.suptitle(
            "The band is the margin. A verdict comes from the whole interval, and a hollow point "
            "has none.\nA claim to do “no worse” is judged against the band's left edge, and any "
            "other against 0."
        )
    return figure


def _label_effect(effect: Effect) -> str:
    name = effect.name if len(effect.name) <= _LONGEST_NAME else f"{effect.name[:_LONGEST_NAME]}…"
    name += " (no worse)" * effect.non_inferiority
    return f"{name}: {effect.outcome}" + ("" if effect.margin else ", with no margin")


def plot_finding(
    title: str,
    arm_count: int,
    arms: ArmComparison | None,
    curves: LearningLines | CurvePanels,
    path: PathLike | None,
    notices: Sequence[str] = (),
) -> Figure:
    size = _WIDTH, max(_MIN_HEIGHT, 1 + _ROW_HEIGHT * arm_count) + 0.3 * len(notices)
    with frame.figure_for(path, _DOTS_PER_INCH, size) as figure:
        figure.suptitle(title)
        frame.add_notices(figure, notices)
        has_curves = isinstance(curves, CurvePanels) or max(map(len, curves.lines.values())) > 1
        left: Figure | SubFigure = figure
        right = left
        if arms and has_curves:
            left, right = figure.subfigures(1, 2, squeeze=False)[0]
        if arms:
            _draw_arms(left.subplots(), arms)
        if isinstance(curves, CurvePanels):
            _draw_curve_panels(right, curves)
        elif has_curves or not arms:
            _draw_learning_lines(right, curves)
    return figure


def _draw_arms(ax: Axes, arms: ArmComparison) -> None:
    colours = dict.fromkeys(arms.rivals, style.SERIES[1]) | {arms.favoured: style.SERIES[0]}
    for row, (arm, values) in enumerate(arms.seeds.items()):
        (average, low, high), colour = arms.intervals[arm], colours.get(arm, "#555555")
        ax.plot(values, row + np.linspace(-0.2, 0.2, len(values)), ".", ms=3, c=colour, alpha=0.4)
        ax.plot([low, high], [row, row], c=colour, lw=1.5)
        ax.plot(average, row, "|", c=colour, ms=7, mew=1.5)
    ax.set_yticks(range(len(arms.seeds)), [*arms.seeds], fontsize=7)
    better = "lower" if arms.lower_is_better else "higher"
    ax.set(ylim=(len(arms.seeds) - 0.5, -0.5), xlabel=f"{arms.measure} ({better} is better)")
    ax.locator_params(axis="x", nbins=4)
    ax.set_title("Seeds and 95% intervals\nBlue is favoured, over red")


def _draw_learning_lines(figure: Figure | SubFigure, scores: LearningLines) -> None:
    ax = figure.subplots()
    for (label, line), line_style in zip(scores.lines.items(), _line_styles(), strict=False):
        if len(line):
            ax.plot(line.index, line.to_numpy(), label=label, **line_style)
    # A dreadful start may run off the plot, but no line may end off it.
    ends = [line.iloc[-1] for line in scores.lines.values() if len(line)]
    floor = min([_LOWEST_SCORE, *(end - 0.2 for end in ends)])
    ax.axhline(0, color=style.NO_PAYOFF_LINE, lw=0.6, ls=(0, (4, 3)))
    ax.set_ylim(bottom=max(ax.get_ylim()[0], floor))
    ax.set(xlabel="Steps", ylabel=scores.y_label, title="0 is the best trivial baseline")
    ax.locator_params(axis="x", nbins=4)
    ax.xaxis.set_major_formatter("{x:,.0f}")
    _add_legend(figure, ax)


def _draw_curve_panels(figure: Figure | SubFigure, curves: CurvePanels) -> None:
    columns = min(2, len(curves.panels))
    rows = math.ceil(len(curves.panels) / columns)
    axes = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    for ax, (title, lines) in zip(axes, curves.panels.items(), strict=False):
        for (label, points), line_style in zip(lines.items(), _line_styles(), strict=False):
            ax.plot(*points, label=label, **line_style)
        for label, level in curves.levels.items():
            ax.axhline(level, color="black", lw=0.8, ls=(0, (4, 3)), label=label)
        ax.set(title=title, xlabel=curves.x_label, ylabel=curves.y_label)
        ax.label_outer()
    _add_legend(figure, axes[0])


def _line_styles() -> Iterator[dict[str, Any]]:
    pairs = itertools.product("os^", style.GROUPS)
    return itertools.cycle(dict(marker=mark, color=colour, ms=3.5, lw=1) for mark, colour in pairs)


def _add_legend(figure: Figure | SubFigure, ax: Axes) -> None:
    # Labels are passed by hand, since Matplotlib would drop any that begins with an underscore.
    lines = [line for line in ax.get_lines() if not str(line.get_label()).startswith("_child")]
    labels = [str(line.get_label()) for line in lines]
    figure.legend(lines, labels, loc="outside lower center", ncols=2, fontsize=7)
