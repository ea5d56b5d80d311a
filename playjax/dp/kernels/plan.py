"""The static facts about a model that decide which program is compiled for it.

The plan is read off the model's own dynamics at each call, from whichever amounts are concrete.
It is coarse on purpose, so that nearby models share one compilation.
"""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from playjax.dp.actions import Action, is_constant
from playjax.dp.description import actions_of, check_class, grid_of, horizon_of
from playjax.dp.grid import Grid
from playjax.dp.kernels.halos import find_halos
from playjax.dp.kernels.interface import Kernel
from playjax.dp.kernels.stencil import Stencil
from playjax.dp.model import Model
from playjax.errors import require_known


@dataclasses.dataclass(frozen=True)
class Plan:
    """Everything that a compiled pass depends on, besides the model's class and the choice rule.

    Attributes:
        rewarded: Whether any action has a reward.
    """

    grid: Grid
    horizon: int
    actions: tuple[str, ...]
    rewarded: bool
    kernel: Kernel

    def action_index(self, name: object) -> int:
        require_known("action", [name], self.actions)
        return self.actions.index(name)


def make_plan(model: Model, dtype: np.dtype, amounts: Sequence[np.ndarray] = ()) -> Plan:
    """Trace the model's actions once, without compiling or allocating, and see how they move.

    Args:
        amounts: For one plan that serves many models, each of `uniform_amounts` over all of them.
    """
    check_class(model)
    horizon, grid = horizon_of(model), grid_of(model, dtype)
    plans = []

    def inspect(state: dict[str, Array], t: Array) -> None:
        actions = actions_of(model, grid, state, t)
        rewarded = not all(is_constant(a.reward) and a.reward == 0 for a in actions.values())
        kernel = choose_kernel(grid, list(actions.values()), amounts)
        plans.append(Plan(grid, horizon, tuple(actions), rewarded, kernel))

    state = {
        name: jax.ShapeDtypeStruct(
            [axis.points if n == name else 1 for n, _ in grid.declared], dtype
        )
        for name, axis in grid.declared
    }
    jax.eval_shape(inspect, state, jax.ShapeDtypeStruct((), jnp.int32))
    return plans[0]


def choose_kernel(grid: Grid, actions: list[Action], amounts: Sequence[np.ndarray]) -> Kernel:
    """The kernel for actions of this form. Their state and age are abstract."""
    return Stencil(find_halos(grid, actions, amounts))
