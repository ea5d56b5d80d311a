"""A run's figures: the panels of the paper's Figures 1 to 4, alone or together, and lives."""

import math
import string
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Float, Real
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import BoundaryNorm, to_rgb
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from playjax.dp import Model
from playjax.dp.choice import ChoiceRule
from playjax.dp.description import ALIVE, NO_PAYOFF, axes_of, landmarks_of
from playjax.plots import frame, style
from playjax.plots.policy_map import ActionSet, PolicyMap, slice_policy

_WIDTH = 7.2  # inches: a journal's full page
_ROW_HEIGHT = 2.6
_MAX_LEGEND_ROWS = 11

# As in the paper: a shade for each factor of ten, from one in a million to one in ten.
_DENSITY_EXPONENTS = np.arange(-6, 0)
_SHARE_LABEL = "Share of the starting cohort"


@runtime_checkable
class LifeData(Protocol):
    """What the figure reads from a `Life`."""

    model: Model
    choice: ChoiceRule
    budget: xr.Dataset
    distributions: dict[str, xr.DataArray]
    notices: tuple[str, ...]

    @property
    def best_actions(self) -> xr.Dataset: ...


def life_figure(
    life: LifeData, new_figure: Callable[..., Figure] = frame.offscreen_figure
) -> Figure:
    """Policy maps over age and the first axis, then the budget, then a density for each axis."""
    model, axes = life.model, axes_of(life.model)
    policies = [slice_policy(model, life.best_actions)]
    _, *later_axes = axes.items()
    middle = {name: float(axis.coordinates()[axis.points // 2]) for name, axis in later_axes}
    if middle:
        policies.append(slice_policy(model, life.best_actions, at=middle))
    density_rows, density_columns = math.ceil(len(axes) / 2), min(len(axes), 2)
    with style.context():
        figure = new_figure(figsize=(_WIDTH, _ROW_HEIGHT * (2 + density_rows)))
        figure.suptitle(frame.wrap_title(f"{model.title()}: {life.choice}"))
        rows = figure.subfigures(3, height_ratios=[1, 0.9, density_rows], squeeze=False)
        upper, centre, lower = rows[:, 0]
        maps = upper.subplots(1, len(policies), squeeze=False)[0]
        for ax, policy in zip(maps, policies, strict=True):
            _draw_policy(model, policy, ax)

        budget = centre.subplots()
        _draw_budget(model, life.budget, budget)
        action_sets = [best for policy in policies for best in policy.action_sets]
        entries = _legend_entries(policies[0].actions, [(), *action_sets])
        columns = math.ceil(len(entries) / _MAX_LEGEND_ROWS)
        centre.legend(handles=entries, loc="outside right center", handlelength=1.2, ncols=columns)

        densities = [
            lower.add_subplot(density_rows, density_columns, n + 1) for n in range(len(axes))
        ]
        for ax, name in zip(densities, axes, strict=True):
            image = _draw_density(model, life.distributions[name], ax)
        _add_colour_bar(densities[density_columns - 1], image)

        for letter, ax in zip(string.ascii_lowercase, [*maps, budget, *densities], strict=False):
            ax.set_title(f"({letter}) {ax.get_title('left')}")
        frame.add_notices(figure, life.notices)
    return figure


def trajectories_figure(model: Model, table: pd.DataFrame) -> Figure:
    """The rows of `Lives.table` as paths along each axis, coloured by the action taken."""
    names, actions = list(axes_of(model)), list(table["action"].cat.categories)
    acting = np.flatnonzero(table["action"].notna())
    colours = [style.colour_and_label((name,), actions)[0] for name in table["action"].iloc[acting]]
    lost = table[table["status"] != ALIVE]
    title = f"{model.title()}: sampled lives (n = {table['life'].nunique()})"
    with style.context():
        figure = frame.new_figure(figsize=(_WIDTH, 0.5 + 2.4 * len(names)))
        figure.suptitle(frame.wrap_title(title))
        for ax, name in zip(figure.subplots(len(names), squeeze=False)[:, 0], names, strict=True):
            points = table[["t", name]].to_numpy(float)
            steps = list(np.stack([points[acting], points[acting + 1]], axis=1))
            ax.add_collection(LineCollection(steps, colors=colours, linewidths=1, capstyle="round"))
            ax.plot(lost["t"], lost[name], "kx", ms=4, clip_on=False, in_layout=False)
            ax.set_facecolor(style.BEHIND_LINES)
            _label_axis(model, "t", ax, "x")
            _label_axis(model, name, ax, "y")
        cross = Line2D([], [], color="black", marker="x", ms=4, ls="", label="lost")
        entries = [*_legend_entries(actions, []), cross]
        figure.legend(handles=entries, loc="outside right center", handlelength=1.2)
    return figure


def plot_policy(model: Model, policy: PolicyMap, ax: Axes | None) -> Axes:
    with frame.styled_axes(ax) as ax:
        _draw_policy(model, policy, ax)
        _add_legend(ax, _legend_entries(policy.actions, policy.action_sets))
    return ax


def plot_budget(model: Model, budget: xr.Dataset, ax: Axes | None) -> Axes:
    actions = [str(name) for name in budget if name != NO_PAYOFF]
    with frame.styled_axes(ax) as ax:
        _draw_budget(model, budget, ax)
        _add_legend(ax, _legend_entries(actions, [()] if NO_PAYOFF in budget else []))
    return ax


def plot_density(model: Model, share: xr.DataArray, ax: Axes | None) -> Axes:
    with frame.styled_axes(ax) as ax:
        _add_colour_bar(ax, _draw_density(model, share, ax))
    return ax


def _draw_policy(model: Model, policy: PolicyMap, ax: Axes) -> None:
    colours = [to_rgb(style.colour_and_label(s, policy.actions)[0]) for s in policy.action_sets]
    _draw_cells(model, policy.points, np.array(colours)[policy.cells.T], ax)
    ax.set_title(policy.title)


def _draw_budget(model: Model, budget: xr.Dataset, ax: Axes) -> None:
    """Stack the shares by age. The model's focus lies lowest, where the scale reads it.

    A budget without `no_payoff` is conditional on having a choice.
    """
    actions = [str(name) for name in budget if name != NO_PAYOFF]
    edges, bottom = np.arange(model.T + 1), np.zeros(model.T)
    for name in sorted(map(str, budget), key=lambda name: name != model.focus):
        colour, _ = style.colour_and_label(() if name == NO_PAYOFF else (name,), actions)
        top = bottom + budget[name].fillna(0).values
        ax.stairs(top, edges, baseline=bottom, fill=True, color=colour, lw=0)
        bottom = top
    label = _SHARE_LABEL if NO_PAYOFF in budget else "Share of those with a choice"
    ax.set(ylim=(0, 1), ylabel=label, title="Activity budget")
    _label_axis(model, "t", ax, "x")


def _draw_density(model: Model, share: xr.DataArray, ax: Axes) -> AxesImage:
    """Map the cohort's share at each age and point of an axis, on a log scale. White is zero."""
    axis = str(share.dims[1])
    # A distribution is a snapshot, so it is centred on its age.
    points = {"t": share["t"].values - 0.5, axis: share[axis].values}
    image = _draw_cells(model, points, np.ma.masked_less_equal(share.values.T, 0), ax)
    norm = BoundaryNorm(10.0**_DENSITY_EXPONENTS, style.DENSITY_COLOURS.N, extend="both")
    image.set(cmap=style.DENSITY_COLOURS, norm=norm)
    ax.set_title(f"{share[axis].attrs['long_name']} of the cohort")
    return image


def _add_colour_bar(ax: Axes, image: AxesImage) -> None:
    bar = ax.figure.colorbar(image, ax=ax, label=_SHARE_LABEL)
    labels = [frame.power_of_ten(int(power)) for power in _DENSITY_EXPONENTS]
    bar.set_ticks(list(10.0**_DENSITY_EXPONENTS), labels=labels)


def _label_axis(model: Model, name: str, ax: Axes, side: str) -> None:
    """Label and bound side "x" or "y". Landmarks go outside the frame, where they hide nothing."""
    low, high, label, is_whole = 0.0, float(model.T), model.time_label, True
    if name != "t":
        axis = axes_of(model)[name]
        low, high = axis.low - axis.spacing / 2, axis.high + axis.spacing / 2
        is_symbol, is_whole = axis.label and len(name) <= 2, axis.is_whole
        label = f"{axis.label}, {name}" if is_symbol else axis.label or name
    ax.set(**{f"{side}lim": (low, high), f"{side}label": label})
    ax.locator_params(axis=side, integer=is_whole, nbins=6, steps=[1, 2, 5, 10])  # type: ignore[arg-type]

    marks = {text: at for text, at in landmarks_of(model, name).items() if low < at < high}
    if marks:
        edge = ax.secondary_xaxis("top") if side == "x" else ax.secondary_yaxis("right")
        rotated: dict[str, Any] = {} if side == "x" else {"rotation": 90, "va": "center"}
        edge.set_ticks(list(marks.values()), list(marks), fontsize=7, **rotated)
        edge.tick_params(pad=1)
    if name == "t":
        draw_line = ax.axvline if side == "x" else ax.axhline
        for at in marks.values():
            draw_line(at, color="black", lw=0.6, ls=(0, (4, 3)))


def _legend_entries(actions: Sequence[str], action_sets: Iterable[ActionSet]) -> list[Patch]:
    """Every action, then no payoff and the ties if they are among `action_sets`."""
    others = sorted({s for s in action_sets if len(s) != 1}, key=lambda s: (len(s), s))
    entries = [style.colour_and_label(s, actions) for s in [*zip(actions), *others]]
    return [
        Patch(facecolor=colour, edgecolor="#555555", lw=0.4, label=label)
        for colour, label in dict.fromkeys(entries)
    ]


def _draw_cells(
    model: Model,
    points: Mapping[str, Real[np.ndarray, "_"]],
    cells: Float[np.ndarray, "vertical horizontal *rgb"],
    ax: Axes,
) -> AxesImage:
    def ends(name: str) -> tuple[float, float]:
        first, last = points[name][[0, -1]].tolist()
        if name == "t":  # a decision holds from its age to the next
            return first, last + 1
        half = axes_of(model)[name].spacing / 2
        return first - half, last + half

    horizontal, vertical = points
    extent = (*ends(horizontal), *ends(vertical))
    image = ax.imshow(cells, extent=extent, origin="lower", aspect="auto", interpolation="none")
    _label_axis(model, horizontal, ax, "x")
    _label_axis(model, vertical, ax, "y")
    return image


def _add_legend(ax: Axes, entries: list[Patch]) -> None:
    ax.legend(handles=entries, loc="center left", bbox_to_anchor=(1.06, 0.5), handlelength=1.2)
