"""Whole figures of a run: the panels of the paper's Figures 1 to 4, and sampled lives."""

import math
import string
from collections.abc import Callable
from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from playjax.dp import Model
from playjax.dp.choice import ChoiceRule
from playjax.dp.description import ALIVE, axes_of
from playjax.plots import frame, panels, style
from playjax.plots.policy_map import slice_policy

_WIDTH = 7.2  # inches: a journal's full page
_ROW_HEIGHT = 2.6
_MAX_LEGEND_ROWS = 11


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
            panels.draw_policy(model, policy, ax)

        budget = centre.subplots()
        panels.draw_budget(model, life.budget, budget)
        action_sets = [best for policy in policies for best in policy.action_sets]
        entries = panels.legend_entries(policies[0].actions, [(), *action_sets])
        columns = math.ceil(len(entries) / _MAX_LEGEND_ROWS)
        centre.legend(handles=entries, loc="outside right center", handlelength=1.2, ncols=columns)

        densities = [
            lower.add_subplot(density_rows, density_columns, n + 1) for n in range(len(axes))
        ]
        for ax, name in zip(densities, axes, strict=True):
            image = panels.draw_density(model, life.distributions[name], ax)
        panels.add_colour_bar(densities[density_columns - 1], image)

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
            panels.label_axis(model, "t", ax, "x")
            panels.label_axis(model, name, ax, "y")
        cross = Line2D([], [], color="black", marker="x", ms=4, ls="", label="lost")
        entries = [*panels.legend_entries(actions, []), cross]
        figure.legend(handles=entries, loc="outside right center", handlelength=1.2)
    return figure
