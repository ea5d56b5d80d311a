"""Findings in words, for a terminal or a Markdown page. No verdict is written by hand."""

import dataclasses
import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from playjax.experiments.claims.readings import Reading
from playjax.experiments.spec import CurveSpec
from playjax.experiments.statistics import average, is_score, is_trimmed
from playjax.io.formats import Header
from playjax.io.table_writer import aligned_table, markdown_table

FIGURE_FILE = "figure.png"
SCOPE = "A verdict is about this learner in this world."
PAGE_OPENING = "# Findings\n\n`playjax findings` writes"  # marks a page that may be replaced

_INTRODUCTION = (
    f"{PAGE_OPENING} this page from the saved tests in the folders beside it. {SCOPE} An effect "
    "is positive where the favoured arm does better. A contrast's interval is 99.6%, which shares "
    "a 5% chance of error among up to twelve experiments (Bonferroni), and an arm's is 95%. "
    "Contrasts with each rival alone are parts of the declared ones, were not declared "
    "themselves, and decide nothing. Counts of steps include those replayed."
)
_UNTESTED = (
    "**Experiments that do not test their claim: {} of these {}.** Such an experiment has no "
    "verdict, and its declared contrast is no evidence for the claim or against it. Its figures "
    "stand as measured, and its section says what they do show. These flaws were found after the "
    "runs."
)
_PUBLISHED = "In the run published with playjax (seeds 0 to 9, default settings)"
_OVERVIEW = ["Experiment", "Claim", "Verdict", "Decided by", "Also declared, and clearly contrary"]

_Table = list[list[str]]  # the first row is the header


@dataclasses.dataclass(frozen=True, eq=False)
class FindingReport:
    """What the text is made from.

    Attributes:
        curve_starts: The first x of each line that has a break-even point.
    """

    summary: dict[str, Any]
    header: Header
    tests: pd.DataFrame
    curve_starts: dict[str, float]
    reading: Reading

    def as_text(self) -> str:
        claim = self.header["report"]["claim"]
        title = f"{self.summary['name']}, {self._seed_range()}" + (f"\n{claim}" if claim else "")
        tables = [aligned_table(head, rows) for head, *rows in self._tables()]
        sentences = [*self._conclusions(), *(f"Notice: {n}" for n in self.summary["notices"])]
        if self.reading.published:
            sentences.append(f"{_PUBLISHED}: {self.reading.published}")
        return "\n\n".join([title, *tables, *(textwrap.fill(each, 100) for each in sentences)])

    def as_markdown(self, folder: str) -> str:
        """A section of the page. `folder` holds the figure."""
        words, name = self.header["report"], _escape(self.summary["name"])
        tables = ([[_escape(cell) for cell in row] for row in table] for table in self._tables())
        parts = [
            f"## {name}",
            _paragraph("Claim", words["claim"]),
            _paragraph("Source", words.get("source", "")),
            _paragraph("Predicted", words["prediction"]),
            _paragraph("How it could fail", words.get("could_fail", "")),
            _paragraph("Measured", f"{words['measured']} It used {self._seed_range()}."),
            f"![The figures of {name}]({folder.replace(' ', '%20')}/{FIGURE_FILE})",
            _paragraph("Result", " ".join([*self.summary["notices"], *self._conclusions()])),
            _paragraph(_PUBLISHED, self.reading.published),
            *(markdown_table(head, rows) for head, *rows in tables),
            _paragraph("What it cannot show", words["limits"]),
        ]
        return "\n\n".join(part for part in parts if part)

    def overview_row(self) -> list[str]:
        """A claim may have several parts and its verdict rests on one, so any against it show."""
        summary, name = self.summary, self.summary["name"]
        contrary = [each["measure"] for each in summary["also"] if (each["high"] or 0) < 0]
        link = f"[{_escape(name)}](#{name.lower().replace(' ', '-')})"
        claim = _escape(self.header["report"]["claim"])
        if self.reading.flaw:
            return [link, claim, f"none, not tested: {_escape(self.reading.flaw)}", "", ""]
        return [
            link,
            claim,
            summary["verdict"] or "none",
            _escape(summary["contrast"]["measure"]),
            _escape(", ".join(dict.fromkeys(contrary))),
        ]

    def _tables(self) -> list[_Table]:
        summary = self.summary
        if summary["contrast"] is None:
            return [self._phase_table()]
        further = {
            "Positive control": summary["control"] and [summary["control"]],
            "Also declared": summary["also"],
            "Each rival alone": summary["each_rival"],
        }
        return [
            self._arm_table(),
            *(_contrast_table(title, each) for title, each in further.items() if each),
        ]

    def _arm_table(self) -> _Table:
        summary, measure = self.summary, self.summary["contrast"]["measure"]
        others = [each["measure"] for each in summary["also"]]
        others += [*self.header["report"]["shown"], self.header["design"]["competence"]]
        others = [name for name in dict.fromkeys(others) if name != measure]
        is_harm = measure.endswith("harm")
        rows = [
            [
                arm,
                _format_interval(each["value"], each),
                *[_format_number(each["worst"].get(measure))] * is_harm,
                *(_format_number(each["measures"].get(name)) for name in others),
            ]
            for arm, each in summary["arms"].items()
        ]
        return [["Arm", measure, *["worst fifth"] * is_harm, *others], *rows]

    def _phase_table(self) -> _Table:
        """With no contrast to report: every score at the end of each phase."""
        tests = self.tests[self.tests["diverged"] == 0]
        ends = tests.groupby(["arm", "seed", "phase"], sort=False).tail(1)
        names = ["steps", *filter(is_score, tests.columns), "e1_error", "e2_error"]
        trims = {name: is_trimmed(name, self.header["format"]) for name in names}
        has_arms = len(self.summary["arms"]) > 1
        rows = [
            [
                f"{f'{arm}: ' * has_arms}{stage or f'phase {phase}'}",
                *(_format_number(average(group[n].to_numpy(float), trims[n])) for n in names),
            ]
            for (arm, phase, stage), group in ends.groupby(["arm", "phase", "stage"])
        ]
        return [["After", *(name.removeprefix("score_") for name in names)], *rows]

    def _conclusions(self) -> list[str]:
        summary = self.summary
        if not (contrast := summary["contrast"]):
            return []
        verdict = (
            f"Verdict: {summary['verdict'] or 'none'}. In {contrast['measure']}, where "
            f"{'lower' if contrast['lower_is_better'] else 'higher'} is better, the lead of "
            f"“{contrast['favoured']}” over {_format_rivals(contrast)} is "
            f"{_format_interval(summary['effect'], summary)}. Contrasts' intervals are "
            f"{summary['confidence']:.1%}, and arms' 95%. The smallest effect that matters is "
            f"{contrast['margin']:,g}. {SCOPE}"
        )
        if count := summary["seeds_to_settle"]:
            verdict += f" At this effect, a new run of {count:,} seeds would likely settle it."
        return [verdict, self._break_even_sentence()] if summary["break_even"] else [verdict]

    def _break_even_sentence(self) -> str:
        spec = CurveSpec(*self.header["report"]["curves"])

        def where(line: str, x: float | None) -> str:
            if x is None:
                return "nowhere in the range tried"
            return f"{'already ' if x == self.curve_starts[line] else ''}at {spec.x} {x:.2f}"

        points = (f"for {line}, {where(line, x)}" for line, x in self.summary["break_even"].items())
        return f"{spec.y} passes that of “{spec.against}”: {'; '.join(points)}."

    def _seed_range(self) -> str:
        first, *rest = self.header["design"]["seeds"]
        return f"seeds {first} to {rest[-1]}" if rest else f"seed {first}"


def markdown_page(reports: Mapping[str, FindingReport], missing: Sequence[str]) -> str:
    """An overview and then a section for each folder. `missing` names experiments not run."""
    overview = [each.overview_row() for each in reports.values() if each.summary["contrast"]]
    untested = sum(bool(each.reading.flaw) for each in reports.values())
    versions = sorted({each.summary["playjax_version"] for each in reports.values()})
    parts = [
        _INTRODUCTION,
        f"These were run with playjax {' and '.join(versions)}. Another version's learner may give "
        "other figures.",
        *([_UNTESTED.format(untested, len(overview))] if untested else []),
        markdown_table(_OVERVIEW, overview),
        *([f"Not run in full, so without a finding: {', '.join(missing)}."] if missing else []),
        *(report.as_markdown(folder) for folder, report in reports.items()),
    ]
    return "\n\n".join(parts) + "\n"


def _contrast_table(title: str, contrasts: list[dict[str, Any]]) -> _Table:
    rows = [
        [
            each["measure"],
            each["favoured"],
            _format_rivals(each),
            _format_interval(each["effect"], each),
        ]
        for each in contrasts
    ]
    return [[title, "Favoured", "Against", "Effect"], *rows]


def _format_rivals(contrast: dict[str, Any]) -> str:
    names = [f"“{name}”" for name in contrast["rivals"]]
    return names[0] if len(names) == 1 else f"the best of {', '.join(names)}"


def _format_interval(value: float | None, bounds: dict[str, Any]) -> str:
    value_text, low, high = map(_format_number, (value, bounds["low"], bounds["high"]))
    return value_text if bounds["low"] is None else f"{value_text} ({low} to {high})"


def _format_number(value: Any) -> str:
    if value is None or not math.isfinite(value):
        return "none"
    return f"{value:,.{0 if abs(value) >= 100 else 2 if abs(value) >= 1 else 3}f}"


def _paragraph(label: str, text: str) -> str:
    return f"**{label}.** {_escape(text)}" if text else ""


def _escape(text: str) -> str:
    """Markdown that shows `text` as it is. An underscore inside a word is not markup."""
    return re.sub(r"([\\`*\[\]<>|]|\b_|_\b)", r"\\\1", " ".join(text.split()))
