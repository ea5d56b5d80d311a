"""The static facts about a model that decide which program is compiled for it.

The plan is read off the model's own dynamics at each call, from whichever amounts are concrete.
It is coarse on purpose, so that nearby models share one compilation.
"""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from playjax.dp.actions import Action, Event, Outcome, joint_outcomes
from playjax.dp.description import actions_of, check_class, grid_of, horizon_of
from playjax.dp.grid import Grid, Margins
from playjax.dp.model import Model
from playjax.dp.parameters import is_traced
from playjax.errors import unknown_name

# Halos grow in steps of four times, from one of these sizes.
_HALO_OF_LONGEST_AXIS = 16
_HALO_OF_OTHER_AXES = 4


@dataclasses.dataclass(frozen=True)
class Motion:
    """How some events move the state along one axis.

    Attributes:
        halo: Bounds on the cells moved down and up, by outcomes that move every state alike.
        whole: Whether those outcomes all move by whole cells.
        fixed: Whether the halo bounds every outcome, whatever the parameters are.
    """

    halo: tuple[int, int]
    whole: bool
    fixed: bool


@dataclasses.dataclass(frozen=True)
class Plan:
    """Everything that a compiled pass depends on, besides the model's class and the choice rule.

    Attributes:
        rewarded: Whether any action has a reward.
        shared_events: Which events of the first action every action has. They are applied once,
            in a stage of their own.
        shared: The motion of those events, along each stored axis.
        own: The motion of the actions' other events.
    """

    grid: Grid
    horizon: int
    actions: tuple[str, ...]
    rewarded: bool
    shared_events: tuple[int, ...]
    shared: tuple[Motion, ...]
    own: tuple[Motion, ...]

    @property
    def margins(self) -> Margins:
        """The cells that a period can move down and up, through both stages."""
        pairs = zip(halos(self.shared), halos(self.own), strict=True)
        return tuple((a[0] + b[0], a[1] + b[1]) for a, b in pairs)

    @property
    def reaches(self) -> list[tuple[int, int] | None]:
        """The margins, along the axes where they bound every move and no edge is fatal."""
        parts = zip(self.margins, self.shared, self.own, self.grid.fatal, strict=True)
        return [m if a.fixed and b.fixed and not any(fatal) else None for m, a, b, fatal in parts]

    def action_index(self, name: object) -> int:
        if name not in self.actions:
            raise unknown_name("action", name, self.actions)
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
        moving = spread_over(list(actions.values()), amounts) if amounts else list(actions.values())
        indices = _shared_events(grid, moving)
        shared, own = split_events(moving, indices)
        shared_motions = _motions(grid, [shared], [_HALO_OF_LONGEST_AXIS] * len(grid.axes))
        # A move longer than this ends at the edge, whatever the shared events add to it.
        limits = [n - 1 + max(m.halo) for n, m in zip(grid.shape, shared_motions, strict=True)]
        own_motions = _motions(grid, own, limits)
        rewarded = not all(is_constant(a.reward) and a.reward == 0 for a in actions.values())
        motions = (indices, shared_motions, own_motions)
        plans.append(Plan(grid, horizon, tuple(actions), rewarded, *motions))

    state = {
        name: jax.ShapeDtypeStruct(
            [axis.points if n == name else 1 for n, _ in grid.declared], dtype
        )
        for name, axis in grid.declared
    }
    jax.eval_shape(inspect, state, jax.ShapeDtypeStruct((), jnp.int32))
    return plans[0]


def split_events(
    actions: Sequence[Action], shared_events: Sequence[int]
) -> tuple[list[Event], list[list[Event]]]:
    """The shared events, and each action's own."""
    shared = [actions[0].events[index] for index in shared_events]
    return shared, [[event for event in a.events if event not in shared] for a in actions]


def moves_all_alike(change: Mapping[str, Any]) -> bool:
    return all(np.ndim(amount) == 0 for amount in change.values())


def halos(motions: Sequence[Motion]) -> Margins:
    return tuple(motion.halo for motion in motions)


def widen(shape: Sequence[int], margins: Margins) -> tuple[int, ...]:
    return tuple(low + n + high for n, (low, high) in zip(shape, margins, strict=True))


def _shared_events(grid: Grid, actions: list[Action]) -> tuple[int, ...]:
    """Events that commute with the rest: the same in all actions and states, and by whole cells."""
    outcomes = [outcome for a in actions for event in a.events for outcome in event.outcomes]
    if not all(moves_all_alike(outcome.change) for outcome in outcomes):
        return ()

    def fits(events: list[Event]) -> bool:
        for chances, change in joint_outcomes(events):
            if any(map(np.ndim, chances)) or any(map(is_traced, change.values())):
                return False
            for name, amount in change.items():
                steps = dict(grid.declared)[name].in_cells(every_value([amount]))
                if not np.all((abs(steps) <= _HALO_OF_LONGEST_AXIS) & (steps == steps.round())):
                    return False
        return True

    events = actions[0].events
    chosen: tuple[int, ...] = ()
    for index, event in enumerate(events):
        everywhere = all(action.events.count(event) == 1 for action in actions)
        if everywhere and fits([*(events[i] for i in chosen), event]):
            chosen += (index,)
    return chosen


def _motions(grid: Grid, event_lists: list[list[Event]], limits: list[int]) -> tuple[Motion, ...]:
    changes = [change for events in event_lists for _, change in joint_outcomes(events)]
    motions = []
    for name, axis, limit in zip(grid.names, grid.axes, limits, strict=True):
        amounts = [change.get(name, 0) for change in changes if moves_all_alike(change)]
        if any(map(is_traced, amounts)):
            # It may be any size, and testing it for wholeness at run time would zero its gradient.
            motions.append(Motion((limit, limit + 1), whole=False, fixed=False))
            continue
        fixed = all(is_constant(change.get(name, 0)) for change in changes)
        if fixed:
            amounts = [change.get(name, 0) for change in changes]
        steps = np.clip(axis.in_cells(every_value(amounts)), -limit, limit)
        whole = bool(np.all(steps == steps.round()))
        down, up = math.ceil(-steps.min(initial=0)), math.ceil(steps.max(initial=0))
        if not all(map(is_constant, amounts)):
            halo = _HALO_OF_LONGEST_AXIS if name == grid.names[-1] else _HALO_OF_OTHER_AXES
            while halo < max(down, up):
                halo *= 4
            down = up = min(halo, limit)
        if not all(map(moves_all_alike, changes)):  # a jump to death lands in the halo
            down, up = max(down, bool(axis.death_at_low)), max(up, bool(axis.death_at_high))
        # A fractional move also touches the cell above.
        motions.append(Motion((int(down), up + (not whole)), whole, fixed))
    return tuple(motions)


@dataclasses.dataclass(frozen=True, eq=False)
class _Spread:
    """Stands for one amount, and holds its value in each of many models."""

    values: np.ndarray

    ndim = 0
    __array_ufunc__ = None  # so that a NumPy number leaves the sum to __radd__

    def __add__(self, other: Any) -> Any:
        if is_traced(other) or np.ndim(other):
            return other  # the sum is as unknown as this term, which is all that a plan asks
        return _Spread(self.values + (other.values if isinstance(other, _Spread) else other))

    __radd__ = __add__


def is_constant(amount: Any) -> bool:
    """Parameters are NumPy or JAX numbers, so a plain Python number is a constant of the model."""
    return type(amount) in (int, float)


def uniform_amounts(actions: Iterable[Action]) -> list[Any]:
    """Each change that is the same in every state, in a fixed order."""
    outcomes = [outcome for action in actions for e in action.events for outcome in e.outcomes]
    return [amount for o in outcomes for amount in o.change.values() if np.ndim(amount) == 0]


def spread_over(actions: Sequence[Action], amounts: Sequence[np.ndarray]) -> list[Action]:
    """The actions' events, with `amounts` in the place of their concrete `uniform_amounts`."""
    remaining = iter(amounts)

    def spread(amount: Any) -> Any:
        if np.ndim(amount):
            return amount
        values = next(remaining)
        return amount if is_constant(amount) or is_traced(amount) else _Spread(values)

    copies = {}  # an event that actions share stays one object
    for event in (event for action in actions for event in action.events):
        changes = [{k: spread(v) for k, v in outcome.change.items()} for outcome in event.outcomes]
        copies[event] = Event(tuple(map(Outcome, (o.chance for o in event.outcomes), changes)))
    return [Action(*(copies[event] for event in action.events)) for action in actions]


def every_value(amounts: Iterable[Any]) -> np.ndarray:
    """All that these amounts can be. A NaN counts as zero: the numeric checks report it."""
    values = [amount.values if isinstance(amount, _Spread) else amount for amount in amounts]
    return np.nan_to_num(np.hstack([np.zeros(0), *values]), posinf=np.inf, neginf=-np.inf)
