"""Sensitivity indices with their intervals."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from playjax.analysis.sensitivity import MORRIS, SOBOL, Sensitivity
from playjax.analysis.sweeps.storage import header_of
from playjax.plots import frame, style

_SERIES = {
    MORRIS: {"mu_star": "μ*: mean size of effect", "sigma": "σ: spread of effects"},
    SOBOL: {"total": "total, with interactions", "first": "first order, alone"},
}


def sensitivity_figure(result: Sensitivity) -> Figure:
    height = 2 + 0.22 * len(result.indices)
    return frame.one_panel(result.plot, header_of(result.points)["title"], height, result.notices)


def plot_sensitivity(result: Sensitivity, ax: Axes | None) -> Axes:
    indices, rows = result.indices, np.arange(len(result.indices))
    looks = zip(_SERIES[result.method].items(), (-0.15, 0.15), style.SERIES, "oD", strict=False)
    with frame.styled(ax, height=1.3 + 0.22 * len(rows)) as ax:
        for (index, label), offset, colour, marker in looks:
            ax.plot(indices[index], rows + offset, marker, color=colour, ms=3.5, label=label)
            if f"{index}_low" in indices:
                ends = indices[f"{index}_low"], indices[f"{index}_high"]
                ax.hlines(rows + offset, *ends, color=colour, lw=1)
        ax.axvline(0, color="black", lw=0.6)
        ax.set_yticks(rows, list(indices.index))
        meaning = f"Share of the variance of {result.output}"
        if result.method == MORRIS:
            meaning = f"Change in {result.output} across a parameter's range"
        ax.set(ylim=(len(rows) - 0.4, -0.6), xlabel=meaning)
        ax.set_title(f"{result.method.title()} indices with 95% intervals")
        frame.legend_below(ax, ax.get_legend_handles_labels()[0])
    return ax
