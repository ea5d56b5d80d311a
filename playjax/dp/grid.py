"""State variables, and the grid of states that they span."""

import dataclasses
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from playjax.dp.categories import read_labels
from playjax.dp.parameters import is_traced, read_number
from playjax.errors import InputError, show_given

State = Mapping[str, Array]
Cells = Int[Array, "lives axes"]  # indices along each stored axis of the whole grid
Margins = tuple[tuple[int, int], ...]  # cells below and above, along each stored axis

# Longer axes are computed, not listed: a model is traced before its size can be refused.
_MOST_LISTED = 2**22


@dataclasses.dataclass(frozen=True)
class Axis:
    """A state variable on evenly spaced points from `low` to `high`, both included.

    `Axis.at` makes one on any points, and `Axis.of` one of categories.
    A change that ends between two points is split linearly between them. One that would pass an
    edge stops at it.

    Args:
        low: The first point.
        high: The last point.
        points: How many points there are. Without it they are one unit apart.
        label: What figures call the axis.
        death_at_low: If reaching `low` is fatal, the name of that cause, such as `"starved"`.
        death_at_high: The same for `high`.
        limit_at_low: Whether `low` is a true limit, and not just where the grid ends. If it is
            not, a result has a notice when much of the cohort is held there.
        limit_at_high: The same for `high`.
    """

    low: Any
    high: Any
    points: Any = None
    _: dataclasses.KW_ONLY
    label: str = ""
    death_at_low: str | None = None
    death_at_high: str | None = None
    limit_at_low: bool = False
    limit_at_high: bool = False
    uneven: tuple[float, ...] = dataclasses.field(default=(), repr=False)
    categories: tuple[str, ...] = dataclasses.field(default=(), repr=False)

    @classmethod
    def at(cls, points: Any, **options: Any) -> "Axis":
        """An axis on these points, in rising order: `Axis.at([0, 0.5, 1, 2, 4])`.

        The options are those of `Axis`.
        """
        _require_constants(points)
        if isinstance(points, str) or np.ndim(points) != 1 or len(points) < 2:
            raise InputError(f"Axis.at takes two points or more, not {show_given(points)}.")
        if any(isinstance(point, str) for point in points):
            raise InputError("Axis.at takes numbers. For labels, use Axis.of.")
        at = np.array([read_number("A point of an axis", point) for point in points])
        for first in np.flatnonzero(~(np.diff(at) > 0))[:1]:
            raise InputError(
                f"An axis has the point {at[first + 1]:g} after {at[first]:g}. Give its points in "
                "rising order, each once."
            )
        even = cls(at[0], at[-1], len(at), **options)
        is_even = np.allclose(even.coordinates(), at, rtol=1e-15, atol=0)
        return even if is_even else dataclasses.replace(even, uneven=tuple(at.tolist()))

    @classmethod
    def of(cls, categories: Any, **options: Any) -> "Axis":
        """An axis of categories: `Axis.of(["good", "bad"])`. The options are those of `Axis`.

        A model's `state` holds the category's index. Starts and results use its label. Both edges
        are limits.
        """
        labels = read_labels(categories, "Axis.of")
        options = {"limit_at_low": True, "limit_at_high": True} | options
        return cls(0, len(labels) - 1, categories=labels, **options)

    def __post_init__(self) -> None:
        _require_constants([self.low, self.high, self.points])
        if np.ndim(self.points):
            raise InputError("points= is a number of points. To list them, use Axis.at([...]).")
        low, high = (float(read_number(end, getattr(self, end))) for end in ("low", "high"))
        for edge in ("death_at_low", "death_at_high"):
            if not isinstance(getattr(self, edge) or "", str):
                raise InputError(f'{edge} names a cause of death. Give it text, such as "starved".')
        if not -math.inf < low < high < math.inf:
            raise InputError(f"An axis runs from {low:g} to {high:g}. Put low below high.")
        points = high - low + 1 if self.points is None else read_number("points", self.points)
        least = 3 if self.death_at_low and self.death_at_high else 2
        if not (points.is_integer() and points >= least):
            raise InputError(
                f"An axis from {low:g} to {high:g} cannot have {points:g} points. "
                f"Give it points=, a whole number, {least} or more."
            )
        for name, value in (("low", low), ("high", high), ("points", int(points))):
            object.__setattr__(self, name, value)

    @property
    def spacing(self) -> float:
        """The gap between two points; on an uneven axis, their mean gap."""
        return (self.high - self.low) / (self.points - 1)

    def in_cells(self, amount: Any) -> Any:
        """An amount in the axis's units as a number of cells."""
        return amount if self.spacing == 1 else amount / self.spacing

    @property
    def is_whole(self) -> bool:
        return self.low.is_integer() and self.spacing.is_integer() and not self.uneven

    def coordinates(self) -> np.ndarray:
        """The points as a person would type them: 0.9, not 0.8999999999999999."""
        if self.uneven:
            return np.array(self.uneven)
        points = np.linspace(self.low, self.high, self.points)
        if self.is_whole:
            return points.round().astype(np.int64)
        extent = max(abs(self.low), abs(self.high))
        typed = points.round(11 - math.floor(math.log10(extent)))
        return np.where(np.abs(typed - points) <= 4 * np.spacing(extent), typed, points)

    def labels(self) -> np.ndarray:
        """What results call the points: their categories, or else their coordinates."""
        return np.array(self.categories, object) if self.categories else self.coordinates()

    def locate(self, value: Float[Array, "..."]) -> Float[Array, "..."]:
        """Where a value lies, in cells from the first point. It may be past an edge."""
        if not self.uneven:
            return self.in_cells(value - self.low)
        steps = np.diff(self.uneven)
        points, gaps = (jnp.asarray(x, value.dtype) for x in (self.uneven, [*steps, steps[-1]]))
        # A value that is on a point but for rounding must not leak into a neighbour.
        extent = max(abs(self.low), abs(self.high))
        slack = min(16 * jnp.finfo(value.dtype).eps * extent, steps.min() / 1000)
        found = jnp.searchsorted(points, lax.stop_gradient(value) + float(slack), side="right")
        lower = jnp.maximum(found - 1, 0)
        error = lax.stop_gradient(offset := value - points[lower])
        return lower + (offset - jnp.where(jnp.abs(error) <= slack, error, 0)) / gaps[lower]

    def neighbours(self, value: Float[Array, "..."]) -> list[tuple[Array, Array]]:
        """The two points around a value on the axis, by index, with their linear weights."""
        (lower, _), (_, share) = between_cells(self.locate(value))
        # At the top edge, pair with the cell below: a share off the grid would lose its slope.
        back = (lower >= self.points - 1).astype(lower.dtype)
        lower, share = lower - back, share + back
        return [(lower, 1 - share), (lower + 1, share)]

    def moved(self, index: Int[Array, "..."], change: Float[Array, "..."]) -> Float[Array, "..."]:
        """Where a change leads from the point with this index, in cells from the first point."""
        if self.uneven:
            return self.locate(jnp.asarray(self.uneven, change.dtype)[index] + change)
        return index + self.in_cells(change)


def _require_constants(numbers: Any) -> None:
    if any(map(is_traced, jax.tree.leaves(numbers))):
        raise InputError(
            "An axis cannot depend on a real parameter, or for a level on the state. Build it from "
            "constants and sizes, with NumPy."
        )


@dataclasses.dataclass(frozen=True)
class Grid:
    """Every state. Models and users see its axes in their declared order.

    The engine stores fields with the longest axis last, which gives the longest inner loop.
    `names`, `axes` and `shape` are in that stored order.
    """

    declared: tuple[tuple[str, Axis], ...]
    dtype: np.dtype

    @property
    def order(self) -> list[int]:
        return sorted(range(len(self.declared)), key=lambda d: self.declared[d][1].points)

    @property
    def names(self) -> list[str]:
        return [self.declared[d][0] for d in self.order]

    @property
    def axes(self) -> list[Axis]:
        return [self.declared[d][1] for d in self.order]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.points for axis in self.axes)

    def state(self) -> dict[str, Array]:
        """What a model is given: each axis's points, shaped to broadcast in declared order."""
        shape, state = [axis.points for _, axis in self.declared], {}
        for d, (name, axis) in enumerate(self.declared):
            index = positions(shape, d)
            if axis.categories:
                state[name] = index.astype(int)
            elif axis.is_whole or (axis.points > _MOST_LISTED and not axis.uneven):
                state[name] = axis.low + axis.spacing * index.astype(self.dtype)
            else:
                state[name] = jnp.asarray(axis.coordinates().reshape(index.shape), self.dtype)
        return state

    @property
    def fatal(self) -> Margins:
        """How many dead points each axis has at its low and its high end: none or one."""
        return tuple((int(bool(a.death_at_low)), int(bool(a.death_at_high))) for a in self.axes)

    def whole(self) -> "Window":
        return Window(self, self.shape, (0,) * len(self.shape))

    def living(self) -> "Window":
        """The grid without its fatal edges. The engine stores nothing for the dead."""
        shape = tuple(n - sum(dead) for n, dead in zip(self.shape, self.fatal, strict=True))
        return Window(self, shape, tuple(low for low, _ in self.fatal))

    def as_declared(self, fields: Array, for_the_dead: float = 0) -> Array:
        """Put an array's trailing, stored axes back in declared order, with their fatal edges."""
        leading = fields.ndim - len(self.order)
        whole = jnp.pad(fields, ((0, 0),) * leading + self.fatal, constant_values=for_the_dead)
        return whole.transpose(*range(leading), *(leading + np.argsort(self.order)))

    def apply_edges(self, mass: Array, margins: Margins) -> tuple[Array, dict[str, Array]]:
        """The mass on living states, and the deaths by cause, from mass that has spilt past them.

        What lies in the margins dies at a fatal edge, and comes to rest on any other.
        """
        deaths, surviving = dict[str, Array](), mass
        for name, axis in self.declared:
            d = self.names.index(name)
            (low, high), (dies_below, dies_above) = margins[d], self.fatal[d]
            cuts = [low * dies_below, mass.shape[d] - high * dies_above]
            below, surviving, above = (
                lax.slice_in_dim(surviving, first, last, axis=d)
                for first, last in itertools.pairwise([0, *cuts, None])
            )
            for beyond, cause in (below, axis.death_at_low), (above, axis.death_at_high):
                if cause:
                    deaths[cause] = deaths.get(cause, 0) + beyond.sum()

        # Along each axis, a part of the array and the edge that it comes to rest on.
        parts: list[list[tuple[slice, int | None]]] = []
        for n, (low, high), fatal in zip(mass.shape, margins, self.fatal, strict=True):
            parts.append([(slice(low, n - high), None)])
            parts[-1] += [(slice(low), 0)] * bool(low and not fatal[0])
            parts[-1] += [(slice(n - high, n), n - high - low - 1)] * bool(high and not fatal[1])
        living = mass[tuple(along[0][0] for along in parts)]
        for block in itertools.islice(itertools.product(*parts), 1, None):
            edges = {d: edge for d, (_, edge) in enumerate(block) if edge is not None}
            resting = mass[tuple(part for part, _ in block)].sum(tuple(edges), keepdims=True)
            for d, edge in edges.items():
                resting = jnp.where(positions(living.shape, d) == edge, resting, 0)
            living += resting
        return living, deaths


@dataclasses.dataclass(frozen=True, eq=False)
class Window:
    """A box of states: the whole grid, the living, or those that a cohort can have reached.

    Its shape is static, but its corner may be traced. Both are in stored order.
    """

    grid: Grid
    shape: tuple[int, ...]
    corner: tuple[Any, ...]

    def take(self, declared: Any) -> Any:
        """The window's part of something that a model worked out over the whole grid."""
        if np.ndim(declared) == 0:
            return declared
        array = lax.broadcast_to_rank(jnp.asarray(declared), len(self.shape))
        return self.crop(array.transpose(self.grid.order), self.grid.whole())

    def crop(self, field: Array, source: "Window") -> Array:
        """The part of a field on the window `source` that lies in this one."""
        for d, size in enumerate(self.shape):
            start = self.corner[d] - source.corner[d]
            if field.shape[d] > size and isinstance(start, int):  # it then needs no index check
                field = lax.slice_in_dim(field, start, start + size, axis=d)
            elif field.shape[d] > size:
                field = lax.dynamic_slice_in_dim(field, start, size, d)
        return field

    def at(self, field: Any, cells: Cells) -> Array:
        """A field on this window at each of `cells`, or at the nearest state inside it."""
        index = jnp.clip(cells - np.array([self.corner]), 0, np.array([self.shape]) - 1)
        return jnp.broadcast_to(field, self.shape)[tuple(index.T)]

    def indices(self, dimension: int) -> Int[Array, "..."]:
        """Each state's index on the whole grid along one dimension, shaped to broadcast."""
        return positions(self.shape, dimension) + self.corner[dimension]


def positions(shape: Sequence[int], dimension: int) -> Int[Array, "..."]:
    """0, 1, 2 … along one dimension of `shape`, shaped to broadcast."""
    along = [n if d == dimension else 1 for d, n in enumerate(shape)]
    return lax.broadcasted_iota(jnp.int32, along, dimension)


def between_cells(position: Float[Array, "..."]) -> list[tuple[Int[Array, "..."], Any]]:
    """The two whole numbers around `position`, with their linear weights."""
    # A sum such as 0.1 + 0.2 - 0.3 must not leak 1e-17 into the next cell: that would turn a
    # hopeless state into a hopeful one. The correction leaves the derivative as it is.
    error = lax.stop_gradient(position - jnp.round(position))
    rounding = 64 * jnp.finfo(position.dtype).eps * (1 + jnp.abs(position))
    position = position - jnp.where(jnp.abs(error) <= rounding, error, 0)
    lower = jnp.floor(position)
    index = lower.astype(jnp.int32)
    return [(index, 1 - (position - lower)), (index + 1, position - lower)]
