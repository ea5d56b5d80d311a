"""`playjax sensitivity` and `playjax thresholds`."""

import json
from typing import Annotated, Any

import typer

from playjax.cli import cache, options
from playjax.cli.saving import output_folder
from playjax.cli.sweep import resumable

Ranges = Annotated[
    list[str] | None,
    typer.Option(
        "--vary",
        metavar="NAME[=LOW:HIGH[:SCALE]]",
        help="A parameter, and its range if not the model's own. SCALE is linear, log or whole. "
        "May be repeated. If unset, every parameter with a range but the sizes.",
    ),
]


def sensitivity(
    model: options.ModelName,
    vary: Ranges = None,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="morris to screen, or sobol for shares of variance.")
    ] = "morris",
    output: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="value, or an action; if unset, play or else the value."),
    ] = None,
    samples: Annotated[
        str | None, typer.Option(metavar="N", help="If unset, 40 for morris and 512 for sobol.")
    ] = None,
    seed: Annotated[str, typer.Option(metavar="N", help="Fixes the sample and intervals.")] = "0",
    pairs: Annotated[
        bool, typer.Option("--pairs", help="Add Sobol's index for each pair.")
    ] = False,
    settings: options.Settings = None,
    temperature: options.Temperature = None,
    priority: options.Priority = None,
    tolerance: options.Tolerance = None,
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="Write the indices, figure and points here.")
    ] = None,
    distributed: options.Distributed = False,
    as_json: options.AsJson = False,
) -> None:
    """Rank parameters by their effect as all vary together: Morris or Sobol indices."""
    ranges = _ranges(vary)
    if distributed:
        options.join_other_processes()
    chosen = options.model_from(model, settings)
    rule = options.choice_rule(temperature, priority, tolerance)

    from playjax.analysis import sensitivity as analysis
    from playjax.analysis.sweeps.devices import from_first_host, is_first_host

    folder = from_first_host(lambda: output_folder(out, ["indices.csv", "points.nc"]))
    cache.use_compilation_cache()
    how: dict[str, Any] = dict(method=method, samples=samples, seed=seed, pairs=pairs)
    with resumable(folder.path / "points.nc" if folder else None) as checkpoint:
        result = analysis.sensitivity(
            chosen, ranges, output=output, choice=rule, checkpoint=checkpoint, **how
        )
        if not is_first_host():
            return
        if folder:
            from playjax.plots.sensitivity import sensitivity_figure

            tables = [result.indices.reset_index(), result.points]
            folder.write(result.summary(), tables, sensitivity_figure(result))
    options.show(result, as_json, out, folder.names if folder else ())


def thresholds(
    model: options.ModelName,
    vary: Ranges = None,
    activity: Annotated[
        str | None, typer.Option(metavar="NAME", help="An action or no_payoff; play if unset.")
    ] = None,
    share: Annotated[str, typer.Option(metavar="NUMBER", help="The share to reach.")] = "0.05",
    count: Annotated[str, typer.Option(metavar="N", help="Values to try before bisecting.")] = "41",
    settings: options.Settings = None,
    temperature: options.Temperature = None,
    priority: options.Priority = None,
    tolerance: options.Tolerance = None,
    as_json: options.AsJson = False,
) -> None:
    """Find the stretches of each parameter's range over which an activity passes a share."""
    ranges, chosen = _ranges(vary), options.model_from(model, settings)
    rule = options.choice_rule(temperature, priority, tolerance)

    from playjax.analysis import thresholds as analysis
    from playjax.analysis.record import provenance
    from playjax.analysis.sweeps.ranges import read_ranges
    from playjax.dp.parameters import read_number

    cache.use_compilation_cache()
    how: dict[str, Any] = dict(activity=activity, share=share, count=count, choice=rule)
    found = analysis.thresholds(chosen, ranges, **how)
    spans, activity = read_ranges(chosen, ranges, with_sizes=False), activity or chosen.focus
    level = float(read_number("share", share))
    if as_json:
        searched = {name: span._asdict() for name, span in spans.items()}
        summary = {"activity": activity, "share": level, "thresholds": found, "ranges": searched}
        print(json.dumps(summary | provenance(chosen, rule), indent=2))
        return
    print(f"{chosen.title()}: {rule}\nWhere {activity} takes {100 * level:g}% of life or more:\n")
    shown = {name: analysis.show_pieces(pieces) for name, pieces in found.items()}
    widths = [max(map(len, column)) for column in (shown, shown.values())]
    for name, pieces in shown.items():
        print(f"  {name:{widths[0]}}  {pieces:{widths[1]}}  (searched {spans[name]})")


def _ranges(vary: list[str] | None) -> dict[str, Any] | None:
    return options.named("--vary", vary, "s_p=0.1:0.9", bare=True) or None
