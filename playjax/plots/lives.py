"""Sampled lives, drawn as paths coloured by the action taken."""

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from playjax.analysis.labels import axes_of
from playjax.analysis.trajectories import Lives
from playjax.dp.description import ALIVE
from playjax.io.files import PathLike
from playjax.plots import frame, style


def plot_lives(lives: Lives, path: PathLike | None, most: int) -> Figure:
    path, names = frame.figure_path(path), list(axes_of(lives.model))
    table = lives.table[lives.table["life"] < most]
    actions = list(table["action"].cat.categories)
    acting = np.flatnonzero(table["action"].notna())
    colours = [style.colour_and_label((name,), actions)[0] for name in table["action"].iloc[acting]]
    lost = table[table["status"] != ALIVE]
    with style.applied():
        figure = frame.new_figure(figsize=(7.2, 0.5 + 2.4 * len(names)))
        figure.suptitle(
            frame.wrapped(f"{lives.model.title()}: sampled lives (n = {table['life'].nunique()})")
        )
        for ax, name in zip(figure.subplots(len(names), squeeze=False)[:, 0], names, strict=True):
            points = table[["t", name]].to_numpy(float)
            steps = np.stack([points[acting], points[acting + 1]], axis=1)
            ax.add_collection(
                LineCollection(list(steps), colors=colours, linewidths=1, capstyle="round")
            )
            ax.plot(lost["t"], lost[name], "kx", ms=4, clip_on=False, in_layout=False)
            ax.set_facecolor(style.BEHIND_LINES)
            frame.label_axes(lives.model, ax, "t", name)
        cross = Line2D([], [], color="black", marker="x", ms=4, ls="", label="lost")
        entries = [*frame.legend_entries(actions, []), cross]
        figure.legend(handles=entries, loc="outside right center", handlelength=1.2)
    return frame.save(figure, path)
