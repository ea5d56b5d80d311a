"""`playjax sweep`."""

import contextlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from playjax.cli import cache, options
from playjax.errors import InputError

if TYPE_CHECKING:
    from playjax.dp import Model


def sweep(
    model: options.ModelName,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUES",
            help="LOW:HIGH:COUNT, LOW:HIGH:COUNT:log or A,B,C. Repeat it for a grid.",
        ),
    ] = None,
    design: Annotated[
        str | None, typer.Option(metavar="KIND", help="grid (if unset), points or one-at-a-time.")
    ] = None,
    points: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table with a point in each row.")
    ] = None,
    sheet: options.Sheet = None,
    decimal: options.Decimal = None,
    outputs: Annotated[
        str | None,
        typer.Option(
            metavar="A,B,C",
            help="value, an action, no_payoff, bounds, budget or conditional_budget. If unset, the "
            "value and every lifetime share.",
        ),
    ] = None,
    settings: options.Settings = None,
    temperature: options.Temperature = None,
    priority: options.Priority = None,
    tolerance: options.Tolerance = None,
    dtype: options.Precision = "float64",
    out: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A .csv or .nc file. A stopped sweep resumes beside it."),
    ] = None,
    plot: Annotated[
        str | None, typer.Option(metavar="FILE", help="Draw it in a .png, .svg or .pdf file.")
    ] = None,
    skip_invalid: Annotated[
        bool, typer.Option("--skip-invalid", help="Mark invalid points as missing, and go on.")
    ] = False,
    chunk_size: Annotated[
        str | None,
        typer.Option(metavar="N", help="Solves in a chunk; fitted to the device if unset."),
    ] = None,
    distributed: options.Distributed = False,
    as_json: options.AsJson = False,
) -> None:
    """Solve a model over a grid, a list of points, or one parameter at a time."""
    values: dict[str, Any] = options.named("--vary", vary, "s_p=0.1:0.9:5")
    if bool(values) == (points is not None):
        raise InputError("Give either --vary, as in --vary s_p=0.1:0.9:5, or --points FILE.")
    if distributed:
        options.join_other_processes()

    from playjax.analysis.sweeps import storage as storing
    from playjax.analysis.sweeps import sweep as running
    from playjax.analysis.sweeps.design import POINTS, read_design, read_points
    from playjax.analysis.sweeps.devices import from_first_host, is_first_host

    rule, plain = options.choice_rule(temperature, priority, tolerance), options.model_from(model)
    if points is not None:
        values = read_points(points.expanduser(), type(plain), sheet=sheet, decimal=decimal)
    wanted = read_design(plain, values, design or (POINTS if points else None))
    chosen = _with_settings(model, settings, wanted)
    file = None if out is None else from_first_host(lambda: storing.destination(out))
    if file and points and file.exists() and file.samefile(points.expanduser()):
        raise InputError(f"--out would replace the points in {points}. Name another file.")
    names = options.listed(outputs)
    picture = None if plot is None else from_first_host(lambda: _picture(plot, wanted, names))

    cache.use_compilation_cache()
    with resumable(file) as checkpoint:
        result = running.sweep(
            chosen,
            wanted.values,
            design=wanted.kind,
            outputs=names,
            choice=rule,
            dtype=dtype,
            skip_invalid=skip_invalid,
            checkpoint=checkpoint,
            chunk_size=chunk_size,  # type: ignore[arg-type]
        )
        if not is_first_host():
            return
        if file:
            storing.save_sweep(result, file)
    _report(result, file, as_json)
    if picture:
        from playjax.plots import frame, sweeps

        frame.save(sweeps.draw_sweep(result, frame.unseen_figure), picture)
        print(f"Wrote {picture}", file=sys.stderr)


@contextlib.contextmanager
def resumable(file: Path | None) -> Iterator[Path | None]:
    """The checkpoint for an output file, which is removed once the work is done."""
    from playjax.analysis.sweeps.checkpoint import CheckpointError
    from playjax.analysis.sweeps.devices import is_first_host

    checkpoint = file and file.with_name(f"{file.name}.checkpoint")
    try:
        yield checkpoint
    except KeyboardInterrupt:
        if checkpoint and checkpoint.exists():
            print(f"Stopped. The same command resumes from {checkpoint}.", file=sys.stderr)
        raise
    except InputError as error:
        if checkpoint and checkpoint.exists() and not isinstance(error, CheckpointError):
            kept = f"Finished points are kept in {checkpoint}; delete it if you change the values."
            raise InputError(f"{error} {kept}") from None
        raise
    if checkpoint and is_first_host():
        checkpoint.unlink(missing_ok=True)


def _with_settings(name: str, settings: list[str] | None, wanted: Any) -> "Model":
    """The model. Its settings may need a varied value to be valid, as X=50 needs a low x_start."""
    from playjax.analysis.sweeps.design import ONE_AT_A_TIME

    try:
        return options.model_from(name, settings)
    except InputError:
        for number in () if wanted.kind == ONE_AT_A_TIME else (0, wanted.count - 1):
            with contextlib.suppress(InputError):
                point = [f"{key}={value}" for key, value in wanted.point(number).items()]
                return options.model_from(name, [*(settings or []), *point])
        raise


def _picture(plot: str, wanted: Any, outputs: list[str] | None) -> Path:
    from playjax.analysis.sweeps.outputs import is_by_age
    from playjax.io.files import require_writable
    from playjax.plots import frame, sweeps

    sweeps.require_drawable(wanted.kind, [k for k, v in wanted.values.items() if len(v) > 1])
    if outputs and all(map(is_by_age, outputs)):
        raise InputError("--plot draws lifetime figures. Add one, such as value, to --outputs.")
    path = frame.figure_path(plot) or Path()
    require_writable(path)
    return path


def _report(result: Any, file: Path | None, as_json: bool) -> None:
    from playjax.analysis.sweeps import storage as storing

    if storing.REASON in result and (missing := int((result[storing.REASON] != "").sum())):
        print(
            f"Notice: {missing:,} invalid points are missing; see the column reason.",
            file=sys.stderr,
        )
    if as_json:
        table = storing.tidy(result).replace([float("inf"), float("-inf")], float("nan"))
        rows = table.astype(object).where(table.notna(), None).to_dict("records")
        print(json.dumps({"rows": rows} | storing.header_of(result), indent=2))
    elif not file:
        print(storing.tidy(result).to_string(index=False, float_format="{:.6g}".format))
    if file:
        print(f"Wrote {file}", file=sys.stderr)
