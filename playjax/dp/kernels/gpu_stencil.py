"""The stencil kernel for GPUs, where time goes by the bytes moved and arithmetic is nearly free.

A field is a plain array, and its edges are part of the expression that reads it. No halo is stored
or updated in place, so XLA can fuse a whole step.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from playjax.dp.events import is_constant
from playjax.dp.grid import positions
from playjax.dp.kernels.halos import Halos, widen
from playjax.dp.kernels.interface import Deaths, Field
from playjax.dp.kernels.moves import MovesKernel, MovesPeriod
from playjax.dp.kernels.xla import sum_each
from playjax.dp.numerics import headroom

# A shift is a slice for each edge and corner. A gather fuses less well, but compiles far sooner.
_MOST_SLICES = 4


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class ClampedField(Field):
    """A field, times `factor`. It is zero beyond a fatal edge, and repeats any other edge.

    Attributes:
        peak: Its greatest size, which costs no pass of its own if it is found as it is written.
    """

    values: Array
    factor: Array
    peak: Array
    halos: Halos = dataclasses.field(metadata={"static": True})

    @classmethod
    def from_values(cls, values: Float[Array, "..."], halos: Halos) -> "ClampedField":
        peak = jnp.abs(lax.stop_gradient(values)).max(-1).max()
        return cls(values, jnp.ones((), values.dtype), peak, halos)

    def read(self) -> Float[Array, "..."]:
        return self.values

    def write(self, values: Float[Array, "..."], t: Int[Array, ""]) -> "ClampedField":
        return self.from_values(values, self.halos)

    def headroom(self, t: Int[Array, ""]) -> Int[Array, ""]:
        return headroom(self.peak)

    def shift(self, steps: Sequence[Any]) -> Float[Array, "..."]:
        shape = self.values.shape
        if math.prod(1 + sum(self._meets_edges(*pair)) for pair in enumerate(steps)) > _MOST_SLICES:
            return self.gather([positions(shape, d) + step for d, step in enumerate(steps)])
        return self.factor * self._shift(self.values, steps, len(steps) - 1)

    def unshared(self) -> "ClampedField":
        return dataclasses.replace(self, factor=lax.optimization_barrier(self.factor))

    def _meets_edges(self, axis: int, step: Any) -> list[bool]:
        """Whether this step can come to rest on the low edge, and on the high one."""
        reaches = (step < 0, step > 0) if is_constant(step) else self.halos.margins[axis]
        sides = zip(reaches, self.halos.grid.fatal[axis], strict=True)
        return [bool(reach and not is_fatal) for reach, is_fatal in sides]

    def _shift(self, part: Array, steps: Sequence[Any], axis: int) -> Array:
        """Along the axes up to this one. An edge is cut out first, so that only it is read."""
        if axis < 0:
            return part
        step, n, margins = steps[axis], part.shape[axis], self.halos.margins[axis]
        there = _slide(self._shift(part, steps, axis - 1), axis, step, margins, n)
        index = positions(part.shape, axis) + step
        sides = zip(self._meets_edges(axis, step), (0, n - 1), (index < 0, index >= n), strict=True)
        for rests, edge, is_past in sides:
            if rests:
                at_edge = lax.slice_in_dim(part, edge, edge + 1, axis=axis)
                there = jnp.where(is_past, self._shift(at_edge, steps, axis - 1), there)
        return there

    def gather(self, indices: Sequence[Any]) -> Float[Array, "..."]:
        shape = self.values.shape
        flat = jnp.ravel_multi_index(indices, shape, mode="clip")
        there = (
            self.values.ravel().at[flat].get(mode="promise_in_bounds", wrap_negative_indices=False)
        )
        for index, n, (below, above) in zip(indices, shape, self.halos.grid.fatal, strict=True):
            if below or above:
                there = jnp.where((index < 0) & bool(below) | (index >= n) & bool(above), 0, there)
        return self.factor * there


class GpuPeriod(MovesPeriod):
    def begin_expectation(self, later: Any, factor: Any = 1) -> ClampedField:
        return dataclasses.replace(later, factor=jnp.asarray(factor, later.values.dtype))

    def advance(self, masses: Sequence[Array], scratch: None) -> tuple[Array, Deaths, None]:
        source, margins, grid = self.window.shape, self.halos.margins, self.window.grid
        pushed = jnp.zeros(shape := widen(source, margins), grid.dtype)
        for mass, moves in zip(masses, self.own, strict=True):
            for weight, steps in moves.shifts:
                moved = weight * mass
                for d, (step, (low, high)) in enumerate(zip(steps, margins, strict=True)):
                    moved = _slide(moved, d, -low - step, (low + high,) * 2, shape[d])
                pushed += moved
        pushed = self.materialise(lambda: self._add_jumps(pushed, masses))
        return *grid.apply_edges(pushed, margins), None

    def pull_back(
        self, begun: Sequence[Any], cotangents: Sequence[Sequence[Array]], scratch: Sequence[Any]
    ) -> tuple[list[Array], Callable[[Any], Array], list[Any]]:
        stored = self.materialise(lambda: cotangents)
        pulled = [self.advance(by_action, None)[0] for by_action in stored]
        return pulled, functools.partial(self._pair_with_own_moves, begun, stored), list(scratch)

    def row_sums(self, fields: Sequence[Array]) -> list[Array]:
        return [row[..., None] for row in sum_each(fields, fields[0].ndim - 1)]


@dataclasses.dataclass(frozen=True)
class GpuStencil(MovesKernel):
    """Its halos share no events, and only bound how far mass can spill."""

    period_type = GpuPeriod

    def scan(self, step: Callable[..., Any], carry: Any, by_age: Any = None, **options: Any) -> Any:
        def stored(carry: Any, age: Any) -> tuple[Any, Any]:
            carry, output = step(carry, age)
            if options.get("reverse"):  # fused with the next step back, a field would be copied
                return lax.optimization_barrier((carry, output))
            return carry, output

        # With two ages in a turn of the loop, two arrays take turns, and neither is copied.
        return super().scan(stored, carry, by_age, unroll=2, **options)

    def field(self, values: Float[Array, "..."]) -> ClampedField:
        return ClampedField.from_values(values, self.halos)


def _slide(array: Array, axis: int, start: Any, margins: tuple[int, int], length: int) -> Array:
    """`length` cells from `start`, with zeros for those outside, which are within the margins."""
    low, high = (-start, start + length - array.shape[axis]) if is_constant(start) else margins
    widths = [(low, high, 0) if d == axis else (0, 0, 0) for d in range(array.ndim)]
    padded = lax.pad(array, jnp.zeros((), array.dtype), widths)
    if is_constant(start):
        return padded
    return lax.dynamic_slice_in_dim(padded, low + start, length, axis, allow_negative_indices=False)
