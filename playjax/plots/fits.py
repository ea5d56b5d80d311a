"""Field data, with the fitted curve and the constant rate."""

import itertools

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from playjax.analysis.fitting.fit_result import Fit
from playjax.plots import frame, style

_MOST_POINTS_AS_VECTORS = 2000
_LONGEST_LABEL = 24


def fit_figure(result: Fit) -> Figure:
    title = f"{result.summary()['title']}: temperature {result.temperature:.3g}"
    return frame.one_panel_figure(result.plot, title, 3.4, result.notices)


def plot_fit(result: Fit, ax: Axes | None) -> Axes:
    stored, rows, curves = result.summary(), result.rows, result.curve
    area = 4 + 26 * rows["total"] / rows["total"].max()
    with frame.styled_axes(ax) as ax:
        key = [
            Line2D([], [], color="black", ls="", marker="o", ms=4, alpha=0.5, label="observed"),
            Line2D([], [], color="black", lw=1.3, label="fitted"),
            Line2D([], [], color="black", lw=0.8, ls="--", label="constant rate"),
        ]
        groups = curves.groupby("group", sort=False) if "group" in rows else [(None, curves)]
        for (group, curve), colour in zip(groups, itertools.cycle(style.GROUPS)):
            own = np.full(len(rows), True) if group is None else rows["group"] == group
            look: dict = dict(
                color=colour, alpha=0.5, rasterized=len(rows) > _MOST_POINTS_AS_VECTORS
            )
            ax.scatter(rows["age"][own], rows["observed"][own], area[own], lw=0, **look)
            if "age_to" in rows:
                ax.hlines(
                    rows["observed"][own],
                    rows["age_from"][own],
                    rows["age_to"][own],
                    lw=0.4,
                    **look,
                )
            ax.plot(curve["age"], curve["fitted"], color=colour, lw=1.3)
            ax.plot(curve["age"], curve["constant"], color=colour, lw=0.8, ls="--")
            if group is not None:
                key.append(Line2D([], [], color=colour, lw=3, label=str(group)[:_LONGEST_LABEL]))
        ax.set(xlim=(0, stored["maturity"]), xlabel="Age")
        ax.set(ylim=(0, None), ylabel=f"Share of observed time in {stored['activity']}")
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        frame.legend_below(ax, key)
    return ax
