"""`sweep`: check every point, solve the chunks, and label the result."""

import contextlib
import json
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
import xarray as xr

from playjax.analysis.games.equilibrium import is_asked_for, read_search
from playjax.analysis.record import provenance
from playjax.analysis.run import read_scenario
from playjax.analysis.sweeps.design import (
    ONE_AT_A_TIME,
    Design,
    InvalidPoints,
    PointGroup,
    find_groups,
    read_design,
)
from playjax.analysis.sweeps.devices import find_hardware, from_first_host, is_first_host
from playjax.analysis.sweeps.equilibria import (
    SEARCH_OUTPUTS,
    read_outputs_of_game,
    search_notices,
    solve_equilibria,
)
from playjax.analysis.sweeps.jobs import Chunk, GroupSolver, Resources
from playjax.analysis.sweeps.outputs import Output, read_outputs
from playjax.analysis.sweeps.ranges import declaration_of
from playjax.analysis.sweeps.sweep_checkpoint import SweepCheckpoint, describe_sweep
from playjax.analysis.sweeps.sweep_result import Sweep
from playjax.analysis.titles import title_without
from playjax.dp import Model, Smooth
from playjax.dp.choice import USUAL_TEMPERATURE, ChoiceRule, choose_rule
from playjax.dp.forward import notices_of_edges
from playjax.dp.kernels.plan import Plan
from playjax.dp.memory import available_memory, bytes_needed, host_memory, require_bytes
from playjax.dp.numerics import read_precision, warn_if_single
from playjax.dp.parameters import read_count
from playjax.dp.scenario import Scenario, Worlds
from playjax.dp.validate import validate_model
from playjax.errors import InputError
from playjax.io import formats
from playjax.io.files import PathLike
from playjax.io.sweep_file import HEADER, POINT, REASON, VARIED
from playjax.parallel import Progress, Workers

_POINTS_FOR_EACH_EDGE_CHECK = 50


class EdgeWarning(UserWarning):
    """The grid may have shaped a sweep's results."""


def sweep(
    model: Model,
    vary: Any,
    *,
    outputs: Sequence[str] | str | None = None,
    design: str | None = None,
    choice: ChoiceRule | None = None,
    temperature: float | None = None,
    dtype: Any = None,
    evolved_in: Any = None,
    policy: Any = None,
    prevent: Any = None,
    equilibrium: bool | Mapping[str, Any] = False,
    skip_invalid: bool = False,
    checkpoint: PathLike | None = None,
    chunk_size: int | str | None = None,
    devices: Sequence[Any] | None = None,
    progress: bool = True,
) -> Sweep:
    """Solve a model at many settings, on all the cores or devices that JAX has.

    The outputs are:

    - `value` and `log_value`: the expected payoff from the start, and its logarithm.
    - An action, an ending or `no_payoff`: its lifetime share. `lifetime` gives them all.
    - `play_bounds`, or another action's: `play_least` and `play_most`, over all optimal policies.
      `bounds` gives those of the model's focus.
    - `play_by_age`: its budget over `t`. `budget` gives them all.
    - `play_conditional`: its conditional budget over `t`. `conditional_budget` gives them all.
    - `effort_total`, for a level or a recorded quantity: its expected sum over a starting animal's
      life. `totals` gives them all.
    - `effort_mean`: its mean over `t`, among those who take an action that has it. `means` gives
      them all.

    Ages past a point's own `T` are NaN. Points that differ only in their start share one solve;
    with a forward pass, 64 starts share one.

    Every point's parameters are checked before any solve. The checks of the model's numbers run
    first on 128 points spread over the sweep, and on the rest as they are solved. The edges of the
    grid are checked only at the first and last points, and from 150 points on, at those where the
    first output is greatest and least. Unlike `run`, a sweep does not warn of underflow.

    On a CPU each core solves a chunk of points in a loop; from 2,048 points on a grid of at most 32
    states, it uses `vmap`. A GPU uses `vmap`, as wide as half of its memory allows, up to 1,024
    points. Chunks are made equal, so padding adds about an eighth at most. Several devices or hosts
    share a chunk by `jax.shard_map`, and memory is checked on the smallest.

    Progress is a bar on a terminal, or a line a minute in a log. If a checkpoint is from other
    settings, the first difference is named.

    Args:
        model: The model, with every parameter that does not vary.
        vary: Values by parameter name: a list or an array, or text such as `"0.1:0.9:5"` or
            `"1e-4:0.1:7:log"`. A DataFrame, or a list of dicts, gives a point in each row.
            A name may be an entry, such as `"food[2]"`, and a value may be a whole array.
        outputs: What to compute. The value and every lifetime share and total, if not given.
        design: `"grid"` for every combination, `"points"` to take the values side by side, or
            `"one_at_a_time"` to vary each parameter alone.
        choice: A choice rule; `SplitTies()` if not given.
        temperature: Short for `choice=Smooth(temperature)`.
        dtype: `"float32"` to accept single precision. Otherwise float64, whatever JAX is set to.
        evolved_in: As for `run`. A model stays as it is while the points vary the world lived in.
            With a dict of settings, any other parameter varies in both worlds.
        policy: As for `run`.
        prevent: As for `run`.
        equilibrium: Whether to find a game's equilibrium at each point; or a dict with any of
            `starts`, `tolerance` and `max_iterations`, as for `equilibrium`.
        skip_invalid: Give NaN and a `reason` at points that are not allowed, and go on.
        checkpoint: A file that keeps chunks as they finish. The same call resumes from it.
        chunk_size: The solves in a chunk on each device; chosen to suit it, if not given.
        devices: The JAX devices to use; all of them, if not given.
        progress: Whether a long sweep reports on standard error.

    Returns:
        A variable for each output. A grid has a dimension for each parameter, and the other designs
        have the dimension `point`. Outputs by age also have `t`.
    """
    model, rule = validate_model(model), choose_rule(choice, temperature)
    scenario = read_scenario(evolved_in, policy, prevent, rule)
    search = None
    if is_asked_for(equilibrium):
        is_set = choice is not None or temperature is not None
        rule = rule if is_set else Smooth(USUAL_TEMPERATURE)
        search = read_search(equilibrium, scenario, rule, dtype)
    points = read_design(model, vary, design)
    require_memory_for_sweep(points.count, len(points.values), width=1)
    if chunk_size is not None:
        chunk_size = read_count("chunk_size", chunk_size)
    hardware = find_hardware(devices)
    invalid, shown = InvalidPoints(points, skip_invalid), progress and is_first_host()
    with jax.enable_x64(True), hardware.as_default(), contextlib.ExitStack() as stack:
        resources = Resources(hardware, from_first_host(available_memory), chunk_size)
        dtype = read_precision(dtype)
        rule.check_precision(dtype)
        warn_if_single(dtype)
        groups = find_groups(model, points, invalid, scenario.evolved_in)
        planned = _plan_groups(groups, scenario, rule, dtype, invalid)
        plans = [worlds.lived.plan for _, worlds in planned]
        actions = list(dict.fromkeys(action for plan in plans for action in plan.actions))
        read = read_outputs_of_game if search else read_outputs
        wanted = read(outputs, [plan.options for plan in plans], model.focus)
        columns = wanted + (SEARCH_OUTPUTS if search else ())
        results = SweepResults(points, columns, max(plan.horizon for plan in plans))
        header = describe_sweep(model, rule, scenario, points, [o.name for o in columns], dtype)
        header |= {"equilibrium": search.as_dict()} if search else {}
        _require_one_sweep(header)
        solvers = _make_solvers(planned, resources, wanted, invalid, shown)

        def resume() -> list[tuple[np.ndarray, np.ndarray]]:
            file = SweepCheckpoint(Path(checkpoint or "").expanduser(), model, points, bool(search))
            results.checkpoint = stack.enter_context(contextlib.closing(file))
            return file.read_chunks(header, solvers)

        for stored in from_first_host(resume) if checkpoint is not None else ():
            results.restore(*stored)
        if search:
            notices = list[str]()
            work = model, points, solvers, search, results.done, invalid, shown
            for chunk, of_edges in solve_equilibria(*work):
                results.add(chunk)
                notices = notices or of_edges
        else:
            _solve(solvers, results, resources, invalid, shown)
            notices = _notices_of_edges(solvers, results, resources)
    for notice in notices:
        warnings.warn(notice, EdgeWarning, stacklevel=2)
    for notice in search_notices(results.table) if search else ():
        warnings.warn(notice, RuntimeWarning, stacklevel=2)
        notices.append(notice)
    title = title_without(model, () if points.kind == ONE_AT_A_TIME else points.values)
    title += scenario.describe(model, points.values) + "; at equilibrium" * bool(search)
    about = provenance(model, rule, formats.SWEEP, dtype=dtype, scenario=scenario) | {
        "title": title if scenario.policy else f"{title}: {rule}",
        "actions": actions,
        "focus": model.focus,
    }
    about |= {"equilibrium": search.as_dict()} if search else {}
    return results.to_dataset(model, invalid, about | ({"notices": notices} if notices else {}))


@contextlib.contextmanager
def without_edge_warnings() -> Iterator[None]:
    """For a caller of `sweep` that passes on the notices in its header."""
    with warnings.catch_warnings(action="ignore", category=EdgeWarning):
        yield


class SweepResults:
    """A row of outputs for each point. One by age has a column for each age of any point."""

    def __init__(self, design: Design, outputs: tuple[Output, ...], ages: int) -> None:
        self.design, self.outputs, self.ages = design, outputs, ages
        self.edges = np.cumsum([0, *(ages if output.has_ages else 1 for output in outputs)])
        names = [*design.values, *(o.name for o in outputs), POINT, VARIED, REASON, "t"]
        for name in (name for name in names if names.count(name) > 1):
            raise InputError(f"A sweep would have two columns called {name}. Rename the model's.")
        require_memory_for_sweep(design.count, len(design.values), int(self.edges[-1]))
        self.table = np.full((design.count, self.edges[-1]), np.nan)
        self.done = np.zeros(design.count, bool)
        self.checkpoint: SweepCheckpoint | None = None

    def restore(self, points: np.ndarray, table: np.ndarray) -> None:
        self.table[points], self.done[points] = table, True

    def add(self, chunk: Chunk) -> None:
        points, ages = (
            chunk.solver.group.points[chunk.indices[chunk.valid]],
            chunk.solver.plan.horizon,
        )
        widths = [ages if output.has_ages else 1 for output in self.outputs]
        columns = np.hstack([e + np.arange(n) for e, n in zip(self.edges, widths, strict=False)])
        self.table[np.ix_(points, columns)] = chunk.table[chunk.valid] + 0.0  # no -0.0
        if self.checkpoint:
            self.checkpoint.add(points, self.table[points])

    def to_dataset(self, model: Model, invalid: InvalidPoints, about: dict[str, Any]) -> Sweep:
        design, coordinates = self.design, self.design.coordinates(model)
        for name in design.values:
            coordinates[name].attrs["long_name"] = declaration_of(model, name).meaning or name
        variables = {}
        for output, first, last in zip(self.outputs, self.edges, self.edges[1:], strict=False):
            columns = self.table[:, first:last].reshape(*design.shape, -1)
            if output.has_ages:
                variables[output.name] = ((*design.dimensions, "t"), columns)
                coordinates["t"] = xr.Variable("t", np.arange(self.ages))
            else:
                variables[output.name] = (design.dimensions, columns[..., 0])
        if invalid.skip:
            reasons = np.full(design.count, "", object)
            reasons[list(invalid.reasons)] = list(invalid.reasons.values())
            variables[REASON] = (design.dimensions, reasons.reshape(design.shape))
        header = about | {
            "design": design.kind,
            "varied": list(design.values),
            "outputs": {output.name: list(output) for output in self.outputs},
        }
        return Sweep(variables, coordinates, {HEADER: json.dumps(header)})


def _require_one_sweep(header: dict[str, Any]) -> None:
    if from_first_host(lambda: header) != header:
        raise InputError("The processes were given different sweeps. Give each the same arguments.")


def _plan_groups(
    groups: list[PointGroup],
    scenario: Scenario,
    rule: ChoiceRule,
    dtype: np.dtype,
    invalid: InvalidPoints,
) -> list[tuple[PointGroup, Worlds]]:
    """Each group's plan at its first point, which needs no compiling."""
    invalid.raise_first()
    planned = []
    for group in groups:
        try:
            evolved = group.evolved and group.evolved.model
            planned.append((group, scenario.plan(group.model, evolved, rule, dtype, 0)))
        except InputError as error:
            invalid.add(group.points, error)
    invalid.raise_first()
    return planned


def _make_solvers(
    planned: list[tuple[PointGroup, Worlds]],
    resources: Resources,
    outputs: tuple[Output, ...],
    invalid: InvalidPoints,
    shown: bool,
) -> list[GroupSolver]:
    solvers = []
    with Progress(f"Checking {len(planned):,} groups of points", shown, len(planned)) as progress:
        for group, worlds in planned:
            try:
                solver = GroupSolver(group, worlds, resources)
                solver.arrange_solves(outputs)
                if not invalid.skip:
                    solver.check_sample(invalid)
                solvers.append(solver)
            except InputError as error:
                invalid.add(group.points, error)
            progress.advance()
    invalid.raise_first()
    return solvers


def _solve(
    solvers: list[GroupSolver],
    results: SweepResults,
    resources: Resources,
    invalid: InvalidPoints,
    shown: bool,
) -> None:
    left = [(solver, rows) for solver in solvers if len(rows := solver.rows_left(results.done))]
    workers = min(
        resources.hardware.workers,
        resources.how_many_fit(max(solver.bytes_per_solve for solver in solvers)),
    )
    total = sum(solver.work * len(rows) for solver, rows in left)
    plans, compiling = {solver.plan for solver, _ in left}, dict[Plan, float]()

    def chunk_jobs() -> Iterator[Callable[[], Chunk]]:
        for solver, rows in left:
            began = time.perf_counter()
            compiled = solver.compile(len(rows))
            compiling.setdefault(solver.plan, time.perf_counter() - began)
            yield from solver.chunk_jobs(rows, compiled, workers)

    subject = f"Solving {results.design.count:,} points"
    subject += f", {results.done.sum():,} of them done before" if results.done.any() else ""
    work = seconds = 0.0
    with (
        Progress(subject, shown) as progress,
        contextlib.closing(Workers(workers).as_completed(chunk_jobs())) as chunks,
    ):
        for chunk in chunks:
            results.add(chunk)
            for index in chunk.indices[~chunk.valid].tolist():
                chunk.solver.report_invalid(index, invalid)
                invalid.raise_first()
            work, seconds = work + chunk.work, seconds + chunk.seconds
            to_compile = (len(plans) - len(compiling)) * np.mean(list(compiling.values()))
            progress.update(work / total, (total - work) * seconds / work / workers + to_compile)


def _notices_of_edges(
    solvers: list[GroupSolver], results: SweepResults, resources: Resources
) -> list[str]:
    """Following every cohort would cost more than the sweep, so only the extremes are tried."""
    output = results.table[:, 0]
    solved = np.flatnonzero(~np.isnan(output))
    if not solved.size:
        return []
    extremes = solved[np.array([-1, 0, output[solved].argmax(), output[solved].argmin()])]
    count = max(2, len(solved) // _POINTS_FOR_EACH_EDGE_CHECK)
    for point in list(dict.fromkeys(extremes.tolist()))[:count]:
        solver = next(solver for solver in solvers if point in solver.group.points)
        if bytes_needed(solver.plan, fields_per_age=1) < resources.memory / 2:
            worlds = solver.worlds_at(int(np.argmax(solver.group.points == point)))
            if notices := notices_of_edges(worlds.problem()):
                return [f"With {results.design.describe(point)}: {notice}" for notice in notices]
    return []


def require_memory_for_sweep(count: int, parameters: int, width: int) -> None:
    """Allow for the result, its copies on the way to a file, and each point's bookkeeping."""
    needed = 8.0 * min(count, 10**300) * (3 * width + 4 * parameters + 8)
    job = f"The result of a sweep over {count:,} points"
    require_bytes(needed, job, "Ask for fewer points or outputs.", host_memory())
