"""The figure of a run: for the play model, the five panels of the paper's Figures 1 to 4."""

import math
import string
from collections.abc import Callable, Iterable
from pathlib import Path

from matplotlib.figure import Figure

from playjax.analysis.labels import axes_of
from playjax.analysis.life import Life
from playjax.analysis.policy_map import policy_map
from playjax.io.files import PathLike
from playjax.plots import frame, panels, style

_WIDTH = 7.2  # inches: a journal's full page
_ROW_HEIGHT = 2.6


def plot_life(life: Life, path: PathLike | None = None) -> Figure:
    path = frame.figure_path(path)
    return frame.save(_draw(life, frame.new_figure), path)


def save_life_figure(life: Life, paths: Iterable[Path]) -> None:
    """Write the figure to each path, without touching a screen."""
    frame.save_each(_draw(life, frame.unseen_figure), paths)


def _draw(life: Life, new_figure: Callable[..., Figure]) -> Figure:
    """Policy maps over age and the first axis, then the budget, then a density for each axis."""
    axes = axes_of(life.model)
    middle = {name: axis.coordinates()[axis.points // 2] for name, axis in list(axes.items())[1:]}
    shown = [policy_map(life), *([policy_map(life, at=middle)] if middle else [])]
    density_rows = math.ceil(len(axes) / 2)
    with style.applied():
        figure = new_figure(figsize=(_WIDTH, _ROW_HEIGHT * (2 + density_rows)))
        figure.suptitle(frame.wrapped(f"{life.model.title()}: {life.choice}"))
        rows = figure.subfigures(3, height_ratios=[1, 0.9, density_rows], squeeze=False)
        upper, centre, lower = rows[:, 0]
        maps = upper.subplots(1, len(shown), squeeze=False)[0]
        for ax, each in zip(maps, shown, strict=True):
            panels.draw_policy(life, ax, each)

        budget = centre.subplots()
        panels.draw_budget(life, budget)
        entries = frame.legend_entries(life.actions, [(), *(k for m in shown for k in m.kinds)])
        columns = math.ceil(len(entries) / 11)
        centre.legend(handles=entries, loc="outside right center", handlelength=1.2, ncols=columns)

        densities = [
            lower.add_subplot(density_rows, min(len(axes), 2), n + 1) for n in range(len(axes))
        ]
        for ax, name in zip(densities, axes, strict=True):
            image = panels.draw_density(life, ax, name)
        panels.add_colour_bar(densities[:2][-1], image)

        for letter, ax in zip(string.ascii_lowercase, [*maps, budget, *densities], strict=False):
            ax.set_title(f"({letter}) {ax.get_title('left')}")
        frame.add_notices(figure, life.notices)
    return figure
