"""`playjax fit`."""

from typing import Annotated, Any

import typer

import playjax
from playjax.cli import cache, options
from playjax.cli.data import Activity, AgeClasses, Codes, Columns, File, Form, observations_from
from playjax.cli.saving import prepare_output_folder


def _fixing_option(meaning: str) -> Any:
    return typer.Option(metavar="NUMBER", help=f"Fix {meaning}; estimated if unset.")


def fit(
    model: options.ModelName,
    file: File,
    free: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[=LOW:HIGH],...", help="The parameters to estimate, or the temperature."
        ),
    ] = None,
    maturity: Annotated[
        str | None, typer.Option(metavar="AGE", help="The age that is step T; if unset, T itself.")
    ] = None,
    separate: Annotated[
        str | None, typer.Option(metavar="A,B", help="What is estimated for each group apart.")
    ] = None,
    against: Annotated[
        list[str] | None,
        typer.Option(metavar="MODEL", help="Fit this too, and compare by AIC. May be repeated."),
    ] = None,
    free_time: Annotated[
        str | None, _fixing_option("the share of time that the model covers")
    ] = None,
    background: Annotated[
        str | None, _fixing_option("the rate that the model does not explain")
    ] = None,
    overdispersion: Annotated[str | None, _fixing_option("the correlation within a row")] = None,
    temperature: options.SmoothTemperature = "1e-5",
    settings: options.Settings = None,
    starts: Annotated[str, typer.Option(metavar="N", help="How many local searches.")] = "4",
    steps: Annotated[str, typer.Option(metavar="N", help="The most steps in each.")] = "60",
    seed: Annotated[str, typer.Option(metavar="N", help="Fixes where to look first.")] = "0",
    intervals: Annotated[bool, typer.Option(help="Find 95% intervals.")] = True,
    columns: Columns = None,
    form: Form = None,
    age_classes: AgeClasses = None,
    codes: Codes = None,
    activity: Activity = None,
    sheet: options.Sheet = None,
    decimal: options.Decimal = None,
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="Write the fit, its tables and its plot here.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Fit a model to field data, and say what the data cannot tell."""
    entries = [entry for text in free or [] for entry in options.parse_names(text) or []]
    ranges = options.parse_pairs("--free", entries, "s_p=0.1:0.9", bare=True)
    chosen, *rivals = (options.model_from(name, settings) for name in [model, *(against or [])])
    folder = prepare_output_folder(out, ["estimates.csv", "fitted.csv", "curve.csv"], spare=file)

    from playjax.analysis.fitting.fit import check_free
    from playjax.analysis.fitting.fit_result import with_rivals
    from playjax.analysis.fitting.likelihood import choose_activity

    activity, by_group = choose_activity(chosen, activity), options.parse_names(separate) or []
    roles = options.parse_repeated_pairs("--column", columns, "age=AGE")
    if by_group and "group" not in map(str.lower, roles):
        columns = [*(columns or []), "group=group"]
    rows = observations_from(file, columns, form, age_classes, codes, [activity], sheet, decimal)
    cache.use_compilation_cache()
    how: dict[str, Any] = dict(maturity=maturity, separate=by_group, temperature=temperature)
    how |= dict(free_time=free_time, background=background, overdispersion=overdispersion)
    how |= dict(activity=activity, starts=starts, steps=steps, seed=seed)
    for rival in rivals:
        check_free(rival, ranges)
    result = playjax.fit(chosen, rows, ranges, intervals=intervals, **how)
    rival_fits = [playjax.fit(rival, rows, ranges, intervals=False, **how) for rival in rivals]
    result = with_rivals(result, rival_fits)
    if folder:
        from playjax.plots.frame import one_panel_figure

        summary, tables = result.summary(), [result.table.reset_index(), result.rows, result.curve]
        title = f"{summary['title']}: temperature {result.temperature:.3g}"
        folder.write(summary, tables, one_panel_figure(result.plot, title, 3.4, result.notices))
    options.print_result(result, as_json, out, folder.names if folder else ())
