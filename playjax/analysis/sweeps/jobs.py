"""One group's share of a sweep: its plan, its checks, and its points cut into chunks."""

import dataclasses
import functools
import math
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from playjax.analysis.sweeps.array_column import ArrayColumn
from playjax.analysis.sweeps.design import InvalidPoints, PointGroup
from playjax.analysis.sweeps.devices import BatchedFunction, Hardware
from playjax.analysis.sweeps.outputs import Output, carried_totals, evaluate, needs_forward_pass
from playjax.dp.description import grid_of
from playjax.dp.kernels.plan import Plan, knowable_amounts, make_plan
from playjax.dp.memory import bytes_needed, require_memory
from playjax.dp.model import parameter_values, with_fields
from playjax.dp.scenario import Worlds
from playjax.dp.traced import ACTIONS, TracedModel
from playjax.dp.validate import Validity, check_validity
from playjax.errors import InputError, overflow
from playjax.tracing import Symbol

# Work is counted in updates of one state's field, which take about a nanosecond each on a CPU.
_WORK_IN_A_CPU_CHUNK = 3e8
_WORK_TO_BEGIN_AN_AGE = 1000
_FIELDS_IN_A_FORWARD_PASS = 16
_LARGEST_BATCH = 1024
_MOST_WORK_VECTORISED_ON_A_CPU = 32  # in one age
_BITS_OF_A_BATCH_SIZE = 4  # nearby sizes then share a compilation, and pad by an eighth at most
_MOST_ENTRIES_IN_A_BATCH = 4_000_000
_SHARE_OF_MEMORY = 0.5
# A forward pass costs more than a solve, so more would save little and delay the checkpoint.
_MOST_FORWARD_PASSES_FOR_A_SOLVE = 64
_POINTS_CHECKED_FIRST = 128
_MOST_AMOUNTS = 1e8  # past this the plan allows for changes of any size


class Resources(NamedTuple):
    """What every host has agreed on: the devices, the bytes on each, and any fixed chunk size."""

    hardware: Hardware
    memory: float
    chunk_size: int | None

    def how_many_fit(self, size: float) -> int:
        """How many things of this many bytes can be worked on at once."""
        return int(min(max(_SHARE_OF_MEMORY * self.memory / size, 1), _LARGEST_BATCH))


class Chunk(NamedTuple):
    """Finished points, with their outputs and whether each passed its checks."""

    solver: "GroupSolver"
    indices: np.ndarray
    table: np.ndarray
    valid: np.ndarray
    work: float
    seconds: float


class GroupSolver:
    """A group made ready to solve. Indices are into the group's points.

    Attributes:
        evolved: The same for the worlds that its animals evolved in, if those are others.
    """

    def __init__(self, group: PointGroup, worlds: Worlds, resources: Resources) -> None:
        problem = worlds.lived
        self.group, self.resources, self.problem = group, resources, problem
        self.evolved: GroupSolver | None = None
        if worlds.evolved:
            self.evolved = GroupSolver(group.evolved, Worlds(worlds.evolved, None), resources)
        arrays = {k: v for k, v in group.columns.items() if isinstance(v, ArrayColumn)}
        entries = sum(column.base.size for column in arrays.values())
        self.most_rows = max(_MOST_ENTRIES_IN_A_BATCH // entries, 1) if entries else math.inf
        model = problem.model
        _require_one_grid(group)
        if _is_worth_vectorising(problem.plan, len(group.points)):
            hardware = dataclasses.replace(resources.hardware, vectorised=True)
            self.resources = resources._replace(hardware=hardware)
        method, symbols = knowable_amounts(model)
        known: dict[Symbol, Any] | None = None
        if model.parameters_in(method, symbols) & group.columns.keys():
            known = {}
            if len(group.points) * sum(symbol.size for symbol in symbols) <= _MOST_AMOUNTS:
                amounts = self._batched(_amounts_of_row, _LARGEST_BATCH, method, tuple(symbols))(
                    *self._point_arguments(np.arange(len(group.points)))
                )
                known = dict(zip(symbols, amounts, strict=True))
        if known is not None or self.resources.hardware.vectorised:
            plan = make_plan(model, known, self.resources.hardware.vectorised)
            self.problem = dataclasses.replace(problem, plan=plan)
        self.plan = self.problem.plan
        solved = set().union(*map(model.parameters_in, ("actions", "discounting", "terminal")))
        self.start_names = [name for name in group.columns if name not in {*solved, *arrays}]
        if self.evolved or problem.guide:
            self.start_names = []
        self.checked = np.zeros(len(group.points), bool)

    def worlds_at(self, index: int) -> Worlds:
        lived = self.problem.with_numbers({k: v[index] for k, v in self.group.columns.items()})
        return Worlds(lived, self.evolved.worlds_at(index).lived if self.evolved else None)

    def check_sample(self, invalid: InvalidPoints) -> None:
        """Look for mistakes in the model's numbers before any solve. Chunks check the rest."""
        count = len(self.checked)
        indices = np.unique(np.linspace(0, count - 1, _POINTS_CHECKED_FIRST).astype(int))
        valid = self._are_valid(indices)
        self.checked[indices[valid]] = True
        if not valid.all():
            earlier = np.arange(indices[valid.argmin()] + 1)
            self.report_invalid(int(self._are_valid(earlier).argmin()), invalid)

    def report_invalid(self, index: int, invalid: InvalidPoints) -> None:
        """Add the reason why a point failed its checks, or gave no finite value."""
        try:
            self.worlds_at(index).check_numbers()
            raise overflow(self.plan.grid.dtype)
        except InputError as error:
            invalid.add(self.group.points[index], error)

    def arrange_solves(self, outputs: tuple[Output, ...]) -> None:
        """Give each solve a row of the indices that differ from it only in their start."""
        self.outputs, plan = outputs, self.plan
        goes_forward = needs_forward_pass(outputs, plan.options)
        inherits = self.evolved is not None
        require_memory(self.problem.model, plan, fields_per_age=goes_forward + inherits)
        self.rows = self._share_solves(
            _MOST_FORWARD_PASSES_FOR_A_SOLVE if goes_forward else math.inf
        )
        starts = self.rows.shape[1]
        if starts > 1:  # in coarse steps, so that other numbers of starts compile nothing
            coarse = max(256, 16 ** math.ceil(math.log(starts, 16)))
            self.starts_capacity = _MOST_FORWARD_PASSES_FOR_A_SOLVE if goes_forward else coarse
        else:
            self.starts_capacity, self.start_names = 1, []
        fields = 1 + inherits + len(carried_totals(outputs, plan.options))
        per_age = math.prod(plan.grid.shape) * plan.kernel.work_for_a_state + _WORK_TO_BEGIN_AN_AGE
        each_start = plan.horizon * _FIELDS_IN_A_FORWARD_PASS if goes_forward else fields
        self.work = per_age * (plan.horizon * fields + starts * each_start)
        width = sum(plan.horizon if output.has_ages else 1 for output in outputs)
        self.bytes_per_solve = fields * bytes_needed(plan) + 16 * self.starts_capacity * (width + 1)
        self.bytes_per_solve += (goes_forward + inherits) * bytes_needed(plan, 1)

    def rows_left(self, done: np.ndarray) -> np.ndarray:
        is_done = (self.rows < 0) | done[self.group.points[self.rows]]
        return self.rows[~is_done.all(axis=1)]

    def compile(self, solves: int) -> BatchedFunction:
        hardware, _, chunk_size = self.resources
        batch_size = self.resources.how_many_fit(self.bytes_per_solve)
        if hardware.vectorised:
            batch_size = self._even_batch(solves, min(chunk_size or batch_size, self.most_rows))
        elif chunk_size:
            batch_size = max(min(chunk_size, len(self.rows)), self._cpu_batch_size())
        else:
            batch_size = self._cpu_batch_size()
        if not self.checked.all():
            _ = self._checker
        batch_size = int(min(batch_size, self.most_rows))
        first = _first_row(self._solve_arguments(self.rows[:1]))
        return BatchedFunction(
            hardware, evaluate, (self.outputs, *self._shared()), first, batch_size
        )

    def chunk_jobs(
        self, rows: np.ndarray, compiled: BatchedFunction, workers: int
    ) -> Iterator[Callable[[], Chunk]]:
        hardware, _, chunk_size = self.resources
        length = min(chunk_size or compiled.batch_size, compiled.batch_size) * len(hardware.devices)
        if not (chunk_size or hardware.vectorised):
            longest = _WORK_IN_A_CPU_CHUNK // self.work * len(hardware.devices)
            length = int(max(min(length, longest), len(hardware.devices)))
        # As many chunks for each worker, so that all finish together.
        chunks = len(rows) / length
        chunks = math.ceil(chunks) if chunk_size else workers * math.ceil(chunks / workers)
        for part in np.array_split(rows, min(chunks, len(rows))):
            yield functools.partial(self._solve, compiled, part)

    def _shared(self) -> Worlds:
        """The other world is solved now, if the choices made by it are the same at every point."""
        if not self.evolved:
            return Worlds(self.problem, None)
        worlds, model = Worlds(self.problem, self.evolved.problem), self.problem.model
        allowing = model.parameters_in(ACTIONS, [a.allowed for a in model.outline().values()])
        varies = self.evolved.group.columns or allowing & self.group.columns.keys()
        return worlds if varies else Worlds(worlds.problem(), None)

    def _even_batch(self, rows: int, most: float) -> int:
        """The size for the fewest batches of at most `most`. Under `vmap`, padding costs work."""
        each_device = math.ceil(rows / len(self.resources.hardware.devices))
        needed = math.ceil(each_device / math.ceil(each_device / most))
        step = 2 ** max(needed.bit_length() - _BITS_OF_A_BATCH_SIZE, 0)
        return int(min(step * math.ceil(needed / step), most))

    def _cpu_batch_size(self) -> int:
        """A loop skips spare rows, so they cost only their memory."""
        return max(
            _LARGEST_BATCH // self.starts_capacity, 16 if self.starts_capacity <= 4096 else 1
        )

    def _solve(self, compiled: BatchedFunction, rows: np.ndarray) -> Chunk:
        began, indices = time.perf_counter(), rows[rows >= 0]
        table = compiled(self._solve_arguments(rows), len(rows))[:, : rows.shape[1]][rows >= 0]
        valid, unchecked = np.isfinite(table[:, 0]), ~self.checked[indices]
        if unchecked.any():
            valid[unchecked] &= self._are_valid(indices[unchecked])
        seconds = time.perf_counter() - began
        return Chunk(self, indices, table[:, 1:], valid, len(rows) * self.work, seconds)

    def _share_solves(self, longest: float) -> np.ndarray:
        """Rows of indices, filled out with −1."""
        alone = np.arange(len(self.checked))[:, None]
        if not self.start_names:
            return alone
        columns = [v for k, v in self.group.columns.items() if k not in self.start_names]
        others = [v.entries if isinstance(v, ArrayColumn) else v for v in columns]
        _, solve = np.unique(np.column_stack([alone * 0, *others]), axis=0, return_inverse=True)
        order, counts = np.argsort(solve.ravel(), kind="stable"), np.bincount(solve.ravel())
        width = int(min(counts.max(), longest))
        rows_needed = -(-counts // width)
        if 2 * rows_needed.sum() > len(alone):  # sharing would save less than pruning does
            return alone
        rank = np.arange(len(order)) - np.repeat(counts.cumsum() - counts, counts)
        rows = np.full(rows_needed.sum() * width, -1)
        rows[np.repeat(rows_needed.cumsum() - rows_needed, counts) * width + rank] = order
        return rows.reshape(-1, width)

    def _solve_arguments(self, rows: np.ndarray) -> dict[str, Any]:
        padded = np.pad(rows, ((0, 0), (0, self.starts_capacity - rows.shape[1])))
        evolved = self.evolved._point_arguments(rows[:, 0])[0]["numbers"] if self.evolved else {}
        return {
            "evolved": evolved,
            "numbers": self._point_arguments(rows[:, 0])[0]["numbers"],
            "starts": {name: self.group.columns[name][padded] for name in self.start_names},
            "count": (rows >= 0).sum(axis=1),
        }

    def _point_arguments(self, indices: np.ndarray) -> tuple[dict[str, Any], int]:
        numbers: dict[str, Any] = {
            name: column.take(indices) for name, column in self.group.columns.items()
        }
        if not self.resources.hardware.vectorised:
            # A loop pays nothing for a constant column, and sweeps of any names then share it.
            numbers = {
                name: np.full(len(indices), x) for name, x in self._constants.items()
            } | numbers
        return {"numbers": numbers, "index": indices}, len(indices)

    def _are_valid(self, indices: np.ndarray) -> np.ndarray:
        valid = self._checker(*self._point_arguments(indices)).on_host()
        return valid & self.evolved._are_valid(indices) if self.evolved else valid

    @functools.cached_property
    def _constants(self) -> dict[str, float]:
        return {k: v for k, v in parameter_values(self.group.model).items() if isinstance(v, float)}

    @functools.cached_property
    def _checker(self) -> BatchedFunction:
        if not self.resources.hardware.vectorised:
            return self._batched(_check_row, _LARGEST_BATCH)
        most = self.resources.how_many_fit(bytes_needed(self.plan))
        return self._batched(_check_row, self._even_batch(len(self.checked), most))

    def _batched(
        self, function: Callable[..., Any], batch_size: int, *more: Any
    ) -> BatchedFunction:
        row = _first_row(self._point_arguments(np.zeros(1, int))[0])
        shared, batch_size = (self.problem.model, *more), int(min(batch_size, self.most_rows))
        return BatchedFunction(self.resources.hardware, function, shared, row, batch_size)


def _is_worth_vectorising(plan: Plan, points: int) -> bool:
    """Even on a CPU, where a tiny grid's step is too short to repay the cost of starting it."""
    work = math.prod(plan.grid.shape) * plan.kernel.work_for_a_state
    return work <= _MOST_WORK_VECTORISED_ON_A_CPU and points >= 2 * _LARGEST_BATCH


def _require_one_grid(group: PointGroup) -> None:
    """Its points are solved on the grid of the first, so none of their numbers may shape it."""

    def ask(numbers: dict[str, Any]) -> None:
        grid_of(with_fields(group.model, numbers))

    jax.eval_shape(ask, _first_row(group.columns))


def _first_row(rows: Any) -> Any:
    return jax.tree.map(lambda column: column[0], rows)


def _check_row(model: TracedModel, row: Mapping[str, Any]) -> Validity:
    return check_validity(model.with_numbers(row["numbers"]))


def _amounts_of_row(
    model: TracedModel, method: str, symbols: tuple[Symbol, ...], row: Mapping[str, Any]
) -> list[Array]:
    return list(map(jnp.asarray, model.with_numbers(row["numbers"]).evaluate(method, symbols)))
