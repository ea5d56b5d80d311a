"""What the grid worlds share: moves, cells, and what is observed from a cell."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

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


def add_slips(params: Any, share: Float[Array, ""]) -> Any:
    """Parameters under which that share of the moves that would have gone as intended slip too."""
    slip = params.slip + share * (1 - params.slip)
    return eqx.tree_at(lambda params: params.slip, params, slip)
