"""Findings in words: for a terminal, and as a Markdown page. No verdict is written by hand."""

import math
import re
import textwrap
from collections.abc import Sequence
from typing import Any

from playjax.experiments.finding import SCOPE, Finding
from playjax.experiments.verdict import centre, is_trimmed
from playjax.io.table_writer import aligned_table, markdown_table

FIGURE = "figure.png"

_Table = tuple[list[str], list[list[str]]]


def describe(finding: Finding) -> str:
    summary, claim = finding.summary(), finding._header["report"]["claim"]
    parts = [f"{finding.name}, {_seeds(finding)}" + (f"\n{claim}" if claim else "")]
    parts += [aligned_table(*table) for table in _tables(finding, summary)]
    sentences = [*_conclusions(finding, summary), *(f"Notice: {n}" for n in finding.notices)]
    return "\n\n".join([*parts, *(textwrap.fill(sentence, 100) for sentence in sentences)])


def findings_page(findings: dict[str, Finding], missing: Sequence[str]) -> str:
    """`findings` are by the name of the folder, beside the page, that holds each one's figure."""
    summaries = {folder: finding.summary() for folder, finding in findings.items()}
    overview = [
        [
            f"[{_escaped(finding.name)}](#{finding.name.lower().replace(' ', '-')})",
            _escaped(finding._header["report"]["claim"]),
            summaries[folder]["verdict"] or "none",
            _escaped(finding._measure),
            _escaped(_going_against(summaries[folder])),
        ]
        for folder, finding in findings.items()
        if finding._contrast
    ]
    parts = [
        "# Findings",
        "`playjax findings` writes this page from the saved tests in the folders beside it. "
        f"{SCOPE} An effect is positive where it goes the way of the claim. A contrast's interval "
        "is at 1 − 0.05 / 12, and an arm's at 95%. Contrasts with each rival alone are parts of "
        "the declared ones, were not declared themselves, and decide nothing. Counts of steps "
        "include those replayed.",
        markdown_table(
            ["Experiment", "Claim", "Verdict", "Decided by", "Also declared, and clearly contrary"],
            overview,
        ),
        *([f"Not run in full, so without a finding: {', '.join(missing)}."] if missing else []),
    ]
    for folder, finding in findings.items():
        report, summary = finding._header["report"], summaries[folder]

        def said(label: str, text: str) -> list[str]:
            return [f"**{label}** {_escaped(text)}"] if text else []

        parts += [
            f"## {_escaped(finding.name)}",
            *said("Claim.", report["claim"]),
            *said("Predicted.", report["prediction"]),
            *said("Measured.", f"{report['measured']} It used {_seeds(finding)}.".strip()),
            f"![The figures of {_escaped(finding.name)}]({folder.replace(' ', '%20')}/{FIGURE})",
            *said("Result.", " ".join([*_conclusions(finding, summary), *finding.notices])),
        ]
        for header, rows in _tables(finding, summary):
            escaped = [[_escaped(cell) for cell in cells] for cells in (header, *rows)]
            parts.append(markdown_table(escaped[0], escaped[1:]))
        parts += said("What it cannot show.", report["limits"])
    return "\n\n".join(parts) + "\n"


def _going_against(summary: dict[str, Any]) -> str:
    """A claim may have several parts, and its verdict rests on one."""
    contrary = [each["measure"] for each in summary["also"] if (each["high"] or 0) < 0]
    return ", ".join(dict.fromkeys(contrary))


def _tables(finding: Finding, summary: dict[str, Any]) -> list[_Table]:
    if finding._contrast is None:
        return [_by_phase(finding)]
    measure, design = finding._measure, finding._design
    others = [each["measure"] for each in design["also"]] + finding._header["report"]["shown"]
    others = [name for name in dict.fromkeys([*others, design["competence"]]) if name != measure]
    is_harm = measure.endswith("harm")
    arms = [
        [
            arm,
            _with_interval(each["value"], each),
            *[_number(each["worst"].get(measure))] * is_harm,
            *(_number(each["measures"].get(name)) for name in others),
        ]
        for arm, each in summary["arms"].items()
    ]
    further = {"Also declared": summary["also"], "Each rival alone": summary["each_rival"]}
    return [
        (["Arm", measure, *["worst fifth"] * is_harm, *others], arms),
        *(_of_contrasts(title, contrasts) for title, contrasts in further.items() if contrasts),
    ]


def _of_contrasts(title: str, contrasts: list[dict[str, Any]]) -> _Table:
    return [title, "Favoured", "Against", "Effect"], [
        [each["measure"], each["favoured"], _rivals(each), _with_interval(each["effect"], each)]
        for each in contrasts
    ]


def _by_phase(finding: Finding) -> _Table:
    """With no contrast to report: every score at the end of each phase."""
    tests = finding.tests[finding.tests["diverged"] == 0]
    ends = tests.groupby(["arm", "seed", "phase"], sort=False).tail(1)
    names = ["steps", *(name for name in tests.columns if is_trimmed(name)), "e1_error", "e2_error"]
    has_arms = len(finding._design["arms"]) > 1
    rows = [
        [
            f"{f'{arm}: ' * has_arms}{stage or f'phase {phase}'}",
            *(_number(centre(group[name].to_numpy(), is_trimmed(name))) for name in names),
        ]
        for (arm, phase, stage), group in ends.groupby(["arm", "phase", "stage"])
    ]
    return ["After", *(name.removeprefix("score_") for name in names)], rows


def _conclusions(finding: Finding, summary: dict[str, Any]) -> list[str]:
    if not (contrast := summary["contrast"]):
        return []
    sentences = [
        f"Verdict: {summary['verdict'] or 'none'}. In {contrast['measure']}, where "
        f"{'lower' if contrast['lower_is_better'] else 'higher'} is better, the lead of "
        f"“{contrast['favoured']}” over {_rivals(contrast)} is "
        f"{_with_interval(summary['effect'], summary)}. The smallest effect that matters is "
        f"{contrast['margin']:,g}. {SCOPE}"
    ]
    if (curves := finding._curves) and summary["break_even"]:
        places = (
            f"for {line}, {_place(finding, line, x)}" for line, x in summary["break_even"].items()
        )
        sentences.append(f"{curves.y} passes that of “{curves.against}”: {'; '.join(places)}.")
    return sentences


def _place(finding: Finding, line: str, x: float | None) -> str:
    if x is None:
        return "nowhere in the range tried"
    curves = finding._curves
    assert curves
    arms = next(lines[line] for lines in curves.panels.values() if line in lines)
    is_first = x == finding._points(arms)[0, 0]
    return f"{'already ' * bool(is_first)}at {curves.x} {x:.2f}"


def _rivals(contrast: dict[str, Any]) -> str:
    names = [f"“{name}”" for name in contrast["rivals"]]
    return names[0] if len(names) == 1 else f"the best of {', '.join(names)}"


def _seeds(finding: Finding) -> str:
    first, *rest = finding._design["seeds"]
    return f"seeds {first} to {rest[-1]}" if rest else f"seed {first}"


def _with_interval(value: float | None, bounds: dict[str, Any]) -> str:
    if bounds["low"] is None:
        return _number(value)
    return f"{_number(value)} ({_number(bounds['low'])} to {_number(bounds['high'])})"


def _number(value: Any) -> str:
    if value is None or not math.isfinite(value):
        return "none"
    return f"{value:,.{0 if abs(value) >= 100 else 2 if abs(value) >= 1 else 3}f}"


def _escaped(text: str) -> str:
    """An underscore inside a word is not markup."""
    return re.sub(r"([\\`*\[\]<>|]|\b_|_\b)", r"\\\1", " ".join(text.split()))
