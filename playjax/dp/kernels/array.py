"""The array kernel: levels, cues and outcomes are dimensions, so the program does not grow.

Each stage of `stages.py` is a loop over its outcomes. An outcome reads the field at the corners of
the cell that it lands in, by a table that is made once if it does not depend on age.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, Key

from playjax.dp.blocks import Block, Stacked, StackedEvent
from playjax.dp.grid import Cells, Grid, Window, between_cells, positions
from playjax.dp.kernels.interface import ActionTerms, Deaths, Field, Kernel, Period
from playjax.dp.kernels.stages import FIRST, Stage, plan_stages
from playjax.dp.kernels.xla import fusion_barrier
from playjax.dp.numerics import add_up, draw_index
from playjax.dp.options import Options
from playjax.dp.traced import TracedModel
from playjax.tracing import Symbol, hoisted

_ARRAYS_FOR_AN_OPTION = 6  # the expectation, the action value, the policy, the mass and two spare
_NUMBERS_FOR_A_DESTINATION = 4


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class PlainField(Field):
    values: Array

    def read(self) -> Float[Array, "..."]:
        return self.values

    def write(self, values: Float[Array, "..."], t: Int[Array, ""]) -> "PlainField":
        return PlainField(values)


class Table(NamedTuple):
    """A stage's outcomes, each with arrays in the stage's layout.

    Attributes:
        start: Where the lowest corner is in the flattened source.
        shares: That of the upper neighbour, along each axis that does not move by whole cells.
    """

    chance: Array | None
    start: Array
    shares: list[Array]


@dataclasses.dataclass(frozen=True)
class ArrayKernel(Kernel):
    grid: Grid
    options: Options
    stages: tuple[tuple[Stage, ...], ...]  # for each block

    @classmethod
    def plan(cls, model: TracedModel, known: Mapping[Symbol, Any]) -> "ArrayKernel":
        options, blocks = model.options, model.stacked_outline().blocks
        stages = [
            plan_stages(block, model.grid, known, options.names[actions[0]])
            for block, actions in zip(blocks, options.blocks, strict=True)
        ]
        return cls(model.grid, options, tuple(stages))

    def field(self, values: Float[Array, "..."]) -> PlainField:
        return PlainField(values)

    def periods(self, model: TracedModel, window: Window) -> Callable[[Int[Array, ""]], Period]:
        def describe(t: Array) -> Any:
            stacked = model.stacked(t)
            tables = [
                [_tabulate(stage, block.events, self.grid) for stage in stages]
                for block, stages in zip(stacked.blocks, self.stages, strict=True)
            ]
            terms = list(map(_terms, stacked.blocks))
            return stacked, tables, terms, stacked.cue_chances(), model.discount(t)

        at_age = hoisted(describe)
        return lambda t: ArrayPeriod(self, window, t, *at_age(t))

    @property
    def largest_array(self) -> float:
        sources = (math.prod(map(float, s.padded)) for stages in self.stages for s in stages)
        return max([self._cells_for_all_options, *sources])

    @property
    def working_numbers(self) -> float:
        tables = sum(stage.table_size for stages in self.stages for stage in stages)
        fields = _ARRAYS_FOR_AN_OPTION * self._cells_for_all_options + self.largest_array
        return fields + _NUMBERS_FOR_A_DESTINATION * tables

    @property
    def work_for_a_state(self) -> float:
        states = math.prod(map(float, self.grid.shape))
        reads = (s.outcomes * math.prod(map(float, s.result)) for each in self.stages for s in each)
        return max((sum(reads) + self._cells_for_all_options) / states / 4, 1)

    @property
    def _cells_for_all_options(self) -> float:
        options = self.options
        return math.prod(map(float, (sum(options.sizes), options.cue_count, *self.grid.shape)))


class ArrayPeriod(Period):
    def __init__(
        self,
        kernel: ArrayKernel,
        window: Window,
        t: Int[Array, ""],
        stacked: Stacked,
        tables: list[list[Table]],
        terms: list[ActionTerms],
        cue_chances: Any,
        discount: Any,
    ) -> None:
        forbids = any(block.allowed is not True for block in stacked.blocks)
        terms = jax.tree.map(jnp.asarray, terms)
        super().__init__(window, t, kernel.options, terms, jnp.asarray(discount), forbids)
        self.stages, self.tables = kernel.stages, tables
        self.blocks, self.cue_chances = stacked.blocks, cue_chances

    def begin_expectation(self, later: Field, factor: Any = 1) -> PlainField:
        return PlainField(factor * later.read())

    def expect(self, begun: Field) -> list[Array]:
        return self._expect(jnp.pad(begun.read(), self.window.grid.fatal))

    def advance(self, masses: Sequence[Array], scratch: None) -> tuple[Array, Deaths, None]:
        grid = self.window.grid
        masses = self.materialise(lambda: list(masses))
        (arrived,) = jax.vjp(self._expect, jnp.zeros(grid.shape, grid.dtype))[1](masses)
        return *grid.apply_edges(arrived, grid.fatal), None

    def births(self, begun: Field) -> list[Array | None]:
        grid = self.window.grid
        whole = jnp.pad(begun.read(), grid.fatal)
        return [None if b.offspring is None else _young(b, whole, grid) for b in self.blocks]

    def newborn(self, masses: Sequence[Array]) -> Array:
        def paired(field: Array) -> Array:
            pairs = zip(masses, self.births(PlainField(field)), strict=True)
            terms = [jnp.sum(mass * young) for mass, young in pairs if young is not None]
            return add_up([jnp.zeros((), field.dtype), *terms])

        return jax.grad(paired)(jnp.zeros(self.window.shape, self.window.grid.dtype))

    def split_by_cue(self, field: Array) -> Array:
        field = field[None, None]
        return field if self.cue_chances is None else self.cue_chances * field

    def sum_over_cues(self, by_cue: Array) -> Array:
        return by_cue.sum((0, 1))

    def mean_over_cues(self, by_cue: Array) -> Array:
        return self.sum_over_cues(by_cue if self.cue_chances is None else self.cue_chances * by_cue)

    def draw_cue(self, key: Key[Array, ""], cells: Cells) -> Int[Array, " lives"]:
        first = jnp.zeros(len(cells), jnp.int32)
        if self.cue_chances is None:
            return first
        return draw_index(key, self.at(self.cue_chances.swapaxes(0, 1), cells, first))

    def at(self, by_option: Array, cells: Cells, cue: Int[Array, " lives"]) -> Array:
        return self._pick(by_option, [cue], cells)

    def sample(
        self,
        keys: Key[Array, "2"],
        cells: Cells,
        cue: Int[Array, " lives"],
        option: Int[Array, " lives"],
    ) -> Cells:
        grid, sizes = self.window.grid, self.options.block_sizes
        changes = dict.fromkeys(grid.names, jnp.zeros(len(cells), grid.dtype))
        for block, first, size in zip(self.blocks, np.cumsum([0, *sizes]), sizes, strict=False):
            pick = functools.partial(self._pick, indices=[option - int(first), cue], cells=cells)
            is_taken = (option >= first) & (option < first + size)
            for n, event in enumerate(block.events):
                outcome = draw_index(jax.random.fold_in(keys[0], n), pick(event.chance))
                for name, change in event.changes.items():
                    drawn = pick(change)[outcome, np.arange(len(cells))]
                    changes[name] += jnp.where(is_taken, drawn, 0)
        moved = []
        for d, (name, axis) in enumerate(zip(grid.names, grid.axes, strict=True)):
            there = jnp.clip(axis.moved(cells[:, d], changes[name]), 0, axis.points - 1)
            (lower, stay), (_, rise) = between_cells(there)
            moved.append(lower + draw_index(jax.random.fold_in(keys[1], d), [stay, rise]))
        return jnp.stack(moved, 1)

    def _pick(self, array: Any, indices: Sequence[Array], cells: Cells) -> Array:
        """Each row of an array, at each life's indices and cell."""
        living = [cells[:, d] - corner for d, corner in enumerate(self.window.corner)]
        pairs = zip([*indices, *living], array.shape[1:], strict=True)
        return jnp.asarray(array)[:, *(jnp.clip(index, 0, n - 1) for index, n in pairs)]

    def _expect(self, whole: Array) -> list[Array]:
        """From a field on the whole grid, so that its transpose shows who dies."""
        options, futures = self.options, []
        parts = zip(self.stages, self.tables, self.terms, options.block_ends, strict=True)
        for (stages, tables, terms, ends), size in zip(parts, options.block_sizes, strict=True):
            wanted = stages[0].source[FIRST:] if stages else self.window.shape
            extents = zip(self.window.corner, wanted, whole.shape, strict=True)
            field = whole[*(slice(low, low + n) if n < m else slice(n) for low, n, m in extents)]
            field = field[None, None]
            for stage, table in zip(stages, tables, strict=True):
                field = _apply(stage, table, field, self.t)
            future = jnp.zeros((), whole.dtype) if ends else terms.survival * field
            futures.append(jnp.broadcast_to(future, (size, options.cue_count, *self.window.shape)))
        return futures


def _terms(block: Block) -> ActionTerms:
    allowed = block.is_allowed()
    reward = block.reward if block.allowed is True else jnp.where(allowed, block.reward, 0)
    return ActionTerms(block.survival, reward, allowed, block.record)


def _young(block: Block, whole: Array, grid: Grid) -> Array:
    """The offspring times a field on the whole grid, interpolated where they are born."""
    neighbours = [
        axis.neighbours(jnp.asarray(block.born[name]))
        if name in block.born
        else [(grid.living().indices(d)[None, None], 1)]
        for d, (name, axis) in enumerate(zip(grid.names, grid.axes, strict=True))
    ]
    corners = (zip(*corner, strict=True) for corner in itertools.product(*neighbours))
    return block.offspring * add_up(
        math.prod(shares) * whole.at[cells].get(mode="clip") for cells, shares in corners
    )


def _combine(stage: Stage, events: Sequence[StackedEvent], grid: Grid) -> tuple[Any, dict]:
    """The chances of the stage's outcomes, or `None` for certainty; and their summed changes."""

    def pairs(combine: Any, first: Any, second: Any) -> Any:
        if first is None or second is None:
            return second if first is None else first
        product = combine(first[:, None], second[None])
        return product.reshape(-1, *product.shape[2:])

    def columns(event: StackedEvent) -> tuple[Any, dict[int, Any]]:
        nothing = np.zeros((len(event.chance), *[1] * len(stage.source)), grid.dtype)
        changes = {d: event.changes.get(grid.names[d], nothing) for d, _ in stage.moved}
        # XLA would otherwise work out the tables of constants while it compiles, which is slow.
        return lax.optimization_barrier((event.chance if len(event.chance) > 1 else None, changes))

    (chance, changes), *rest = (columns(events[n]) for n in stage.events)
    for (more, others), merge in zip(rest, stage.merges, strict=True):
        chance = pairs(jnp.multiply, chance, more)
        changes = {d: pairs(jnp.add, changes[d], others[d]) for d in changes}
        if merge:
            chance = jax.ops.segment_sum(chance, np.array(merge.groups), len(merge.firsts))
            changes = {d: change[np.array(merge.firsts)] for d, change in changes.items()}
    return chance, changes


def _tabulate(stage: Stage, events: Sequence[StackedEvent], grid: Grid) -> Table:
    chance, changes = _combine(stage, events, grid)
    living, strides = grid.living(), _strides(stage)
    shape = (stage.outcomes, *stage.source)
    start, shares = jnp.zeros((stage.outcomes, *[1] * len(stage.source)), jnp.int32), []
    for dimension in stage.dimensions:
        if dimension - FIRST not in changes and dimension - FIRST != stage.run:
            start += strides[dimension] * positions(shape, 1 + dimension)
    for d, is_whole in stage.moved:
        axis = grid.axes[d]
        if d == stage.run:
            first, last = -stage.reach, stage.reach + 1
            there, offset = axis.in_cells(changes[d]), stage.reach + living.corner[d]
        else:
            first, last, offset = 0, axis.points - 1, 0
            there = axis.moved(living.indices(d)[None, None, None], changes[d])
        if is_whole:
            lower = jnp.round(jnp.clip(there, first, last)).astype(jnp.int32)
        else:
            (lower, _), (_, share) = between_cells(jnp.clip(there, first - 2, last + 2))
            shares.append(jnp.where(lower < first, 0, jnp.where(lower >= last, 1, share)))
            lower = jnp.clip(lower, first, last - 1)
        start += strides[FIRST + d] * (lower + offset)
    order = (0, *(1 + dimension for dimension in stage.layout))
    return jax.tree.map(lambda array: array.transpose(order), Table(chance, start, shares))


def _strides(stage: Stage) -> dict[int, int]:
    sizes = [stage.padded[dimension] for dimension in stage.layout]
    return {dimension: math.prod(sizes[n + 1 :]) for n, dimension in enumerate(stage.layout)}


def _apply(stage: Stage, table: Table, field: Array, t: Int[Array, ""]) -> Array:
    """Σ over outcomes of chance · the field where the outcome lands."""
    strides, layout = _strides(stage), stage.layout
    steps = [strides[FIRST + d] for d, is_whole in stage.moved if not is_whole]
    source = jnp.pad(field, stage.margins, mode="edge").transpose(layout).ravel()
    length = None if stage.run is None else stage.result[FIRST + stage.run]

    def term(row: Table) -> Array:
        def corner(is_upper: Sequence[bool]) -> Array:
            there = _read(source, row.start + sum(itertools.compress(steps, is_upper)), length)
            shares = (s if up else 1 - s for s, up in zip(row.shares, is_upper, strict=True))
            return functools.reduce(jnp.multiply, [*shares, there])

        there = add_up(map(corner, itertools.product((False, True), repeat=len(steps))))
        return there if row.chance is None else row.chance * there

    if stage.outcomes == 1:
        # Fused with the choice among options, it would be read across its runs.
        total = fusion_barrier(lambda: term(jax.tree.map(lambda rows: rows[0], table)), t)
    else:
        add = jax.checkpoint(lambda total, row: (total + term(row), None), prevent_cse=False)
        total, _ = lax.scan(add, jnp.zeros([stage.result[d] for d in layout], field.dtype), table)
    return total.transpose(np.argsort(layout))


def _read(source: Array, start: Array, length: int | None) -> Array:
    """A flat array at each start; or a run from each, in place of the last dimension."""
    if length is None:
        start, numbers = start[..., None], lax.GatherDimensionNumbers((), (0,), (0,))
    else:
        numbers = lax.GatherDimensionNumbers((start.ndim - 1,), (), (0,))
    return lax.gather(source, start, numbers, (length or 1,), mode="promise_in_bounds")
