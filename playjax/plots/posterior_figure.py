"""A joint posterior: each parameter's draws on the diagonal, and each pair's below it."""

from collections.abc import Callable, Collection, Sequence

import numpy as np
import pandas as pd
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

from playjax.plots import frame, style

MOST_PARAMETERS = 8

_BINS = 20


def posterior_figure(
    title: str,
    draws: pd.DataFrame,
    prior: pd.DataFrame,
    on_log_scale: Collection[str],
    notices: Sequence[str],
    new_figure: Callable[..., Figure],
) -> Figure:
    """Both tables have a column for each parameter."""
    names = list(draws)[:MOST_PARAMETERS]
    side = frame.PAGE_WIDTH if len(names) > 2 else 4.5
    with style.context():
        figure = new_figure(figsize=(side, side + 0.2 * len(notices)))
        figure.suptitle(frame.wrap_title(title, int(12 * side)))
        panels = figure.subplots(len(names), len(names), sharex="col", squeeze=False)
        for (row, column), ax in np.ndenumerate(panels):
            across, up = names[column], names[row]
            if column > row:
                ax.set_visible(False)
                continue
            is_log = across in on_log_scale
            ax.set_xscale("log" if is_log else "linear")
            if column < row:
                ax.set_yscale("log" if up in on_log_scale else "linear")
                ax.scatter(draws[across], draws[up], 3, color=style.SERIES[0], alpha=0.4, lw=0)
                _set_ticks(ax.yaxis, draws[up])
            else:
                values = np.log(draws[across]) if is_log else draws[across]
                edges = np.histogram_bin_edges(values, _BINS)
                counts, edges = np.histogram(values, edges)[0], np.exp(edges) if is_log else edges
                ax.stairs(counts, edges, fill=True, color=style.SERIES[0], label="posterior")
                expected = np.histogram(prior[across], edges)[0] * len(draws) / len(prior)
                ax.stairs(expected, edges, baseline=None, color="black", label="prior")
                ax.set_yticks([])
            _set_ticks(ax.xaxis, draws[across])
            ax.tick_params(labelsize=6.5, labelleft=column == 0)
            ax.tick_params(axis="x", labelrotation=45)
            ax.set_xlabel(across if row == len(names) - 1 else "", size=7)
            ax.set_ylabel(up if column == 0 < row else "", size=7)
        figure.legend(*panels[0, 0].get_legend_handles_labels(), loc=(0.8, 0.82))
        frame.add_notices(figure, notices)
    return figure


def _set_ticks(axis: Axis, values: pd.Series) -> None:
    """A few, also on a log scale that spans no two powers of ten."""
    is_log = axis.get_scale() == "log"
    span = values.max() / values.min() if is_log else 1
    steps = (1,) if span > 100 else (1, 3)
    axis.set_major_locator(LogLocator(subs=steps, numticks=5) if span > 10 else MaxNLocator(3))
    if is_log:
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
