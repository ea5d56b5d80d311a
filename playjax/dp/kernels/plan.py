"""The static facts about a model that decide which program is compiled for it.

The plan is read off the model's own dynamics at each call, from whichever amounts are concrete.
It is coarse on purpose, so that nearby models share one compilation.
"""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

from jax.core import eval_context

from playjax.accelerator import is_accelerator
from playjax.dp.blocks import changes_in
from playjax.dp.events import Form, is_constant
from playjax.dp.grid import Grid
from playjax.dp.kernels.array import ArrayKernel
from playjax.dp.kernels.gpu_stencil import GpuStencil
from playjax.dp.kernels.halos import find_halos, uniform_amounts
from playjax.dp.kernels.interface import Kernel
from playjax.dp.kernels.stencil import Stencil
from playjax.dp.options import Options
from playjax.dp.traced import ACTIONS, STACKED, TracedModel
from playjax.errors import require_known
from playjax.tracing import Symbol

# The stencil's program grows with these, and past them it compiles for longer than it saves.
_MOST_ACTIONS_UNROLLED = 8  # and a solution has a bit for each in one byte
_MOST_OUTCOMES_UNROLLED = 48
_MOST_MOVES_IN_ONE_STAGE = 64  # the stencil for GPUs shares no events, so its program is longer
_LARGEST_AMOUNTS = 100_000  # a larger array of changes is not looked at


@dataclasses.dataclass(frozen=True)
class Plan:
    """Everything that a compiled pass depends on, besides the model's traces and the choice rule.

    Attributes:
        rewarded: Whether any action has a reward.
    """

    grid: Grid
    horizon: int
    rewarded: bool
    kernel: Kernel

    @property
    def options(self) -> Options:
        return self.kernel.options

    @property
    def actions(self) -> tuple[str, ...]:
        return self.options.names

    def action_index(self, name: object) -> int:
        require_known("action", [name], self.actions)
        return self.actions.index(name)


def make_plan(
    model: TracedModel, known: Mapping[Symbol, Any] | None = None, vectorised: bool = False
) -> Plan:
    """See how the model's actions move, and choose its kernel.

    Args:
        known: For one plan that serves many models, the `knowable_amounts` over all of them.
        vectorised: Whether it is for a wide `vmap`, which suits the kernel for GPUs on any device.
    """
    if known is None:
        method, symbols = knowable_amounts(model)
        with eval_context():  # they are concrete, even under the caller's jit
            known = dict(zip(symbols, model.evaluate(method, symbols), strict=True))
    actions = list(model.outline().values())
    rewarded = not all(is_constant(a.reward) and a.reward == 0 for a in actions)
    kernel: Kernel
    if suits_stencil(model):
        kernel = _plan_stencil(model, known, vectorised or is_accelerator())
    else:
        kernel = ArrayKernel.plan(model, known)
    return Plan(model.grid, model.T, rewarded, kernel)


def _plan_stencil(model: TracedModel, known: Mapping[Symbol, Any], for_gpu: bool) -> Kernel:
    options, actions = model.options.unstacked(), list(model.outline().values())
    if for_gpu:
        halos = find_halos(model.grid, actions, known, share=False)
        moves = _count_outcomes(model) * 2 ** sum(not motion.whole for motion in halos.own)
        if moves <= _MOST_MOVES_IN_ONE_STAGE:
            return GpuStencil(options, halos)
    return Stencil(options, find_halos(model.grid, actions, known, share=True))


def knowable_amounts(model: TracedModel) -> tuple[str, list[Symbol]]:
    """The changes whose values shape the plan, and the trace that they are symbols of."""
    if suits_stencil(model):
        return ACTIONS, model.knowable(ACTIONS, uniform_amounts(model.outline().values()))
    changes = changes_in(model.stacked_outline().blocks)
    uniform = (
        x for x in changes if math.prod(x.shape[:3]) == math.prod(x.shape) <= _LARGEST_AMOUNTS
    )
    return STACKED, model.knowable(STACKED, uniform)


def suits_stencil(model: TracedModel) -> bool:
    """Whether it has an even grid, and a few plain actions with a few outcomes and no young."""
    options = model.options
    if len(options.names) > _MOST_ACTIONS_UNROLLED or options.cues or any(options.levels):
        return False
    if options.breeds:
        return False
    events = [action.events for action in model.outline().values()]
    return (
        _count_outcomes(model) <= _MOST_OUTCOMES_UNROLLED
        and all(event.form is Form.LISTED for own in events for event in own)
        and not any(axis.uneven for axis in model.grid.axes)
    )


def _count_outcomes(model: TracedModel) -> int:
    actions = model.outline().values()
    return sum(math.prod(len(event.outcomes) for event in action.events) for action in actions)
