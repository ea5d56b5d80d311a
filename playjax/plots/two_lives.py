"""Two lives side by side: each one's budget, and the curves in which they differ."""

import math
from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from playjax.dp.description import NO_PAYOFF
from playjax.plots import frame, key, style
from playjax.plots.drawn_sides import label_side
from playjax.plots.life_figure import LifeData, add_letters, draw_budget, endings_of
from playjax.plots.sides import age_side

_BUDGET_HEIGHT, _CURVE_HEIGHT = 3.0, 2.1  # inches
_COLUMNS = 2


def two_lives_figure(lives: Sequence[LifeData], labels: Sequence[str]) -> Figure:
    actions = list(map(str, lives[0].conditional_budget))
    longest = max(lives, key=lambda life: life.model.T).model
    curves = [_curves(life, _most_changed(lives)) for life in lives]
    titles = [title for title in curves[0] if title in curves[1]]
    rows = math.ceil(len(titles) / _COLUMNS)
    named = list(zip(map(str, labels), lives, strict=True))
    with style.context():
        heights, letters = [_BUDGET_HEIGHT, rows * _CURVE_HEIGHT], frame.letters()
        figure, (top, bottom) = frame.stacked_figure(frame.new_figure, "", heights)
        heading = "\n".join(
            frame.wrap_title(f"{label}: {life.title}", 110) for label, life in named
        )
        figure.suptitle(heading, size=8.5, x=0.01, ha="left")
        budgets = top.subplots(1, 2, sharey=True)
        for ax, (label, life) in zip(budgets, named, strict=True):
            draw_budget(life.model, life.budget, actions, ax)
            ax.set_title(f"{label}: payoff {life.value:.4g}")
        budgets[1].set_ylabel("")
        endings = dict.fromkeys(end for life in lives for end in endings_of(life.budget, actions))
        key.legend_beside(budgets[1], key.entries(actions, [()], list(endings)), actions)

        panels = [bottom.add_subplot(rows, _COLUMNS, n + 1) for n in range(len(titles))]
        for ax, title in zip(panels, titles, strict=True):
            for own, label, colour, dashes in zip(curves, labels, style.SERIES, ("-", "--")):  # noqa: B905
                ax.plot(own[title]["t"], own[title], dashes, color=colour, lw=1.2, label=label)
            ax.set_title(title)
            label_side(longest, age_side(longest), ax, "x")
        panels[0].legend(panels[0].get_lines()[:2], map(str, labels))
        add_letters([*budgets, *panels], letters)
        frame.add_notices(figure, [f"{k}: {text}" for k, life in named for text in life.notices])
    return figure


def _most_changed(lives: Sequence[LifeData]) -> str:
    """The model's focus, or else the action whose share differs most."""
    first, second = (life.conditional_budget.mean() for life in lives)
    return lives[0].model.focus or str(max(first, key=lambda k: abs(float(first[k] - second[k]))))


def _curves(life: LifeData, action: str) -> dict[str, xr.DataArray]:
    curves = {
        f"Share on {action}, of those with a choice": life.conditional_budget[action],
        "Share with no payoff": life.budget[NO_PAYOFF],
    }
    for name, share in life.distributions.items():
        if np.issubdtype(share[name].dtype, np.number):
            total = share.sum(name)
            mean = (share * share[name]).sum(name) / total.where(total > 0)
            curves[f"{share[name].attrs['long_name']}, mean"] = mean
    return curves
