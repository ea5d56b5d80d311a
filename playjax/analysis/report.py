"""A run's summary, laid out for a terminal or a notebook."""

import html
import math
from collections.abc import Mapping
from typing import Any

from playjax.dp.description import NO_PAYOFF

_BAR_WIDTH = 30


def as_text(title: str, rule: str, summary: Mapping[str, Any]) -> str:
    rows = _budget_rows(summary)
    width = max(len(name) for name, _, _ in rows)
    lines = [f"{title}: {rule}", "", _value(summary), "", "Lifetime budget"]
    for name, share, remark in rows:
        bar = "#" * round(_BAR_WIDTH * share)
        lines.append(f"  {name:<{width}} {share:7.2%}  {bar}{'  ' if bar else ''}{remark}".rstrip())
    lines += ["", _ties(summary), *(f"Notice: {notice}" for notice in summary["notices"])]
    return "\n".join(lines)


def as_html(title: str, rule: str, summary: Mapping[str, Any]) -> str:
    left = 'style="text-align:left"'
    rows = "".join(
        f"<tr><th {left}>{html.escape(name)}</th><td>{share:.2%}</td>"
        f'<td style="width:10em"><div style="width:{share:.0%};height:0.8em;background:#888">'
        f"</div></td><td {left}>{html.escape(remark)}</td></tr>"
        for name, share, remark in _budget_rows(summary)
    )
    notices = "".join(f"<p><b>Notice:</b> {html.escape(text)}</p>" for text in summary["notices"])
    return (
        f"<div><p><b>{html.escape(title)}</b>: {html.escape(rule)}</p><p>{_value(summary)}</p>"
        f'<table><tr><th colspan="4" {left}>Lifetime budget</th></tr>{rows}</table>'
        f"<p>{_ties(summary)}</p>{notices}</div>"
    )


def _budget_rows(summary: Mapping[str, Any]) -> list[tuple[str, float, str]]:
    rows = []
    for name, share in summary["lifetime"].items():
        remark = ""
        if name == NO_PAYOFF:
            causes = summary["no_payoff_by_cause"].items()
            name, remark = "no payoff", ", ".join(f"{cause} {part:.2%}" for cause, part in causes)
        elif bounds := summary.get(f"{name}_bounds"):
            least, most = (f"{bound:.2%}" for bound in bounds)
            span = least if least == most else f"{least} to {most}"
            remark = f"{span} over all optimal policies"
        rows.append((name, share, remark))
    return rows


def _value(summary: Mapping[str, Any]) -> str:
    shown = f"{summary['value']:.6g}"
    if summary["value"] == 0 and summary["log_value"] is not None:  # too small for a float
        power, fraction = divmod(summary["log_value"] / math.log(10), 1)
        shown = f"{10**fraction:.6g}e{power:.0f}"
    return f"Expected payoff from the start: {shown}"


def _ties(summary: Mapping[str, Any]) -> str:
    return f"Time spent where the best actions are tied: {summary['tie_share']:.2%}"
