"""A run's figure: the panels of the paper's Figures 1 to 4, and levels and means if it has any."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, runtime_checkable

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure, SubFigure

from playjax.dp import Model
from playjax.dp.description import NO_PAYOFF, axes_of
from playjax.plots import frame, key, map_panels, style
from playjax.plots.drawn_sides import Painted, draw_cells, label_side
from playjax.plots.policy_map import MANY_ACTIONS, Level, choose_planes, slice_policy
from playjax.plots.sides import age_side, axis_side, sides_of

_BUDGET_HEIGHT, _DENSITY_HEIGHT, _MEAN_HEIGHT = 2.5, 2.6, 1.8  # inches
_MEAN_COLUMNS = 3
_MAX_LEGEND_ROWS = 11

# As in the paper: a shade for each factor of ten, from one in a million to one in ten.
_DENSITY_EXPONENTS = np.arange(-6, 0)
_SHARE_LABEL = "Share of the starting cohort"


@runtime_checkable
class LifeData(Protocol):
    """What the figure reads from a `Life`."""

    model: Model
    value: float
    conditional_budget: xr.Dataset
    budget: xr.Dataset
    means: xr.Dataset
    distributions: dict[str, xr.DataArray]
    notices: tuple[str, ...]

    @property
    def title(self) -> str: ...

    @property
    def best_actions(self) -> xr.Dataset: ...

    @property
    def _drawn_levels(self) -> dict[str, Level]: ...


def life_figure(
    life: LifeData, new_figure: Callable[..., Figure] = frame.offscreen_figure
) -> Figure:
    """Maps of the best action, the budget, maps of each level, means by age, and densities."""
    model, levels, actions = life.model, life._drawn_levels, list(map(str, life.best_actions))
    planes = choose_planes(sides_of(model, life.best_actions))
    has_choice = len(actions) > 1 or not levels
    policies = [slice_policy(life.best_actions, plane) for plane in planes if has_choice]
    categories = [name for name, level in levels.items() if level.axis.categories]
    means = list(life.means.drop_vars(categories).values())  # a mean index says nothing
    heights = [
        *[map_panels.panels_height(planes)] * has_choice,
        _BUDGET_HEIGHT,
        *[map_panels.panels_height(planes)] * len(levels),
        *[_MEAN_HEIGHT * math.ceil(len(means) / _MEAN_COLUMNS)] * bool(means),
        _DENSITY_HEIGHT * math.ceil(len(life.distributions) / 2),
    ]
    with style.context():
        title, letters = life.title, frame.letters()
        figure, parts = frame.stacked_figure(new_figure, title, heights)
        if policies:
            maps = map_panels.new_panels(next(parts), planes, map_panels.BEST_ACTION, letters)
            for ax, policy in zip(maps, policies, strict=True):
                map_panels.draw_policy(model, policy, ax)
            map_panels.share_labels(maps, planes)

        budget = (part := next(parts)).subplots()
        draw_budget(model, life.budget, actions, budget)
        add_letters([budget], letters)
        action_sets = [best for policy in policies for best in policy.action_sets]
        entries = key.entries(actions, [(), *action_sets], endings_of(life.budget, actions))
        columns = math.ceil(len(entries) / _MAX_LEGEND_ROWS)
        part.legend(handles=entries, loc="outside right center", handlelength=1.2, ncols=columns)
        if len(actions) > MANY_ACTIONS:
            key.action_bar([budget], actions)

        for level in levels.values():
            subject = map_panels.level_title(level)
            maps = map_panels.new_panels(next(parts), planes, subject, letters)
            map_panels.draw_level(model, level, planes, maps)
            map_panels.share_labels(maps, planes)
        if means:
            panels = _grid(next(parts), len(means), _MEAN_COLUMNS)
            for ax, mean in zip(panels, means, strict=True):
                _draw_mean(model, mean, ax)
            add_letters(panels, letters)
        panels = _grid(next(parts), len(life.distributions), 2)
        _draw_distributions(model, list(life.distributions.values()), panels)
        add_letters(panels, letters)
        frame.add_notices(figure, life.notices)
    return figure


def plot_budget(model: Model, budget: xr.Dataset, actions: Sequence[str], ax: Axes | None) -> Axes:
    with frame.styled_axes(ax) as ax:
        draw_budget(model, budget, actions, ax)
        entries = key.entries(actions, [()] * (NO_PAYOFF in budget), endings_of(budget, actions))
        key.legend_beside(ax, entries, actions)
    return ax


def plot_mean(model: Model, mean: xr.DataArray, ax: Axes | None) -> Axes:
    with frame.styled_axes(ax) as ax:
        _draw_mean(model, mean, ax)
    return ax


def plot_density(model: Model, share: xr.DataArray, ax: Axes | None) -> Axes:
    with frame.styled_axes(ax) as ax:
        _draw_distributions(model, [share], [ax])
    return ax


def _grid(part: SubFigure, count: int, most_columns: int) -> list[Axes]:
    rows = math.ceil(count / most_columns)
    return [part.add_subplot(rows, math.ceil(count / rows), n + 1) for n in range(count)]


def add_letters(axes: Sequence[Axes], letters: Iterator[str]) -> None:
    for ax in axes:
        ax.set_title(f"({next(letters)}) {ax.get_title('left')}")


def endings_of(budget: xr.Dataset, actions: Sequence[str]) -> list[str]:
    return [str(name) for name in budget if name not in (*actions, NO_PAYOFF)]


def draw_budget(model: Model, budget: xr.Dataset, actions: Sequence[str], ax: Axes) -> None:
    """Stack the shares by age. The model's focus lies lowest, where the scale reads it.

    A budget without `no_payoff` is conditional on having a choice.
    """
    age, endings, bottom = age_side(model), endings_of(budget, actions), np.zeros(model.T)
    for name in sorted(map(str, budget), key=lambda name: name != model.focus):
        top = bottom + budget[name].fillna(0).values
        if name in endings:
            look = style.ending(endings.index(name))
        else:
            best = () if name == NO_PAYOFF else (name,)
            look = {"facecolor": style.colour_and_label(best, actions)[0]}
        ax.stairs(top, age.edges, baseline=bottom, fill=True, lw=0, **look)
        if len(actions) > MANY_ACTIONS and name in actions:
            ages = key.sampled_cells(age.edges, (0, model.T))[:, None]
            heights = (np.arange(key.RASTER) + 0.5) / key.RASTER
            inside = (bottom[ages] < heights) & (heights < top[ages])
            key.name_region(ax, inside, name, look["facecolor"])
        bottom = top
    label = _SHARE_LABEL if NO_PAYOFF in budget else "Share of those with a choice"
    ax.set(ylim=(0, 1), ylabel=label, title="Activity budget")
    label_side(model, age, ax, "x")


def _draw_mean(model: Model, mean: xr.DataArray, ax: Axes) -> None:
    """It has a gap at ages when nobody takes an action that has the quantity."""
    age = age_side(model)
    steps = np.repeat(age.edges, 2)[1:-1], np.repeat(mean.values, 2)
    ax.plot(*steps, color=style.SERIES[0], lw=1.2)
    ax.set(ylabel=mean.name, title=f"Mean of {mean.name}")
    ax.ticklabel_format(axis="y", useOffset=False)
    label_side(model, age, ax, "x")


def _draw_distributions(model: Model, shares: list[xr.DataArray], axes: list[Axes]) -> None:
    """A few categories are stacked. Any other axis is a map on a log scale, where white is zero."""
    maps: dict[Axes, Painted] = {}
    for ax, share in zip(axes, shares, strict=True):
        name = str(share.dims[1])
        side = axis_side(name, axes_of(model)[name])
        ages = np.arange(model.T + 2) - 0.5  # a distribution is a snapshot, centred on its age
        if side.is_listed and len(side.points) <= len(style.CATEGORIES):
            tops = np.cumsum(np.pad(share.values.T, ((1, 0), (0, 0))), axis=0)
            looks = [key.patch(side.text(n), facecolor=style.CATEGORIES[n]) for n in side.living]
            for n in side.living:
                colour = style.CATEGORIES[n]
                ax.stairs(tops[n + 1], ages, baseline=tops[n], fill=True, color=colour, lw=0)
            ax.set(ylim=(0, 1), ylabel=_SHARE_LABEL)
            key.legend_beside(ax, looks[::-1])
        else:
            colours = style.DENSITY_COLOURS
            norm = BoundaryNorm(10.0**_DENSITY_EXPONENTS, colours.N, extend="both")
            cells = np.ma.masked_less_equal(share.values.T, 0)
            maps[ax] = draw_cells(ax, ages, side.edges, cells, cmap=colours, norm=norm)
            label_side(model, side, ax, "y")
        label_side(model, age_side(model), ax, "x")
        ax.set_title(f"{share[name].attrs['long_name']} of the cohort")
    if maps:
        ax = list(maps)[:2][-1]
        bar = ax.figure.colorbar(maps[ax], ax=ax, label=_SHARE_LABEL)
        labels = [frame.power_of_ten(int(power)) for power in _DENSITY_EXPONENTS]
        bar.set_ticks(list(10.0**_DENSITY_EXPONENTS), labels=labels)
