"""`playjax worth`, `stationary` and `equilibrium`."""

from typing import Any

import typer

import playjax as pj
from playjax.cli import cache, options
from playjax.cli.options import option
from playjax.cli.saving import OutputFolder, prepare_output_folder

OUT = option("DIR", "Write the figure, table and result here.")


def worth(
    model: options.ModelName,
    activity: str | None = option("NAME", "An action; play if unset."),
    settings: list[str] | None = options.SETTINGS,
    temperature: str | None = options.TEMPERATURE,
    out: str | None = OUT,
    as_json: bool = options.AS_JSON,
) -> None:
    """Find what play, or another activity, is worth: over a life and at each age."""
    chosen = options.model_from(model, settings)
    folder = prepare_output_folder(out, "worth", ["by_age.csv", "worth.nc"])
    cache.use_compilation_cache()
    result = pj.worth(chosen, activity, temperature=temperature)
    _finish(result, result.table, folder, out, as_json)


def stationary(
    model: options.ModelName,
    age: str = option("T", "The first age of the cycle to repeat.", "0"),
    max_periods: str = option("N", "When to give up.", "100000"),
    settings: list[str] | None = options.SETTINGS,
    temperature: str | None = options.TEMPERATURE,
    priority: str | None = options.PRIORITY,
    tolerance: str | None = options.TOLERANCE,
    out: str | None = OUT,
    as_json: bool = options.AS_JSON,
) -> None:
    """Find the policy far from the horizon, its growth rate and its stable population."""
    import xarray as xr

    chosen = options.model_from(model, settings)
    rule = options.choice_rule(temperature, priority, tolerance)
    folder = prepare_output_folder(out, "stationary", ["budget.csv", "stationary.nc"])
    cache.use_compilation_cache()
    keywords: dict[str, Any] = dict(age=age, max_periods=max_periods)
    result = pj.stationary(chosen, rule, **keywords)
    budget = xr.Dataset(coords={"t": []}) if result.budget is None else result.budget
    _finish(result, budget, folder, out, as_json)
    if result.status == "not converged":
        raise typer.Exit(1)


def equilibrium(
    model: options.ModelName,
    settings: list[str] | None = options.SETTINGS,
    temperature: str = options.SMOOTH_TEMPERATURE,
    starts: str = option("N", "How many searches to make.", "4"),
    max_iterations: str = option("N", "Best responses after which a search gives up.", "600"),
    out: str | None = OUT,
    as_json: bool = options.AS_JSON,
) -> None:
    """Find a game's equilibria, for a model with feedback. It exits 1 if it finds none."""
    import warnings

    chosen = options.model_from(model, settings)
    folder = prepare_output_folder(out, "equilibrium", ["budget.csv", "equilibrium.nc"])
    cache.use_compilation_cache()
    warnings.filterwarnings("ignore", "This is not an equilibrium")  # the notices give it
    keywords: dict[str, Any] = dict(starts=starts, max_iterations=max_iterations)
    result = pj.equilibrium(chosen, temperature=temperature, **keywords)
    _finish(result, result.life.budget.assign(converged=result.converged), folder, out, as_json)
    if not result.converged:
        raise typer.Exit(1)


def _finish(
    result: Any, table: Any, folder: OutputFolder | None, out: str | None, as_json: bool
) -> None:
    if folder:
        from playjax.plots import frame

        tables = [table.to_dataframe().reset_index(), result.save]
        folder.write(result.summary(), tables, result._figure(frame.offscreen_figure))
    options.print_result(result, as_json, out, folder.names if folder else ())
