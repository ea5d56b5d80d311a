"""A world's symmetries: images of what happened that could as well have happened."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Float


class Symmetry(NamedTuple):
    """One image of a world, such as its reflection. What is met must stay the same.

    Attributes:
        observation: From a flat observation to its image.
        actions: The image of each action.
    """

    observation: Callable[[Float[Array, " observation"]], Float[Array, " observation"]]
    actions: Sequence[int]


def symmetries_of(world: Any) -> list[Symmetry]:
    return [Symmetry(*pair) for pair in getattr(world, "symmetries", ())]


def rearrangement(signed: np.ndarray, actions: np.ndarray) -> Symmetry:
    """`signed` is the image of the observation 1, 2, 3, …, and may change signs."""
    order, signs = np.abs(signed) - 1, np.sign(signed).astype(np.float32)
    return Symmetry(lambda observation: signs * observation[order], actions.tolist())
