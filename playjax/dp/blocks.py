"""A model's actions as a few arrays, in which levels, cues and outcomes are dimensions.

Each array is (options, cues, *living states), after a dimension of outcomes if it is an event's.
It has a 1 wherever it does not vary, and is NumPy's if it holds only constants.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from playjax.dp.actions import Action
from playjax.dp.events import Event, Form, axes_moved
from playjax.dp.grid import Grid
from playjax.dp.options import Options
from playjax.dp.rerolling import OneOf, reroll
from playjax.tracing import Symbol

AGE, OPTION, CUE, FIRST_AXIS = range(4)  # the first inputs of a model's traces


class StackedEvent(NamedTuple):
    """`number` is its place among the action's events. A normal one has a `spread`."""

    number: int
    form: Form
    chance: Any
    changes: dict[str, Any]
    spread: Any


class Block(NamedTuple):
    """Actions of one form. `allowed` is `True`, or numbers as the model gave them."""

    events: list[StackedEvent]
    survival: Any
    reward: Any
    allowed: Any
    record: dict[str, Any]
    offspring: Any
    born: dict[str, Any]

    def is_allowed(self) -> Any:
        return jnp.asarray(self.allowed) != 0


class Stacked(NamedTuple):
    """A period's blocks, and each cue's chances, with its values in the place of outcomes.

    Attributes:
        as_given: The blocks with any NaN of a forbidden action left in. Their numbers then do not
            depend on when it is allowed, so a check need not go through them at every age.
    """

    blocks: list[Block]
    cues: list[Any]
    as_given: list[Block]

    def numbers(self) -> list[Any]:
        leaves = jax.tree.leaves((self.blocks, self.cues))
        return [leaf for leaf in leaves if isinstance(leaf, jax.Array | np.ndarray)]

    def cue_chances(self) -> Any:
        """Those of each combination of the cues, or `None` without cues."""

        def combine(first: Any, second: Any) -> Any:
            product = first[:, None] * second[None]
            return product.reshape(-1, *product.shape[2:])

        return functools.reduce(combine, self.cues)[None, :, 0, 0] if self.cues else None


def stack_actions(
    actions: Sequence[Action],
    cue_chances: Sequence[Any],
    run: Callable[[Any, Any, list[Symbol | OneOf]], list[Any]],
    options: Options,
    grid: Grid,
    guarded: bool,
) -> Stacked:
    """Put traced actions, which hold symbols, into blocks.

    Args:
        run: From an option's index, a cue's, and some symbols, to their values.
        guarded: Whether a forbidden action's numbers may be NaN, and so must be made zero.
    """
    reader, members = _BlockReader(run, options, grid), []
    for block in options.blocks:
        own, sizes = [actions[n] for n in block], [options.sizes[n] for n in block]
        merged = reroll(own) if len(own) == sum(sizes) > 1 else None
        members.append(([merged], [len(own)]) if merged else (own, sizes))
    sized = [pair for own, sizes in members for pair in zip(own, sizes, strict=True)]
    for size in {size for _, size in sized}:
        reader.evaluate(size, [_numbers_of(action) for action, each in sized if each == size])
    reader.evaluate(1, list(cue_chances))
    blocks = [reader.block(own, sizes) for own, sizes in members]
    cues = [reader.stored(reader.array(chances, 1, by_outcome=True)) for chances in cue_chances]
    return Stacked(list(map(_zero_where_forbidden, blocks)) if guarded else blocks, cues, blocks)


class _BlockReader:
    """Until they are `stored`, its arrays are (outcomes, options, cues, *declared axes)."""

    def __init__(self, run: Callable[..., list[Any]], options: Options, grid: Grid) -> None:
        self.run, self.options, self.grid = run, options, grid
        self.values: dict[tuple[Symbol | OneOf, int], Any] = {}
        self.arrays: dict[Any, Any] = {}

    def evaluate(self, size: int, tree: Any) -> None:
        """Find the symbols of actions with `size` options, by option and cue where they vary."""
        symbols = list(dict.fromkeys(x for x in jax.tree.leaves(tree) if _is_traced(x)))

        def over(source: int, function: Any, in_axes: Any) -> Any:
            return jax.vmap(
                function, in_axes, [0 if source in _sources(s) else None for s in symbols]
            )

        mapped = over(CUE, lambda option, cue: self.run(option, cue, symbols), (None, 0))
        indices = (jnp.arange(count, dtype=jnp.int32) for count in (size, self.options.cue_count))
        for symbol, value in zip(symbols, over(OPTION, mapped, (0, None))(*indices), strict=True):
            self.values.setdefault((symbol, size), value)

    def array(self, given: Any, size: int, by_outcome: bool = False) -> Any:
        rank, dtype = 1 + self.options.rank, self.grid.dtype
        if not _is_traced(given):
            constants = given.parts if isinstance(given, OneOf) else given
            return np.array(constants, dtype).reshape(1, -1, *[1] * (rank - 2))
        if (key := (given, size, by_outcome)) not in self.arrays:
            value = jnp.asarray(self.values[given, size], dtype)
            varies = [d for d in (OPTION, CUE) if d in _sources(given)]
            places = [*varies, *[0] * by_outcome]
            places += range(3, 3 + value.ndim - len(places))
            if by_outcome and varies:
                value, places = jnp.moveaxis(value, len(varies), 0), sorted(places)
            self.arrays[key] = jnp.expand_dims(value, [d for d in range(rank) if d not in places])
        return self.arrays[key]

    def block(self, actions: Sequence[Action], sizes: Sequence[int]) -> Block:
        def join(parts: Sequence[Any]) -> Any:
            return self.stored(_join(list(map(self.array, parts, sizes)), sizes, 1))[0]

        events = [
            self.event(number, alike, sizes)
            for number, *alike in zip(
                actions[0]._numbers, *(a.events for a in actions), strict=True
            )
        ]
        first, allowed = actions[0], [action.allowed for action in actions]
        return Block(
            events,
            join([action.survival for action in actions]),
            join([action.reward for action in actions]),
            all(each is True for each in allowed) or join(allowed),
            {name: join([action.record[name] for action in actions]) for name in first.record},
            None if first.offspring is None else join([action.offspring for action in actions]),
            {name: join([action.born[name] for action in actions]) for name in first.born},
        )

    def event(self, number: int, alike: Sequence[Event], sizes: Sequence[int]) -> StackedEvent:
        def column(name: str | None) -> Any:
            parts = [self.column(e, name, size) for e, size in zip(alike, sizes, strict=True)]
            count = max(map(len, parts))  # those with fewer outcomes get some of no chance
            return self.stored(_join([_pad(part, count) for part in parts], sizes, 1))

        first, spread = alike[0], None
        if first.form is Form.NORMAL:
            spreads = list(map(self.array, (event.spread for event in alike), sizes))
            spread = self.stored(_join(spreads, sizes, 1))[0]
        changes = {name: column(name) for name in axes_moved(first)}
        return StackedEvent(number, first.form, column(None), changes, spread)

    def column(self, event: Event, name: str | None, size: int) -> Any:
        """The changes to one axis, or else the chances."""
        entries = tuple(o.chance if name is None else o.change.get(name, 0) for o in event.outcomes)
        if event.form is not Form.LISTED:
            return self.array(entries[0], size, by_outcome=True)
        if (key := (entries, size)) not in self.arrays:
            parts = [self.array(entry, size) for entry in entries]
            self.arrays[key] = _join(parts, [1] * len(parts), 0)
        return self.arrays[key]

    def stored(self, array: Any) -> Any:
        """On the living states, with the axes in stored order."""
        array = array.transpose(0, 1, 2, *(3 + d for d in self.grid.order))
        ends = zip(array.shape[3:], self.grid.fatal, strict=True)
        return array[..., *(slice(low, n - high) if n > 1 else slice(1) for n, (low, high) in ends)]


def _is_traced(given: Any) -> bool:
    return bool(given.symbols) if isinstance(given, OneOf) else isinstance(given, Symbol)


def _sources(given: Symbol | OneOf) -> frozenset[int]:
    if isinstance(given, Symbol):
        return given.sources
    return frozenset([OPTION]).union(*(symbol.sources for symbol in given.symbols))


def _numbers_of(action: Action) -> Any:
    events = [(event.outcomes, event.spread) for event in action.events]
    terms = action.survival, action.reward, action.allowed, action.record
    return events, terms, action.offspring, action.born


def _join(parts: Sequence[Any], sizes: Sequence[int], dimension: int) -> Any:
    """Arrays end to end, each filling its size. Options that are all alike need only one row."""
    first = parts[0]
    is_plain = all(isinstance(part, np.ndarray) for part in parts)
    if dimension and first.shape[dimension] == 1:
        same: Any = np.array_equal if is_plain else lambda a, b: a is b
        parts = parts[:1] if all(same(part, first) for part in parts) else parts
    if len(parts) == 1:
        return first
    xp: Any = np if is_plain else jnp
    shape = np.max([part.shape for part in parts], 0).tolist()
    filled = [
        xp.broadcast_to(part, (*shape[:dimension], size, *shape[dimension + 1 :]))
        for part, size in zip(parts, sizes, strict=True)
    ]
    return xp.concatenate(filled, dimension)


def _pad(column: Any, count: int) -> Any:
    if len(column) == count:
        return column
    xp: Any = np if isinstance(column, np.ndarray) else jnp
    return xp.pad(column, [(0, count - len(column)), *[(0, 0)] * (column.ndim - 1)])


def _zero_where_forbidden(block: Block) -> Block:
    """A forbidden action's numbers may be NaN, which even a weight of zero would spread."""
    if block.allowed is True:
        return block

    def mask(number: Any) -> Any:
        is_table = isinstance(number, np.ndarray)
        if isinstance(number, jax.Array) or (is_table and not np.isfinite(number).all()):
            return zero_unless(lax.broadcast_to_rank(block.is_allowed(), number.ndim), number)
        return number

    return jax.tree.map(mask, block._replace(allowed=None))._replace(allowed=block.allowed)


def forbid(block: Block, banned: Any) -> Block:
    """The block without the options that are `banned`: one flag for all, or one for each."""
    allowed = ~jnp.expand_dims(jnp.atleast_1d(banned), range(1, block.survival.ndim))
    return block._replace(allowed=allowed & block.is_allowed())


def zero_unless(allowed: Any, number: Any) -> Any:
    """It keeps its shape, so that a change which is the same in every state stays so."""
    level = [d for d in range(allowed.ndim) if not number.ndim or number.shape[d] == 1]
    return jnp.where(allowed.any(level, keepdims=bool(number.ndim)), number, 0)


def changes_in(blocks: Sequence[Block]) -> list[Any]:
    return [change for block in blocks for e in block.events for change in e.changes.values()]


def level_at(levels: Mapping[str, Any], option: int) -> dict[str, Any]:
    """The value or label of each of an action's levels in one of its options."""
    indices = np.unravel_index(option, [axis.points for axis in levels.values()])
    return {name: levels[name].labels()[i] for name, i in zip(levels, indices, strict=True)}
