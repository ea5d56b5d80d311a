"""The figure of the answers for the paper's models: a column for each model."""

from collections.abc import Mapping

import xarray as xr
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from playjax.plots import frame, style
from playjax.plots.drawn_sides import label_side
from playjax.plots.life_figure import LifeData
from playjax.plots.sides import age_side
from playjax.plots.worth_figure import draw_costs

_USUAL = {"usual": ("as usual", style.NO_PAYOFF_LINE)}
_ROWS = {
    "Play around an unforeseen ban": _USUAL | {"banned": ("banned", style.SERIES[1])},
    "Play in a drought": _USUAL
    | {"foreseen": ("foreseen", style.SERIES[0]), "unforeseen": ("unforeseen", style.SERIES[1])},
}


def answers_figure(
    costs: Mapping[str, xr.Dataset], lives: Mapping[str, Mapping[str, LifeData]]
) -> Figure:
    with style.context():
        figure = frame.offscreen_figure(figsize=(frame.PAGE_WIDTH, 6.6))
        top, *others = figure.subfigures(1 + len(_ROWS), squeeze=False)[:, 0]
        top.suptitle("The cost of an unforeseen ban at one age", x=0.01, ha="left")
        for ax, (name, table) in zip(
            panels := top.subplots(1, len(costs)), costs.items(), strict=True
        ):
            draw_costs(lives[name]["usual"].model, table, ax)
            ax.set_title(f"Model {name}")
            ax.locator_params(axis="x", nbins=3)
            ax.yaxis.set_major_formatter(PercentFormatter(1))
        panels[0].set_ylabel("Payoff lost")
        top.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
        for part, (title, lines) in zip(others, _ROWS.items(), strict=True):
            part.suptitle(title, x=0.01, ha="left")
            panels = part.subplots(1, len(lives), sharey=True)
            for ax, (name, own) in zip(panels, lives.items(), strict=True):
                for kind, (label, colour) in lines.items():
                    ax.plot(own[kind].conditional_budget["play"], color=colour, lw=1, label=label)
                label_side(own["usual"].model, age_side(own["usual"].model), ax, "x")
                ax.set_title(f"Model {name}")
            panels[0].set_ylabel("Share of those with a choice")
            part.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return figure
