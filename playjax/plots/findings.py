"""An experiment's arms, with every seed, beside its learning curves or its declared curves."""

import itertools
import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from playjax.experiments.finding import Finding
from playjax.experiments.verdict import centre, is_trimmed
from playjax.io.files import PathLike
from playjax.plots import frame, style

_WIDTH, _LEAST_HEIGHT, _ROW_HEIGHT = 8.0, 3.4, 0.14
_DOTS_PER_INCH = 130
_LOWEST_SCORE = -1  # a newborn's is far lower, and would flatten the rest


def plot_finding(finding: Finding, path: PathLike | None) -> Figure:
    chosen, arms = frame.figure_path(path), finding._design["arms"]
    with style.context():
        size = _WIDTH, max(_LEAST_HEIGHT, 1 + _ROW_HEIGHT * len(arms))
        figure = (frame.offscreen_figure if chosen else frame.new_figure)(figsize=size)
        if finding._contrast is None:
            figure.suptitle(finding.name)
            scores = [name for name in finding.tests.columns if is_trimmed(name)]
            _draw_over_life(figure, finding, [(arm, name) for arm in arms for name in scores])
        else:
            figure.suptitle(f"{finding.name}: {finding.verdict or 'no verdict'}")
            left, right = figure.subfigures(1, 2, squeeze=False)[0]
            _draw_arms(left.subplots(), finding)
            if finding._curves:
                _draw_curves(right, finding)
            else:
                _draw_over_life(right, finding, [(a, finding._design["competence"]) for a in arms])
    return frame.save(figure, chosen, _DOTS_PER_INCH)


def _draw_arms(ax: Axes, finding: Finding) -> None:
    contrast, arms = finding._contrast, [*finding._design["arms"]]
    assert contrast
    colours = dict.fromkeys(contrast.rivals, style.SERIES[1]) | {contrast.favoured: style.SERIES[0]}
    for row, arm in enumerate(arms):
        values, colour = finding._by_seed(contrast.measure, arm)[0], colours.get(arm, "#555555")
        level = finding._level(contrast.measure, arm)
        ax.plot(values, row + np.linspace(-0.2, 0.2, len(values)), ".", ms=3, c=colour, alpha=0.4)
        ax.plot([level.low, level.high], [row, row], c=colour, lw=1.5)
        ax.plot(level.effect, row, "|", c=colour, ms=7, mew=1.5)
    ax.set_yticks(range(len(arms)), arms, fontsize=7)
    better = "lower" if contrast.lower_is_better else "higher"
    ax.set(ylim=(len(arms) - 0.5, -0.5), xlabel=f"{contrast.measure} ({better} is better)")
    ax.locator_params(axis="x", nbins=4)
    ax.set_title("Seeds and 95% intervals\nBlue is favoured, over red")


def _draw_over_life(
    figure: Figure | SubFigure, finding: Finding, lines: list[tuple[str, str]]
) -> None:
    """A line for each (arm, measure), at the tests that every seed took at the same step."""
    ax, tests = figure.subplots(), finding.tests
    arms, measures = ({*names} for names in zip(*lines, strict=True))
    for (arm, measure), look in zip(lines, _looks(), strict=False):
        lives = tests[tests["arm"] == arm]
        by_step = lives.pivot(index="steps", columns="seed", values=measure)
        by_step = by_step.dropna(axis=1, how="all").ffill().dropna()
        label = ", ".join([arm] * (len(arms) > 1) + [measure] * (len(measures) > 1))
        if by_step.size:
            ax.plot(by_step.index, centre(by_step.to_numpy(), True), label=label or arm, **look)
    # A dreadful start may run off the plot, but no line may end off it.
    ends = [float(np.asarray(line.get_ydata())[-1]) for line in ax.lines]
    floor = min([_LOWEST_SCORE, *(end - 0.2 for end in ends)])
    ax.axhline(0, color=style.NO_PAYOFF_LINE, lw=0.6, ls=(0, (4, 3)))
    ax.set_ylim(bottom=max(ax.get_ylim()[0], floor))
    ax.set(xlabel="Steps", ylabel=lines[0][1], title="0 is the best trivial baseline")
    ax.locator_params(axis="x", nbins=4)
    ax.xaxis.set_major_formatter("{x:,.0f}")
    _add_key(figure, ax)


def _draw_curves(figure: SubFigure, finding: Finding) -> None:
    curves = finding._curves
    assert curves
    columns = min(2, len(curves.panels))
    rows = math.ceil(len(curves.panels) / columns)
    axes = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    for ax, (title, lines) in zip(axes, curves.panels.items(), strict=False):
        for (name, arms), look in zip(lines.items(), _looks(), strict=False):
            ax.plot(*finding._points(arms), label=name, **look)
        if curves.against:
            level = finding._level(curves.y, curves.against).effect
            ax.axhline(level, color="black", lw=0.8, ls=(0, (4, 3)), label=curves.against)
        ax.set(title=title, xlabel=curves.x, ylabel=curves.y)
        ax.label_outer()
    _add_key(figure, axes[0])


def _looks() -> itertools.cycle:
    pairs = itertools.product("os^", style.GROUPS)
    return itertools.cycle(dict(marker=mark, color=colour, ms=3.5, lw=1) for mark, colour in pairs)


def _add_key(figure: Figure | SubFigure, ax: Axes) -> None:
    # Labels are passed by hand, since Matplotlib would drop any that begins with an underscore.
    lines = [line for line in ax.get_lines() if not str(line.get_label()).startswith("_child")]
    labels = [str(line.get_label()) for line in lines]
    figure.legend(lines, labels, loc="outside lower center", ncols=2, fontsize=7)
