"""A reproduction in a few lines, and as a folder: a page of Markdown, tables and figures."""

import collections
from pathlib import Path
from typing import Any

import pandas as pd

from playjax._version import __version__
from playjax.analysis.thresholds import PLAY_THRESHOLD, Curves, passing_intervals, show_intervals
from playjax.io.files import write_json
from playjax.io.sweep_file import save_sweep
from playjax.io.table_writer import markdown_table, write_csv
from playjax.paper.printed_claims import METHOD, SECTIONS
from playjax.paper.reproduction import (
    DEPENDS,
    DIFFERS,
    HOLDS,
    MATING_MODELS,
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
    from playjax.plots.sweep_figure import sweep_figure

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
        *_discrepancy_sections(result),
        "## Table 1",
        "Each range is where play takes 5% of life or more, as one parameter moves over its span "
        "in Appendix A.4. A range **holds** if play reaches 5% at each of its ends, and falls "
        "short at one to three fixed values some way outside it. Our ranges come from a scan, "
        "with each crossing bisected; for `X`, `A` and `T` they end at the last passing size that "
        "was tried.",
        *_range_sections(result),
        "## Claims in the results",
        f"{METHOD} A claim about one run is measured under three rules for ties, and "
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
        title = f"### Model {model}, section {SECTIONS[str(model)]}"
        blocks += [title, markdown_table(header, rows.drop(columns="model").values)]
    return blocks


def _discrepancy_sections(result: Reproduction) -> list[str]:
    """A fact is printed in the paper or computed here. An inference is our guess at its cause."""
    sections = _starting_energy, _mating_chance, _other_entries, _timing_of_play
    return [block for section in sections for block in section(result)]


def _starting_energy(result: Reproduction) -> list[str]:
    return [
        "### The starting energy",
        "**Fact.** Table 1 gives `x_start` as 50, while the text and the captions of Figures 1 to "
        f"4 give 100. With 100, {count_holding(result.presets)} of the table's ranges hold. With "
        f"50, {count_holding(result.printed_start)} do.",
        "**Inference.** The results were made with 100, and the 50 is a misprint. The presets use "
        "100.",
    ]


def _mating_chance(result: Reproduction) -> list[str]:
    def failing(curves: dict[str, Curves]) -> str:
        names = [
            f"`{name}` in {model}"
            for model in MATING_MODELS
            for name, printed in TABLE_1[model].items()
            if printed.missed_probes(curves[model][name])
        ]
        return ", ".join(names) or "none"

    return [
        "### The chance of mating in Model 3",
        "**Fact.** The paper has omega run from 0.1 to 0.9. With those values, these ranges of "
        f"Models 3a and 3b differ: {failing(result.presets)}. With omega from 0 to 1, "
        f"{failing(result.wide_omega)} differ, and {count_holding(result.wide_omega)} hold in all.",
        "**Inference.** The table's last two columns may have been made with omega from 0 to 1. "
        "Another cause could have the same effect, so the presets keep the printed values.",
    ]


def _other_entries(result: Reproduction) -> list[str]:
    one, two = result.presets["1"], result.presets["2"]

    def ours(curve: dict[float, float]) -> str:
        return show_intervals(passing_intervals(curve, PLAY_THRESHOLD), digits=2)

    return [
        "### Three entries for Models 1 and 2",
        f"**Fact.** For Model 1 the table has play up to `m_p` = 0.006. There we find "
        f"{one['m_p'][0.006]:.1%}, and 5% or more for {ours(one['m_p'])}.",
        "**Inference.** A zero was dropped from 0.0006.",
        f"**Fact.** For Model 2 the table has play return at `x_start` = 280. There we find "
        f"{two['x_start'][280]:.1%}, and 5% or more for {ours(result.high_starts)} when the "
        "search goes on to the greatest energy.",
        "**Inference.** This is a near miss, which a small difference in conventions could "
        "explain.",
        "**Fact.** For Model 2 the table has play only up to `m_p` = 0.00015. That leaves out the "
        f"model's own default of 0.0002, which plays {result.lives['2'].lifetime['play']:.1%}. "
        f"We find 5% or more for {ours(two['m_p'])}. The range counts as holding, because no "
        "probe lies at the default.",
        "**Inference.** The printed bound may be the last passing value of a coarse grid.",
    ]


def _timing_of_play(result: Reproduction) -> list[str]:
    header = [
        "Model",
        "Rule",
        "Time on ties",
        "Lifetime play",
        "1% play from",
        "Play at t = 10",
        "Least play at any age",
    ]
    rows = [
        [
            model,
            rule,
            f"{t.tie_share:.0%}",
            f"{t.lifetime:.1%}",
            f"t = {t.first_age:.0f}",
            f"{t.at_age_10:.1%}",
            f"{t.least:.1%}",
        ]
        for model in MATING_MODELS
        for rule, t in result.timing[model].items()
    ]
    ends = {model: result.lives[model].bounds["play"] for model in MATING_MODELS}
    bounds = " and ".join(f"{low:.1%} to {high:.1%} in {m}" for m, (low, high) in ends.items())
    tied = " and ".join(f"{result.timing[m][SPLIT].tie_share:.0%}" for m in MATING_MODELS)
    return [
        "### The age at which Model 3 plays",
        "**Fact.** The paper notes that early and late play are equally good in Model 3 (section "
        "2.6 and the discussion), and it also describes play by age: 20% or more throughout in "
        f"3a, and a start at t = 25 in 3b. With ties split, cohorts of 3a and 3b spend {tied} "
        "of their time where the best actions are worth the same. The rule for ties then shapes "
        "the curve:",
        markdown_table(header, rows),
        f"Lifetime play moves far less. Over all optimal policies it is {bounds}.",
        "**Inference.** The age curves of Figures 3c and 4c show one optimal policy among many, "
        "probably the one that rounding chose. That these animals play a good deal does not rest "
        "on them, but whether Model 3a plays more than Model 1 does.",
    ]
