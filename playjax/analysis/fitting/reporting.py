"""Turning a finished search into a `Fit`."""

import hashlib
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from playjax.analysis.fitting.fit_result import CONSTANT, Fit, ranked, score
from playjax.analysis.fitting.landscape import Landscape, Point
from playjax.analysis.fitting.likelihood import (
    BACKGROUND,
    FREE_TIME,
    budget_at,
    observed_share,
    read_maturity,
    rows_as_sample,
)
from playjax.analysis.fitting.profiles import LEVEL
from playjax.analysis.fitting.search import Found
from playjax.analysis.fitting.unknowns import TEMPERATURE, Layout, require_valid
from playjax.analysis.observations.ages import AGE_FROM, AGE_TO
from playjax.analysis.observations.columns import AGE, GROUP, TOTAL
from playjax.analysis.observations.reader import Observations
from playjax.analysis.record import provenance
from playjax.dp import Model, Smooth
from playjax.dp.model import title_without
from playjax.io import formats

_CLEAR_LEAD = 2  # in AIC
_LEAST_SHARE_OF_YOUTH = 0.2


class Request(NamedTuple):
    """What was asked for. `maturity` is as the user gave it."""

    model: Model
    temperature: float
    activity: str
    data: Observations
    rows: pd.DataFrame
    groups: list[Any]
    maturity: Any
    seed: int
    drop: float | None


def report(
    request: Request,
    landscape: Landscape,
    found: Found,
    doubts: list[str],
    flat: Landscape,
    level: Point,
) -> Fit:
    model, layout, best = request.model, landscape.layout, found.best
    values = _by_group(layout, best)
    names = [name for name in layout.curve_names if name != TEMPERATURE]
    for group in range(len(request.groups)):
        require_valid(model, {name: values[name][group] for name in names})
    entries = {u.label: _entry(layout, found, index) for index, u in enumerate(layout.unknowns)}
    in_model = {unknown.label for unknown in layout.unknowns if unknown.shapes_curve}
    temperature = float(values.get(TEMPERATURE, [request.temperature])[0])
    maturity, title = read_maturity(request.maturity, model), title_without(model, names)

    budgets = 1 / (1 + np.exp(-landscape.around(best.place).tangents.logit))
    fitted = observed_share(budgets, values[FREE_TIME][:, None], values[BACKGROUND][:, None])
    by_row = rows_as_sample(
        request.rows, request.activity, request.data.counted, model.T / maturity
    )
    rows = request.rows.filter([AGE, AGE_FROM, AGE_TO, GROUP, TOTAL, request.activity])
    rows = rows.assign(
        observed=rows[request.activity] / rows[TOTAL], fitted=np.asarray(budget_at(fitted, by_row))
    )
    curve = {
        GROUP: np.repeat(np.array(request.groups, object), model.T),
        AGE: np.tile(np.arange(model.T) * maturity / model.T, len(request.groups)),
        "budget": budgets.ravel(),
        "fitted": fitted.ravel(),
        "constant": np.repeat(_by_group(flat.layout, level)[BACKGROUND], model.T),
    }
    own = score(title, best.height, int(layout.is_movable.sum()))
    rival = CONSTANT + " in each group" * (len(request.groups) > 1)
    constant = score(rival, level.height, int(flat.layout.is_movable.sum()))
    notices = [*_of_merit(own, constant, len(rows)), *doubts, *_of_data(request)]
    heights = [peak.height for peak in found.peaks]
    source = provenance(model, Smooth(temperature), formats.FIT)
    counts = np.column_stack([by_row.count, by_row.trials])
    return Fit(
        {
            "parameters": {k: entry for k, entry in entries.items() if k in in_model},
            "observation_model": {k: entry for k, entry in entries.items() if k not in in_model},
            "temperature": temperature,
            "temperature_estimated": TEMPERATURE in values,
            "log_likelihood": best.height,
            "aic": own["aic"],
            "comparison": ranked([own, constant]).to_dict("records"),
            "converged": best.converged,
            "starts": {
                "count": len(heights),
                "agreeing": found.agreeing,
                "log_likelihoods": heights,
                "seed": request.seed,
            },
            "notices": notices,
            "title": title,
            "activity": request.activity,
            "maturity": maturity,
            "interval": {"level": LEVEL, "drop": request.drop},
            "score": own,
            "constant": constant,
            "source": request.data.source,
            "data_digest": hashlib.sha256(np.sort(counts @ [1, 1j]).tobytes()).hexdigest()[:16],
            "rows": rows.to_dict("list"),
            "curve": {name: column.tolist() for name, column in curve.items()},
            "settings": source.pop("parameters"),
        }
        | source
    )


def _by_group(layout: Layout, point: Point) -> dict[str, np.ndarray]:
    values = np.array([u.span.at(at) for u, at in zip(layout.unknowns, point.place, strict=True)])
    return {name: values[places] for name, places in layout.places.items()}


def _entry(layout: Layout, found: Found, index: int) -> dict[str, Any]:
    name, group, span = layout.unknowns[index]
    ends, place = found.ends.get(index, ()), found.best.place[index]
    limits = [min(ends[0].place, place), max(ends[1].place, place)] if ends else []
    low, high = [float(span.at(limit)) for limit in limits] or (None, None)
    path = sorted(
        (p.place[index], p.height) for p in [found.best, *(p for e in ends for p in e.path)]
    )
    return {
        "estimate": float(span.at(place)),
        "low": low,
        "high": high,
        "name": name,
        "group": group,
        "range": str(span) if span.low < span.high else None,
        "profile": [[float(span.at(at)), height] for at, height in path if np.isfinite(height)],
    }


def _of_merit(own: dict[str, Any], constant: dict[str, Any], rows: int) -> list[str]:
    notices = []
    if own["aic"] > constant["aic"] - _CLEAR_LEAD:
        notices.append(
            f"The model does no better than a {constant['name']}: its AIC is {own['aic']:.1f}, "
            f"against {constant['aic']:.1f}."
        )
    if rows < 2 * own["unknowns"]:
        notices.append(
            f"There are few rows ({rows}) for {own['unknowns']} unknowns, so trust little here."
        )
    return notices


def _of_data(request: Request) -> list[str]:
    notices, maturity = [], read_maturity(request.maturity, request.model)
    if request.maturity is None:
        notices.append(
            f"No maturity was given, so ages are read as steps, from 0 to T = {request.model.T}. "
            "If they are days, months or years, give the age at maturity."
        )
    elif request.rows[AGE].max() < _LEAST_SHARE_OF_YOUTH * maturity:
        notices.append(
            f"The oldest age is {request.rows[AGE].max():g}, and maturity is {maturity:g}, so the "
            "data cover little of the model's life. Are both in one unit?"
        )
    older = request.data.rows[AGE].drop(request.rows.index)
    if len(older):
        notices.append(
            f"The model ends at maturity, {maturity:g}, so {len(older):,} older rows are left out "
            f"(ages {older.min():g} to {older.max():g})."
        )
    return [*notices, *request.data.notices]
