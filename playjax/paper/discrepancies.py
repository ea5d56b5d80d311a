"""Where the paper disagrees with itself. Every figure in the text is computed for it."""

from playjax.analysis.thresholds import PLAY_THRESHOLD, Curves, passing_intervals, show_intervals
from playjax.io.table_writer import markdown_table
from playjax.paper.reproduction import MATING_MODELS, SPLIT, Reproduction, count_holding
from playjax.paper.table1 import TABLE_1


def discrepancy_sections(result: Reproduction) -> list[str]:
    """Blocks of Markdown. A fact is printed or computed; an inference is our guess at its cause."""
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
