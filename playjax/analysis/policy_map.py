"""A slice of a policy over two of age and the axes, sorted into the kinds that a map shows."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from playjax.analysis.labels import axes_of
from playjax.analysis.life import Life
from playjax.dp.parameters import Declaration, read_argument
from playjax.errors import InputError, unknown_name


class PolicyMap(NamedTuple):
    """The best actions over a plane.

    Attributes:
        points: The living points along the horizontal axis and then the vertical one, by name.
        where: The place along the other axes, in words.
        kinds: The distinct sets of best actions. An empty one is hopeless; a longer one, a tie.
        cells: For each horizontal and vertical point, an index into `kinds`.
    """

    points: dict[str, np.ndarray]
    where: str
    kinds: list[tuple[str, ...]]
    cells: np.ndarray


def policy_map(
    life: Life,
    horizontal: str = "t",
    vertical: str | None = None,
    at: Mapping[str, float] | None = None,
) -> PolicyMap:
    """The map with each other axis at the point nearest to `at`, or else at its first."""
    axes, at = axes_of(life.model), at or {}
    names = ["t", *axes]
    if vertical is None:
        vertical = next(name for name in (*axes, "t") if name != horizontal)
    for name in (horizontal, vertical, *at):
        if name not in names:
            raise unknown_name("axis", name, names)
    if horizontal == vertical or horizontal in at or vertical in at:
        raise InputError("A policy map needs two different axes, and at= is only for the others.")

    living = {
        name: slice(bool(axis.death_at_low), axis.points - bool(axis.death_at_high))
        for name, axis in axes.items()
    }
    best, others = (
        life.best_actions.isel(living),
        [n for n in names if n not in (horizontal, vertical)],
    )
    for name in others:
        ends = (axes[name].low, axes[name].high) if name in axes else (0, life.model.T - 1)
        place = read_argument(name, at.get(name, ends[0]), Declaration("", *ends))
        best = best.isel({name: np.abs(best[name].values - place).argmin()})
    is_best = np.stack([field.transpose(horizontal, vertical) for field in best.values()], axis=-1)
    rows = np.packbits(is_best.reshape(-1, len(best)), axis=1)
    _, firsts, cells = np.unique(rows.view(f"V{rows.shape[1]}"), True, True)
    patterns = is_best.reshape(-1, len(best))[firsts]
    return PolicyMap(
        points={name: best[name].values for name in (horizontal, vertical)},
        where=", ".join(f"{name} = {best[name].item():.6g}" for name in others),
        kinds=[tuple(np.array(life.actions)[pattern].tolist()) for pattern in patterns],
        cells=cells.reshape(is_best.shape[:-1]),
    )
