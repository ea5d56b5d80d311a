"""The tables of a fit: its rows with their residuals, and its curves by age with a band."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
import pandas as pd

from playjax.analysis.fitting.fit_data import Sample
from playjax.analysis.fitting.layout import Vector, Wiring, choose_nodes, wire
from playjax.analysis.fitting.likelihood import log_likelihoods
from playjax.analysis.fitting.predictions import Predictive
from playjax.analysis.fitting.request import FitRequest
from playjax.analysis.fitting.rivals import Rival
from playjax.analysis.observations.ages import AGE_FROM, AGE_TO
from playjax.analysis.observations.columns import AGE, ANIMAL, GROUP, TOTAL
from playjax.io.formats import nan_to_none

_DRAWS_FOR_THE_BAND, _MOST_DRAWS = 2000, 4_000_000
_NOTABLE_CHANGE = 1  # in log-likelihood

_shares, _budgets = jax.jit(Wiring.shares), jax.jit(Wiring.budgets)
_log_likelihoods = jax.jit(log_likelihoods)


def predictive(request: FitRequest, vector: Vector, sample: Sample) -> Predictive:
    wiring = wire(request.layout, sample, list(request.data.scales), request.nodes)
    curves = request.objective.curves_at([vector])[0]
    shares = np.asarray(_shares(wiring, vector, curves, sample))
    spread: Any = wiring.spread(vector)
    overdispersion, animal_sd = spread
    trials = np.asarray(sample.trials)
    if sample.animal is None:
        return Predictive(shares, trials, overdispersion, 0 * shares, np.arange(len(trials)))
    return Predictive(shares, trials, overdispersion, animal_sd, sample.animal)  # type: ignore[arg-type]


def fitted_rows(request: FitRequest, vector: Vector) -> dict[str, Any]:
    """The columns of `Fit.rows`, and what `Fit.simulate` needs."""
    data, expected = request.data, predictive(request, vector, request.data.sample)
    kept = [AGE, AGE_FROM, AGE_TO, GROUP, ANIMAL, *data.scales, TOTAL, *data.activities]
    observed = data.rows[list(data.activities)].to_numpy() / data.rows[[TOTAL]].to_numpy()
    mean, variance = expected.moments()
    columns = {"observed": observed, "fitted": expected.shares}
    columns["residual"] = (observed - mean) / np.sqrt(variance)
    design = {name: np.asarray(x).tolist() for name, x in expected._asdict().items()}
    design |= {"form": data.observations.form, "counted": data.observations.counted}
    design["age_unit"] = data.observations.age_unit
    return {
        "rows": _by_activity(data.rows.filter(kept), columns, data.activities),
        "design": design,
    }


def fitted_curves(request: FitRequest, vector: Vector, rivals: Mapping[str, Rival]) -> Any:
    """The columns of `Fit.curve`, at the mean of each covariate."""
    data, layout, horizon = request.data, request.layout, request.model.T
    group, step = np.divmod(np.arange(len(layout.groups) * horizon), horizon)
    count, ones = len(data.activities), np.ones(len(step))
    sample = Sample(
        1.0 * step,
        1.0 * step,
        np.zeros((len(step), count)),
        np.round(np.median(data.sample.trials)) * ones,
        np.zeros((len(step), len(data.scales))),
        group,
        None if data.animals is None else group,
        ones,
    )
    expected = predictive(request, vector, sample)
    draws = min(_DRAWS_FOR_THE_BAND, max(_MOST_DRAWS // expected.shares.size, 200))
    counts = expected.simulate(np.random.default_rng(0), draws)
    low, high = np.quantile(counts, [0.025, 0.975], 0) / sample.trials[0]
    wiring = wire(layout, sample, list(data.scales), request.nodes)
    budget = _budgets(wiring, request.objective.curves_at([vector])[0], sample)
    columns = {"budget": budget, "fitted": expected.shares}
    columns |= {key: rival.curves.reshape(-1, count) for key, rival in rivals.items()}
    labels = {GROUP: np.array(layout.groups, object)[group], AGE: step * data.maturity / horizon}
    return _by_activity(pd.DataFrame(labels), columns | {"low": low, "high": high}, data.activities)


def interpolation_error(request: FitRequest, vector: Vector) -> tuple[float | None, list[str]]:
    """The most that a fitted share changes with nodes twice as close; and any notice."""
    if not request.nodes:
        return None, []
    data, count = request.data, max(map(len, request.nodes.values()))
    shares, heights = [], []
    for nodes in request.nodes, choose_nodes(request.layout, data, 2 * count - 1):
        wiring = wire(request.layout, data.sample, list(data.scales), nodes)
        curves = request.objective.solver.solve(wiring.positions(vector))
        shares.append(_shares(wiring, vector, curves, data.sample))
        heights.append(
            float(_log_likelihoods(data.sample, shares[-1], wiring.spread(vector)).sum())
        )
    error, change = float(np.abs(shares[0] - shares[1]).max()), abs(heights[0] - heights[1])
    notice = (
        f"The model is solved at {count} values of a covariate, which is too few: twice as many "
        f"would change the log-likelihood by {change:.1f}. Raise nodes."
    )
    return error, [notice] * (change > _NOTABLE_CHANGE)


def _by_activity(labels: pd.DataFrame, columns: Mapping[str, Any], activities: Any) -> Any:
    """With several activities, the rows are repeated for each."""
    parts = [
        labels.assign(
            **({"activity": name} if len(activities) > 1 else {}),
            **{key: np.asarray(table)[:, n] for key, table in columns.items()},
        )
        for n, name in enumerate(activities)
    ]
    table = pd.concat(parts)
    return nan_to_none(table.astype(object).where(table.notna(), None).to_dict("list"))
