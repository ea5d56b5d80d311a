"""The answers as a folder: a page of Markdown, its figure, and its tables."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from playjax._version import __version__
from playjax.io.files import write_json
from playjax.io.table_writer import markdown_table, write_csv
from playjax.paper.answers import FALLS, NOTABLE_PERIODS, OPEN, RISES, Answers

PAGE = "answers.md"
FILE_NAMES = [PAGE, "bans.csv", "droughts.csv", "summary.json", "figure.png"]


def write_answers(answers: Answers, folder: Path) -> None:
    """Write each of `FILE_NAMES`."""
    from playjax.plots.answers_figure import answers_figure
    from playjax.plots.frame import save

    (folder / PAGE).write_text(page_of(answers), "utf-8")
    write_csv(answers.bans, folder / "bans.csv")
    write_csv(answers.droughts, folder / "droughts.csv")
    write_json(answers.summary(), folder / "summary.json")
    curves = {name: worth.table for name, worth in answers.worths.items()}
    save(answers_figure(curves, answers.lives), folder / "figure.png", dpi=150)


def page_of(answers: Answers) -> str:
    bans = answers.bans
    length, worst = bans["to"].iloc[0], answers.droughts["drought"].max()
    return f"""# Answers for the paper's models

`playjax answers --out DIR` writes this page, here with playjax {__version__}. The models are the four presets, under exact choice with ties split.
A range in brackets covers every other way to make the choices that a model leaves open. Where there is none, those change nothing that is shown.
In a world that it did not evolve in, an animal's choice is also open wherever it expects no payoff; that counts in the range of its payoff.

![By age, for each model: the cost of a ban, play around a ban, and play in a drought](figure.png)

## How strong is selection for play?

Selection is the share of the payoff lost by an animal that can never play, and has adapted to that. Ties do not affect it.
The last two columns are for an unforeseen ban at a single age. There the range covers only ties split, all for play, and all against it.

{_markdown(_selection_table(answers))}

## What does deprivation cost?

The share of the payoff lost to a ban of {length} periods: unforeseen / foreseen.

{_markdown(_by_ban(bans, _cost_cell))}

## Does play rebound after a ban?

The change in play over the {length} periods after an unforeseen ban, in periods for each starting animal.
It counts as a change only if it passes {NOTABLE_PERIODS:g} however ties are settled. The ranges allow the two animals to settle them differently.
A dash marks a ban that prevents less play than that, with no change after it. An animal that would have played throughout has no room to rise.

{_markdown(_by_ban(bans[bans["to"] < bans["to"].max()], _rebound_cell))}

{chr(10).join(_rebound_lines(bans))}

## What happens to play in a drought?

A drought lowers the chance of a provision and of a meal by the same share, for life. The figure shows that of {worst:.0%}.
Play is a share of the starting cohort's time, so it also falls when animals are lost. The next column leaves the lost out, and is for ties split.

{_markdown(_drought_table(answers.droughts))}
"""  # noqa: E501


def _markdown(table: pd.DataFrame) -> str:
    return markdown_table(list(table.columns), table.to_numpy().tolist())


def _with_range(value: float, least: float, most: float, form: str) -> str:
    shown, low, high = (format(x, form) for x in (value, least, most))
    return shown if low == high else f"{shown} [{low} to {high}]"


def _selection_table(answers: Answers) -> pd.DataFrame:
    def row(name: str, worth: Any) -> list[str]:
        peak = "open: ties move it" if worth.depends_on_ties else str(worth.peak_age)
        peaks = worth.table.max("t").to_dataarray().values
        cost = _with_range(worth.by_age.values.max(), peaks.min(), peaks.max(), ".1e")
        figures = f"{worth.value:.4f}", f"{worth.value_without:.4f}", f"{worth.selection:.2%}"
        return [name, *figures, peak, cost]

    columns = ["Model", "Payoff", "Without play", "Selection", "Costliest age for a ban"]
    columns += ["Share lost at that age"]
    return pd.DataFrame([row(*pair) for pair in answers.worths.items()], columns=columns)


def _ages(row: Any) -> str:
    return f"{row['from']} to {row['to'] - 1}"


def _by_ban(bans: pd.DataFrame, cell: Callable[[Any], str]) -> pd.DataFrame:
    rows: dict[str, dict[str, str]] = {}
    for row in bans.to_dict("records"):
        rows.setdefault(_ages(row), {"Ages": _ages(row)})[f"Model {row['model']}"] = cell(row)
    return pd.DataFrame(rows.values())


def _cost_cell(row: Any) -> str:
    unforeseen = _with_range(row["cost"], row["cost_least"], row["cost_most"], "z.2%")
    return f"{unforeseen} / {row['cost_foreseen']:z.2%}"


def _rebound_cell(row: Any) -> str:
    verdict = row["play_next_verdict"]
    if row["play_prevented"] < NOTABLE_PERIODS and verdict not in (RISES, FALLS, OPEN):
        return "–"
    shown = _with_range(row["play_next"], row["play_next_least"], row["play_next_most"], "+z.1f")
    return f"{verdict}: {shown}"


def _rebound_lines(bans: pd.DataFrame) -> list[str]:
    """For each model, what all later play makes up of what the first ban prevents."""
    lines = []
    for row in bans[bans["from"] == 0].to_dict("records"):
        later = _with_range(*(row[f"play_later{end}"] for end in ("", "_least", "_most")), "+z.1f")  # type: ignore[call-arg]
        lines.append(
            f"- In Model {row['model']} the first ban prevents {row['play_prevented']:.1f} periods "
            f"of play, and play over all of later life changes by {later}."
        )
    return lines


def _drought_table(droughts: pd.DataFrame) -> pd.DataFrame:
    def row(each: Any) -> list[str]:
        kind = "foreseen" if each["foreseen"] else "unforeseen"
        return [
            each["model"],
            f"{each['drought']:.0%}, {kind}" if each["drought"] else "none",
            _with_range(each["play"], each["play_least"], each["play_most"], "z.1%"),
            f"{each['play_with_a_choice']:.1%}",
            _with_range(each["payoff"], each["payoff_least"], each["payoff_most"], ".3g"),
        ]

    columns = ["Model", "Drought", "Play", "Among those with a choice", "Payoff"]
    return pd.DataFrame(map(row, droughts.to_dict("records")), columns=columns)
