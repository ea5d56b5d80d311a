"""A reproduction as a page of Markdown, as tables, and in a few lines."""

import collections
from typing import Any

import pandas as pd

from playjax._version import __version__
from playjax.analysis.thresholds import show_pieces
from playjax.io.table_writer import markdown_table
from playjax.paper import claims
from playjax.paper.discrepancies import discrepancies
from playjax.paper.reproduction import SPLIT, Judged, Reproduction, holding
from playjax.paper.table1 import TABLE_1

# The stems of each model's two figures.
FIGURES = {model: (f"figure-{n}", f"figure-A{n}") for n, model in enumerate(TABLE_1, 1)}

_WIDE = "_omega_0_to_1"


def headline(found: Reproduction) -> str:
    verdicts = collections.Counter(entry.verdict for entry in found.claims)
    return (
        f"Of Table 1's {sum(map(len, TABLE_1.values()))} ranges, {holding(found.presets)} hold "
        f"with the presets, and {holding(found.wide_omega)} with omega from 0 to 1.\nOf "
        f"{len(found.claims)} claims in the results, {verdicts['holds']} hold, "
        f"{verdicts['depends on ties']} depend on how ties are settled, and {verdicts['differs']} "
        "differ."
    )


def range_table(found: Reproduction) -> pd.DataFrame:
    def row(entry: dict[str, Any]) -> list[str]:
        cells = [entry["model"], entry["parameter"], show_pieces(entry["paper"])]
        for suffix in ("", _WIDE):
            cells += [show_pieces(entry[f"ours{suffix}"], 3), entry[f"verdict{suffix}"]]
        return [*cells, _remark(entry)]

    columns = ["model", "parameter", "paper", "ours", "verdict", f"ours{_WIDE}", f"verdict{_WIDE}"]
    return pd.DataFrame(map(row, found.ranges()), columns=[*columns, "remark"])


def claim_table(found: Reproduction) -> pd.DataFrame:
    def row(entry: Judged) -> list[str]:
        model, claim, by_rule, wide = entry
        ours = claim.show(by_rule[SPLIT])
        others = [f"{k}: {claim.show(v)}" for k, v in by_rule.items() if claim.show(v) != ours]
        if wide is not None and claim.show(wide) != ours:
            others.append(f"omega from 0 to 1: {claim.show(wide)}")
        return [
            model,
            claim.says,
            claim.measured,
            claim.interval,
            ours,
            entry.verdict,
            "; ".join(others),
        ]

    columns = ["model", "paper", "measured", "holds_if", "ours", "verdict", "otherwise"]
    return pd.DataFrame(map(row, found.claims), columns=columns)


def markdown(found: Reproduction) -> str:
    blocks = [
        "# Mallpress and Špinka (2023), recomputed",
        "The paper is *The practicality of practice: A model of the function of play behaviour*, "
        "Ecology and Evolution 13:e10521, <https://doi.org/10.1002/ece3.10521>. playjax "
        f"{__version__} follows its text and equations, in float64, and splits ties equally unless "
        "a line says otherwise. We compared with the text and Table 1, not with the authors' code "
        "or the images of their figures.",
        *(
            [
                "This is a quick run. Its verdicts are those of a full one, but its curves and "
                "most of our ranges are coarse."
            ]
            * found.quick
        ),
        headline(found),
        "## Where the paper disagrees with itself",
        *discrepancies(found),
        "## Table 1",
        "Each range is where play takes 5% of life or more, as one parameter moves over its span "
        "in Appendix A.4. A range **holds** if play reaches 5% at each of its ends, and falls "
        "short at one to three fixed values some way outside it. Our ranges come from a scan, "
        "with each crossing bisected; for `X`, `A` and `T` they end at the last passing size that "
        "was tried.",
        *_range_sections(found),
        "## Claims in the results",
        f"{claims.METHOD} A claim about one run is measured under three rules for ties, and "
        "**depends on ties** if they disagree. Shares by age are of the animals that have a "
        "choice.",
        *_claim_sections(found),
        "## Figures",
    ]
    for model, stems in FIGURES.items():
        for stem in stems:
            title = f"{stem.replace('figure-', 'Figure ')}: Model {model}"
            blocks += [f"### {title}", f"![{title}]({stem}.png)"]
    return "\n\n".join(blocks) + "\n"


def _remark(entry: dict[str, Any]) -> str:
    missed = [f"{play:.2%} at {at:g}" for at, play in entry["missed_probes"]]
    remarks = [f"play is {', '.join(missed)}"] * bool(missed)
    if entry["gaps"] and not missed:
        remarks.append(f"play dips under 5% inside the range, as at {entry['gaps'][0]:.3g}")
    return "; ".join(remarks)


def _range_sections(found: Reproduction) -> list[str]:
    titles = {
        "parameter": "Parameter",
        "paper": "Paper",
        "ours": "Ours",
        "verdict": "Verdict",
        "remark": "Remark",
    }
    wide = {f"ours{_WIDE}": "Ours, omega from 0 to 1", f"verdict{_WIDE}": "Verdict then"}
    blocks = []
    for model, rows in range_table(found).groupby("model"):
        shown = titles | (wide if "omega_0" in TABLE_1[str(model)] else {})
        blocks += [
            f"### Model {model}",
            markdown_table(list(shown.values()), rows[list(shown)].values),
        ]
    return blocks


def _claim_sections(found: Reproduction) -> list[str]:
    header = [
        "The paper says",
        "We measure",
        "It holds if",
        "Ours",
        "Verdict",
        "Under other settings",
    ]
    blocks = []
    for model, rows in claim_table(found).groupby("model"):
        title = f"### Model {model}, section {claims.SECTIONS[str(model)]}"
        blocks += [title, markdown_table(header, rows.drop(columns="model").values)]
    return blocks
