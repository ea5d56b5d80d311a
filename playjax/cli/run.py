"""`playjax run` and `playjax parameters`."""

import warnings
from typing import Any

import playjax as pj
from playjax.cli import cache, options
from playjax.cli.options import option
from playjax.cli.saving import OutputFolder, prepare_output_folder

_TABLES = ("budget.csv", "conditional_budget.csv", "parameters.toml")
_MEANS = "means.csv"
_FIGURES = ("figure.png", "figure.svg", "figure.pdf")


def run(
    model: options.ModelName,
    settings: list[str] | None = options.SETTINGS,
    evolved: list[str] | None = options.EVOLVED,
    prevent: list[str] | None = options.PREVENT,
    unforeseen: bool = options.UNFORESEEN,
    temperature: str | None = options.TEMPERATURE,
    priority: str | None = options.PRIORITY,
    tolerance: str | None = options.TOLERANCE,
    dtype: str = options.PRECISION,
    out: str | None = option("DIR", "Write the figure, tables and result here."),
    as_json: bool = options.AS_JSON,
) -> None:
    """Solve a model and follow a cohort: its policy, activity budget and figure."""
    chosen = options.model_from(model, settings)
    rule = options.choice_rule(temperature, priority, tolerance)
    scenario = options.scenario_from(evolved, prevent, unforeseen)

    from playjax.analysis.life import FILE_NAME
    from playjax.dp.numerics import CAVEAT
    from playjax.plots.text_map import policy_text

    repeated = None if settings else model
    tables = [*_TABLES, FILE_NAME, *([_MEANS] if out and _has_means(chosen) else [])]
    folder = prepare_output_folder(out, "run", tables, _FIGURES, repeated)
    warnings.filterwarnings("ignore", CAVEAT)  # the notices give it
    cache.use_compilation_cache()
    life = pj.run(chosen, rule, dtype=dtype, **scenario)
    if folder:
        _write_run(life, folder)

    def policy() -> str:
        return policy_text(life.model, life.best_actions, life._drawn_levels)

    options.print_result(life, as_json, out, folder.names if folder else (), more=policy)


def parameters(
    model: options.ModelName,
    settings: list[str] | None = options.SETTINGS,
    as_json: bool = options.AS_JSON,
) -> None:
    """List a model's parameters: each name, value, meaning and allowed range."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from playjax.dp.settings import show_setting

    chosen = options.model_from(model, settings)
    listing = _describe_parameters(chosen)
    if as_json:
        options.print_json(listing)
        return
    table = Table("Name", "Value", "Meaning", "Allowed", box=box.SIMPLE_HEAD, title=chosen.title())
    for name, row in listing.items():
        value = show_setting(row["value"]) + (f" (= {row['follows']})" if row["follows"] else "")
        table.add_row(name, value, row["meaning"], row["allowed"])
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200  # one line for each parameter, for grep
    console.print(table)


def _has_means(model: "pj.Model") -> bool:
    """The files are checked before the solve, so this is read from a trace."""
    import jax
    import numpy as np

    from playjax.dp.traced import trace_model

    with jax.enable_x64(True):
        return bool(trace_model(model, np.dtype(np.float64)).options.quantities)


def _write_run(life: "pj.Life", folder: OutputFolder) -> None:
    import xarray as xr

    from playjax.models.load import parameter_file_text
    from playjax.plots.life_figure import life_figure

    remark = ""
    if about := " ".join(life.scenario.describe(life.model).split()):
        remark = f"\n# The run had more that this file does not hold{about}. See summary.json.\n"
    budget = xr.merge([life.budget, life.no_payoff, life.ties.rename("on_tie")])
    tables = [
        budget.to_dataframe().reset_index(),
        life.conditional_budget.to_dataframe().reset_index(),
        lambda path: path.write_text(parameter_file_text(life.model) + remark, "utf-8"),
        life.save,
    ]
    if life.means:
        tables.append(life.means.to_dataframe().reset_index())
    folder.write(life.summary(), tables, life_figure(life))
    if not life.means:
        folder.remove_stale(_MEANS)


def _describe_parameters(model: "pj.Model") -> dict[str, dict[str, Any]]:
    from playjax.dp.expressions import Link
    from playjax.dp.model import parameter_values
    from playjax.dp.parameters import declarations
    from playjax.dp.settings import settings

    current, stored = parameter_values(model), settings(model)
    return {
        name: {
            "value": current[name] if isinstance(current[name], int | float) else stored[name],
            "follows": stored[name] if isinstance(vars(model)[name], Link) else None,
            "meaning": declared.meaning,
            "allowed": "for each entry, " * bool(declared.rank) + declared.allowed(current),
        }
        for name, declared in declarations(type(model)).items()
    }
