"""Fields stored with halos, so that a shift of every state is a slice.

Both arrays of a buffer live in a scan's carry and are overwritten in place. That is what makes a
step fast on a CPU: XLA fuses each sum of slices into one loop that writes straight to its buffer,
copies nothing, and does not spread so small a loop over threads.
"""

import dataclasses
import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from playjax.dp.actions import Action, Event, joint_outcomes
from playjax.dp.description import actions_of, discount_of
from playjax.dp.grid import Grid, Margins, Window, between_cells, positions
from playjax.dp.kernels.plan import (
    Motion,
    Plan,
    halos,
    is_constant,
    moves_all_alike,
    split_events,
    widen,
)
from playjax.dp.model import Model

Result = TypeVar("Result")


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Buffer:
    """A field on living states, and room for it after the shared events.

    Beyond a fatal edge the field is zero. Beyond any other, the edge's values repeat.

    Attributes:
        padded: The field within `margins`.
        mixed: The last result of `mix`, within the narrower halos of the actions' own moves.
    """

    padded: Array
    mixed: Array
    shape: tuple[int, ...] = dataclasses.field(metadata={"static": True})
    plan: Plan = dataclasses.field(metadata={"static": True})

    @classmethod
    def holding(cls, field: Float[Array, "..."], plan: Plan) -> "Buffer":
        # Without a spare row, XLA would see that `mix` overwrites everything and drop the buffer.
        rows, *rest = widen(field.shape, halos(plan.own))
        mixed = jnp.zeros((rows + 1, *rest), field.dtype)
        safe = np.where(plan.grid.fatal, 0, plan.margins)
        padded = jnp.pad(jnp.pad(field, safe, mode="edge"), plan.margins - safe)
        return cls(padded, mixed, field.shape, plan)

    def read(self) -> Float[Array, "..."]:
        return cut(self.padded, [low for low, _ in self.plan.margins], self.shape)

    def write(self, field: Float[Array, "..."], t: Int[Array, ""]) -> "Buffer":
        padded = _paste(self.padded, field, [low for low, _ in self.plan.margins])
        blocks = list(_halo_blocks(self.shape, self.plan))
        edges = fusion_barrier(lambda whole=padded: [whole[edge] for _, _, edge in blocks], t)  # type: ignore[misc]
        for (corner, shape, _), edge in zip(blocks, edges, strict=True):
            padded = _paste(padded, jnp.broadcast_to(edge, shape), corner)
        return Buffer(padded, self.mixed, self.shape, self.plan)

    def mix(self, shifts: Sequence[tuple[Array, Sequence[Any]]]) -> "Buffer":
        """Take the weighted sum of the field at each of the shared events' shifts."""
        mixed = total(weight * self.unmixed(steps) for weight, steps in shifts)
        mixed = _paste(self.mixed, mixed, [0] * len(self.shape))
        return Buffer(self.padded, mixed, self.shape, self.plan)

    def unmixed(self, steps: Sequence[Any]) -> Float[Array, "..."]:
        """The field at `state + steps`, within the halos of the actions' own moves."""
        shape = widen(self.shape, halos(self.plan.own))
        return _shifted(self.padded, halos(self.plan.shared), steps, shape)

    def shifted(self, steps: Sequence[Any]) -> Float[Array, "..."]:
        """The mixed field at `state + steps`, for every state."""
        return _shifted(self.mixed, halos(self.plan.own), steps, self.shape)

    def at(self, indices: Sequence[Int[Array, "..."]]) -> Float[Array, "..."]:
        """The mixed field at each state's own destination, which must be within the halos."""
        cells = [index + low for index, (low, _) in zip(indices, halos(self.plan.own), strict=True)]
        flat = jnp.ravel_multi_index(cells, self.mixed.shape, mode="ignore")
        return (
            self.mixed.ravel().at[flat].get(mode="promise_in_bounds", wrap_negative_indices=False)
        )


def fusion_barrier(compute: Callable[[], Result], t: Int[Array, ""]) -> Result:
    """`compute()`, which XLA for a CPU may not fuse with what uses it.

    That back end ignores `optimization_barrier` when it fuses, but it cannot see through a branch,
    and does not know that an age is never negative.
    """

    def never() -> Result:
        return jax.tree.map(jnp.zeros_like, jax.eval_shape(compute))

    return lax.platform_dependent(cpu=lambda: lax.cond(t >= 0, compute, never), default=compute)


def together(fields: list[Array]) -> list[Array]:
    """These fields, which XLA for a CPU then works out in one loop that shares their common terms.

    That back end gives each result a loop of its own, except those of one reduction. So each field
    is summed with a zero. A loop with much in it, such as several exponentials, is not vectorised.
    """

    def in_one_loop() -> list[Array]:
        return sums([jnp.pad(f[None], [(0, 1), *[(0, 0)] * f.ndim]) for f in fields], 0)

    return lax.platform_dependent(cpu=in_one_loop, default=lambda: fields)


def sums(fields: list[Array], axis: int) -> list[Array]:
    """Each field's sum along an axis, all in one pass."""
    zeros = [np.zeros((), field.dtype) for field in fields]
    return lax.reduce(fields, zeros, lambda a, b: list(map(lax.add, a, b)), (axis,))


def total(terms: Iterator[Array]) -> Array:
    return sum(terms, start=next(terms))


def cut(array: Array, corner: Sequence[Any], shape: Sequence[int]) -> Array:
    starts = [jnp.asarray(start, jnp.int32) for start in corner]
    return lax.dynamic_slice(array, starts, shape, allow_negative_indices=False)


def _paste(array: Array, part: Array, corner: Sequence[int]) -> Array:
    return lax.dynamic_update_slice(array, part, corner, allow_negative_indices=False)


def _shifted(array: Array, margins: Margins, steps: Sequence[Any], shape: Sequence[int]) -> Array:
    return cut(array, [low + step for (low, _), step in zip(margins, steps, strict=True)], shape)


def _halo_blocks(shape: tuple[int, ...], plan: Plan) -> Iterator[tuple[Any, Any, Any]]:
    """Each side and corner to refill: where it starts, its shape, and the edge that fills it."""
    thirds = [
        [
            (low, n, slice(low, low + n)),
            (0, 0 if fatal[0] else low, slice(low, low + 1)),
            (low + n, 0 if fatal[1] else high, slice(low + n - 1, low + n)),
        ]
        for n, (low, high), fatal in zip(shape, plan.margins, plan.grid.fatal, strict=True)
    ]
    for block in itertools.islice(itertools.product(*thirds), 1, None):
        corner, sizes, edge = zip(*block, strict=True)
        if all(sizes):
            yield corner, sizes, edge


Shifts = list[tuple[Array, Sequence[Any]]]


class Moves(NamedTuple):
    """Outcomes as weighted moves by whole cells.

    Attributes:
        shifts: (weight, steps along each axis), for moves that are the same in every state.
        jumps: (weight, each state's destination along each axis), for the others.
    """

    shifts: Shifts
    jumps: list[tuple[Array, Sequence[Array]]]


class ActionNow(NamedTuple):
    """An action at one age, on one window. The weights of its moves include survival."""

    moves: Moves
    survival: Array
    reward: Array
    allowed: Array


class Period:
    """What the model's actions do at age `t`, in the states of `window`."""

    def __init__(self, model: Model, plan: Plan, window: Window, t: Int[Array, ""]) -> None:
        self.plan, self.window, self.t = plan, window, t
        actions = list(actions_of(model, plan.grid, plan.grid.state(), t).values())
        shared, own = split_events(actions, plan.shared_events)
        self.forbids = any(action.allowed is not True for action in actions)
        self.discount = discount_of(model, plan.grid, t)
        self.shared = self._moves(shared, plan.shared, survival=1).shifts
        self.actions = list(map(self._action_now, actions, own))

    def expect(self, later: Buffer) -> tuple[list[Array], Buffer]:
        """survival × E[the field at t + 1] under each action, and the used buffer."""
        later = self.expect_shared(later)
        return self.expect_own(later), later

    def expect_shared(self, later: Buffer, factor: Any = 1) -> Buffer:
        return later.mix([(factor * weight, steps) for weight, steps in self.shared])

    def expect_own(self, later: Buffer) -> list[Array]:
        def under(moves: Moves) -> Array:
            shifted = (weight * later.shifted(steps) for weight, steps in moves.shifts)
            jumped = (weight * later.at(cells) for weight, cells in moves.jumps)
            return total(itertools.chain(shifted, jumped))

        return [under(action.moves) for action in self.actions]

    def advance(
        self, masses: Sequence[Float[Array, "*grid"]]
    ) -> tuple[Float[Array, "*grid"], dict[str, Array]]:
        """Where the mass that takes each action is a period later, and who met a fatal edge."""
        return self.advance_shared(self.advance_own(masses))

    def advance_own(self, masses: Sequence[Float[Array, "*grid"]]) -> Array:
        """The mass after the actions' own events, within their halos."""
        doing = [(mass, action.moves) for mass, action in zip(masses, self.actions, strict=True)]
        margins = halos(self.plan.own)
        pushed = self._push([(mass, moves.shifts) for mass, moves in doing], margins)
        for mass, moves in doing:
            for weight, cells in moves.jumps:
                index = tuple(cell + low for cell, (low, _) in zip(cells, margins, strict=True))
                pushed = pushed.at[index].add(weight * mass, mode="promise_in_bounds")
        return pushed

    def advance_shared(self, pushed: Array) -> tuple[Array, dict[str, Array]]:
        if self.plan.shared_events:
            pushed = self._push([(pushed, self.shared)], halos(self.plan.shared))
        return settle(pushed, self.plan.margins, self.plan.grid)

    def _push(self, shifting: list[tuple[Array, Shifts]], margins: Margins) -> Array:
        """Send each mass along its shifts, onto a box that is wider by `margins`."""
        source = shifting[0][0].shape
        shape = widen(source, margins)

        def pad(array: Array) -> Array:
            extents = zip(array.shape, source, margins, strict=False)
            widths = [sum(margin) if n == full else 0 for n, full, margin in extents]
            return lax.pad(array, jnp.zeros((), array.dtype), [(w, w, 0) for w in widths])

        def at_source(padded: Array, steps: Sequence[Any]) -> Array:
            extents = list(zip(padded.shape, shape, margins, steps, strict=False))
            corner = [high - step if n > 1 else 0 for n, _, (_, high), step in extents]
            return cut(padded, corner, [size if n > 1 else 1 for n, size, _, _ in extents])

        def pad_all() -> list[tuple[Array, list[Array]]]:
            return [(pad(mass), [pad(weight) for weight, _ in shifts]) for mass, shifts in shifting]

        def add_up() -> Array:
            pushed = jnp.zeros(shape, self.plan.grid.dtype)
            for (mass, weights), (_, shifts) in zip(padded, shifting, strict=True):
                for weight, (_, steps) in zip(weights, shifts, strict=True):
                    pushed += at_source(weight, steps) * at_source(mass, steps)
            return pushed

        padded = fusion_barrier(pad_all, self.t)
        return fusion_barrier(add_up, self.t)

    def _action_now(self, action: Action, events: list[Event]) -> ActionNow:
        allowed = self.window.take(jnp.asarray(action.allowed, bool))

        def where_allowed(array: Array) -> Array:
            """A forbidden action's numbers may be NaN, which even a weight of zero would spread."""
            return array if action.allowed is True else jnp.where(allowed, array, 0)

        shifts, jumps = (
            [(where_allowed(weight), cells) for weight, cells in moves]
            for moves in self._moves(events, self.plan.own, action.survival)
        )
        survival, reward = (where_allowed(self._field(f)) for f in (action.survival, action.reward))
        return ActionNow(Moves(shifts, jumps), survival, reward, allowed)

    def _moves(self, events: list[Event], motions: Sequence[Motion], survival: Any) -> Moves:
        grid, moves = self.plan.grid, Moves([], [])
        for chances, change in joint_outcomes(events):
            steps = [
                axis.in_cells(self.window.take(change.get(name, 0)))
                for name, axis in zip(grid.names, grid.axes, strict=True)
            ]
            if moves_all_alike(change):
                kind, neighbours = moves.shifts, list(map(self._shift, steps, motions))
            else:
                kind, neighbours = moves.jumps, [self._jump(s, d) for d, s in enumerate(steps)]
            for corner in itertools.product(*neighbours):
                cells, shares = zip(*corner, strict=True)
                factors = [*map(self._field, [survival, *chances]), *shares]
                # Small arrays first, so that few of the multiplications run over the grid.
                factors.sort(key=lambda factor: getattr(factor, "size", 1))
                kind.append((functools.reduce(operator.mul, factors), cells))
        return moves

    def _shift(self, step: Any, motion: Motion) -> list[tuple[Any, Any]]:
        down, up = motion.halo
        if motion.whole and is_constant(step):
            return [(round(min(max(step, -down), up)), 1)]
        step = jnp.asarray(step, self.plan.grid.dtype)
        if motion.whole:
            return [(jnp.round(jnp.clip(step, -down, up)).astype(jnp.int32), 1)]
        # jnp.clip would halve the derivative of a step that lies exactly on a bound.
        return between_cells(jnp.where(step < -down, -down, jnp.where(step > up - 1, up - 1, step)))

    def _jump(self, step: Any, dimension: int) -> list[tuple[Any, Any]]:
        here, points = positions(self.window.shape, dimension), self.window.shape[dimension]
        if is_constant(step) and step % 1 == 0:
            neighbours = [(here + round(min(max(step, -points), points)), 1)]
        else:
            there = here + jnp.asarray(step, self.plan.grid.dtype)
            neighbours = between_cells(jnp.clip(there, -2, points + 1))
        dies_below, dies_above = self.plan.grid.fatal[dimension]
        first, last = -dies_below, points - 1 + dies_above
        return [(jnp.clip(cell, first, last), share) for cell, share in neighbours]

    def _field(self, given: Any) -> Array:
        return self.window.take(jnp.asarray(given, self.plan.grid.dtype))


def settle(mass: Array, margins: Margins, grid: Grid) -> tuple[Array, dict[str, Array]]:
    """Mass in the margins around the living states dies, or else comes to rest on the edge."""
    deaths: dict[str, Array] = {}
    for name, axis in grid.declared:
        d = grid.names.index(name)
        low, high = margins[d]
        below, mass, above = jnp.split(mass, [low, mass.shape[d] - high], d)
        for beyond, cause, edge in ((below, axis.death_at_low, 0), (above, axis.death_at_high, -1)):
            if cause:
                deaths[cause] = deaths.get(cause, 0) + beyond.sum()
            elif beyond.size:
                resting = lax.index_in_dim(mass, edge, d) + beyond.sum(d, keepdims=True)
                mass = lax.dynamic_update_index_in_dim(mass, resting, edge % mass.shape[d], d)
    return mass, deaths
