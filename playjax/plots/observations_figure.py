"""Field data as they were read: each activity's share of the total, by age."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from playjax.plots import frame, style
from playjax.plots.fits import draw_observed, label_shares


def observations_figure(
    title: str, rows: pd.DataFrame, activities: Sequence[str], unit: str | None
) -> Figure:
    with style.context():
        figure, parts = frame.stacked_figure(frame.new_figure, title, [2.8] * len(activities))
        for activity in activities:
            ax = next(parts).subplots()
            groups = draw_observed(rows.assign(observed=rows[activity] / rows["total"]), ax)
            label_shares(ax, activity, f"Age, in {unit}" if unit else "Age")
            ax.set_ylim(bottom=0)
            if groups:
                frame.legend_below(ax, groups)
    return figure
