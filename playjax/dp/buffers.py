"""Fields stored with halos, so that a shift of every state is a slice.

Both arrays of a buffer live in a scan's carry and are overwritten in place. That is what makes a
step fast on a CPU: XLA fuses each sum of slices into one loop that writes straight to its buffer,
copies nothing, and does not spread so small a loop over threads.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from playjax.dp.grid import Margins
from playjax.dp.plan import Plan, halos, widen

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
        edges = apart(lambda whole=padded: [whole[edge] for _, _, edge in blocks], t)  # type: ignore[misc]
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


def apart(compute: Callable[[], Result], t: Int[Array, ""]) -> Result:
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
