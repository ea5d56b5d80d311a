"""Single panels, each drawn from a run onto one Axes."""

from typing import Any

import numpy as np
from matplotlib import colormaps, patheffects
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, to_rgb
from matplotlib.image import AxesImage

from playjax.analysis.life import Life
from playjax.analysis.policy_map import policy_map
from playjax.dp.plan import NO_PAYOFF
from playjax.plots.style import colour_and_label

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
    """Stack the shares of the cohort, each held for its period."""
    edges, floor = np.arange(life.model.T + 1) - 0.5, np.zeros(life.model.T)
    for name, share in life.budget.items():
        colour, _ = colour_and_label(() if name == NO_PAYOFF else (str(name),), life.actions)
        ax.stairs(floor + share.values, edges, baseline=floor, fill=True, color=colour, lw=0)
        floor = floor + share.values
    ax.set(ylim=(0, 1), ylabel="Share of the starting cohort", title="Activity budget")
    _finish(life, ax, None)


def draw_density(life: Life, ax: Axes, axis: str) -> AxesImage:
    """Map the cohort's share at each point of an axis, on a log scale. White is nobody."""
    share = life.distributions[axis]
    norm = BoundaryNorm(10.0**DENSITY_EXPONENTS, colormaps["viridis"].N, extend="both")
    cells = np.ma.masked_less_equal(share.values.T, 0)
    image = _draw_cells(life, ax, axis, share[axis].values, cells)
    image.set(cmap="viridis", norm=norm)
    ax.set_title(f"{share[axis].attrs['long_name']} of the cohort")
    return image


def _draw_cells(
    life: Life, ax: Axes, name: str, points: np.ndarray, cells: np.ndarray
) -> AxesImage:
    axis = life.model.axes()[name]
    half = axis.spacing / 2
    extent = (-0.5, cells.shape[1] - 0.5, points[0] - half, points[-1] + half)
    image = ax.imshow(cells, extent=extent, origin="lower", aspect="auto", interpolation="none")
    ax.set(ylim=(axis.low - half, axis.high + half))
    ax.set_ylabel(f"{axis.label}, {name}" if axis.label else name)
    _finish(life, ax, name)
    return image


def _finish(life: Life, ax: Axes, vertical_axis: str | None) -> None:
    """Label age, and mark the model's landmarks that fall within the panel."""
    ax.set(xlim=(-0.5, life.model.T + 0.5), xlabel="Age, t")
    ax.locator_params(axis="x", integer=True, nbins=5)
    outline = [patheffects.withStroke(linewidth=1.6, foreground="white")]
    line: dict[str, Any] = {"color": "black", "lw": 0.6, "ls": (0, (4, 3)), "path_effects": outline}
    box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": "none", "alpha": 0.85}
    text: dict[str, Any] = {"fontsize": 6.5, "textcoords": "offset points", "bbox": box}
    landmarks = life.model.landmarks()
    for label, age in landmarks.get("t", {}).items():
        if 0 <= age < life.model.T:
            ax.axvline(age, **line)
            side = 1 if age < 0.7 * life.model.T else -1
            align = "left" if side > 0 else "right"
            where = ax.get_xaxis_transform()
            ax.annotate(label, (age, 1), (3 * side, -3), where, ha=align, va="top", **text)
    for label, level in landmarks.get(vertical_axis or "", {}).items():
        if ax.get_ylim()[0] <= level <= ax.get_ylim()[1]:
            ax.plot(1, level, "k<", ms=4, transform=ax.get_yaxis_transform(), clip_on=False)
            where = ax.get_yaxis_transform()
            ax.annotate(label, (1, level), (4, 0), where, rotation=90, va="center", **text)
