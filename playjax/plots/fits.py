"""Field data, with the fitted curve and the constant rate."""

import itertools

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from playjax.plots import frame, style

_MOST_POINTS_AS_VECTORS = 2000
_LONGEST_LABEL = 24


def plot_fit(
    rows: pd.DataFrame, curves: pd.DataFrame, activity: str, maturity: float, ax: Axes | None
) -> Axes:
    """`rows` and `curves` have the columns of `Fit.rows` and `Fit.curve`."""
    area = 4 + 26 * rows["total"] / rows["total"].max()
    is_rasterized = len(rows) > _MOST_POINTS_AS_VECTORS
    with frame.styled_axes(ax) as ax:
        key = [
            Line2D([], [], color="black", ls="", marker="o", ms=4, alpha=0.5, label="observed"),
            Line2D([], [], color="black", lw=1.3, label="fitted"),
            Line2D([], [], color="black", lw=0.8, ls="--", label="constant rate"),
        ]
        groups = curves.groupby("group", sort=False) if "group" in rows else [(None, curves)]
        for (group, curve), colour in zip(groups, itertools.cycle(style.GROUPS)):
            own = rows if group is None else rows[rows["group"] == group]
            look: dict = dict(color=colour, alpha=0.5, rasterized=is_rasterized)
            ax.scatter(own["age"], own["observed"], area[own.index], lw=0, **look)
            if "age_to" in rows:
                ax.hlines(own["observed"], own["age_from"], own["age_to"], lw=0.4, **look)
            ax.plot(curve["age"], curve["fitted"], color=colour, lw=1.3)
            ax.plot(curve["age"], curve["constant"], color=colour, lw=0.8, ls="--")
            if group is not None:
                key.append(Line2D([], [], color=colour, lw=3, label=str(group)[:_LONGEST_LABEL]))
        ax.set(xlim=(0, maturity), xlabel="Age")
        ax.set(ylim=(0, None), ylabel=f"Share of observed time in {activity}")
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        frame.legend_below(ax, key)
    return ax
