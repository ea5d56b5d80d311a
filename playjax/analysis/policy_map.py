"""A slice of a policy over age and one axis, sorted into the kinds of state that a map shows."""

from typing import NamedTuple

import numpy as np

from playjax.analysis.life import Life
from playjax.errors import show_number


class PolicyMap(NamedTuple):
    """The best actions over age and the model's first axis.

    Attributes:
        axis: That axis's name.
        points: Its living points.
        where: The place along the other axes, in words.
        kinds: The distinct sets of best actions. An empty one is hopeless; a longer one, a tie.
        cells: For each age and point, an index into `kinds`.
    """

    axis: str
    points: np.ndarray
    where: str
    kinds: list[tuple[str, ...]]
    cells: np.ndarray


def policy_map(life: Life, level: float) -> PolicyMap:
    """The map with each other axis at `level` of its range: 0 is its low end, 1 its high end."""
    axes = life.model.axes()
    living = {
        name: slice(bool(axis.death_at_low), axis.points - bool(axis.death_at_high))
        for name, axis in axes.items()
    }
    shown, *others = axes
    best = life.best_actions.isel(living)
    best = best.isel({name: int(level * (best.sizes[name] - 1)) for name in others})
    is_best = np.stack([field.values for field in best.values()], axis=-1)
    patterns, cells = np.unique(is_best.reshape(-1, len(best)), axis=0, return_inverse=True)
    kinds = [tuple(str(n) for n, yes in zip(best, row, strict=True) if yes) for row in patterns]
    where = ", ".join(f"{name} = {show_number(round(best[name].item(), 6))}" for name in others)
    return PolicyMap(shown, best[shown].values, where, kinds, cells.reshape(is_best.shape[:-1]))
