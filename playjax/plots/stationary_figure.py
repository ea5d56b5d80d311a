"""The figure of a stationary policy."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from playjax.dp import Model
from playjax.plots import frame, key, map_panels, style
from playjax.plots.drawn_sides import label_side
from playjax.plots.policy_map import (
    MANY_ACTIONS,
    Level,
    choose_planes,
    choose_slices,
    describe_slice,
    main_side,
    slice_policy,
)
from playjax.plots.sides import FEW, sides_of

_LINES_HEIGHT, _STRIP_HEIGHT = 2.4, 1.6  # inches


def stationary_figure(
    model: Model,
    title: str,
    best_actions: xr.Dataset,
    levels: Mapping[str, Level],
    values: xr.DataArray,
    budget: xr.Dataset | None,
    notices: Sequence[str],
    new_figure: Callable[..., Figure],
) -> Figure:
    """Maps of the best action and of each level, the values along an axis, and the budget."""
    planes, actions = choose_planes(sides_of(model, best_actions)), list(map(str, best_actions))
    has_choice = len(actions) > 1 or not levels
    is_strip = len(planes[0].vertical.points) == 1 and planes[0].vertical.name == "t"
    as_lines = [name for name, level in levels.items() if is_strip and not level.axis.categories]
    is_low = is_strip and len(actions) <= FEW  # or the key needs the height
    height = _STRIP_HEIGHT if is_low else map_panels.panels_height(planes)
    heights = [_LINES_HEIGHT if name in as_lines else height for name in levels]
    has_cycle = budget is not None and budget.sizes["t"] > 1
    heights += [_LINES_HEIGHT] * (1 + has_cycle)
    with style.context():
        letters, maps = frame.letters(), []
        figure, parts = frame.stacked_figure(new_figure, title, [*[height] * has_choice, *heights])
        if has_choice:
            policies = [slice_policy(best_actions, plane) for plane in planes]
            maps = map_panels.new_panels(
                part := next(parts), planes, map_panels.BEST_ACTION, letters
            )
            for ax, policy in zip(maps, policies, strict=True):
                map_panels.draw_policy(model, policy, ax)
            map_panels.share_labels(maps, planes)
            if entries := key.entries(actions, [s for p in policies for s in p.action_sets]):
                part.legend(handles=entries, loc="outside right center", handlelength=1.2)
            if len(actions) > MANY_ACTIONS:
                key.action_bar(maps, actions)
        for name, level in levels.items():
            subject = map_panels.level_title(level)
            if name in as_lines:
                ax = next(parts).subplots()
                _draw_lines(model, level.field.isel(t=0), ax)
                ax.set(title=f"({next(letters)}) {subject}", ylabel=level.label)
            else:
                panels = map_panels.new_panels(next(parts), planes, subject, letters)
                map_panels.draw_level(model, level, planes, panels)
                map_panels.share_labels(panels, planes)
                maps += panels
        for ax in maps if is_strip else ():
            ax.set(yticks=[], ylabel="")
        _draw_lines(model, values, ax := next(parts).subplots())
        ax.set(title=f"({next(letters)}) Value", ylabel="Value")
        if has_cycle and budget is not None:
            _draw_cycle(model, budget, ax := next(parts).subplots())
            ax.set_title(f"({next(letters)}) Budget of the stable population")
        frame.add_notices(figure, notices)
    return figure


def _draw_cycle(model: Model, budget: xr.Dataset, ax: Axes) -> None:
    actions, bottom = list(map(str, budget)), np.zeros(budget.sizes["t"])
    edges = np.append(budget["t"], budget["t"][-1] + 1)
    for name in actions:
        colour, top = style.colour_and_label((name,), actions)[0], bottom + budget[name].values
        ax.stairs(top, edges, baseline=bottom, fill=True, lw=0, facecolor=colour)
        bottom = top
    ax.set(xlim=edges[[0, -1]], ylim=(0, 1), xlabel=model.time_label, ylabel="Share")
    key.legend_beside(ax, key.entries(actions), actions)


def _draw_lines(model: Model, field: xr.DataArray, ax: Axes) -> None:
    sides = list(sides_of(model, field).values())
    main = main_side(sides)
    slices = choose_slices([side for side in sides if side is not main], len(style.GROUPS))
    look: dict = {"ms": 4, "ls": ""} if main.is_listed else {"ms": 2, "lw": 1.2}
    for at, colour in zip(slices, style.GROUPS, strict=False):
        line = field.isel({side.name: index for side, index in at.items()}).values[main.living]
        label = ", ".join(describe_slice(at))
        ax.plot(main.positions[main.living], line, marker="o", color=colour, label=label, **look)
    if len(sides) > 1:
        key.legend_beside(ax, ax.get_lines())
    label_side(model, main, ax, "x")
