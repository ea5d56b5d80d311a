"""`playjax sweep`."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import playjax as pj
from playjax.cli import cache, options
from playjax.cli.options import option, switch
from playjax.errors import InputError
from playjax.io.files import require_writable
from playjax.io.formats import nan_to_none
from playjax.parallel import cores

if TYPE_CHECKING:
    import xarray as xr

    from playjax.analysis.sweeps.design import Design


def sweep(
    model: options.ModelName,
    vary: list[str] | None = option(
        "NAME=VALUES", "LOW:HIGH:COUNT, LOW:HIGH:COUNT:log or A,B,C. Repeat it for a grid."
    ),
    design: str | None = option("KIND", "grid (if unset), points or one-at-a-time."),
    points: Path | None = option("FILE", "A table with a point in each row."),
    sheet: str | None = options.SHEET,
    decimal: str | None = options.DECIMAL,
    outputs: str | None = option(
        "A,B,C",
        "value, an action, no_payoff, bounds, budget, conditional_budget, means or totals. If "
        "unset, the value and every lifetime share and total.",
    ),
    settings: list[str] | None = options.SETTINGS,
    evolved: list[str] | None = options.EVOLVED,
    prevent: list[str] | None = options.PREVENT,
    unforeseen: bool = options.UNFORESEEN,
    equilibrium: bool = options.EQUILIBRIUM,
    temperature: str | None = options.TEMPERATURE,
    priority: str | None = options.PRIORITY,
    tolerance: str | None = options.TOLERANCE,
    dtype: str = options.PRECISION,
    out: str | None = option(
        "FILE", "A .csv or .nc file, beside which it resumes; printed if unset."
    ),
    plot: str | None = option("FILE", "Draw it in a .png, .svg or .pdf file."),
    skip_invalid: bool = switch("--skip-invalid", "Mark invalid points as missing, and go on."),
    chunk_size: str | None = option("N", "Solves in a chunk; fitted to the device if unset."),
    distributed: bool = options.DISTRIBUTED,
    as_json: bool = options.AS_JSON,
) -> None:
    """Solve a model over a grid, a list of points, or one parameter at a time."""
    values: dict[str, Any] = options.parse_pairs("--vary", vary, "s_p=0.1:0.9:5")
    if bool(values) == (points is not None):
        raise InputError("Give either --vary, as in --vary s_p=0.1:0.9:5, or --points FILE.")
    if distributed:
        join_other_processes()

    from playjax.analysis.sweeps.design import POINTS, read_design, read_points
    from playjax.analysis.sweeps.devices import from_first_host, is_first_host
    from playjax.io.sweep_file import sweep_destination

    is_set = any(given is not None for given in (temperature, priority, tolerance))
    rule = options.choice_rule(temperature, priority, tolerance) if is_set else None
    scenario = options.scenario_from(evolved, prevent, unforeseen)
    base_model = options.model_from(model)
    if points is not None:
        values = read_points(points.expanduser(), type(base_model), sheet=sheet, decimal=decimal)
    planned = read_design(base_model, values, design or (POINTS if points else None))
    chosen = _apply_settings(base_model, options.parse_settings(settings), planned)
    file = None if out is None else from_first_host(lambda: sweep_destination(out))
    names = options.parse_names(outputs)
    plot_file = None if plot is None else from_first_host(lambda: _check_plot(plot, planned, names))

    cache.use_compilation_cache()
    with checkpoint_beside(file) as checkpoint:
        result = pj.sweep(
            chosen,
            planned.values,
            design=planned.kind,
            outputs=names,
            choice=rule,
            dtype=dtype,
            skip_invalid=skip_invalid,
            checkpoint=checkpoint,
            chunk_size=chunk_size,
            equilibrium=equilibrium,
            **scenario,
        )
        if not is_first_host():
            return
        if file:
            pj.save_sweep(result, file)
    _print_sweep(result, file, as_json)
    if plot_file:
        from playjax.plots import frame
        from playjax.plots.sweep_figure import sweep_figure

        frame.save(sweep_figure(result), plot_file)
        print(f"Wrote {plot_file}", file=sys.stderr)


def join_other_processes() -> None:
    import jax

    if "JAX_NUM_CPU_DEVICES" not in os.environ:
        jax.config.update("jax_num_cpu_devices", cores())  # across hosts, a core must be a device
    try:
        jax.distributed.initialize()
    except ValueError as error:
        raise InputError(
            "--distributed found no job to join. Start the command with srun or mpirun."
        ) from error


@contextlib.contextmanager
def checkpoint_beside(file: Path | None) -> Iterator[Path | None]:
    """The checkpoint for an output file, which is removed once the work is done."""
    from playjax.analysis.sweeps.devices import is_first_host
    from playjax.io.resumable import ResumeError

    checkpoint = file and file.with_name(f"{file.name}.checkpoint")
    try:
        yield checkpoint
    except KeyboardInterrupt:
        if checkpoint and checkpoint.exists():
            print(f"Stopped. The same command resumes from {checkpoint}.", file=sys.stderr)
        raise
    except InputError as error:
        if checkpoint and checkpoint.exists() and not isinstance(error, ResumeError):
            kept = f"Finished points are kept in {checkpoint}; delete it if you change the values."
            raise InputError(f"{error} {kept}") from None
        raise
    if checkpoint and is_first_host():
        checkpoint.unlink(missing_ok=True)


def _apply_settings(model: "pj.Model", settings: dict[str, str], planned: "Design") -> "pj.Model":
    """Settings may need a varied value to be valid, as X=50 needs a low x_start."""
    from playjax.analysis.sweeps.design import ONE_AT_A_TIME

    try:
        return model.replace(**settings)
    except InputError:
        for number in () if planned.kind == ONE_AT_A_TIME else (0, planned.count - 1):
            with contextlib.suppress(InputError):
                point = {name: str(value) for name, value in planned.point(number).items()}
                return model.replace(**(settings | point))
        raise


def _check_plot(plot: str, planned: "Design", outputs: list[str] | None) -> Path:
    """The file for `--plot`, once it is sure that the sweep can be drawn there."""
    from playjax.analysis.sweeps.design import ONE_AT_A_TIME
    from playjax.analysis.sweeps.outputs import MEAN, is_by_age
    from playjax.plots import frame, sweep_figure

    varied = [name for name, values in planned.values.items() if len(values) > 1]
    sweep_figure.require_drawable(planned.kind, varied)
    has_means = any(name == "means" or name.endswith(f"_{MEAN}") for name in outputs or ())
    has_room_for_age = len(varied) == 1 or planned.kind == ONE_AT_A_TIME
    if outputs and all(map(is_by_age, outputs)) and not (has_means and has_room_for_age):
        raise InputError(
            "--plot draws lifetime figures, and means by age where one parameter varies at a "
            "time. Add a lifetime figure, such as value, to --outputs."
        )
    path = frame.figure_path(plot) or Path()
    require_writable(path)
    return path


def _print_sweep(result: "xr.Dataset", file: Path | None, as_json: bool) -> None:
    from playjax.io.sweep_file import REASON, sweep_header, sweep_table

    if REASON in result and (missing := int((result[REASON] != "").sum())):
        notice = f"{missing:,} invalid points are missing; see the column reason."
        print(f"Notice: {notice}", file=sys.stderr)
    if as_json:
        rows = nan_to_none(sweep_table(result).to_dict("records"))
        options.print_json({"rows": rows} | sweep_header(result))
    elif not file:
        print(sweep_table(result).to_string(index=False, float_format="{:.6g}".format))
    if file:
        print(f"Wrote {file}", file=sys.stderr)
