"""What all figures share: creating them, titles, legends, log scales and saving."""

import contextlib
import io
import itertools
import math
import os
import string
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import NullFormatter
from matplotlib.transforms import offset_copy

from playjax.errors import InputError
from playjax.io.files import staged_file
from playjax.plots import style

PAGE_WIDTH = 7.2  # inches: a journal's full page


def new_figure(**options: Any) -> Figure:
    """A figure made through pyplot, so that it shows in a window or a notebook."""
    import matplotlib.pyplot as plt

    return plt.figure(layout="constrained", **options)


def offscreen_figure(**options: Any) -> Figure:
    """A figure only for saving, which pyplot does not show or keep."""
    return Figure(layout="constrained", **options)


@contextlib.contextmanager
def styled_axes(ax: Axes | None, height: float = 3.2) -> Iterator[Axes]:
    """The Axes to draw on: a new one, or the user's own, which keeps the user's style."""
    with style.context(style.TEXT_AS_TEXT if ax else style.SETTINGS):
        yield ax or new_figure(figsize=(5.2, height), dpi=150).subplots()


@contextlib.contextmanager
def figure_for(path: object, dpi: int, size: tuple[float, float]) -> Iterator[Figure]:
    """A figure to draw on, which is then saved to `path`, or without one can be shown."""
    file = figure_path(path)
    with style.context():
        yield (figure := (offscreen_figure if file else new_figure)(figsize=size))
    save(figure, file, dpi)


def one_panel_figure(
    draw: Callable[..., Any],
    title: str,
    height: float,
    notices: Sequence[str],
    make: Callable[..., Figure] = offscreen_figure,
) -> Figure:
    """What `draw(ax=)` draws, under a title and over the notices."""
    with style.context():
        figure = make(figsize=(5.2, height + 0.25 * len(notices)))
        figure.suptitle(wrap_title(title, 65))
        draw(ax=figure.subplots())
        add_notices(figure, notices)
    return figure


def stacked_figure(
    make: Callable[..., Figure], title: str, heights: Sequence[float]
) -> tuple[Figure, Iterator[SubFigure]]:
    """A figure as wide as a page, and its parts from the top, with these heights in inches."""
    figure = make(figsize=(PAGE_WIDTH, 0.1 + sum(heights)))
    figure.suptitle(wrap_title(title))
    return figure, iter(figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0])


def letters() -> Iterator[str]:
    """For panels: a … z, aa … zz, and so on."""
    return (letter * n for n in itertools.count(1) for letter in string.ascii_lowercase)


def legend_below(ax: Axes, handles: Sequence[Any], columns: int = 4) -> None:
    """A legend in rows, just under the horizontal axis's label."""
    below = offset_copy(ax.transAxes, ax.get_figure(root=True), y=-30, units="points")
    labels = [handle.get_label() for handle in handles]
    ax.legend(
        handles,
        labels,
        ncols=columns,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
    )


def use_log_scale(ax: Axes, side: str) -> None:
    """Matplotlib's own labels for a log scale are mathematical markup, which is turned off."""
    ax.set(**{f"{side}scale": "log"})
    axis = getattr(ax, f"{side}axis")
    axis.set_major_formatter(lambda value, _: power_of_ten(round(math.log10(value))))
    axis.set_minor_formatter(NullFormatter())


def power_of_ten(exponent: int) -> str:
    return "10" + str(exponent).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))


def wrap_title(title: str, width: int = 90) -> str:
    """Lines that fit a page's width, never broken inside `name = value`."""
    space = "\N{NO-BREAK SPACE}"
    return textwrap.fill(title.replace(" = ", f"{space}={space}"), width).replace(space, " ")


def add_notices(figure: Figure, notices: Sequence[str]) -> None:
    if notices:
        lines = [textwrap.fill(notice, int(18.75 * figure.get_figwidth())) for notice in notices]
        figure.supxlabel("\n".join(lines), fontsize=7, style="italic")


def figure_path(given: object) -> Path | None:
    """The file to save a figure in, checked before the work of drawing it."""
    if given is None:
        return None
    if not isinstance(given, str | os.PathLike):
        raise InputError(
            "This takes a file's path. To draw on an Axes, pass ax= to a plot of one panel, such "
            "as plot_policy, plot_budget or plot_sweep."
        )
    path = Path(given).expanduser()
    if path.suffix.lower().lstrip(".") not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"Cannot save a figure as {path}. End its name in .png, .svg or .pdf.")
    return path


def save_each(figure: Figure, paths: Iterable[Path]) -> None:
    for path in paths:
        save(figure, path)
        figure.set_layout_engine("none")  # laying it out is slow, and once is enough


def save_axes(ax: Axes, path: Path | None) -> Axes:
    """Save the whole figure that these Axes are in."""
    save(ax.get_figure(root=True), path)  # type: ignore[arg-type]
    return ax


def save(figure: Figure, path: Path | None, dpi: int | None = None) -> Figure:
    if path is not None:
        with style.context(), staged_file(path) as scratch:
            # In memory first, since the PDF writer hides a full disk behind an error of its own.
            figure.savefig(drawn := io.BytesIO(), format=path.suffix[1:].lower(), dpi=dpi)
            scratch.write_bytes(drawn.getvalue())
    return figure
