"""A tornado plot: each parameter's elasticity, the greatest at the top."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from playjax.analysis.gradient import DERIVATIVE, WHOLE_STEP, Gradient
from playjax.dp import Smooth
from playjax.plots import frame, style

_COLOURS = dict(zip((DERIVATIVE, WHOLE_STEP), style.SERIES, strict=True))


def tornado_figure(result: Gradient) -> Figure:
    title = f"{result.model.title()}: {Smooth(result.temperature)}"
    return frame.one_panel(result.plot, title, 2 + 0.2 * len(result), result.notices)


def plot_tornado(result: Gradient, ax: Axes | None) -> Axes:
    table, rows = result.table, np.arange(len(result))
    with frame.styled(ax, height=1.3 + 0.2 * len(rows)) as ax:
        ax.barh(rows, table["elasticity"].fillna(0), 0.7, color=table["method"].map(_COLOURS))
        key: list = [Patch(color=_COLOURS[m], label=m) for m in table["method"].unique()]
        if "agree" in table and result.smooth:
            exact = table["exact"] * table["value"] / abs(result.smooth)
            for agree, marker, label in ((True, "o", "exact model"), (False, "X", "it disagrees")):
                if (chosen := table["agree"] == agree).any():
                    ax.plot(
                        exact[chosen], rows[chosen], marker, color="black", ms=3 if agree else 5
                    )
                    key.append(
                        Line2D([], [], ls="", marker=marker, color="black", ms=4, label=label)
                    )
        ax.axvline(0, color="black", lw=0.6)
        labels = [
            str(name) if value else f"{name} (at 0)" for name, value in table["value"].items()
        ]
        ax.set_yticks(rows, labels)
        meaning = f"Elasticity: % change in {result.subject} for a 1% change in the parameter"
        ax.set(ylim=(len(rows) - 0.4, -0.6), xlabel=meaning)
        frame.legend_below(ax, key)
    return ax
