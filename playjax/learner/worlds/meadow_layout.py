"""Where everything lies in a meadow. A layout is drawn from a key and never changes."""

import enum
from typing import NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from playjax.learner.worlds.environment import Scalar
from playjax.learner.worlds.gridworld import Cell, all_cells

_SHORTEST_TRIP = 4
_ODDS_ON_ROUTE = 3.0  # how much likelier a hazard is between the resources than elsewhere
_STICKS = 3


class Ground(enum.IntEnum):
    GRASS = 0
    WALL = 1
    THORN = 2
    NETTLE = 3
    STICK = 4


class MeadowLayout(NamedTuple):
    """Cells of features that are switched off are drawn all the same, and ignored."""

    ground: Int[Array, "size size"]
    start: Cell
    resources: Int[Array, "2 2"]
    key: Cell
    door: Cell
    crossing: Cell
    is_sound: Bool[Array, ""]
    looks_sound: Bool[Array, ""]
    patrol: Cell
    chases_first: Bool[Array, ""]


def draw_layout(
    key: PRNGKeyArray,
    size: int,
    *,
    hazards: int,
    has_door: bool,
    has_crossing: bool,
    has_sticks: bool,
    soundness: Scalar,
    hint_accuracy: Scalar,
) -> MeadowLayout:
    """Each feature takes the allowed cell with the most Gumbel noise: a uniform choice."""
    noise_key, uniform_key = jr.split(key)
    noise, uniforms = jr.gumbel(noise_key, (8, size * size)), jr.uniform(uniform_key, (3,))
    cells = all_cells(size)
    side = jnp.sign(cells[:, 1] - size // 2)
    is_wall = (side == 0) & has_door
    is_near = (side < 0) | (not has_door)
    is_far = (side > 0) | (not has_door)
    is_free = ~is_wall

    def choose_cell(scores: Float[Array, " cells"], is_allowed: Bool[Array, " cells"]) -> Cell:
        nonlocal is_free
        chosen = jnp.argmax(jnp.where(is_allowed & is_free, scores, -jnp.inf))
        is_free = is_free.at[chosen].set(False)
        return cells[chosen]

    berry = choose_cell(noise[0], is_near)
    root = choose_cell(noise[1], is_far & (jnp.abs(cells - berry[None]).sum(1) >= _SHORTEST_TRIP))
    start = choose_cell(noise[2], is_near)
    door_key = choose_cell(noise[3], is_near) if has_door else start
    crossing = choose_cell(noise[4], is_free) if has_crossing else start
    door = jnp.argmax(jnp.where(side == 0, noise[5], -jnp.inf))

    low, high = jnp.minimum(berry, root)[None], jnp.maximum(berry, root)[None]
    is_on_route = ((low <= cells) & (cells <= high)).all(1)
    scores = jnp.where(is_free, noise[6] + jnp.log(_ODDS_ON_ROUTE) * is_on_route, -jnp.inf)
    contents = [Ground.THORN, Ground.NETTLE] * hazards
    contents += [Ground.STICK] * (_STICKS * has_sticks)
    ground = jnp.where(is_wall, Ground.WALL, Ground.GRASS).at[door].set(Ground.GRASS)
    if contents:
        ground = ground.at[jax.lax.top_k(scores, len(contents))[1]].set(jnp.array(contents))

    is_sound = uniforms[0] < soundness
    return MeadowLayout(
        ground=ground.reshape(size, size),
        start=start,
        resources=jnp.stack([berry, root]),
        key=door_key,
        door=cells[door],
        crossing=crossing,
        is_sound=is_sound,
        looks_sound=is_sound == (uniforms[1] < hint_accuracy),
        patrol=cells[jnp.argmax(noise[7])],
        chases_first=uniforms[2] < 0.5,
    )
