"""What the grid worlds share: moves, cells, and what is observed from a cell."""

import itertools
from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from playjax.learner.worlds.symmetry import Symmetry, rearrangement

Cell = Int[Array | np.ndarray, "2"]

MOVES = np.array([[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]])  # wait, up, down, left, right

_VIEW_RADIUS = 2
_BEARING_RADIUS = 3  # farther than this, a bearing's one-hot part stops changing


def all_cells(size: int) -> Int[Array, "cells 2"]:
    return jnp.stack(jnp.divmod(jnp.arange(size**2), size), axis=1)


def local_view(grid: Array, position: Cell, outside: Any) -> Array:
    padded = jnp.pad(grid, _VIEW_RADIUS, constant_values=outside)
    return jax.lax.dynamic_slice(padded, tuple(position), (2 * _VIEW_RADIUS + 1,) * 2)


def bearing(cell: Cell, position: Cell) -> Float[Array, " code"]:
    """The offset of a cell from a position, both one-hot and as two numbers."""
    offset, radius = cell - position, _BEARING_RADIUS
    one_hot = jax.nn.one_hot(jnp.clip(offset, -radius, radius) + radius, 2 * radius + 1)
    return jnp.concatenate([one_hot.ravel(), offset / radius])


def grid_symmetries(layout: Sequence[str | int], keeps_columns: bool = False) -> list[Symmetry]:
    """The square's seven reflections and turns, or only the one that swaps up and down.

    Args:
        layout: The parts of an observation: "view", "bearing", or a count of numbers that stay.
    """
    side, codes = 2 * _VIEW_RADIUS + 1, 2 * _BEARING_RADIUS + 1
    sizes = [{"view": side**2, "bearing": 2 * codes + 2}.get(part, part) for part in layout]  # type: ignore[arg-type]
    numbered = np.split(1 + np.arange(np.sum(sizes)), np.cumsum(sizes)[:-1])

    def image(row_sign: int, column_sign: int, turn: int) -> Symmetry:
        def of_part(kind: str | int, part: np.ndarray) -> np.ndarray:
            if kind == "view":
                view = part.reshape(side, side)[::row_sign, ::column_sign]
                return (view.T if turn < 0 else view).ravel()
            if kind == "bearing":
                one_hots = part[:codes][::row_sign], part[codes:-2][::column_sign]
                return np.hstack([*one_hots[::turn], (part[-2:] * (row_sign, column_sign))[::turn]])
            return part

        moves = (MOVES * (row_sign, column_sign))[:, ::turn]
        actions = (moves[:, None] == MOVES[None]).all(2).argmax(1)
        return rearrangement(np.hstack(list(map(of_part, layout, numbered))), actions)

    signs = [(-1, 1, 1)] if keeps_columns else list(itertools.product((1, -1), repeat=3))[1:]
    return [image(*each) for each in signs]


def add_slips(params: Any, share: Float[Array, ""]) -> Any:
    """Parameters under which that share of the moves that would have gone as intended slip too."""
    slip = params.slip + share * (1 - params.slip)
    return eqx.tree_at(lambda params: params.slip, params, slip)
