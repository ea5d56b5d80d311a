"""A life's summary as text and as HTML."""

import html
import math
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from playjax.dp.description import NO_PAYOFF
from playjax.plots.policy_map import MANY_ACTIONS

_BAR_WIDTH = 30  # characters


def mean_shares(table: xr.Dataset) -> dict[str, float]:
    return {str(name): float(np.mean(share.values)) for name, share in table.items()}


def life_sections(life: Any) -> list[Any]:
    return [life.title, _value_line(life), BudgetBars(life), "\n".join(_last_lines(life))]


class BudgetBars(NamedTuple):
    """A life's lifetime budget, with a bar for each share."""

    life: Any

    def __str__(self) -> str:
        rows, lines = _budget_rows(self.life), ["Lifetime budget"]
        width = max(len(name) for name, _, _ in rows)
        for name, share, remark in rows:
            bar = "#" * round(_BAR_WIDTH * share)
            line = f"  {name:<{width}} {share:7.2%}  {bar}{'  ' if bar else ''}{remark}"
            lines.append(line.rstrip())
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        left, padded = 'style="text-align:left"', 'style="text-align:right;padding:0 1em"'
        rows = "".join(
            f"<tr><th {left}>{html.escape(name)}</th><td {padded}>{share:.2%}</td>"
            f'<td style="width:10em"><div style="width:{share:.0%};height:0.8em;background:#888">'
            f"</div></td><td {left}>{html.escape(remark)}</td></tr>"
            for name, share, remark in _budget_rows(self.life)
        )
        return f'<table><tr><th colspan="4" {left}>Lifetime budget</th></tr>{rows}</table>'


def _budget_rows(life: Any) -> list[tuple[str, float, str]]:
    """Each activity's name, its lifetime share, and a remark."""
    rows, shares = [], life.lifetime
    unused = [name for name in life.actions if shares[name] == 0 and name not in life.bounds]
    if len(life.actions) > MANY_ACTIONS and len(unused) > 1:
        shares = {name: share for name, share in shares.items() if name not in unused}
    for name, share in shares.items():
        remark = ""
        if name == NO_PAYOFF:
            causes = mean_shares(life.no_payoff).items()
            name, remark = "no payoff", ", ".join(f"{cause} {part:.2%}" for cause, part in causes)
        elif name not in life.actions:
            remark = f"time after leaving; {life.fate[name]:.2%} leave"
        elif name in life.bounds:
            least, most = (f"{bound:.2%}" for bound in life.bounds[name])
            span = least if least == most else f"{least} to {most}"
            remark = f"{span} over all optimal policies"
        rows.append((name, share, remark))
    if unused and unused[0] not in shares:
        rows.insert(len(life.actions) - len(unused), (f"{len(unused)} others", 0.0, "never taken"))
    return rows


def _value_line(life: Any) -> str:
    shown = f"{life.value:.6g}"
    if life.value == 0 and life.log_value is not None:  # too small for a float
        power, fraction = divmod(life.log_value / math.log(10), 1)
        shown = f"{10**fraction:.6g}e{power:.0f}"
    return f"Expected payoff from the start: {shown}"


def _last_lines(life: Any) -> list[str]:
    totals = ", ".join(f"{name} {total:.6g}" for name, total in life.totals.items())
    lines = [f"Expected totals over a life: {totals}"] if totals else []
    ties = f"Time spent where the best actions are tied: {life.tie_share:.2%}"
    return lines if life.scenario.policy else [*lines, ties]
