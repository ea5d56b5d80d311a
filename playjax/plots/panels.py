"""Single panels of a run. `draw_` fills an Axes; `plot_` adds its key, and an Axes if need be."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, to_rgb
from matplotlib.image import AxesImage

from playjax.analysis.labels import axes_of
from playjax.analysis.life import Life
from playjax.analysis.policy_map import PolicyMap, policy_map
from playjax.dp.description import NO_PAYOFF
from playjax.errors import unknown_name
from playjax.plots import frame, style

# As in the paper: a shade for each factor of ten, from one in a million to one in ten.
_DENSITY_EXPONENTS = np.arange(-6, 0)
_SHARE = "Share of the starting cohort"


def plot_policy(
    life: Life,
    horizontal: str,
    vertical: str | None,
    at: Mapping[str, float] | None,
    ax: Axes | None,
) -> Axes:
    shown = policy_map(life, horizontal, vertical, at)
    with frame.styled(ax) as ax:
        draw_policy(life, ax, shown)
        _add_legend(life, ax, shown.kinds)
    return ax


def plot_budget(life: Life, conditional: bool, ax: Axes | None) -> Axes:
    with frame.styled(ax) as ax:
        draw_budget(life, ax, conditional)
        _add_legend(life, ax, [] if conditional else [()])
    return ax


def plot_density(life: Life, axis: str | None, ax: Axes | None) -> Axes:
    axis = next(iter(life.distributions)) if axis is None else axis
    if axis not in life.distributions:
        raise unknown_name("axis", axis, life.distributions)
    with frame.styled(ax) as ax:
        add_colour_bar(ax, draw_density(life, ax, axis))
    return ax


def draw_policy(life: Life, ax: Axes, shown: PolicyMap) -> None:
    colours = [to_rgb(style.colour_and_label(kind, life.actions)[0]) for kind in shown.kinds]
    _draw_cells(life, ax, shown.points, np.array(colours)[shown.cells.T])
    ax.set_title(f"Best action at {shown.where}" if shown.where else "Best action")


def draw_budget(life: Life, ax: Axes, conditional: bool = False) -> None:
    """Stack the cohort's shares. The model's focus lies lowest, where the scale reads it."""
    budget = life.conditional_budget.fillna(0) if conditional else life.budget
    edges, floor = np.arange(life.model.T + 1), np.zeros(life.model.T)
    for name in sorted(map(str, budget), key=lambda name: name != life.model.focus):
        colour, _ = style.colour_and_label(() if name == NO_PAYOFF else (name,), life.actions)
        top = floor + budget[name].values
        ax.stairs(top, edges, baseline=floor, fill=True, color=colour, lw=0)
        floor = top
    label = "Share of those with a choice" if conditional else _SHARE
    ax.set(ylim=(0, 1), ylabel=label, title="Activity budget")
    frame.label_axes(life.model, ax, "t", None)


def draw_density(life: Life, ax: Axes, axis: str) -> AxesImage:
    """Map the cohort's share at each point of an axis, on a log scale. White is nobody."""
    share = life.distributions[axis]
    # A distribution is a snapshot, so it is centred on its age.
    points = {"t": share["t"].values - 0.5, axis: share[axis].values}
    image = _draw_cells(life, ax, points, np.ma.masked_less_equal(share.values.T, 0))
    norm = BoundaryNorm(10.0**_DENSITY_EXPONENTS, style.DENSITY_COLOURS.N, extend="both")
    image.set(cmap=style.DENSITY_COLOURS, norm=norm)
    ax.set_title(f"{share[axis].attrs['long_name']} of the cohort")
    return image


def add_colour_bar(ax: Axes, image: AxesImage) -> None:
    bar = ax.figure.colorbar(image, ax=ax, label=_SHARE)
    labels = [frame.power_of_ten(int(power)) for power in _DENSITY_EXPONENTS]
    bar.set_ticks(list(10.0**_DENSITY_EXPONENTS), labels=labels)


def _draw_cells(
    life: Life, ax: Axes, points: Mapping[str, np.ndarray], cells: np.ndarray
) -> AxesImage:
    def ends(name: str) -> tuple[float, float]:
        if name == "t":  # a decision holds from its age to the next
            return points[name][0], points[name][-1] + 1
        half = axes_of(life.model)[name].spacing / 2
        return points[name][0] - half, points[name][-1] + half

    horizontal, vertical = points
    extent = (*ends(horizontal), *ends(vertical))
    image = ax.imshow(cells, extent=extent, origin="lower", aspect="auto", interpolation="none")
    frame.label_axes(life.model, ax, horizontal, vertical)
    return image


def _add_legend(life: Life, ax: Axes, kinds: list[tuple[str, ...]]) -> None:
    entries = frame.legend_entries(life.actions, kinds)
    ax.legend(handles=entries, loc="center left", bbox_to_anchor=(1.06, 0.5), handlelength=1.2)
