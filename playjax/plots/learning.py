"""Learning curves: score beside harm, over a strip that shows the schedule."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from playjax.plots import frame, style

MODE_COLOURS = {
    "normal": "#D55E00",
    "simulation": "#CC79A7",
    "play": "#0072B2",
    "replay": "#F0E442",
}
_WITHOUT_ROLLOUTS = "#009E73"
_SIZE = (7.2, 3.2)
_SCORE_LEVELS = {"planner": 1.0, "best trivial baseline": 0.0}


@dataclasses.dataclass(frozen=True)
class LearningCurves:
    """What is drawn of a training run.

    Attributes:
        table: A row for each test of each seed.
        baselines: The returns to mark, if the world has no score.
        phases: The modes and the steps of each phase of the schedule.
    """

    title: str
    table: pd.DataFrame
    has_score: bool
    baselines: dict[str, float]
    phases: list[tuple[list[str], int]]


def plot_learning_curves(curves: LearningCurves, paths: Sequence[Path]) -> Figure:
    """Save the figure to each path, or with none make one that can be shown."""
    with style.context():
        figure = (frame.offscreen_figure if paths else frame.new_figure)(figsize=_SIZE)
        (performance, harm), strips = figure.subplots(2, 2, sharex=True, height_ratios=[12, 1])
        figure.suptitle(frame.wrap_title(curves.title))
        _draw_performance(performance, curves)
        _draw_curve(harm, curves.table, "real_harm", "black")
        harm.set_title("Real harm taken so far")
        harm.yaxis.set_major_formatter("{x:,.6g}")
        for strip in strips:
            _draw_schedule(strip, curves.phases)
        used = {mode for modes, _ in curves.phases for mode in modes}
        handles = [
            Line2D([], [], color="black", label="learner"),
            Line2D([], [], color=_WITHOUT_ROLLOUTS, label="without rollouts"),
            *(Patch(color=MODE_COLOURS[mode], label=mode) for mode in MODE_COLOURS if mode in used),
        ]
        figure.legend(handles=handles, loc="outside lower center", ncols=len(handles))
    frame.save_each(figure, paths)
    return figure


def _draw_performance(ax: Axes, curves: LearningCurves) -> None:
    measure = "score" if curves.has_score else "return"
    _draw_curve(ax, curves.table, f"{measure}_without_rollouts", _WITHOUT_ROLLOUTS)
    _draw_curve(ax, curves.table, measure, "black")
    placing: dict[str, Any] = dict(xycoords=("axes fraction", "data"), textcoords="offset points")
    for name, level in (_SCORE_LEVELS if curves.has_score else curves.baselines).items():
        ax.axhline(level, color=style.NO_PAYOFF_LINE, lw=0.6, ls=(0, (4, 3)))
        ax.annotate(name, (0.99, level), (0, 2), ha="right", fontsize=7, **placing)
    if curves.has_score:
        ax.set_ylim(max(ax.get_ylim()[0], -1), max(ax.get_ylim()[1], 1.12))
    ax.set_title(f"{measure.capitalize()} on unseen layouts")


def _draw_curve(ax: Axes, table: pd.DataFrame, column: str, colour: str) -> None:
    by_seed = table.pivot(index="steps", columns="seed", values=column)
    low, high = by_seed.min(axis=1), by_seed.max(axis=1)
    ax.fill_between(by_seed.index, low, high, color=colour, alpha=0.2, lw=0)
    ax.plot(by_seed.median(axis=1), color=colour, lw=1.2)


def _draw_schedule(ax: Axes, phases: list[tuple[list[str], int]]) -> None:
    """Modes that take turns share a phase's height."""
    start = 0
    for modes, steps in phases:
        bottoms = np.arange(len(modes)) / len(modes)
        colours = [MODE_COLOURS[mode] for mode in modes]
        ax.bar(start, 1 / len(modes), steps, bottoms, align="edge", color=colours, lw=0)
        start += steps
    ax.set(xlim=(0, start), ylim=(0, 1), yticks=[], xlabel="Steps")
    ax.locator_params(axis="x", nbins=4, integer=True)
    ax.xaxis.set_major_formatter("{x:,.0f}")
