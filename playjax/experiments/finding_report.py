"""A finding in words and tables. No verdict is written by hand."""

import dataclasses
import math
import re
from typing import Any

import numpy as np
import pandas as pd

from playjax.experiments.spec import CurveSpec
from playjax.experiments.statistics import Estimate, average, is_score, is_trimmed, verdict_of
from playjax.io.display import Prose, WordTable
from playjax.io.formats import Header

FIGURE_FILE = "figure.png"
SCOPE = "A verdict is about this learner in this world."
SIGN_OF_A_LEAD = "A lead is positive where that arm does better, as by taking less harm."

_MEASURES_IN_WORDS = {
    "recent_harm": "harm in a bout",
    "recent_real_harm": "harm in a real bout",
    "score_at_stage_ends": "score as each stage ends",
}
_LEAD_IN_WORDS = {
    "supported": "did better than",
    "contradicted": "did worse than",
    "equivalent": "did about as well as",
    "inconclusive": "could not be told from",
}
_NO_WORSE_IN_WORDS = {
    "supported": "did at least about as well as",
    "inconclusive": "may or may not have kept up with",
}
_LEANINGS = {
    "supported": "For the claim",
    "contradicted": "Against the claim",
    "equivalent": "Too small to matter",
    "inconclusive": "Not shown either way",
}

_Table = list[list[str]]  # the first row is the header


@dataclasses.dataclass(frozen=True, eq=False)
class FindingReport:
    """What the text is made from.

    Attributes:
        curve_starts: The first x of each line that has a break-even point.
        is_flawed: Whether its design is one whose verdicts are withdrawn.
    """

    summary: dict[str, Any]
    header: Header
    tests: pd.DataFrame
    curve_starts: dict[str, float]
    is_flawed: bool

    @property
    def outcome(self) -> str:
        """The verdict, or a word or two in its place."""
        if self.is_flawed:
            return "not tested"
        if self.header["design"].get("by_construction"):
            return "true by construction"
        return self.summary["verdict"] or "no verdict"

    def sections(self) -> list[Any]:
        summary, claim = self.summary, self.header["report"]["claim"]
        title = f"{summary['name']}, {self.seed_range()}" + (f"\n{claim}" if claim else "")
        tables = [WordTable(head, rows) for head, *rows in self._tables()]
        sentences = self.conclusions()
        if sentences:
            sentences[0] += (
                f" {SIGN_OF_A_LEAD} Contrasts' intervals are {summary['confidence']:.1%}, and "
                f"arms' 95%. {SCOPE}"
            )
        return [title, *tables, *map(Prose, sentences)]

    def plain_result(self) -> str:
        """A verdict rests on one contrast, so it is told if any other went the opposite way."""
        if self.outcome not in _LEAD_IN_WORDS:
            return ""
        contrast = self.summary["contrast"]
        words = _words_for(contrast)
        opposite = "supported" if self.outcome == "contradicted" else "contradicted"
        result = (
            f"On {_in_words(contrast['measure'])}, “{contrast['favoured']}” {words[self.outcome]} "
            f"{_format_rivals(contrast)}"
        )
        other = next((x for x in self.summary["also"] if _leaning(x) == opposite), None)
        if other is None:
            return f"{result}."
        measure = _in_words(other["measure"])
        where = "" if other["measure"] == contrast["measure"] else f"on {measure}, "
        who = "it" if other["favoured"] == contrast["favoured"] else f"“{other['favoured']}”"
        return f"{result}; but {where}{who} {_words_for(other)[opposite]} {_format_rivals(other)}."

    def further_results(self) -> list[str]:
        """The positive control, and each further contrast."""
        control = self.summary["control"]
        sentences = [f"Positive control: {_describe_lead(control)}."] if control else []
        further = [] if self.is_flawed else self.summary["also"]
        return sentences + [f"{_LEANINGS[_leaning(x)]}: {_describe_lead(x)}." for x in further]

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
        if contrast.get("non_inferiority"):
            verdict += " The claim allows it to trail by that much."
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


def _leaning(contrast: dict[str, Any]) -> str:
    """What a further contrast's verdict would be, if it had one."""
    estimate = Estimate(*np.array([contrast[name] for name in Estimate._fields], float))
    return verdict_of(estimate, contrast["margin"], contrast.get("non_inferiority", False))


def _words_for(contrast: dict[str, Any]) -> dict[str, str]:
    return _LEAD_IN_WORDS | (_NO_WORSE_IN_WORDS if contrast.get("non_inferiority") else {})


def _in_words(measure: str) -> str:
    in_a_trial = re.sub(r"^(score|return)_(.+)", r"\1 (\2)", measure)
    return _MEASURES_IN_WORDS.get(measure, in_a_trial.replace("_", " "))


def _describe_lead(contrast: dict[str, Any]) -> str:
    return (
        f"on {_in_words(contrast['measure'])}, the lead of “{contrast['favoured']}” over "
        f"{_format_rivals(contrast)} is {_format_interval(contrast['effect'], contrast)}"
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
