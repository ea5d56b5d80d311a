"""The bridge: measured rates above; the schedule, its payoff and the map of play below."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from playjax.io.files import PathLike
from playjax.plots import frame, style

_ACTIVITY_COLOURS = style.SERIES[1], style.SERIES[0], style.GROUPS[2]
_RATE_TITLES = {
    "gain": "(a) Competence gained in a stretch",
    "intake": "(b) Intake in a step",
    "harm": "(c) Harm in a step",
}
_DOTS_PER_INCH = 150


class BridgeFigureData(NamedTuple):
    """The tables are those of a `Bridge`.

    Attributes:
        typical_energies: The energy at which to show the schedule, at each age.
        solved_lives: The `age` and `competence` of each life under the solved schedule.
        payoff_summaries: By schedule, the payoff's `low`, `high` and `predicted`.
    """

    activities: Sequence[str]
    rates: pd.DataFrame
    schedule: xr.DataArray
    typical_energies: Sequence[float]
    solved_lives: Sequence[pd.DataFrame]
    payoffs: pd.DataFrame
    payoff_summaries: dict[str, dict[str, Any]]
    gain_from_play: xr.DataArray
    notices: Sequence[str]


def plot_bridge(data: BridgeFigureData, path: PathLike | None) -> Figure:
    with frame.figure_for(path, _DOTS_PER_INCH, (9, 5.6)) as figure:
        above, below = figure.subplots(2, 3)
        for ax, measure in zip(above, _RATE_TITLES, strict=True):
            _draw_rates(ax, data, measure)
        above[0].legend()
        for ax, draw in zip(below, (_draw_schedule, _draw_payoffs, _draw_map), strict=True):
            draw(ax, data)
        frame.add_notices(figure, data.notices)
    return figure


def _draw_rates(ax: Axes, data: BridgeFigureData, measure: str) -> None:
    for activity, line in data.rates[data.rates["measure"] == measure].groupby("activity"):
        colour, levels = _ACTIVITY_COLOURS[data.activities.index(activity)], line["competence"]
        ax.fill_between(levels, line["low"], line["high"], color=colour, alpha=0.15, lw=0)
        ax.plot(levels, line["estimate"], ".-", color=colour, lw=1, label=activity)
    ax.axhline(0, color=style.NO_PAYOFF_LINE, lw=0.6)
    ax.set(title=_RATE_TITLES[measure], xlabel="Competence")


def _draw_schedule(ax: Axes, data: BridgeFigureData) -> None:
    schedule = data.schedule
    by_age = [
        schedule.isel(age=age).sel(energy=energy, method="nearest").to_numpy()
        for age, energy in enumerate(data.typical_energies)
    ]
    is_activity = [np.transpose(by_age) == activity for activity in data.activities]
    codes = np.select(is_activity, range(len(is_activity)), default=len(is_activity))
    shades = ListedColormap([*_ACTIVITY_COLOURS, style.NO_PAYOFF])
    ax.pcolormesh(range(len(by_age)), schedule["competence"], codes, cmap=shades, vmin=0, vmax=3)
    for life in data.solved_lives:
        ax.plot(life["age"], life["competence"], color="white", lw=0.6)
    ax.set(title="(d) The schedule, at typical energy", xlabel="Age", ylabel="Competence")


def _draw_payoffs(ax: Axes, data: BridgeFigureData) -> None:
    for row, (name, each) in enumerate(data.payoff_summaries.items()):
        seeds = data.payoffs[name]
        ax.plot(seeds, row + np.linspace(-0.2, 0.2, len(seeds)), ".", c="#555555", ms=3, alpha=0.5)
        ax.plot([each["low"], each["high"]], [row, row], c="black", lw=1.5)
        ax.plot(each["predicted"], row, "D", mfc="none", c=style.GROUPS[3], ms=6)
    ax.set_yticks(range(len(data.payoff_summaries)), list(data.payoff_summaries))
    ax.invert_yaxis()
    ax.set(title="(e) Realised (95%), and predicted ◇", xlabel="Lifetime payoff")


def _draw_map(ax: Axes, data: BridgeFigureData) -> None:
    gains = data.gain_from_play
    rows = np.arange(len(gains))
    shown = gains.where(np.isfinite(gains))
    mesh = ax.pcolormesh(gains["lifespan"], rows, shown, cmap="Blues", vmin=0, vmax=1)
    ax.set_yticks(rows, [f"{danger:.3g}" for danger in gains["danger"].to_numpy()])
    ax.set_facecolor(style.NO_PAYOFF)
    ax.set(title="(f) What play adds, by the model", xlabel="Lifespan", ylabel="Danger")
    ax.figure.colorbar(mesh, ax=ax, extend="max", format=PercentFormatter(1))
