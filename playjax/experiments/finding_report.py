"""A finding in words and tables. No verdict is written by hand."""

import dataclasses
import math
import textwrap
from typing import Any

import pandas as pd

from playjax.experiments.claims.readings import Reading
from playjax.experiments.spec import CurveSpec
from playjax.experiments.statistics import average, is_score, is_trimmed
from playjax.io.formats import Header
from playjax.io.table_writer import aligned_table

FIGURE_FILE = "figure.png"
SCOPE = "A verdict is about this learner in this world."
PUBLISHED = "In the run published with playjax (seeds 0 to 9, default settings)"

_LEAD_IN_WORDS = {
    "supported": "did better than",
    "contradicted": "did worse than",
    "equivalent": "did about as well as",
    "inconclusive": "could not be told from",
}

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

    @property
    def outcome(self) -> str:
        """The verdict, or a word or two in its place."""
        if self.reading.flaw:
            return "not tested"
        if self.header["design"].get("by_construction"):
            return "true by construction"
        return self.summary["verdict"] or "no verdict"

    def as_text(self) -> str:
        summary, claim = self.summary, self.header["report"]["claim"]
        title = f"{summary['name']}, {self.seed_range()}" + (f"\n{claim}" if claim else "")
        tables = [aligned_table(head, rows) for head, *rows in self._tables()]
        sentences = self.conclusions()
        if sentences:
            sentences[0] += (
                f" Contrasts' intervals are {summary['confidence']:.1%}, and arms' 95%. {SCOPE}"
            )
        sentences += [f"Notice: {notice}" for notice in summary["notices"]]
        if self.reading.published:
            sentences.append(f"{PUBLISHED}: {self.reading.published}")
        return "\n\n".join([title, *tables, *(textwrap.fill(each, 100) for each in sentences)])

    def plain_result(self) -> str:
        """A claim may have several parts and its verdict rests on one, so any against it show."""
        if self.outcome not in _LEAD_IN_WORDS:
            return ""
        contrast, against = self.summary["contrast"], [*filter(_is_contrary, self.summary["also"])]
        measures = ", ".join(dict.fromkeys(each["measure"] for each in against))
        return (
            f"In {contrast['measure']}, “{contrast['favoured']}” {_LEAD_IN_WORDS[self.outcome]} "
            f"{_format_rivals(contrast)}"
        ) + (f". In {measures}, a further result went against the claim." if against else ".")

    def further_results(self) -> list[str]:
        """The positive control, and each further contrast that is not clearly for the claim."""
        control = self.summary["control"]
        sentences = [f"Positive control: {_describe_lead(control)}."] if control else []
        for each in [] if self.reading.flaw else self.summary["also"]:
            if (each["low"] or 0) <= 0:
                label = "Against the claim" if _is_contrary(each) else "Not shown either way"
                sentences.append(f"{label}: {_describe_lead(each)}.")
        return sentences

    def _tables(self) -> list[_Table]:
        summary = self.summary
        if summary["contrast"] is None:
            return [self.phase_table()]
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

    def phase_table(self) -> _Table:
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

    def conclusions(self) -> list[str]:
        summary = self.summary
        if not (contrast := summary["contrast"]):
            return []
        verdict = (
            f"Verdict: {summary['verdict'] or 'none'}{', and withdrawn' * summary['withdrawn']}; "
            f"{_describe_lead(contrast | summary)}. The smallest effect that matters is "
            f"{contrast['margin']:,g}."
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

    def seed_range(self) -> str:
        first, *rest = self.header["design"]["seeds"]
        return f"seeds {first} to {rest[-1]}" if rest else f"seed {first}"


def _is_contrary(contrast: dict[str, Any]) -> bool:
    return (contrast["high"] or 0) < 0


def _describe_lead(contrast: dict[str, Any]) -> str:
    return (
        f"in {contrast['measure']}, where {'lower' if contrast['lower_is_better'] else 'higher'} "
        f"is better, the lead of “{contrast['favoured']}” over {_format_rivals(contrast)} is "
        f"{_format_interval(contrast['effect'], contrast)}"
    )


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
