"""A slice of a policy over two of age and the axes, and its text form. It needs no matplotlib."""

import string
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr
from jaxtyping import Int, Real

from playjax.dp import Model
from playjax.dp.description import axes_of
from playjax.dp.parameters import Declaration, read_argument
from playjax.errors import InputError, require_known

_MAX_TEXT_ROWS, _MAX_TEXT_COLUMNS = 12, 60

ActionSet = tuple[str, ...]  # a state's best actions: none if it is hopeless, and several in a tie


class PolicyMap(NamedTuple):
    """The best actions over a plane.

    Attributes:
        points: The living points along the horizontal axis and then the vertical one, by name.
        title: It says where the other axes are sliced.
        action_sets: The distinct sets of best actions.
        cells: An index into `action_sets`.
    """

    actions: list[str]
    points: dict[str, Real[np.ndarray, "_"]]
    title: str
    action_sets: list[ActionSet]
    cells: Int[np.ndarray, "horizontal vertical"]


def slice_policy(
    model: Model,
    best_actions: xr.Dataset,
    horizontal: str = "t",
    vertical: str | None = None,
    at: Mapping[str, float] | None = None,
) -> PolicyMap:
    """The map with each other axis at the point nearest to `at`, or else at its first."""
    axes, at = axes_of(model), at or {}
    names = ["t", *axes]
    if vertical is None:
        vertical = next(name for name in (*axes, "t") if name != horizontal)
    require_known("axis", (horizontal, vertical, *at), names)
    if horizontal == vertical or horizontal in at or vertical in at:
        raise InputError("A policy map needs two different axes, and at= is only for the others.")

    living = {
        name: slice(bool(axis.death_at_low), axis.points - bool(axis.death_at_high))
        for name, axis in axes.items()
    }
    best = best_actions.isel(living)
    others = [name for name in names if name not in (horizontal, vertical)]
    for name in others:
        low, high = (axes[name].low, axes[name].high) if name in axes else (0, model.T - 1)
        position = read_argument(name, at.get(name, low), Declaration("", low, high))
        best = best.isel({name: np.abs(best[name].values - position).argmin()})
    where = ", ".join(f"{name} = {best[name].item():.6g}" for name in others)

    actions = [str(name) for name in best]
    is_best = best.to_dataarray("action").transpose(horizontal, vertical, "action").values
    flags = np.ascontiguousarray(is_best.reshape(-1, len(actions)))
    packed = np.packbits(flags, axis=1)  # as byte strings, rows sort far faster than with axis=0
    _, firsts, cells = np.unique(
        packed.view(f"V{packed.shape[1]}"), return_index=True, return_inverse=True
    )
    return PolicyMap(
        actions,
        points={name: best[name].values for name in (horizontal, vertical)},
        title=f"Best action at {where}" if where else "Best action",
        action_sets=[tuple(np.compress(row, actions).tolist()) for row in flags[firsts]],
        cells=cells.reshape(is_best.shape[:-1]),
    )


def policy_text(policy: PolicyMap) -> str:
    """A coarse map over age and one axis, with a character for each cell."""
    (_, all_ages), (axis, points) = policy.points.items()
    key = dict(zip(_action_letters(policy.actions), policy.actions, strict=False))
    symbol: dict[ActionSet, str] = {(name,): letter for letter, name in key.items()}
    symbol[()] = "."
    symbols = np.array([symbol.get(s, "=" if len(s) > 1 else "?") for s in policy.action_sets])
    key |= {s: name for s, name in (("=", "tie"), (".", "no payoff possible")) if s in symbols}

    ages = _spaced_indices(len(all_ages), _MAX_TEXT_COLUMNS)
    lines = [f"{policy.title}, sampled by {axis} (rows) and age (columns)"]
    for row in _spaced_indices(len(points), _MAX_TEXT_ROWS)[::-1]:
        lines.append(f"{points[row]:>7.6g} |{''.join(symbols[policy.cells[ages, row]])}")
    indent = " " * 9
    lines.append(f"{indent}t = 0" + f" to {ages[-1]}".rjust(len(ages) - len("t = 0")))
    lines.append(indent + "   ".join(f"{letter} {name}" for letter, name in key.items()))
    return "\n".join(lines)


def _action_letters(actions: list[str]) -> Sequence[str]:
    """The names' first characters if they differ, else their last, else the alphabet."""
    for position in (0, -1):
        letters = [name[position] for name in actions]
        if len(set(letters)) == len(letters) and all(map(str.isalnum, letters)):
            return letters
    return string.ascii_letters


def _spaced_indices(count: int, most: int) -> Int[np.ndarray, "_"]:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
