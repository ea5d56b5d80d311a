"""Single panels, each drawn from a run onto one Axes."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, to_rgb
from matplotlib.image import AxesImage

from playjax.analysis.life import Life
from playjax.analysis.policy_map import policy_map
from playjax.dp.plan import NO_PAYOFF
from playjax.plots.style import DENSITY_COLOURS, colour_and_label

# As in the paper: a shade for each factor of ten, from one in a million to one in ten.
DENSITY_EXPONENTS = np.arange(-6, 0)


def draw_policy(life: Life, ax: Axes, level: float) -> set[tuple[str, ...]]:
    """Map the best actions, and return the sets of them that appear, for a legend."""
    shown = policy_map(life, level)
    colours = [to_rgb(colour_and_label(kind, life.actions)[0]) for kind in shown.kinds]
    _draw_cells(life, ax, shown.axis, shown.points, np.array(colours)[shown.cells.T])
    ax.set_title(f"Best action at {shown.where}" if shown.where else "Best action")
    return set(shown.kinds)


def draw_budget(life: Life, ax: Axes) -> None:
    """Stack the cohort's shares. The model's focus lies lowest, where the scale reads it."""
    edges, floor = np.arange(life.model.T + 1), np.zeros(life.model.T)
    for name in sorted(life.lifetime, key=lambda name: name != life.model.focus):
        colour, _ = colour_and_label(() if name == NO_PAYOFF else (name,), life.actions)
        top = floor + life.budget[name].values
        ax.stairs(top, edges, baseline=floor, fill=True, color=colour, lw=0)
        floor = top
    ax.set(ylim=(0, 1), ylabel="Share of the starting cohort", title="Activity budget")
    _finish(life, ax, None)


def draw_density(life: Life, ax: Axes, axis: str) -> AxesImage:
    """Map the cohort's share at each point of an axis, on a log scale. White is nobody."""
    share = life.distributions[axis]
    norm = BoundaryNorm(10.0**DENSITY_EXPONENTS, DENSITY_COLOURS.N, extend="both")
    cells = np.ma.masked_less_equal(share.values.T, 0)
    image = _draw_cells(life, ax, axis, share[axis].values, cells)
    image.set(cmap=DENSITY_COLOURS, norm=norm)
    ax.set_title(f"{share[axis].attrs['long_name']} of the cohort")
    return image


def _draw_cells(
    life: Life, ax: Axes, name: str, points: np.ndarray, cells: np.ndarray
) -> AxesImage:
    axis = life.model.axes()[name]
    half = axis.spacing / 2
    # A decision holds from its age to the next; a distribution is a snapshot at its age.
    first = 0 if cells.shape[1] == life.model.T else -0.5
    extent = (first, first + cells.shape[1], points[0] - half, points[-1] + half)
    image = ax.imshow(cells, extent=extent, origin="lower", aspect="auto", interpolation="none")
    ax.set(ylim=(axis.low - half, axis.high + half))
    ax.set_ylabel(f"{axis.label}, {name}" if axis.label else name)
    _finish(life, ax, name)
    return image


def _finish(life: Life, ax: Axes, vertical_axis: str | None) -> None:
    """Label age, and mark the model's landmarks outside the frame, where they hide nothing."""
    ax.set(xlim=(0, life.model.T), xlabel="Age, t")
    ax.locator_params(axis="x", integer=True, nbins=5)
    landmarks = life.model.landmarks()
    for add_axis, name, limits in (
        (partial(ax.secondary_xaxis, "top"), "t", ax.get_xlim()),
        (partial(ax.secondary_yaxis, "right"), vertical_axis or "", ax.get_ylim()),
    ):
        marks = {k: at for k, at in landmarks.get(name, {}).items() if limits[0] <= at <= limits[1]}
        if marks:
            edge = add_axis()
            turned: dict[str, Any] = {} if name == "t" else {"rotation": 90, "va": "center"}
            edge.set_ticks(list(marks.values()), list(marks), fontsize=7, **turned)
            edge.tick_params(pad=1)
        if name == "t":
            for age in marks.values():
                ax.axvline(age, color="black", lw=0.6, ls=(0, (4, 3)))
