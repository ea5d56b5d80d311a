"""`sweep`: check every point, solve the chunks, and label the result."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
import xarray as xr

from playjax.analysis.run import validate_model
from playjax.analysis.sweeps.checkpoint import Checkpoint, describe_sweep
from playjax.analysis.sweeps.design import read_design
from playjax.analysis.sweeps.devices import find_hardware, from_first_host, is_first_host
from playjax.analysis.sweeps.groups import Faults, Group, find_groups
from playjax.analysis.sweeps.jobs import Chunk, Job, Resources
from playjax.analysis.sweeps.outputs import Output, read_outputs
from playjax.analysis.sweeps.results import Results, require_room
from playjax.dp import Model, Priority
from playjax.dp.choice import ChoiceRule, choose_rule
from playjax.dp.kernels.plan import Plan, make_plan
from playjax.dp.memory import available_memory, require_memory
from playjax.dp.parameters import Declaration, read_argument
from playjax.dp.precision import read_precision, warn_if_single
from playjax.errors import InputError, unknown_name
from playjax.io.files import PathLike
from playjax.parallel import Progress, in_lanes

_CHUNK_SIZE = Declaration("the solves in a chunk on each device", low=1, is_size=True)


def sweep(
    model: Model,
    vary: Any,
    *,
    outputs: Sequence[str] | str | None = None,
    design: str | None = None,
    choice: ChoiceRule | None = None,
    temperature: float | None = None,
    dtype: Any = None,
    skip_invalid: bool = False,
    checkpoint: PathLike | None = None,
    chunk_size: int | None = None,
    devices: Sequence[Any] | None = None,
    progress: bool = True,
) -> xr.Dataset:
    """Solve a model at many settings, on all the cores or devices that JAX has.

    Args:
        model: The model, with every parameter that does not vary.
        vary: Values by parameter name: a list or an array, or text such as `"0.1:0.9:5"` or
            `"1e-4:0.1:7:log"`. A DataFrame, or a list of dicts, gives a point in each row.
        outputs: What to compute. The value and every lifetime share, if not given.
        design: `"grid"` for every combination, `"points"` to take the values side by side, or
            `"one_at_a_time"` to vary each parameter alone.
        choice: A choice rule; `SplitTies()` if not given.
        temperature: Short for `choice=Smooth(temperature)`.
        dtype: `"float32"` to accept single precision. Otherwise float64, whatever JAX is set to.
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
    points = read_design(model, vary, design)
    require_room(points.count, len(points.values), width=1)
    if chunk_size is not None:
        chunk_size = read_argument("chunk_size", chunk_size, _CHUNK_SIZE)
    resources = Resources(find_hardware(devices), from_first_host(available_memory), chunk_size)
    faults, shown = Faults(points, skip_invalid), progress and is_first_host()
    with jax.enable_x64(True), contextlib.ExitStack() as stack:
        dtype = read_precision(dtype, rule)
        warn_if_single(dtype)
        planned = _plan(find_groups(model, points, faults), rule, dtype, faults)
        actions = list(dict.fromkeys(action for _, plan in planned for action in plan.actions))
        wanted = read_outputs(outputs, actions, model.focus)
        results = Results(points, wanted, max(plan.horizon for _, plan in planned))
        header = describe_sweep(model, rule, points, [output.name for output in wanted], dtype)
        _require_one_sweep(header)
        jobs = _prepare(planned, rule, resources, wanted, faults, shown)

        def resume() -> list[tuple[np.ndarray, np.ndarray]]:
            file = Checkpoint(Path(checkpoint or "").expanduser())
            results.checkpoint = stack.enter_context(contextlib.closing(file))
            valid = np.sort(np.concatenate([job.group.points for job in jobs]))
            return file.resume(header, model, points, valid)

        for stored in from_first_host(resume) if checkpoint is not None else ():
            results.restore(*stored)
        _solve(jobs, results, resources, faults, shown)
    return results.labelled(model, rule, dtype, actions, faults)


def _require_one_sweep(header: dict[str, Any]) -> None:
    if from_first_host(lambda: header) != header:
        raise InputError("The processes were given different sweeps. Give each the same arguments.")


def _plan(
    groups: list[Group], rule: ChoiceRule, dtype: np.dtype, faults: Faults
) -> list[tuple[Group, Plan]]:
    """Each group's plan at its first point, which needs no compiling."""
    faults.raise_first()
    planned = []
    for group in groups:
        try:
            plan = make_plan(group.model, dtype)
            require_memory(group.model, plan, fields_per_age=0)
            for name in rule.order if isinstance(rule, Priority) else ():
                if name not in plan.actions:
                    raise unknown_name("action", name, plan.actions)
            planned.append((group, plan))
        except InputError as error:
            faults.add(group.points, error)
    faults.raise_first()
    return planned


def _prepare(
    planned: list[tuple[Group, Plan]],
    rule: ChoiceRule,
    resources: Resources,
    outputs: tuple[Output, ...],
    faults: Faults,
    shown: bool,
) -> list[Job]:
    jobs = []
    with Progress(f"Checking {len(planned):,} groups of points", shown) as progress:
        for number, (group, plan) in enumerate(planned, 1):
            try:
                job = Job(group, plan, rule, resources)
                job.lay_out(outputs)
                if not faults.skip:
                    job.check_some(faults)
                jobs.append(job)
            except InputError as error:
                faults.add(group.points, error)
            if number > 1:  # the first compiles what the others may share
                progress.update_evenly(number / len(planned))
    faults.raise_first()
    return jobs


def _solve(
    jobs: list[Job], results: Results, resources: Resources, faults: Faults, shown: bool
) -> None:
    left = [(job, rows) for job in jobs if len(rows := job.rows_left(results.done))]
    lanes = min(resources.hardware.lanes, resources.copies(max(job.size for job in jobs)))
    total = sum(job.work * len(rows) for job, rows in left)
    plans, compiling = {job.plan for job, _ in left}, dict[Plan, float]()

    def tasks() -> Iterator[Callable[[], Chunk]]:
        for job, rows in left:
            began = time.perf_counter()
            solver = job.compile()
            compiling.setdefault(job.plan, time.perf_counter() - began)
            yield from job.tasks(rows, solver, lanes)

    subject = f"Solving {results.design.count:,} points"
    subject += f", {results.done.sum():,} of them done before" if results.done.any() else ""
    work = seconds = 0.0
    with (
        Progress(subject, shown) as progress,
        contextlib.closing(in_lanes(tasks(), lanes)) as chunks,
    ):
        for chunk in chunks:
            results.add(chunk)
            for place in chunk.places[~chunk.sound]:
                chunk.job.report(place, faults)
                faults.raise_first()
            work, seconds = work + chunk.work, seconds + chunk.seconds
            to_compile = (len(plans) - len(compiling)) * np.mean(list(compiling.values()))
            progress.update(work / total, (total - work) * seconds / work / lanes + to_compile)
