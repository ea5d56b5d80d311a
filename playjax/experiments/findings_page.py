"""The Markdown page of many findings, and the figure of their effects that opens it."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from playjax.experiments.experiment_folder import ExperimentFolder
from playjax.experiments.finding import Finding
from playjax.experiments.finding_report import FIGURE_FILE, SCOPE, SIGN_OF_A_LEAD, FindingReport
from playjax.io.manifest import SUMMARY_FILE
from playjax.io.table_writer import markdown_table
from playjax.plots.findings import Effect

EFFECTS_FILE = "effects-and-margins.png"

_OPENING = (
    "# Findings\n\n`playjax findings` writes this page from the saved tests in the folders beside "
    f"it. {SCOPE}"
)
_HOW_TO_READ = (
    f"{SIGN_OF_A_LEAD} Its margin is the smallest effect that matters. Its interval is 99.6%, "
    "which shares a 5% chance of error among up to twelve experiments (Bonferroni). An arm's "
    "interval is 95%. In figures, steps include those replayed."
)
_UNTESTED = (
    "**Experiments that do not test their claim: {} of these {}.** Their flaws were found after "
    "the runs, and their effects are no evidence for a claim or against it."
)


def findings_page(findings: Mapping[str, Finding], missing: Sequence[str]) -> str:
    """`findings` are keyed by their folders' names, and `missing` names experiments not run."""
    reports = {folder: each._report for folder, each in findings.items()}
    claims = [each for each in reports.values() if each.summary["contrast"]]
    untested = sum(each.is_flawed for each in claims)
    parts = [
        _OPENING,
        f"![Each effect, against its margin]({EFFECTS_FILE})" if claims else "",
        "\n".join(map(_overview_line, claims)),
        _UNTESTED.format(untested, len(claims)) if untested else "",
        f"Not run in full, so without a finding: {', '.join(missing)}." if missing else "",
        _HOW_TO_READ if claims else "",
        *(part for folder, report in reports.items() for part in _section(folder, report)),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def deciding_effects(findings: Mapping[str, Finding]) -> list[Effect]:
    reports = (each._report for each in findings.values())
    return [
        Effect(
            summary["name"],
            report.outcome,
            summary["effect"],
            summary["low"],
            summary["high"],
            margin=summary["contrast"]["margin"],
            counts=bool(summary["verdict"]) and not summary["withdrawn"],
            non_inferiority=summary["contrast"].get("non_inferiority", False),
        )
        for report in reports
        if (summary := report.summary)["contrast"]
    ]


def _overview_line(report: FindingReport) -> str:
    name, claim = report.summary["name"], report.header["report"]["claim"]
    anchor = re.sub(r"[^\w-]", "", name.lower().replace(" ", "-"))
    link = f"[{_escape(name)}](#{anchor})"
    quoted = claim and f"“{_escape(claim)}” "
    return f"- {link}: {quoted}**{report.outcome}.** {_escape(report.plain_result())}".strip()


def _section(folder: str, report: FindingReport) -> list[str]:
    words, summary, link = report.header["report"], report.summary, quote(folder)
    version = f"and playjax {summary['playjax_version']}"
    name, answer = _escape(summary["name"]), [*summary["notices"], *report.conclusions()]
    return [
        f"## {name}",
        _paragraph("The question", words["claim"], words.get("source", "")),
        _paragraph("The prediction", words["prediction"]),
        _paragraph("The design", words["measured"], f"It used {report.seed_range()}, {version}."),
        _paragraph("How it could fail", words.get("could_fail", "")),
        f"![The figures of {name}]({link}/{FIGURE_FILE})",
        _paragraph("The answer", *answer),
        "\n".join(f"- {_escape(each)}" for each in report.further_results()),
        "" if summary["contrast"] else _table(report.phase_table()),
        _paragraph("What it cannot show", words["limits"]),
        f"Data: [contrasts]({link}/{SUMMARY_FILE}), [tests]({link}/{ExperimentFolder.table_file}).",
    ]


def _table(cells: list[list[str]]) -> str:
    head, *rows = ([_escape(cell) for cell in row] for row in cells)
    return markdown_table(head, rows)


def _paragraph(label: str, *sentences: str) -> str:
    text = _escape(" ".join(sentences))
    return text and f"**{label}.** {text}"


def _escape(text: str) -> str:
    """Markdown that shows `text` as it is. An underscore inside a word is not markup."""
    return re.sub(r"([\\`*\[\]<>|]|\b_|_\b)", r"\\\1", " ".join(text.split()))
