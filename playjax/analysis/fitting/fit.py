"""`fit`: check the request, optimise, and gather the result."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from playjax.analysis.fitting import diagnostics
from playjax.analysis.fitting.calibration import CONFIDENCE_LEVEL, independent_units, usual_drop
from playjax.analysis.fitting.fit_result import Fit, aic_score, rank_by_aic
from playjax.analysis.fitting.fitted_tables import fitted_curves, fitted_rows, interpolation_error
from playjax.analysis.fitting.free_parameters import TEMPERATURE
from playjax.analysis.fitting.layout import ParameterLayout
from playjax.analysis.fitting.likelihood import ANIMAL_SD, BACKGROUND, FREE_TIME, OVERDISPERSION
from playjax.analysis.fitting.optimise import MultiStartSearch, Optimum
from playjax.analysis.fitting.request import FitRequest, read_request
from playjax.analysis.fitting.rivals import fit_rivals
from playjax.dp import Model
from playjax.dp.choice import USUAL_TEMPERATURE
from playjax.dp.parameters import read_count
from playjax.io import formats
from playjax.parallel import Progress


def fit(
    model: Model,
    observations: Any,
    free: Any = (),
    *,
    maturity: float | str | None = None,
    separate: Sequence[str] | str = (),
    lived: Sequence[str] | str = (),
    covariates: Mapping[str, str] | None = None,
    nodes: int | str = 5,
    random: bool = True,
    free_time: float | str | None = None,
    background: float | str | None = None,
    overdispersion: float | str | None = None,
    animal_sd: float | str | None = None,
    temperature: float | str = USUAL_TEMPERATURE,
    activity: Sequence[str] | str | None = None,
    starts: int | str = 4,
    steps: int | str = 60,
    seed: int | str = 0,
    intervals: bool = True,
    progress: bool = True,
) -> Fit:
    """Fit a model's budget by age to field data, by maximum likelihood, in float64.

    Unless `starts` is 1, the search begins with a Latin hypercube over the ranges, and generations
    of differential evolution among the best points. Early generations favour points that lie alone,
    so that a broad peak does not crowd out a narrow one. Where groups have values of their own,
    half the moves change one group alone. Each trust-region step then linearises the model's curve
    by differences, and L-BFGS maximises the likelihood of that curve, within the bounds.

    There can be 1,000 free numbers and 50 groups. Each group with a parameter of its own adds to
    the solves. Groups and the nodes of each covariate multiply, up to 250 solves for each step.

    Args:
        model: The model, with every parameter that is not estimated.
        observations: What `read_observations` gives, or anything that it reads.
        free: The parameters to estimate, which may include `"temperature"`: their names, or by name
            `(low, high)`, `(low, high, "log")` or `None` for the model's own range. `"food[2]"`
            is one entry of an array or a list by age, and `"food"` is all of them.
        maturity: The age that is step T. Older rows are left out. If not given, ages are steps.
        separate: The estimated names that differ between groups. The rest are shared.
        lived: Parameters that differ between groups, or with a covariate, only in the world that is
            lived in. The policy evolved at the model's own values of them.
        covariates: By parameter, or for `"free_time"`, the column that it depends on.
        nodes: How many values of a covariate the model is solved at, spread evenly over its column.
            Each row's budget is interpolated between them, and a column with no more values than
            that is exact. The summary states how far the fitted shares would move with nodes twice
            as close, and there is a notice if the log-likelihood would move by 1.
        random: Whether each animal has an effect of its own, if any has several rows.
        free_time: Fixes the share of observed time that the model covers.
        background: Fixes the rate of the activity that the model does not explain.
        overdispersion: Fixes the correlation between trials in one row.
        animal_sd: Fixes the standard deviation of the animals' effects, in log odds.
        temperature: That of the smooth choice rule, unless it is free.
        activity: The action that was observed, or a list of them; the model's focus, if not given.
        starts: How many local searches to make. With 1, it starts at the model's own values.
        steps: The most trust-region steps in a local search.
        seed: Fixes where the search looks first.
        intervals: Whether to find 95% intervals.
        progress: Whether a long fit reports on standard error.
    """
    starts, steps = read_count("starts", starts), read_count("steps", steps)
    seed = read_count("seed", seed, 0)
    fixed = {FREE_TIME: free_time, BACKGROUND: background, OVERDISPERSION: overdispersion}
    with jax.enable_x64(True):
        request = read_request(
            model,
            observations,
            free,
            fixed=fixed | {ANIMAL_SD: animal_sd},
            maturity=maturity,
            separate=separate,
            lived=lived,
            covariates=covariates,
            nodes=nodes,
            random=random,
            temperature=temperature,
            activity=activity,
        )
        objective, data = request.objective, request.data
        drop = _usual_drop(request) if intervals else None
        with Progress(f"Fitting {request.model.title()}", progress) as bar:
            search = MultiStartSearch(objective, steps, objective.solver.workers, bar)
            optimum = search.run(request.initial_vector(), starts, seed, drop)
        of_edges = request.check_worlds(optimum.best.vector)
        stored = _summarise(request, optimum, seed, drop)
        stored["interpolation_error"], of_nodes = interpolation_error(request, optimum.best.vector)
        stored["notices"] = [
            *diagnostics.diagnose_score(stored["score"], stored["rivals"], len(data.rows)),
            *diagnostics.diagnose_optimum(objective, optimum),
            *of_nodes,
            *diagnostics.diagnose_data(data, has_maturity=maturity is not None),
            *of_edges,
        ]
    return Fit(stored)


def _usual_drop(request: FitRequest) -> float:
    layout, data = request.layout, request.data
    pairs = zip(layout.parameters, layout.is_estimated, strict=True)
    estimated = [parameter.name for parameter, is_estimated in pairs if is_estimated]
    cells = data.sample.successes.size
    return usual_drop(independent_units(estimated, cells, data.animals, len(layout.groups)))


def _summarise(request: FitRequest, optimum: Optimum, seed: int, drop: float | None) -> Any:
    """The content of a fit's file, but for its notices."""
    layout, best, rivals = request.layout, optimum.best, fit_rivals(request)
    entries = {p: _parameter_entry(layout, optimum, n) for n, p in enumerate(layout.parameters)}
    estimated = [entry["estimate"] for p, entry in entries.items() if p.name == TEMPERATURE]
    temperature = estimated[0] if estimated else request.temperature
    score = aic_score(request.title, best.log_likelihood, layout.estimated_count)
    scores = {key: rival.score for key, rival in rivals.items()}
    return {
        "parameters": {p.label: entry for p, entry in entries.items() if p.shapes_curve},
        "observation_model": {p.label: entry for p, entry in entries.items() if not p.shapes_curve},
        "temperature": temperature,
        "temperature_estimated": bool(estimated),
        "log_likelihood": best.log_likelihood,
        "aic": score["aic"],
        "comparison": rank_by_aic([score, *scores.values()]).to_dict("records"),
        "converged": best.converged,
        "starts": {
            "count": len(optimum.local_maxima),
            "agreeing": optimum.starts_at_best,
            "log_likelihoods": [point.log_likelihood for point in optimum.local_maxima],
            "seed": seed,
        },
        "notices": [],
        "interval": {"level": CONFIDENCE_LEVEL, "drop": drop},
        "score": score,
        "rivals": scores,
        **fitted_rows(request, best.vector),
        "curve": fitted_curves(request, best.vector, rivals),
        **request.describe(temperature, formats.FIT),
    }


def _parameter_entry(layout: ParameterLayout, optimum: Optimum, index: int) -> dict[str, Any]:
    name, _, group, span, _ = layout.parameters[index]
    ends, position = optimum.intervals.get(index, ()), optimum.best.vector[index]
    limits = [min(ends[0].position, position), max(ends[1].position, position)] if ends else []
    low, high = [float(span.at(limit)) for limit in limits] or (None, None)
    points = [optimum.best, *(point for end in ends for point in end.profile)]
    profile = sorted((point.vector[index], point.log_likelihood) for point in points)
    return {
        "estimate": float(span.at(position)),
        "low": low,
        "high": high,
        "name": name,
        "group": group,
        "range": str(span) if span.low < span.high else None,
        "drop": float(optimum.drops[index]) if ends else None,
        "profile": [[float(span.at(at)), value] for at, value in profile if np.isfinite(value)],
    }
