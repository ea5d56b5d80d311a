"""The cost of a ban on an activity, by age."""

from collections.abc import Callable, Sequence

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from playjax.dp import Model
from playjax.plots import frame, style
from playjax.plots.drawn_sides import label_side
from playjax.plots.sides import age_side


def worth_figure(
    model: Model,
    title: str,
    activity: str,
    table: xr.Dataset,
    notices: Sequence[str],
    new_figure: Callable[..., Figure],
) -> Figure:
    def draw(ax: Axes) -> None:
        draw_costs(model, table, ax)
        ax.set(
            title=f"An unforeseen ban on {activity} at one age", ylabel="Share of the payoff lost"
        )
        if len(table) > 1:
            frame.legend_below(ax, ax.get_legend_handles_labels()[0])

    return frame.one_panel_figure(draw, title, 3.4, notices, new_figure)


def draw_costs(model: Model, table: xr.Dataset, ax: Axes) -> None:
    """The curve, over the band that other rules for ties cover."""
    age, colour, curves = age_side(model), style.SERIES[0], table.to_dataarray().values
    ax.stairs(table["by_age"].values, age.edges, baseline=None, color=colour, label="ties split")
    if len(curves) > 1:
        band = {"baseline": curves.min(0), "fill": True, "color": colour, "alpha": 0.25, "lw": 0}
        ax.stairs(curves.max(0), age.edges, label="ties all for or all against it", **band)
    if curves.min() >= 0:
        ax.set_ylim(bottom=0)
    label_side(model, age, ax, "x")
