"""A game's equilibria: each one's budget, the parameters that it sets by age, and its search."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from playjax.dp.parameters import declarations
from playjax.plots import frame, key, style
from playjax.plots.drawn_sides import label_side
from playjax.plots.life_figure import add_letters, draw_budget, endings_of
from playjax.plots.sides import age_side

_MOST_DRAWN, _COLUMNS = 3, 2
_BUDGET_HEIGHT, _CURVE_HEIGHT = 2.6, 2.1  # inches
_LEAST_RESIDUAL = 1e-16


def equilibrium_figure(
    title: str, equilibria: Sequence[Any], new_figure: Callable[..., Figure]
) -> Figure:
    drawn, first = equilibria[:_MOST_DRAWN], equilibria[0]
    model, actions = first.model, first.life.actions
    family: type = type(model)
    declared = declarations(family)
    by_age = [k for k, x in first.parameters.items() if np.ndim(x) and not declared[k].rank]
    rows = math.ceil((len(by_age) + 1) / _COLUMNS)
    labels = [f"{n}{'' if each.stable else ', unstable'}" for n, each in enumerate(drawn, 1)]
    labels = [f"Equilibrium {label}" for label in labels] if first.converged else ["Not converged"]
    with style.context():
        heights = [_BUDGET_HEIGHT, rows * _CURVE_HEIGHT]
        figure, (top, bottom) = frame.stacked_figure(new_figure, title, heights)
        budgets = list(top.subplots(1, len(drawn), sharey=True, squeeze=False)[0])
        for ax, each, label in zip(budgets, drawn, labels, strict=True):
            draw_budget(model, each.life.budget, actions, ax)
            ax.set(title=label, ylabel=ax.get_ylabel() if ax is budgets[0] else "")
        entries = key.entries(actions, [()], endings_of(first.life.budget, actions))
        key.legend_beside(budgets[-1], entries, actions)

        columns = min(len(by_age) + 1, _COLUMNS)
        *panels, search = (bottom.add_subplot(rows, columns, n + 1) for n in range(len(by_age) + 1))
        for each, label, colour in zip(drawn, labels, style.GROUPS, strict=False):
            for ax, name in zip(panels, by_age, strict=True):
                ax.plot(each.parameters[name], color=colour, lw=1.2)
                ax.set(title=f"{name}, as the population sets it")
            residuals = np.maximum(each.residuals, _LEAST_RESIDUAL)
            search.plot(range(1, len(residuals) + 1), residuals, ".-", color=colour, label=label)
        for ax in panels:
            label_side(model, age_side(model), ax, "x")
        frame.use_log_scale(search, "y")
        search.set(title="The search", xlabel="Best responses", ylabel="Residual")
        search.locator_params(axis="x", integer=True)
        search.legend()
        add_letters([*budgets, *panels, search], frame.letters())
        frame.add_notices(figure, first.notices)
    return figure
