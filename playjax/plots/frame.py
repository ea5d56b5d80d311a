"""What all figures share: axis labels, landmarks, legends and saving."""

import contextlib
import math
import os
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import NullFormatter
from matplotlib.transforms import offset_copy

from playjax.analysis.labels import axes_of
from playjax.dp import Model
from playjax.dp.description import landmarks_of
from playjax.errors import InputError
from playjax.io.files import PathLike, staged_file
from playjax.plots import style


def new_figure(**options: Any) -> Figure:
    """A figure made through pyplot, so that it shows in a window or a notebook."""
    import matplotlib.pyplot as plt

    return plt.figure(layout="constrained", **options)


def unseen_figure(**options: Any) -> Figure:
    """A figure only for saving, which touches no screen."""
    return Figure(layout="constrained", **options)


@contextlib.contextmanager
def styled(ax: Axes | None, height: float = 3.2) -> Iterator[Axes]:
    """The Axes to draw on: a new one, or the user's own, which keeps the user's style."""
    with style.applied(style.TEXT_AS_TEXT if ax else style.SETTINGS):
        yield ax or new_figure(figsize=(5.2, height), dpi=150).subplots()


def one_panel(
    draw: Callable[..., Any], title: str, height: float, notices: Sequence[str]
) -> Figure:
    """A figure for saving: what `draw(ax=)` draws, under a title and over the notices."""
    with style.applied():
        figure = unseen_figure(figsize=(5.2, height + 0.25 * len(notices)))
        figure.suptitle(wrapped(title, 65))
        draw(ax=figure.subplots())
        add_notices(figure, notices)
    return figure


def legend_below(ax: Axes, handles: Sequence[Any]) -> None:
    """A key in rows of up to four, just under the horizontal axis's label."""
    below = offset_copy(ax.transAxes, ax.get_figure(root=True), y=-30, units="points")
    place: dict[str, Any] = dict(loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=below)
    ax.legend(handles, [handle.get_label() for handle in handles], ncols=4, **place)


def use_log_scale(ax: Axes, side: str) -> None:
    """Matplotlib's own labels for a log scale are mathematical markup, which is turned off."""
    ax.set(**{f"{side}scale": "log"})
    axis = getattr(ax, f"{side}axis")
    axis.set_major_formatter(lambda value, _: power_of_ten(round(math.log10(value))))
    axis.set_minor_formatter(NullFormatter())


def power_of_ten(exponent: int) -> str:
    return "10" + str(exponent).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))


def label_axes(model: Model, ax: Axes, horizontal: str, vertical: str | None) -> None:
    """Name and bound each side, and mark landmarks outside the frame, where they hide nothing."""
    axes = axes_of(model)
    sides = [
        ("x", horizontal, "top", {}),
        ("y", vertical, "right", {"rotation": 90, "va": "center"}),
    ]
    for side, name, opposite, turn in sides:
        if name is None:
            continue
        limits, label = (0.0, float(model.T)), model.time_label
        if name != "t":
            axis = axes[name]
            limits = (axis.low - axis.spacing / 2, axis.high + axis.spacing / 2)
            is_symbol = axis.label and len(name) <= 2
            label = f"{axis.label}, {name}" if is_symbol else axis.label or name
        ax.set(**{f"{side}lim": limits, f"{side}label": label})
        whole = name == "t" or axes[name].is_whole
        ax.locator_params(axis=side, integer=whole, nbins=6, steps=[1, 2, 5, 10])  # type: ignore[arg-type]
        landmarks = landmarks_of(model, name)
        marks = {text: at for text, at in landmarks.items() if limits[0] < at < limits[1]}
        if marks:
            edge = getattr(ax, f"secondary_{side}axis")(opposite)
            edge.set_ticks(list(marks.values()), list(marks), fontsize=7, **turn)
            edge.tick_params(pad=1)
        for at in marks.values() if name == "t" else ():
            (ax.axvline if side == "x" else ax.axhline)(at, color="black", lw=0.6, ls=(0, (4, 3)))


def legend_entries(actions: Sequence[str], kinds: Iterable[tuple[str, ...]]) -> list[Patch]:
    """Every action, then no payoff and the ties if they appear among `kinds`."""
    others = sorted({kind for kind in kinds if len(kind) != 1}, key=lambda kind: (len(kind), kind))
    entries = [style.colour_and_label(kind, actions) for kind in [*zip(actions), *others]]
    return [
        Patch(facecolor=colour, edgecolor="#555555", lw=0.4, label=label)
        for colour, label in dict.fromkeys(entries)
    ]


def wrapped(title: str, width: int = 90) -> str:
    """Lines that fit a page's width, never broken inside `name = value`."""
    glue = "\N{NO-BREAK SPACE}"
    return textwrap.fill(title.replace(" = ", f"{glue}={glue}"), width).replace(glue, " ")


def add_notices(figure: Figure, notices: Sequence[str]) -> None:
    if notices:
        lines = [textwrap.fill(notice, int(18.75 * figure.get_figwidth())) for notice in notices]
        figure.supxlabel("\n".join(lines), fontsize=7, style="italic")


def figure_path(given: PathLike | None) -> Path | None:
    if given is None:
        return None
    if not isinstance(given, str | os.PathLike):
        raise InputError(
            "This takes a file's path. To draw on an Axes, pass ax= to plot_policy, plot_budget, "
            "plot_density or plot_sweep."
        )
    path = Path(given).expanduser()
    if path.suffix.lower().lstrip(".") not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"Cannot save a figure as {path}. End its name in .png, .svg or .pdf.")
    return path


def save_each(figure: Figure, paths: Iterable[Path]) -> None:
    for path in paths:
        save(figure, path)
        figure.set_layout_engine("none")  # laying it out is slow, and once is enough


def save(figure: Figure, path: Path | None, dpi: int | None = None) -> Figure:
    if path is not None:
        with style.applied(), staged_file(path) as scratch:
            figure.savefig(scratch, dpi=dpi)
    return figure
