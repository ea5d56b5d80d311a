"""The learner's figures: its learning curves, and a picture and a film of it at play."""

import dataclasses
import itertools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from PIL import Image

from playjax.io.files import PathLike, staged_file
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

_STEPS_SHOWN = 4
_MILLISECONDS_PER_STEP = 450
_STAKE_COLOURS = {"z_goal": "#009E73", "z_harm": "#E08B57", "residue": "#333333"}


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


def plot_returns(returns: np.ndarray, baselines: dict[str, float], path: object) -> Figure:
    means = {"this policy": returns.mean()} | baselines
    with frame.figure_for(path, 200, (5.2, 3.2)) as figure:
        ax = figure.subplots()
        ax.hist(returns, 30, color=style.BEHIND_LINES)
        lines = [
            ax.axvline(mean, color=colour, lw=1.3, label=f"mean of {name}")
            for (name, mean), colour in zip(means.items(), itertools.cycle(style.GROUPS))
        ]
        ax.set(xlabel="Real return", ylabel="Unseen layouts")
        frame.legend_below(ax, lines, columns=3)
    return figure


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
        ax.set_ylim(max(ax.get_ylim()[0], -1), max(ax.get_ylim()[1], 1.2))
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


@dataclasses.dataclass(frozen=True)
class StepPicture:
    """What is drawn of one step.

    Attributes:
        is_play: Whether the learner takes it for play. `is_synthetic` is the truth.
        stakes: Rows for z_goal, z_harm and residue, with a column for each of `kinds`.
        draw_world: Draws the world on an Axes, and returns its legend's handles.
    """

    is_play: bool
    is_synthetic: bool
    commits: bool
    kinds: tuple[str, ...]
    stakes: np.ndarray
    draw_world: Callable[[Axes], list[Any]]


def episode_paths(path: PathLike | None) -> list[Path]:
    """The file that a user has named, if any, once its type is known to be supported."""
    is_film = isinstance(path, str | os.PathLike) and _is_film(Path(path))
    checked = Path(path).expanduser() if path and is_film else frame.figure_path(path)
    return [checked] if checked else []


def plot_episode(bouts: list[list[StepPicture]], paths: Sequence[Path]) -> Figure:
    """A row of steps from each of two bouts. A path that ends in .gif gets a film of all steps."""
    with style.context():
        figure = (frame.offscreen_figure if paths else frame.new_figure)(figsize=(8.4, 4.4))
        handles: list[Any] = []
        for steps, (*maps, bars) in zip(bouts, figure.subplots(2, _STEPS_SHOWN + 1), strict=True):
            times = np.linspace(0, 0.6 * (len(steps) - 1), _STEPS_SHOWN).round().astype(int)
            for ax, time in zip(maps, times.tolist(), strict=True):
                handles += _draw_step(ax, steps[time], time)
            handles += _draw_stakes(bars, steps[0], steps)
            bars.set_xlabel("at step 0")
        _add_legend(figure, handles, columns=5)
        for path in paths:
            if _is_film(path):
                _save_film(bouts, path)
            else:
                frame.save(figure, path)
    return figure


def _is_film(path: Path) -> bool:
    return path.suffix.lower() == ".gif"


def _save_film(bouts: list[list[StepPicture]], path: Path) -> None:
    figure = frame.offscreen_figure(figsize=(5.6, 3.8), dpi=100)
    canvas, images = FigureCanvasAgg(figure), list[Image.Image]()
    world, bars = figure.subplots(1, 2, width_ratios=[3, 2])
    for steps in bouts:
        for time, step in enumerate(steps):
            world.clear()
            bars.clear()
            handles = _draw_step(world, step, time) + _draw_stakes(bars, step, steps)
            if not images:
                _add_legend(figure, handles, columns=4)
            canvas.draw()
            figure.set_layout_engine("none")  # so that the film holds still
            images.append(Image.fromarray(np.array(canvas.buffer_rgba())).convert("RGB"))
    first, *rest = images
    with staged_file(path) as scratch:
        first.save(
            scratch, save_all=True, append_images=rest, duration=_MILLISECONDS_PER_STEP, loop=0
        )


def _draw_step(ax: Axes, step: StepPicture, time: int) -> list[Any]:
    mode, remarks = "play" if step.is_play else "normal", [f"step {time}"]
    if step.is_play != step.is_synthetic:
        remarks.append("mistaken")
    if not step.commits:
        remarks.append("holds back")
    ax.set_title(f"{mode.capitalize()}: {', '.join(remarks)}", color=MODE_COLOURS[mode])
    for spine in ax.spines.values():
        spine.set(color=MODE_COLOURS[mode], lw=1.5)
    return step.draw_world(ax)


def _draw_stakes(ax: Axes, step: StepPicture, bout: list[StepPicture]) -> list[Any]:
    rows, (z_goal, z_harm, residue) = np.arange(len(step.kinds)), step.stakes
    widths, lefts = (z_goal, -z_harm, -residue), (0 * z_goal, 0 * z_harm, -z_harm)
    for colour, width, left in zip(_STAKE_COLOURS.values(), widths, lefts, strict=True):
        ax.barh(rows, width, 0.6, left, color=colour)
    limit = 1.05 * max(np.abs(other.stakes).sum(0).max() for other in bout) or 1
    ax.axvline(0, color="black", lw=0.6)
    ax.set_yticks(rows, step.kinds)
    title = "Synthetic stakes" if step.is_play else "Real stakes"
    ax.set(xlim=(-limit, limit), ylim=(len(rows) - 0.5, -0.5), title=title)
    return [Patch(color=colour, label=name) for name, colour in _STAKE_COLOURS.items()]


def _add_legend(figure: Figure, handles: list[Any], columns: int) -> None:
    unique = list({handle.get_label(): handle for handle in handles}.values())
    figure.legend(handles=unique, loc="outside lower center", ncols=columns, fontsize=7)
