"""What an animal chooses among, and how the passes hold a number for each such option.

An option is an action at one of its levels. Numbers by option are a list with an array for each
*block* of actions. Unstacked, a block is one plain action, and its array is a field. Stacked, its
array is (options, cues, *states), and a result that is no longer by option has a 1 in that place.
"""

import dataclasses
import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from playjax.dp.actions import Action, count_levels
from playjax.dp.events import Form, axes_moved
from playjax.dp.grid import Axis
from playjax.dp.kernels.xla import fast_maximum
from playjax.dp.numerics import add_up

# Stacking spreads one action's dependence on the state to the rest, so a few are left apart.
_FEWEST_STACKED = 4


@dataclasses.dataclass(frozen=True)
class Options:
    """The static facts about a model's actions.

    Attributes:
        names: The actions, in the model's order.
        levels: Each action's axes of levels, as pairs.
        ends: For each action, the fate that it ends in, or `None`.
        recorded: For each action, its levels and whatever else it records.
        breeds: Whether any action has offspring.
        cues: Each cue's name and number of values.
        blocks: The actions in each block, by index.
        rank: The dimensions of a stacked block's array; 0 if unstacked.
    """

    names: tuple[str, ...]
    levels: tuple[tuple[tuple[str, Axis], ...], ...]
    ends: tuple[str | None, ...]
    recorded: tuple[tuple[str, ...], ...]
    breeds: bool
    cues: tuple[tuple[str, int], ...]
    blocks: tuple[tuple[int, ...], ...]
    rank: int

    @classmethod
    def of(cls, actions: Mapping[str, Action], cues: Mapping[str, int], axes: int) -> "Options":
        """Stacked, with actions of one form in one block."""
        alike: dict[Any, list[int]] = {}
        for index, action in enumerate(actions.values()):
            alike.setdefault(_form_of(action), []).append(index)
        blocks = [tuple(group) for group in alike.values() if len(group) >= _FEWEST_STACKED]
        blocks += [(n,) for group in alike.values() if len(group) < _FEWEST_STACKED for n in group]
        return cls(
            tuple(actions),
            tuple(tuple(action._levels.items()) for action in actions.values()),
            tuple(action.ends for action in actions.values()),
            tuple(tuple(action.record) for action in actions.values()),
            any(action.offspring is not None for action in actions.values()),
            tuple(cues.items()),
            tuple(sorted(blocks)),
            2 + axes,
        )

    def unstacked(self) -> "Options":
        return dataclasses.replace(self, blocks=tuple(zip(range(len(self.names)))), rank=0)

    @functools.cached_property
    def sizes(self) -> list[int]:
        """How many options each action has."""
        return [count_levels(dict(levels)) for levels in self.levels]

    @property
    def block_sizes(self) -> list[int]:
        return [sum(self.sizes[action] for action in block) for block in self.blocks]

    @property
    def block_ends(self) -> list[str | None]:
        return [self.ends[block[0]] for block in self.blocks]

    @property
    def endings(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, self.ends)))

    @property
    def quantities(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for names in self.recorded for name in names))

    def has_quantity(self, name: str) -> np.ndarray:
        return np.array([name in names for names in self.recorded])

    @property
    def level_axes(self) -> dict[str, Axis]:
        return {name: axis for levels in self.levels for name, axis in levels}

    @property
    def cue_count(self) -> int:
        """The combinations of the cues' values."""
        return math.prod(count for _, count in self.cues)

    def owners(self, block: Sequence[int]) -> np.ndarray:
        """The action that each of a block's options belongs to."""
        return np.repeat(block, [self.sizes[action] for action in block])

    def by_option(self, by_action: Sequence[int]) -> Iterator[Any]:
        """For each block, its actions' numbers: one, or an array that broadcasts."""
        for block in self.blocks:
            if len({by_action[action] for action in block}) == 1:
                yield by_action[block[0]]
            else:
                spread = np.asarray(by_action, np.int32)[self.owners(block)]
                yield np.expand_dims(spread, tuple(range(1, self.rank)))

    def total(self, blocks: Any) -> Array:
        return add_up(_over_options(jnp.sum, b) if self.rank else b for b in blocks)

    def greatest(self, blocks: Any) -> Array:
        each = (_over_options(jnp.max, b) if self.rank else b for b in blocks)
        return functools.reduce(fast_maximum, each)

    def by_action(self, blocks: Sequence[Array], greatest: bool = False) -> list[Array]:
        """Each block with a row for each action: the sum over its levels, or else the greatest."""

        def reduce(block: tuple[int, ...], array: Array) -> Array:
            if all(self.sizes[action] == 1 for action in block):
                return array
            if len(block) == 1:
                return _over_options(jnp.max if greatest else jnp.sum, array)
            segments = np.searchsorted(block, self.owners(block))
            combine = jax.ops.segment_max if greatest else jax.ops.segment_sum
            return combine(array, segments, len(block), indices_are_sorted=True)

        return list(map(reduce, self.blocks, blocks))

    def sum_by_action(self, blocks: Sequence[Array]) -> Array:
        """Each action's sum over its levels, the cues and the states, in the model's order."""
        sums = [block.sum(range(bool(self.rank), block.ndim)) for block in blocks]
        return self.in_order(self.by_action(sums))

    def in_order(self, by_action: Sequence[Array]) -> Array:
        """One array with a row for each action, in the model's order."""
        if not self.rank:
            return jnp.stack(by_action)
        order = np.argsort(np.concatenate(self.blocks))
        joined = jnp.concatenate(by_action)
        return joined if np.all(np.diff(order) > 0) else joined[order]

    def rearrange(self, blocks: Sequence[Array], given: "Options") -> list[Array]:
        """Numbers that are in the blocks of `given`, which has the same options, in these."""
        if (self.blocks, self.rank) == (given.blocks, given.rank):
            return list(blocks)
        joined = jnp.concatenate([b if given.rank else b[None, None] for b in blocks])
        owners = np.concatenate([given.owners(block) for block in given.blocks])
        rows = [np.hstack([np.flatnonzero(owners == a) for a in block]) for block in self.blocks]
        return [joined[index] if self.rank else joined[index[0], 0] for index in rows]


def _over_options(reduce: Any, array: Array) -> Array:
    return array if len(array) == 1 else reduce(array, 0, keepdims=True)


def _form_of(action: Action) -> Any:
    events = tuple(
        (number, Form.LISTED if e.form is Form.STACKED else e.form, frozenset(axes_moved(e)))
        for number, e in zip(action._numbers, action.events, strict=True)
    )
    birth = action.offspring is None, frozenset(action.born)
    return events, action.ends, frozenset(action.record), birth
