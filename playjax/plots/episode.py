"""A picture and a film of the learner at play and in earnest: its mode, goal and imaginings."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from PIL import Image

from playjax.io.files import PathLike, staged_file
from playjax.learner.agent import Learner
from playjax.learner.configuration import Configuration
from playjax.learner.demonstration import demonstrate
from playjax.learner.modes import Mode
from playjax.learner.stepping import Step
from playjax.learner.worlds.environment import Habitat
from playjax.plots import frame, style
from playjax.plots.learning import MODE_COLOURS
from playjax.plots.worlds import draw_moment

_MOMENTS = 4
_MILLISECONDS_A_STEP = 450
_STAKES = {"z_goal": "#009E73", "z_harm": "#E08B57", "residue": "#333333"}


def plot_episode(configuration: Configuration, learner: Learner, path: PathLike | None) -> Figure:
    is_film = isinstance(path, str | os.PathLike) and _is_film(Path(path))
    chosen = Path(path).expanduser() if path and is_film else frame.figure_path(path)
    return save_episode(configuration, learner, [chosen] if chosen else [])


def save_episode(configuration: Configuration, learner: Learner, paths: Sequence[Path]) -> Figure:
    habitat, bouts = configuration.setup.habitat, demonstrate(configuration, learner)
    with style.context():
        figure = (frame.offscreen_figure if paths else frame.new_figure)(figsize=(8.4, 4.4))
        key: list[Any] = []
        for steps, (*maps, bars) in zip(bouts, figure.subplots(2, _MOMENTS + 1), strict=True):
            moments = np.linspace(0, 0.6 * (len(steps) - 1), _MOMENTS).round().astype(int)
            for ax, time in zip(maps, moments, strict=True):
                key += _draw_step(ax, habitat, steps[time], time)
            key += _draw_stakes(bars, habitat, steps[0], steps)
            bars.set_xlabel("at step 0")
        _add_key(figure, key, columns=5)
        for path in paths:
            if _is_film(path):
                _save_film(habitat, bouts, path)
            else:
                frame.save(figure, path)
    return figure


def _is_film(path: Path) -> bool:
    return path.suffix.lower() == ".gif"


def _save_film(habitat: Habitat, bouts: list[list[Step]], path: Path) -> None:
    figure = frame.offscreen_figure(figsize=(5.6, 3.8), dpi=100)
    canvas, images = FigureCanvasAgg(figure), list[Image.Image]()
    scene, bars = figure.subplots(1, 2, width_ratios=[3, 2])
    for steps in bouts:
        for time, step in enumerate(steps):
            scene.clear()
            bars.clear()
            key = _draw_step(scene, habitat, step, time) + _draw_stakes(bars, habitat, step, steps)
            if not images:
                _add_key(figure, key, columns=4)
            canvas.draw()
            figure.set_layout_engine("none")  # so that the film holds still
            images.append(Image.fromarray(np.array(canvas.buffer_rgba())).convert("RGB"))
    with staged_file(path) as scratch:
        images[0].save(
            scratch, save_all=True, append_images=images[1:], duration=_MILLISECONDS_A_STEP, loop=0
        )


def _draw_step(ax: Axes, habitat: Habitat, step: Step, time: int) -> list[Any]:
    mode = Mode.PLAY if step.experience.is_play else Mode.NORMAL
    remarks = [f"step {time}"]
    if step.experience.is_play != step.frame.is_synthetic:
        remarks.append("mistaken")
    if not step.choice.commits:
        remarks.append("holds back")
    ax.set_title(f"{str(mode).capitalize()}: {', '.join(remarks)}", color=MODE_COLOURS[mode])
    for spine in ax.spines.values():
        spine.set(color=MODE_COLOURS[mode], lw=1.5)
    return draw_moment(ax, habitat.world, habitat.params, step)


def _draw_stakes(ax: Axes, habitat: Habitat, step: Step, steps: list[Step]) -> list[Any]:
    kinds, (z_goal, z_harm, residue) = habitat.interface.kinds, step.stakes
    rows = np.arange(len(kinds))
    for colour, widths, lefts in zip(
        _STAKES.values(),
        (z_goal, -z_harm, -residue),
        (0 * z_goal, 0 * z_harm, -z_harm),
        strict=True,
    ):
        ax.barh(rows, widths, 0.6, lefts, color=colour)
    reach = 1.05 * max(np.abs(each.stakes).sum(0).max() for each in steps) or 1
    ax.axvline(0, color="black", lw=0.6)
    ax.set_yticks(rows, kinds)
    title = "Synthetic stakes" if step.experience.is_play else "Real stakes"
    ax.set(xlim=(-reach, reach), ylim=(len(kinds) - 0.5, -0.5), title=title)
    return [Patch(color=colour, label=name) for name, colour in _STAKES.items()]


def _add_key(figure: Figure, entries: list[Any], columns: int) -> None:
    once = {entry.get_label(): entry for entry in entries}
    figure.legend(
        handles=list(once.values()), loc="outside lower center", ncols=columns, fontsize=7
    )
