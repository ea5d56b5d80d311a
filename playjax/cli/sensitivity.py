"""`playjax grad`, `sensitivity` and `thresholds`: how an output depends on the parameters."""

import functools
from typing import Any

import playjax as pj
from playjax.cli import cache, options
from playjax.cli.options import option, switch
from playjax.cli.saving import prepare_output_folder
from playjax.cli.sweep import checkpoint_beside, join_other_processes
from playjax.io import formats

RANGES = option(
    "NAME[=LOW:HIGH[:SCALE]]",
    "A parameter, and its range if not the model's own. SCALE is linear, log or whole. "
    "May be repeated. If unset, every parameter with a range but the sizes.",
    flag="--vary",
)


def grad(
    model: options.ModelName,
    parameters: str | None = option("A,B,C", "If unset, every one that the model reads."),
    output: str | None = option("NAME", "value, an action or NAME_total; if unset, play."),
    age: str | None = option("T", "Take the budget at this age, not its mean."),
    check: bool = switch("--check", "Set differences of the exact model beside each slope."),
    settings: list[str] | None = options.SETTINGS,
    evolved: list[str] | None = options.EVOLVED,
    prevent: list[str] | None = options.PREVENT,
    unforeseen: bool = options.UNFORESEEN,
    equilibrium: bool = options.EQUILIBRIUM,
    temperature: str = options.SMOOTH_TEMPERATURE,
    out: str | None = option("DIR", "Write the table and a tornado plot here."),
    as_json: bool = options.AS_JSON,
) -> None:
    """How lifetime play, or another output, changes with each parameter."""
    chosen = options.model_from(model, settings)
    folder = prepare_output_folder(out, "grad", ["gradient.csv"])
    cache.use_compilation_cache()
    keywords: dict[str, Any] = dict(output=output, age=age, temperature=temperature, check=check)
    keywords |= options.scenario_from(evolved, prevent, unforeseen) | {"equilibrium": equilibrium}
    result = pj.gradient(chosen, options.parse_names(parameters), **keywords)
    if folder:
        from playjax.plots import frame, tornado

        height = 2 + tornado.ELASTICITY_ROW_HEIGHT * min(len(result), tornado.MOST_ROWS)
        figure = frame.one_panel_figure(result.plot, result.title, height, result.notices)
        folder.write(result.summary(), [result.printable_table().reset_index()], figure)
    options.print_result(result, as_json, out, folder.names if folder else ())


def sensitivity(
    model: options.ModelName,
    vary: list[str] | None = RANGES,
    method: str = option("NAME", "morris to screen, or sobol for shares of variance.", "morris"),
    output: str | None = option("NAME", "value, or an action; if unset, play or else the value."),
    samples: str | None = option("N", "If unset, 40 for morris and 512 for sobol."),
    seed: str = option("N", "Fixes the sample and intervals.", "0"),
    pairs: bool = switch("--pairs", "Add Sobol's index for each pair."),
    settings: list[str] | None = options.SETTINGS,
    temperature: str | None = options.TEMPERATURE,
    priority: str | None = options.PRIORITY,
    tolerance: str | None = options.TOLERANCE,
    out: str | None = option("DIR", "Write the indices, figure and points here."),
    distributed: bool = options.DISTRIBUTED,
    as_json: bool = options.AS_JSON,
) -> None:
    """Rank parameters by their effect as all vary together: Morris or Sobol indices."""
    ranges = _read_vary(vary)
    if distributed:
        join_other_processes()
    chosen = options.model_from(model, settings)
    rule = options.choice_rule(temperature, priority, tolerance)

    from playjax.analysis.sweeps.devices import from_first_host, is_first_host
    from playjax.io.sweep_file import save_sweep, sweep_header

    folder = from_first_host(
        lambda: prepare_output_folder(out, "sensitivity", ["indices.csv", "points.nc"])
    )
    cache.use_compilation_cache()
    keywords: dict[str, Any] = dict(method=method, samples=samples, seed=seed, pairs=pairs)
    with checkpoint_beside(folder.path / "points.nc" if folder else None) as checkpoint:
        result = pj.sensitivity(
            chosen, ranges, output=output, choice=rule, checkpoint=checkpoint, **keywords
        )
        if not is_first_host():
            return
        if folder:
            from playjax.plots import frame, tornado

            title = sweep_header(result.points)["title"]
            height = 2 + tornado.INDEX_ROW_HEIGHT * min(len(result.indices), tornado.MOST_ROWS)
            figure = frame.one_panel_figure(result.plot, title, height, result.notices)
            tables = [result.indices.reset_index(), functools.partial(save_sweep, result.points)]
            folder.write(result.summary(), tables, figure)
    options.print_result(result, as_json, out, folder.names if folder else ())


def thresholds(
    model: options.ModelName,
    vary: list[str] | None = RANGES,
    activity: str | None = option("NAME", "An action or no_payoff; play if unset."),
    share: str = option("NUMBER", "The share to reach.", "0.05"),
    count: str = option("N", "Values to try before bisecting.", "41"),
    settings: list[str] | None = options.SETTINGS,
    temperature: str | None = options.TEMPERATURE,
    priority: str | None = options.PRIORITY,
    tolerance: str | None = options.TOLERANCE,
    as_json: bool = options.AS_JSON,
) -> None:
    """Find the intervals of each parameter's range over which an activity passes a share."""
    ranges, chosen = _read_vary(vary), options.model_from(model, settings)
    rule = options.choice_rule(temperature, priority, tolerance)

    from playjax.analysis.record import provenance
    from playjax.analysis.sweeps.sweep import without_edge_warnings

    cache.use_compilation_cache()
    keywords: dict[str, Any] = dict(activity=activity, share=share, count=count, choice=rule)
    with without_edge_warnings():  # the notices give them
        result = pj.thresholds(chosen, ranges, **keywords)
    if as_json:
        summary = {"activity": result.activity, "share": result.share, "thresholds": dict(result)}
        summary["ranges"] = {name: span._asdict() for name, span in result.ranges.items()}
        summary["notices"] = list(result.notices)
        options.print_json(summary | provenance(chosen, rule, formats.RUN), result.notices)
    else:
        print(result)


def _read_vary(vary: list[str] | None) -> dict[str, Any] | None:
    return options.parse_pairs("--vary", vary, "s_p=0.1:0.9", bare=True) or None
