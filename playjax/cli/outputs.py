"""The files that `playjax run --out` writes."""

import json
from pathlib import Path

import xarray as xr

from playjax.analysis.life import FILE_NAME, Life
from playjax.io.table_writer import write_csv
from playjax.models.load import parameter_file_text

_FIGURES = ("figure.png", "figure.svg", "figure.pdf")
FILE_NAMES = (
    *_FIGURES,
    "budget.csv",
    "conditional_budget.csv",
    "summary.json",
    "parameters.toml",
    FILE_NAME,
)


def write_outputs(life: Life, folder: Path) -> None:
    from playjax.plots.figure import save_life_figure

    save_life_figure(life, [folder / name for name in _FIGURES])
    budget = xr.merge([life.budget, life.no_payoff, life.ties.rename("on_tie")])
    write_csv(budget.to_dataframe().reset_index(), folder / "budget.csv")
    conditional = life.conditional_budget.to_dataframe().reset_index()
    write_csv(conditional, folder / "conditional_budget.csv")
    (folder / "summary.json").write_text(json.dumps(life.summary(), indent=2) + "\n", "utf-8")
    (folder / "parameters.toml").write_text(parameter_file_text(life.model), "utf-8")
    life.save(folder / FILE_NAME)
