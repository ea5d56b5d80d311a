"""The bridge: measured rates above; the schedule, its payoff and the map of play below."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from playjax.bridging.bridge_result import Bridge
from playjax.bridging.ecology import ACTIVITIES, energies_of
from playjax.bridging.planning import HOPELESS
from playjax.io.files import PathLike
from playjax.plots import frame, style

_COLOURS = dict(zip(ACTIVITIES, (style.SERIES[1], style.SERIES[0], style.GROUPS[2]), strict=True))
_LABELS = {
    "gain": "(a) Competence gained in a stretch",
    "intake": "(b) Intake in a step",
    "harm": "(c) Harm in a step",
}
_DOTS_PER_INCH = 150


def plot_bridge(bridge: Bridge, path: PathLike | None) -> Figure:
    chosen = frame.figure_path(path)
    with style.context():
        figure = (frame.offscreen_figure if chosen else frame.new_figure)(figsize=(9, 5.6))
        above, below = figure.subplots(2, 3)
        for ax, measure in zip(above, _LABELS, strict=True):
            _draw_rates(ax, bridge, measure)
        above[0].legend()
        for ax, draw in zip(below, (_draw_schedule, _draw_payoffs, _draw_map), strict=True):
            draw(ax, bridge)
        frame.add_notices(figure, bridge.notices)
    return frame.save(figure, chosen, _DOTS_PER_INCH)


def _draw_rates(ax: Axes, bridge: Bridge, measure: str) -> None:
    for activity, line in bridge.rates[bridge.rates["measure"] == measure].groupby("activity"):
        colour, levels = _COLOURS[str(activity)], line["competence"]
        ax.fill_between(levels, line["low"], line["high"], color=colour, alpha=0.15, lw=0)
        ax.plot(levels, line["estimate"], ".-", color=colour, lw=1, label=activity)
    ax.axhline(0, color=style.NO_PAYOFF_LINE, lw=0.6)
    ax.set(title=_LABELS[measure], xlabel="Competence")


def _draw_schedule(ax: Axes, bridge: Bridge) -> None:
    lives = bridge._lives("solved")
    histories = (energies_of(bridge._ecology, life)[:-1] for _, life in lives.groupby("seed"))
    energies = pd.DataFrame(list(histories)).median()
    table = bridge.schedule
    by_age = [
        table.isel(age=age).sel(energy=energy, method="nearest").to_numpy()
        for age, energy in enumerate(energies)
    ]
    codes = np.vectorize([*ACTIVITIES, HOPELESS].index)(by_age).T
    shades = ListedColormap([*_COLOURS.values(), style.NO_PAYOFF])
    ax.pcolormesh(range(len(by_age)), table["competence"], codes, cmap=shades, vmin=0, vmax=3)
    for _, life in lives.groupby("seed"):
        ax.plot(life["age"], life["competence"], color="white", lw=0.6)
    ax.set(title="(d) The schedule, at typical energy", xlabel="Age", ylabel="Competence")


def _draw_payoffs(ax: Axes, bridge: Bridge) -> None:
    schedules = bridge.summary()["schedules"]
    for row, (name, each) in enumerate(schedules.items()):
        seeds = bridge.payoffs[name]
        ax.plot(seeds, row + np.linspace(-0.2, 0.2, len(seeds)), ".", c="#555555", ms=3, alpha=0.5)
        ax.plot([each["low"], each["high"]], [row, row], c="black", lw=1.5)
        ax.plot(each["predicted"], row, "D", mfc="none", c=style.GROUPS[3], ms=6)
    ax.set_yticks(range(len(schedules)), list(schedules))
    ax.invert_yaxis()
    ax.set(title="(e) Realised (95%), and predicted ◇", xlabel="Lifetime payoff")


def _draw_map(ax: Axes, bridge: Bridge) -> None:
    gains = bridge.map
    rows = np.arange(len(gains))
    shown = gains.where(np.isfinite(gains))
    mesh = ax.pcolormesh(gains["lifespan"], rows, shown, cmap="Blues", vmin=0, vmax=1)
    ax.set_yticks(rows, [f"{danger:.3g}" for danger in gains["danger"].to_numpy()])
    ax.set_facecolor(style.NO_PAYOFF)
    ax.set(title="(f) What play adds, by the model", xlabel="Lifespan", ylabel="Danger")
    ax.figure.colorbar(mesh, ax=ax, extend="max", format=PercentFormatter(1))
