"""Learning curves: score beside harm, over a strip that shows the schedule."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from playjax.io.files import PathLike
from playjax.learner.modes import Mode, Schedule
from playjax.learner.training_result import Training
from playjax.plots import frame, style

MODE_COLOURS = {
    Mode.NORMAL: "#D55E00",
    Mode.SIMULATION: "#CC79A7",
    Mode.PLAY: "#0072B2",
    Mode.REPLAY: "#F0E442",
}
_PLAIN = "#009E73"
_SIZE = (7.2, 3.2)


def plot_curves(result: Training, path: PathLike | None) -> Figure:
    chosen = frame.figure_path(path)
    return frame.save(curves_figure(result, is_shown=chosen is None), chosen)


def curves_figure(result: Training, is_shown: bool = False) -> Figure:
    with style.context():
        figure = (frame.new_figure if is_shown else frame.offscreen_figure)(figsize=_SIZE)
        (merit, harm), strips = figure.subplots(2, 2, sharex=True, height_ratios=[12, 1])
        count = len(result.learners)
        seeds = (
            f"seed {result.settings['seed']}"
            if count == 1
            else f"{count} seeds, with their median and range"
        )
        figure.suptitle(frame.wrap_title(f"{result.settings['world.name']}: {seeds}"))

        measure = "return" if np.isnan(result.score) else "score"
        _draw_curve(merit, result, f"{measure}_without_rollouts", _PLAIN)
        _draw_curve(merit, result, measure, "black")
        marks = (
            {"planner": 1.0, "best trivial baseline": 0.0}
            if measure == "score"
            else result.baselines
        )
        for name, level in marks.items():
            merit.axhline(level, color=style.NO_PAYOFF_LINE, lw=0.6, ls=(0, (4, 3)))
            merit.annotate(
                name,
                (0.99, level),
                (0, 2),
                ("axes fraction", "data"),
                "offset points",
                ha="right",
                fontsize=7,
            )
        if measure == "score":
            merit.set_ylim(max(merit.get_ylim()[0], -1), max(merit.get_ylim()[1], 1.12))
        merit.set_title(f"{measure.capitalize()} on unseen layouts")
        _draw_curve(harm, result, "real_harm", "black")
        harm.set_title("Real harm taken so far")
        harm.yaxis.set_major_formatter("{x:,.6g}")

        schedule = result._configuration.schedule
        for strip in strips:
            _draw_schedule(strip, schedule)
        used = {mode for phase in schedule.phases for mode in phase.modes}
        key: list = [
            Line2D([], [], color="black", label="learner"),
            Line2D([], [], color=_PLAIN, label="without rollouts"),
        ]
        key += [
            Patch(color=colour, label=str(mode))
            for mode, colour in MODE_COLOURS.items()
            if mode in used
        ]
        figure.legend(handles=key, loc="outside lower center", ncols=len(key))
    return figure


def _draw_curve(ax: Axes, result: Training, column: str, colour: str) -> None:
    by_seed = result.curve.pivot(index="steps", columns="seed", values=column)
    ax.fill_between(
        by_seed.index, by_seed.min(axis=1), by_seed.max(axis=1), color=colour, alpha=0.2, lw=0
    )
    ax.plot(by_seed.median(axis=1), color=colour, lw=1.2)


def _draw_schedule(ax: Axes, schedule: Schedule) -> None:
    """Modes that take turns share a phase's height."""
    start = 0
    for modes, rounds in schedule.phases:
        steps = rounds * schedule.steps_in_round
        bottoms, colours = (
            np.arange(len(modes)) / len(modes),
            [MODE_COLOURS[mode] for mode in modes],
        )
        ax.bar(start, 1 / len(modes), steps, bottoms, align="edge", color=colours, lw=0)
        start += steps
    ax.set(xlim=(0, start), ylim=(0, 1), yticks=[], xlabel="Steps")
    ax.locator_params(axis="x", nbins=4, integer=True)
    ax.xaxis.set_major_formatter("{x:,.0f}")
