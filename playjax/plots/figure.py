"""The figure of a run: for the play model, the five panels of the paper's Figures 1 to 4."""

import string
import textwrap
from collections.abc import Callable, Iterable
from pathlib import Path

import matplotlib
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Patch

from playjax.analysis.life import Life
from playjax.errors import InputError
from playjax.files import PathLike, staged_file
from playjax.plots import panels, style

_SIZE_IN_INCHES = (7.2, 7.8)  # a journal's full page width
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def plot_life(life: Life, path: PathLike | None = None) -> Figure:
    """The figure, made through pyplot so that it shows in a window or a notebook."""
    import matplotlib.pyplot as plt

    if path is not None:
        _check_suffix(Path(path))
    figure = _draw(life, plt.figure)
    if path is not None:
        _save(figure, Path(path).expanduser())
    return figure


def save_life_figure(life: Life, paths: Iterable[Path]) -> None:
    """Write the figure to each path, without touching a screen."""
    figure = _draw(life, Figure)
    for path in paths:
        _save(figure, path)
        figure.set_layout_engine("none")  # laying it out is slow, and once is enough


def _draw(life: Life, new_figure: Callable[..., Figure]) -> Figure:
    """Policy maps, then the budget, then a density for each axis."""
    axes = list(life.distributions)
    with matplotlib.rc_context(style.SETTINGS):
        figure = new_figure(figsize=_SIZE_IN_INCHES, layout="constrained")
        figure.suptitle(textwrap.fill(f"{life.model.title()}: {life.choice}", 105))
        rows = figure.subfigures(3, height_ratios=[1, 0.9, 1], squeeze=False)
        upper, middle, lower = rows[:, 0]
        levels = [0, 0.5] if len(axes) > 1 else [0]
        maps = upper.subplots(1, len(levels), squeeze=False)[0]
        kinds = [panels.draw_policy(life, ax, at) for ax, at in zip(maps, levels, strict=True)]

        budget = middle.subplots()
        panels.draw_budget(life, budget)
        _add_legend(middle, life, set().union(*kinds))

        densities = lower.subplots(1, len(axes), squeeze=False)[0]
        for ax, name in zip(densities, axes, strict=True):
            image = panels.draw_density(life, ax, name)
        bar = lower.colorbar(image, ax=densities[-1], label="Share of the starting cohort")
        labels = [f"10{str(power).translate(_SUPERSCRIPTS)}" for power in panels.DENSITY_EXPONENTS]
        bar.set_ticks(10.0**panels.DENSITY_EXPONENTS, labels=labels)

        for letter, ax in zip(string.ascii_lowercase, [*maps, budget, *densities], strict=False):
            ax.set_title(f"({letter}) {ax.get_title('left')}")
        if life.notices:
            notices = "\n".join(textwrap.fill(notice, 150) for notice in life.notices)
            figure.supxlabel(notices, fontsize=7, style="italic")
    return figure


def _save(figure: Figure, path: Path) -> None:
    with matplotlib.rc_context(style.SETTINGS), staged_file(path) as scratch:
        figure.savefig(scratch)


def _add_legend(panel: SubFigure, life: Life, kinds: set[tuple[str, ...]]) -> None:
    """For the maps and the budget: every action, no payoff, and the ties that appear."""
    actions = life.actions
    ties = sorted((kind for kind in kinds if len(kind) > 1), key=lambda kind: (len(kind), kind))
    entries = [style.colour_and_label(k, actions) for k in [*((a,) for a in actions), (), *ties]]
    handles = [
        Patch(facecolor=colour, edgecolor="#555555", lw=0.4, label=label)
        for colour, label in dict.fromkeys(entries)
    ]
    panel.legend(handles=handles, loc="outside right center", handlelength=1.2)


def _check_suffix(path: Path) -> None:
    if path.suffix.lower().lstrip(".") not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"Cannot save a figure as {path}. End its name in .png, .svg or .pdf.")
