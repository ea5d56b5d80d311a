"""Field data with the fitted curve, its band and its rivals; and the residuals."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from playjax.plots import frame, style

_MOST_POINTS_AS_VECTORS = 2000
_LONGEST_LABEL, _MOST_ANIMALS_NAMED = 24, 30
_RIVALS = {
    "constant": ("constant rate", "--"),
    "logistic": ("logistic line", ":"),
    "spline": ("smooth curve", "-."),
}
_FIT_HEIGHT, _RESIDUAL_HEIGHT = 3.2, 2.1  # inches


def plot_fit(
    rows: pd.DataFrame, curves: pd.DataFrame, activity: str, maturity: float, ax: Axes | None
) -> Axes:
    """`rows` and `curves` have the columns of `Fit.rows` and `Fit.curve`."""
    rows, curves = _of_activity(rows, activity), _of_activity(curves, activity)
    rivals = {key: look for key, look in _RIVALS.items() if key in curves}
    with frame.styled_axes(ax) as ax:
        key: list[Any] = [
            Line2D([], [], color="black", ls="", marker="o", ms=4, alpha=0.5, label="observed"),
            Line2D([], [], color="black", lw=1.3, label="fitted"),
            *[Patch(color="black", alpha=0.15, lw=0, label="95% of rows")] * ("low" in curves),
            *(Line2D([], [], color="black", lw=0.8, ls=ls, label=x) for x, ls in rivals.values()),
        ]
        key += draw_observed(rows, ax)
        for group, _, look in _by_group(rows):
            curve = curves if group is None else curves[curves["group"] == group]
            colour, ages = look["color"], curve["age"]
            if "low" in curve:
                ax.fill_between(ages, curve["low"], curve["high"], color=colour, alpha=0.15, lw=0)
            ax.plot(ages, curve["fitted"], color=colour, lw=1.3)
            for name, (_, dashes) in rivals.items():
                ax.plot(ages, curve[name], color=colour, lw=0.8, ls=dashes, scaley=False)
        highest = max(rows["observed"].max(), curves.get("high", curves["fitted"]).max())
        ax.set(xlim=(0, maturity), ylim=(0, 1.05 * highest))
        label_shares(ax, activity)
        frame.legend_below(ax, key, columns=3)
    return ax


def draw_observed(rows: pd.DataFrame, ax: Axes) -> list[Line2D]:
    """A point for each row, as large as its total. Returns the key to any groups."""
    area, key = 4 + 26 * rows["total"] / rows["total"].max(), []
    for group, own, look in _by_group(rows):
        ax.scatter(own["age"], own["observed"], area[own.index], lw=0, **look)
        if "age_to" in rows:
            ax.hlines(own["observed"], own["age_from"], own["age_to"], lw=0.4, **look)
        if group is not None:
            label = str(group)[:_LONGEST_LABEL]
            key.append(Line2D([], [], color=look["color"], lw=3, label=label))
    return key


def label_shares(ax: Axes, activity: str, age_label: str = "Age") -> None:
    ax.set(xlabel=age_label, ylabel=f"Share of observed time in {activity}")
    ax.yaxis.set_major_formatter(PercentFormatter(1))


def checks_figure(
    title: str,
    rows: pd.DataFrame,
    curves: pd.DataFrame,
    activities: Sequence[str],
    maturity: float,
    notices: Sequence[str],
    new_figure: Callable[..., Figure],
) -> Figure:
    has_residuals = "residual" in rows
    has_animals = "animal" in rows and rows["animal"].nunique() > 1
    heights = [_FIT_HEIGHT, *[_RESIDUAL_HEIGHT] * has_residuals] * len(activities)
    with style.context():
        (figure, parts), letters = frame.stacked_figure(new_figure, title, heights), frame.letters()
        figure.set_figheight(figure.get_figheight() + 0.2 * len(notices))
        for activity in activities:
            ax = plot_fit(rows, curves, activity, maturity, next(parts).subplots())
            ax.set_title(f"({next(letters)}) The fit to {activity}")
            if not has_residuals:
                continue
            own = _of_activity(rows, activity)
            panels = next(parts).subplots(1, 1 + has_animals, sharey=True, squeeze=False)[0]
            for _, part, look in _by_group(own):
                panels[0].scatter(part["age"], part["residual"], 8, lw=0, **look)
            panels[0].set(xlim=(0, maturity), xlabel="Age", ylabel="Residual, in SD")
            panels[0].set_title(f"({next(letters)}) Residuals by age")
            if has_animals:
                _draw_by_animal(own, panels[1])
                panels[1].set_title(f"({next(letters)}) By animal")
            for panel in panels:
                panel.axhline(0, color="black", lw=0.6)
        frame.add_notices(figure, notices)
    return figure


def _draw_by_animal(rows: pd.DataFrame, ax: Axes) -> None:
    """In order of their mean residuals."""
    rows = rows.dropna(subset="animal")
    number = rows.groupby(list(rows.filter(["group", "animal"]))).ngroup()
    means = rows["residual"].groupby(number).mean().sort_values()
    place = number.map(pd.Series(np.arange(len(means)), means.index))
    for _, part, look in _by_group(rows):
        ax.scatter(place[part.index], part["residual"], 8, lw=0, **look)
    ax.scatter(range(len(means)), means, 30, color="black", marker="_", lw=0.8)
    if len(means) <= _MOST_ANIMALS_NAMED:
        names = rows["animal"].groupby(number).first()[means.index].astype(str).str[:10]
        ax.set_xticks(range(len(means)), names, rotation=90, size=6)
    ax.set_xlabel("Animal, in order of its mean")


def _of_activity(table: pd.DataFrame, activity: str) -> pd.DataFrame:
    return table[table["activity"] == activity] if "activity" in table else table


def _by_group(rows: pd.DataFrame) -> Iterator[tuple[Any, pd.DataFrame, dict[str, Any]]]:
    groups = rows.groupby("group", sort=False) if "group" in rows else [(None, rows)]
    is_rasterized = len(rows) > _MOST_POINTS_AS_VECTORS
    for (group, own), colour in zip(groups, itertools.cycle(style.GROUPS)):
        yield group, own, dict(color=colour, alpha=0.5, rasterized=is_rasterized)
