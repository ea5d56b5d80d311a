"""The stencil's fields, stored with halos so that a shift of every state is a slice.

Both arrays of a buffer live in a scan's carry and are overwritten in place. That is what makes a
step fast on a CPU: XLA fuses each sum of slices into one loop that writes straight to its buffer,
copies nothing, and does not spread so small a loop over threads.
"""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from playjax.dp.grid import Margins
from playjax.dp.kernels.halos import Halos, widen
from playjax.dp.kernels.interface import Field, periods_between_peaks
from playjax.dp.kernels.xla import fusion_barrier
from playjax.dp.numerics import add_up, headroom

_CELLS_SAMPLED = 29
_MOST_CELLS_COPIED = 512  # a copy of so few is quicker than the barrier that would prevent it


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class HaloBuffer(Field):
    """A field on living states, and space for its expectation over the shared events.

    Beyond a fatal edge the field is zero. Beyond any other, the edge's values repeat.

    Attributes:
        padded: The field within the margins of both stages.
        mixed: The last result of `mix`, within the narrower margins of the actions' own moves.
    """

    padded: Array
    mixed: Array
    shape: tuple[int, ...] = dataclasses.field(metadata={"static": True})
    halos: Halos = dataclasses.field(metadata={"static": True})

    @classmethod
    def from_values(cls, values: Float[Array, "..."], halos: Halos) -> "HaloBuffer":
        # Without a spare row, XLA would see that `mix` overwrites everything and drop the buffer.
        rows, *rest = widen(values.shape, halos.own_margins)
        mixed = jnp.zeros((rows + 1, *rest), values.dtype)
        safe = np.where(halos.grid.fatal, 0, halos.margins)
        padded = jnp.pad(jnp.pad(values, safe, mode="edge"), halos.margins - safe)
        return cls(padded, mixed, values.shape, halos)

    def read(self) -> Float[Array, "..."]:
        return cut(self.padded, [low for low, _ in self.halos.margins], self.shape)

    def write(self, values: Float[Array, "..."], t: Int[Array, ""]) -> "HaloBuffer":
        inner = padded = _paste(self.padded, values, [low for low, _ in self.halos.margins])
        blocks = list(self._halo_blocks())

        def cut_edges() -> list[Array]:
            return [inner[edge] for _, _, edge in blocks]

        edges = fusion_barrier(cut_edges, t) if inner.size > _MOST_CELLS_COPIED else cut_edges()
        for (corner, shape, _), edge in zip(blocks, edges, strict=True):
            padded = _paste(padded, jnp.broadcast_to(edge, shape), corner)
        return dataclasses.replace(self, padded=padded)

    def snapshot(self, t: Int[Array, ""]) -> Float[Array, "..."]:
        return fusion_barrier(self.read, t)  # or XLA would copy the whole buffer first

    def headroom(self, t: Int[Array, ""]) -> Int[Array, ""]:
        def measure() -> Array:
            return headroom(jnp.abs(self.padded).max())

        def skip() -> Array:
            return jnp.int32(0)

        def measure_if_small() -> Array:
            sample = self.padded.ravel()[:: max(self.padded.size // _CELLS_SAMPLED, 1)]
            is_large = jnp.abs(sample).max() > jnp.finfo(sample.dtype).tiny ** 0.1
            return lax.cond(is_large, skip, measure)

        due = t % periods_between_peaks(self.padded.dtype) == 0
        # On a GPU a branch would cost more than the pass does.
        return lax.platform_dependent(
            cpu=lambda: lax.cond(due, measure_if_small, skip), default=measure
        )

    def mix(self, shifts: Sequence[tuple[Array, Sequence[Any]]]) -> "HaloBuffer":
        """Take the weighted sum of the field at each of the shared events' shifts."""
        mixed = add_up(weight * self.shift_unmixed(steps) for weight, steps in shifts)
        return dataclasses.replace(self, mixed=_paste(self.mixed, mixed, [0] * len(self.shape)))

    def shift_unmixed(self, steps: Sequence[Any]) -> Float[Array, "..."]:
        """The field at `state + steps`, within the margins of the actions' own moves."""
        shape = widen(self.shape, self.halos.own_margins)
        return _shift(self.padded, self.halos.shared_margins, steps, shape)

    def shift(self, steps: Sequence[Any]) -> Float[Array, "..."]:
        """The mixed field at `state + steps`, for every state."""
        return _shift(self.mixed, self.halos.own_margins, steps, self.shape)

    def gather(self, indices: Sequence[Int[Array, "..."]]) -> Float[Array, "..."]:
        """The mixed field at each state's own destination, which must be within the margins."""
        margins = self.halos.own_margins
        cells = [index + low for index, (low, _) in zip(indices, margins, strict=True)]
        flat = jnp.ravel_multi_index(cells, self.mixed.shape, mode="ignore")
        return (
            self.mixed.ravel().at[flat].get(mode="promise_in_bounds", wrap_negative_indices=False)
        )

    def _halo_blocks(self) -> Iterator[tuple[Any, Any, Any]]:
        """Each side and corner to refill: where it starts, its shape, and the edge to repeat."""
        extents = zip(self.shape, self.halos.margins, self.halos.grid.fatal, strict=True)
        thirds = [
            [
                (low, n, slice(low, low + n)),
                (0, 0 if fatal[0] else low, slice(low, low + 1)),
                (low + n, 0 if fatal[1] else high, slice(low + n - 1, low + n)),
            ]
            for n, (low, high), fatal in extents
        ]
        for block in itertools.islice(itertools.product(*thirds), 1, None):
            corner, sizes, edge = zip(*block, strict=True)
            if all(sizes):
                yield corner, sizes, edge


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class PaddedMass:
    """Mass within so many zeros that its shift onto a box wider by `margins` is a slice."""

    padded: Array
    shape: tuple[int, ...] = dataclasses.field(metadata={"static": True})
    margins: Margins = dataclasses.field(metadata={"static": True})

    @classmethod
    def zeros(cls, shape: tuple[int, ...], margins: Margins, dtype: np.dtype) -> "PaddedMass":
        return cls(jnp.zeros(widen(widen(shape, margins), margins), dtype), shape, margins)

    def read(self) -> Float[Array, "..."]:
        return cut(self.padded, list(map(sum, self.margins)), self.shape)

    def write(self, mass: Float[Array, "..."]) -> "PaddedMass":
        padded = _pad_in_place(tuple(map(sum, self.margins)), self.padded, mass)
        return dataclasses.replace(self, padded=padded)

    def pad_like(self, weight: Array) -> Array:
        """A weight that broadcasts over the mass, padded along the axes that it varies on."""
        extents = zip(weight.shape, self.shape, self.margins, strict=False)
        return _pad(weight, [sum(margin) if n == full else 0 for n, full, margin in extents])

    def at_source(self, padded: Array, steps: Sequence[Any]) -> Array:
        """For each cell of the wider box, a padded array where a move by `steps` comes from."""
        shape = widen(self.shape, self.margins)
        extents = list(zip(padded.shape, shape, self.margins, steps, strict=False))
        corner = [high - step if n > 1 else 0 for n, _, (_, high), step in extents]
        return cut(padded, corner, [size if n > 1 else 1 for n, size, _, _ in extents])


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _pad_in_place(widths: tuple[int, ...], padded: Array, part: Array) -> Array:
    return _paste(padded, part, widths)


@_pad_in_place.defjvp
def _pad_in_place_jvp(widths: tuple[int, ...], primals: Any, tangents: Any) -> tuple[Any, Any]:
    """Without the old array, which reverse mode would otherwise keep for every age."""
    return _pad(primals[1], widths), _pad(tangents[1], widths)


def _pad(array: Array, widths: Sequence[int]) -> Array:
    return lax.pad(array, jnp.zeros((), array.dtype), [(width, width, 0) for width in widths])


def cut(array: Array, corner: Sequence[Any], shape: Sequence[int]) -> Array:
    starts = [jnp.asarray(start, jnp.int32) for start in corner]
    return lax.dynamic_slice(array, starts, shape, allow_negative_indices=False)


def _paste(array: Array, part: Array, corner: Sequence[int]) -> Array:
    return lax.dynamic_update_slice(array, part, corner, allow_negative_indices=False)


def _shift(array: Array, margins: Margins, steps: Sequence[Any], shape: Sequence[int]) -> Array:
    return cut(array, [low + step for (low, _), step in zip(margins, steps, strict=True)], shape)
