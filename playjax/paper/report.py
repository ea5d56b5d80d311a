"""A reproduction in a few lines, and as a folder: a page of Markdown, tables and figures."""

import collections
from pathlib import Path
from typing import Any

import pandas as pd

from playjax._version import __version__
from playjax.analysis.thresholds import show_intervals
from playjax.io.files import write_json
from playjax.io.sweep_file import save_sweep
from playjax.io.table_writer import markdown_table, write_csv
from playjax.paper import claims
from playjax.paper.discrepancies import discrepancy_sections
from playjax.paper.reproduction import (
    DEPENDS,
    DIFFERS,
    HOLDS,
    RANGE_COUNT,
    SPLIT,
    WIDE,
    ClaimResult,
    Reproduction,
    count_holding,
)
from playjax.paper.table1 import TABLE_1

# The stems of each model's two figures: that of its run, and that of its sweep.
_FIGURES = {model: (f"figure-{n}", f"figure-A{n}") for n, model in enumerate(TABLE_1, 1)}

PAGE = "report.md"
FILE_NAMES = [
    *(PAGE, "table-1.csv", "claims.csv", "summary.json"),
    *(f"{stem}.{kind}" for stem, _ in _FIGURES.values() for kind in ("png", "pdf")),
    *(
        f"{stem}.{kind}"
        for _, stem in _FIGURES.values()
        for kind in ("png", "pdf", "csv", "csv.json")
    ),
]


def write_report(result: Reproduction, folder: Path) -> None:
    """Write each of `FILE_NAMES`."""
    from playjax.plots.frame import save_each
    from playjax.plots.life_figure import life_figure
    from playjax.plots.sweeps import sweep_figure

    (folder / PAGE).write_text(_page(result), "utf-8")
    write_json(result.summary(), folder / "summary.json")
    write_csv(_range_table(result), folder / "table-1.csv")
    write_csv(_claim_table(result), folder / "claims.csv")
    for model, stems in _FIGURES.items():
        figures = life_figure(result.lives[model]), sweep_figure(result.sweeps[model])
        for stem, figure in zip(stems, figures, strict=True):
            save_each(figure, [folder / f"{stem}.png", folder / f"{stem}.pdf"])
        save_sweep(result.sweeps[model], folder / f"{stems[1]}.csv")


def headline(result: Reproduction) -> str:
    verdicts = collections.Counter(claim.verdict for claim in result.claims)
    return (
        f"Of Table 1's {RANGE_COUNT} ranges, {count_holding(result.presets)} hold with the "
        f"presets, and {count_holding(result.wide_omega)} with omega from 0 to 1.\n"
        f"Of {len(result.claims)} claims in the results, {verdicts[HOLDS]} hold, "
        f"{verdicts[DEPENDS]} depend on how ties are settled, and {verdicts[DIFFERS]} differ."
    )


def _range_table(result: Reproduction) -> pd.DataFrame:
    def row(entry: dict[str, Any]) -> list[str]:
        cells = [entry["model"], entry["parameter"], show_intervals(entry["paper"])]
        for suffix in ("", WIDE):
            cells += [show_intervals(entry[f"ours{suffix}"], 3), entry[f"verdict{suffix}"]]
        return [*cells, _remark(entry)]

    columns = ["model", "parameter", "paper", "ours", "verdict", f"ours{WIDE}", f"verdict{WIDE}"]
    return pd.DataFrame(map(row, result.ranges()), columns=[*columns, "remark"])


def _claim_table(result: Reproduction) -> pd.DataFrame:
    def row(entry: ClaimResult) -> list[str]:
        model, claim, by_rule, wide = entry
        ours = claim.show(by_rule[SPLIT])
        others = [f"{k}: {claim.show(v)}" for k, v in by_rule.items() if claim.show(v) != ours]
        if wide is not None and claim.show(wide) != ours:
            others.append(f"omega from 0 to 1: {claim.show(wide)}")
        printed = [claim.says, claim.measured, claim.interval]
        return [model, *printed, ours, entry.verdict, "; ".join(others)]

    columns = ["model", "paper", "measured", "holds_if", "ours", "verdict", "otherwise"]
    return pd.DataFrame(map(row, result.claims), columns=columns)


def _page(result: Reproduction) -> str:
    quick = (
        "This is a quick run. Its verdicts are those of a full one, but its curves and most of our "
        "ranges are coarse."
    )
    blocks = [
        "# Mallpress and Špinka (2023), recomputed",
        "The paper is *The practicality of practice: A model of the function of play behaviour*, "
        "Ecology and Evolution 13:e10521, <https://doi.org/10.1002/ece3.10521>. playjax "
        f"{__version__} follows its text and equations, in float64, and splits ties equally unless "
        "a line says otherwise. We compared with the text and Table 1, not with the authors' code "
        "or the images of their figures.",
        *([quick] if result.quick else []),
        headline(result),
        "## Where the paper disagrees with itself",
        *discrepancy_sections(result),
        "## Table 1",
        "Each range is where play takes 5% of life or more, as one parameter moves over its span "
        "in Appendix A.4. A range **holds** if play reaches 5% at each of its ends, and falls "
        "short at one to three fixed values some way outside it. Our ranges come from a scan, "
        "with each crossing bisected; for `X`, `A` and `T` they end at the last passing size that "
        "was tried.",
        *_range_sections(result),
        "## Claims in the results",
        f"{claims.METHOD} A claim about one run is measured under three rules for ties, and "
        "**depends on ties** if they disagree. Shares by age are of the animals that have a "
        "choice.",
        *_claim_sections(result),
        "## Figures",
    ]
    for model, stems in _FIGURES.items():
        for stem in stems:
            title = f"{stem.replace('figure-', 'Figure ')}: Model {model}"
            blocks += [f"### {title}", f"![{title}]({stem}.png)"]
    return "\n\n".join(blocks) + "\n"


def _remark(entry: dict[str, Any]) -> str:
    missed = [f"{play:.2%} at {at:g}" for at, play in entry["missed_probes"]]
    if missed:
        return f"play is {', '.join(missed)}"
    if entry["gaps"]:
        return f"play dips under 5% inside the range, as at {entry['gaps'][0]:.3g}"
    return ""


def _range_sections(result: Reproduction) -> list[str]:
    titles = {name: name.title() for name in ("parameter", "paper", "ours", "verdict", "remark")}
    wide = {f"ours{WIDE}": "Ours, omega from 0 to 1", f"verdict{WIDE}": "Verdict then"}
    blocks = []
    for model, rows in _range_table(result).groupby("model"):
        shown = titles | (wide if "omega_0" in TABLE_1[str(model)] else {})
        table = markdown_table(list(shown.values()), rows[list(shown)].values)
        blocks += [f"### Model {model}", table]
    return blocks


def _claim_sections(result: Reproduction) -> list[str]:
    header = [
        "The paper says",
        "We measure",
        "It holds if",
        "Ours",
        "Verdict",
        "Under other settings",
    ]
    blocks = []
    for model, rows in _claim_table(result).groupby("model"):
        title = f"### Model {model}, section {claims.SECTIONS[str(model)]}"
        blocks += [title, markdown_table(header, rows.drop(columns="model").values)]
    return blocks
