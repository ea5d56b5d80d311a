"""A joint posterior: each parameter's draws on the diagonal, and each pair's below it."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from playjax.plots import frame, style

MOST_PARAMETERS = 8

_BINS = 20


def posterior_figure(
    title: str,
    draws: pd.DataFrame,
    prior: pd.DataFrame,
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
            if column < row:
                ax.scatter(draws[across], draws[up], 3, color=style.SERIES[0], alpha=0.4, lw=0)
            else:
                _, edges, _ = ax.hist(
                    draws[across], _BINS, color=style.SERIES[0], label="posterior"
                )
                expected = np.histogram(prior[across], edges)[0] * len(draws) / len(prior)
                ax.stairs(expected, edges, baseline=None, color="black", label="prior")
                ax.set_yticks([])
            ax.locator_params(nbins=3)
            ax.tick_params(labelsize=6.5, labelleft=column == 0)
            ax.tick_params(axis="x", labelrotation=45)
            ax.set_xlabel(across if row == len(names) - 1 else "", size=7)
            ax.set_ylabel(up if column == 0 < row else "", size=7)
        figure.legend(*panels[0, 0].get_legend_handles_labels(), loc=(0.8, 0.82))
        frame.add_notices(figure, notices)
    return figure
