"""One group's share of a sweep: its plan, its checks, and its points cut into chunks."""

import functools
import math
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from playjax.analysis.sweeps.devices import Hardware, Program
from playjax.analysis.sweeps.groups import Faults, Group
from playjax.analysis.sweeps.outputs import Output, carried_totals, evaluate
from playjax.dp import Model
from playjax.dp.bellman import Problem
from playjax.dp.choice import ChoiceRule
from playjax.dp.description import actions_of
from playjax.dp.grid import Grid
from playjax.dp.introspect import dependence
from playjax.dp.kernels.plan import Plan, make_plan, uniform_amounts
from playjax.dp.memory import bytes_needed, require_memory
from playjax.dp.model import values, with_fields
from playjax.dp.validate import check_numbers, is_sound
from playjax.errors import InputError, overflow

# Work is counted in updates of one state's field, which take about a nanosecond each on a CPU.
_WORK_IN_A_CPU_CHUNK = 3e8
_WORK_TO_BEGIN_AN_AGE = 1000
_FIELDS_IN_A_FORWARD_PASS = 16
_MOST_ROOM = 1024
_SHARE_OF_MEMORY = 0.5
# A forward pass costs more than a solve, so more would save little and delay the checkpoint.
_MOST_FORWARD_PASSES_FOR_A_SOLVE = 64
_POINTS_CHECKED_FIRST = 128


class Resources(NamedTuple):
    """What every host has agreed on: the devices, the bytes on each, and any fixed chunk size."""

    hardware: Hardware
    memory: float
    chunk_size: int | None

    def copies(self, size: float) -> int:
        """How many things of this many bytes can be worked on at once."""
        return int(min(max(_SHARE_OF_MEMORY * self.memory / size, 1), _MOST_ROOM))


class Chunk(NamedTuple):
    """Finished points, with their outputs and whether each passed its checks."""

    job: "Job"
    places: np.ndarray
    table: np.ndarray
    sound: np.ndarray
    work: float
    seconds: float


class Job:
    """A group made ready to solve. A place is an index into the group's points."""

    def __init__(self, group: Group, plan: Plan, choice: ChoiceRule, resources: Resources) -> None:
        self.group, self.resources, self.plan = group, resources, plan
        reach = dependence(group.model, plan.grid, group.columns)
        if reach.amounts:
            amounts = self._program(_amounts, _MOST_ROOM)(*self._rows(np.arange(len(group.points))))
            self.plan = make_plan(group.model, plan.grid.dtype, amounts)
        self.problem = Problem(group.model, choice, self.plan)
        self.start_names = [name for name in group.columns if name not in reach.solution]
        self.checked = np.zeros(len(group.points), bool)

    def check_some(self, faults: Faults) -> None:
        """Look for mistakes in the model's numbers before any solve. Chunks check the rest."""
        count = len(self.checked)
        places = np.unique(np.linspace(0, count - 1, _POINTS_CHECKED_FIRST).astype(int))
        sound = self._checker(*self._rows(places))
        self.checked[places[sound]] = True
        if not sound.all():
            earlier = np.arange(places[sound.argmin()] + 1)
            self.report(self._checker(*self._rows(earlier)).argmin(), faults)

    def report(self, place: int, faults: Faults) -> None:
        """Add the reason why a point failed its checks, or gave no finite value."""
        try:
            check_numbers(self.group.model_at(place), self.plan.grid)
            raise overflow(self.plan.grid.dtype)
        except InputError as error:
            faults.add(self.group.points[place], error)

    def lay_out(self, outputs: tuple[Output, ...]) -> None:
        """Give each solve a row of the places that differ from it only in their start."""
        self.outputs, plan = outputs, self.plan
        has_ages = any(output.has_ages for output in outputs)
        require_memory(self.group.model, plan, fields_per_age=has_ages)
        self.rows = self._share_solves(_MOST_FORWARD_PASSES_FOR_A_SOLVE if has_ages else math.inf)
        starts = self.rows.shape[1]
        if starts > 1:  # in coarse steps, so that other numbers of starts compile nothing
            coarse = max(256, 16 ** math.ceil(math.log(starts, 16)))
            self.starts_room = _MOST_FORWARD_PASSES_FOR_A_SOLVE if has_ages else coarse
        else:
            self.starts_room, self.start_names = 1, []
        fields = 1 + len(carried_totals(outputs, plan.actions))
        sweep = math.prod(plan.grid.shape) + _WORK_TO_BEGIN_AN_AGE
        each_start = plan.horizon * _FIELDS_IN_A_FORWARD_PASS if has_ages else fields
        self.work = sweep * (plan.horizon * fields + starts * each_start)
        width = sum(plan.horizon if output.has_ages else 1 for output in outputs)
        self.size = fields * bytes_needed(plan) + 16 * self.starts_room * (width + 1)
        self.size += has_ages * bytes_needed(plan, 1)

    def rows_left(self, done: np.ndarray) -> np.ndarray:
        is_done = (self.rows < 0) | done[self.group.points[self.rows]]
        return self.rows[~is_done.all(axis=1)]

    def compile(self) -> Program:
        hardware, _, chunk_size = self.resources
        room = self.resources.copies(self.size)
        if hardware.vectorised:  # here spare room costs as much as a solve
            needed = 4 ** math.ceil(math.log(math.ceil(len(self.rows) / len(hardware.devices)), 4))
            room = min(chunk_size or room, needed)
        elif chunk_size:
            room = max(min(chunk_size, len(self.rows)), self._cpu_room())
        else:
            room = self._cpu_room()
        if not self.checked.all():
            _ = self._checker
        row = self._solves(self.rows[:1])
        first = {part: _first(columns) for part, columns in row.items()}
        return Program(hardware, evaluate, (self.outputs, self.problem), first, room)

    def tasks(self, rows: np.ndarray, solver: Program, lanes: int) -> Iterator[Callable[[], Chunk]]:
        hardware, _, chunk_size = self.resources
        length = min(chunk_size or solver.room, solver.room) * len(hardware.devices)
        if not (chunk_size or hardware.vectorised):
            longest = _WORK_IN_A_CPU_CHUNK // self.work * len(hardware.devices)
            length = int(max(min(length, longest), len(hardware.devices)))
        # As many chunks for each lane, so that all finish together.
        chunks = len(rows) / length
        chunks = math.ceil(chunks) if chunk_size else lanes * math.ceil(chunks / lanes)
        for part in np.array_split(rows, min(chunks, len(rows))):
            yield functools.partial(self._solve, solver, part)

    def _cpu_room(self) -> int:
        """A loop skips spare rows, so they cost only their memory."""
        return max(_MOST_ROOM // self.starts_room, 16 if self.starts_room <= 4096 else 1)

    def _solve(self, solver: Program, rows: np.ndarray) -> Chunk:
        began, places = time.perf_counter(), rows[rows >= 0]
        table = solver(self._solves(rows), len(rows))[:, : rows.shape[1]][rows >= 0]
        sound, unchecked = np.isfinite(table[:, 0]), ~self.checked[places]
        if unchecked.any():
            sound[unchecked] &= self._checker(*self._rows(places[unchecked]))
        seconds = time.perf_counter() - began
        return Chunk(self, places, table[:, 1:], sound, len(rows) * self.work, seconds)

    def _share_solves(self, longest: float) -> np.ndarray:
        """Rows of places, filled out with −1."""
        alone = np.arange(len(self.checked))[:, None]
        if not self.start_names:
            return alone
        others = [v for k, v in self.group.columns.items() if k not in self.start_names]
        _, solve = np.unique(np.stack([alone[:, 0] * 0, *others], 1), axis=0, return_inverse=True)
        order, counts = np.argsort(solve.ravel(), kind="stable"), np.bincount(solve.ravel())
        width = int(min(counts.max(), longest))
        rows_needed = -(-counts // width)
        if 2 * rows_needed.sum() > len(alone):  # sharing would save less than pruning does
            return alone
        rank = np.arange(len(order)) - np.repeat(counts.cumsum() - counts, counts)
        rows = np.full(rows_needed.sum() * width, -1)
        rows[np.repeat(rows_needed.cumsum() - rows_needed, counts) * width + rank] = order
        return rows.reshape(-1, width)

    def _solves(self, rows: np.ndarray) -> dict[str, Any]:
        padded = np.pad(rows, ((0, 0), (0, self.starts_room - rows.shape[1])))
        return {
            "numbers": self._rows(rows[:, 0])[0]["numbers"],
            "starts": {name: self.group.columns[name][padded] for name in self.start_names},
            "count": (rows >= 0).sum(axis=1),
        }

    def _rows(self, places: np.ndarray) -> tuple[dict[str, Any], int]:
        numbers = {name: column[places] for name, column in self.group.columns.items()}
        if not self.resources.hardware.vectorised:
            # A loop pays nothing for a constant column, and sweeps of any names then share it.
            numbers = {
                name: np.full(len(places), x) for name, x in self._constants.items()
            } | numbers
        return {"numbers": numbers, "place": places}, len(places)

    @functools.cached_property
    def _constants(self) -> dict[str, float]:
        return {k: v for k, v in values(self.group.model).items() if isinstance(v, float)}

    @functools.cached_property
    def _checker(self) -> Program:
        if not self.resources.hardware.vectorised:
            return self._program(_is_sound, _MOST_ROOM)
        return self._program(_is_sound, self.resources.copies(bytes_needed(self.plan)))

    def _program(self, function: Callable[..., Any], room: int) -> Program:
        row = _first(self._rows(np.zeros(1, int))[0])
        return Program(
            self.resources.hardware, function, (self.group.model, self.plan.grid), row, room
        )


def _first(rows: Any) -> Any:
    return {k: _first(v) for k, v in rows.items()} if isinstance(rows, dict) else rows[0]


def _is_sound(model: Model, grid: Grid, row: Mapping[str, Any]) -> Array:
    return is_sound(with_fields(model, row["numbers"]), grid)


def _amounts(model: Model, grid: Grid, row: Mapping[str, Any]) -> list[Array]:
    actions = actions_of(with_fields(model, row["numbers"]), grid, grid.state(), 0)
    return [jnp.asarray(amount, grid.dtype) for amount in uniform_amounts(actions.values())]
