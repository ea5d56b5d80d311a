"""The bridge's result in words. No conclusion is written by hand."""

import textwrap
from typing import Any

from playjax.io.table_writer import aligned_table

_MEASURE_NAMES = {"gain": "what is learnt", "intake": "intake", "harm": "harm"}
_MIN_SHARE = 0.02  # of the predicted payoff, below which a prediction error is not named


def describe_bridge(summary: dict[str, Any]) -> str:
    rows = [
        [
            f"switch at {summary['switch_age']}" if name == "switch" else name,
            f"{each['play']:.0%}",
            f"{each['predicted']:.3g}",
            _format_interval(each["payoff"], each),
            "" if name == "solved" else _format_interval(each["lead"]["effect"], each["lead"]),
            str(each["starved"]),
        ]
        for name, each in summary["schedules"].items()
    ]
    header = ["Schedule", "Play", "Predicted", "Realised (95%)", "Lead of solved", "Starved"]
    sentences = [_describe_outcome(summary), _describe_prediction_errors(summary)]
    sentences += [f"Notice: {notice}" for notice in summary["notices"]]
    settings = summary["settings"]
    title = (
        f"Lifetime payoff on {settings['seeds']} fresh seeds, by a model of "
        f"{settings['measured']} measured lives"
    )
    return "\n\n".join(
        [title, aligned_table(header, rows), *(textwrap.fill(each, 100) for each in sentences)]
    )


def _describe_outcome(summary: dict[str, Any]) -> str:
    if summary["wins"]:
        return "The solved schedule beats every rival."
    remarks = []
    for name, each in [*summary["schedules"].items()][1:]:
        lead, expected = each["lead"], summary["predicted"] - each["predicted"]
        if lead["low"] <= 0:
            remarks.append(
                f"It {'loses to' if lead['high'] < 0 else 'does not clearly beat'} {name}, where "
                f"the model expected a lead of {max(expected, 0):.3g}"
                + (", which is within the interval." if expected <= lead["high"] else ".")
            )
    return " ".join(["The solved schedule does not win.", *remarks])


def _describe_prediction_errors(summary: dict[str, Any]) -> str:
    failures = [
        f"{_MEASURE_NAMES[each['measure']]} in {each['activity']}, which moved the payoff by "
        f"{_format_interval(each['effect'], each)}"
        for each in summary["surprises"]
        if each["low"] * each["high"] > 0
        and abs(each["effect"]) > _MIN_SHARE * summary["predicted"]
    ]
    assumption = (
        "The model assumes that the rates fitted to random schedules hold under the solved one, "
        "at the same competence."
    )
    if not failures:
        return f"{assumption} No rate departed from that clearly, and by enough to matter."
    return (
        f"{assumption} That fails for {'; and for '.join(failures)}. Either the fitted rate is "
        "off, or what went before matters."
    )


def _format_interval(value: float, bounds: dict[str, Any]) -> str:
    return f"{value:.3g} ({bounds['low']:.3g} to {bounds['high']:.3g})"
