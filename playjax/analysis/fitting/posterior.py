"""`posterior`: check the request, sample, and gather the result."""

import math
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
import xarray as xr

from playjax.analysis.fitting import diagnostics
from playjax.analysis.fitting.calibration import CONFIDENCE_LEVEL
from playjax.analysis.fitting.fit_result import aic_score
from playjax.analysis.fitting.fitted_tables import interpolation_error
from playjax.analysis.fitting.free_parameters import read_free
from playjax.analysis.fitting.layout import wire
from playjax.analysis.fitting.likelihood import ANIMAL_SD, BACKGROUND, FREE_TIME, OVERDISPERSION
from playjax.analysis.fitting.posterior_checkpoint import PosteriorCheckpoint, digest_of
from playjax.analysis.fitting.posterior_result import Posterior, variable_name
from playjax.analysis.fitting.priors import free_name, read_priors, tabulate
from playjax.analysis.fitting.request import FitRequest, read_request
from playjax.analysis.fitting.rivals import fit_rivals
from playjax.analysis.fitting.smc import (
    Particles,
    Sampler,
    effective_size,
    pointwise_log_likelihoods,
)
from playjax.dp import Model
from playjax.dp.choice import USUAL_TEMPERATURE
from playjax.dp.memory import host_memory, require_bytes
from playjax.dp.parameters import read_count
from playjax.errors import InputError
from playjax.io import formats
from playjax.io.files import PathLike
from playjax.parallel import Progress

_FEWEST_PARTICLES, _MOST_PARTICLES = 50, 1_000_000
_FEWEST_EFFECTIVE = 100
_UNCHANGED = 0.15  # the widest gap between the prior's distribution function and the posterior's
_PRIOR_DRAWS = 4000
_STAGES_TO_FINISH = 4  # the last stage makes several times as many moves
_MOST_POINTWISE = 20_000_000


def posterior(
    model: Model,
    observations: Any,
    free: Any = (),
    *,
    priors: Mapping[str, Any] | None = None,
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
    particles: int | str = 400,
    seed: int | str = 0,
    checkpoint: PathLike | None = None,
    devices: Sequence[Any] | None = None,
    progress: bool = True,
) -> Posterior:
    """Sample the posterior of a fit's parameters, by tempered sequential Monte Carlo, in float64.

    The other arguments are those of `fit`.

    The likelihood's power rises until half the effective sample is left. The particles are then
    resampled and moved: many times in the observation model, which needs no solve, and in the
    model's own parameters until enough of them are distinct. Where the model is not valid, the
    likelihood is zero.

    A prior for an array or a list by age applies to each entry. With several activities, one for
    `background` or `animal_sd` applies to all, and a name such as `background_play` takes a
    distribution for one. The observation model's settings take no log scale.

    Args:
        priors: By name, `(low, high)` or `(low, high, "log")` for a uniform prior; or
            `("normal", mean, sd)`, `("lognormal", median, sd)`, `("beta", a, b)` or a distribution
            from `scipy.stats`, which is cut to the parameter's range. Any other is uniform on that.
        particles: How many draws to make. The time grows in proportion.
        checkpoint: A file that keeps each stage as it ends. The same call resumes from it.
        devices: The JAX devices that solve the model; all of them, if not given.
    """
    count = read_count("particles", particles, _FEWEST_PARTICLES, _MOST_PARTICLES)
    seed, (ranges, distributions) = read_count("seed", seed, 0), read_priors(priors)
    free = read_free(free)
    for name in (name for name in ranges if free.get(name) is not None):
        raise InputError(f"{name} has a range in free and another as its prior. Give one of them.")
    for name in (name for name in ranges if free_name(model, name) != name):
        raise InputError(
            f"The activities share one range, so give it for {free_name(model, name)}; or give "
            f"{name} a distribution, such as beta:1:20."
        )
    fixed = {FREE_TIME: free_time, BACKGROUND: background, OVERDISPERSION: overdispersion}
    with jax.enable_x64(True):
        request = read_request(
            model,
            observations,
            {free_name(model, name): None for name in distributions} | free | ranges,
            fixed=fixed | {ANIMAL_SD: animal_sd},
            maturity=maturity,
            separate=separate,
            lived=lived,
            covariates=covariates,
            nodes=nodes,
            random=random,
            temperature=temperature,
            activity=activity,
            devices=devices,
        )
        if not request.layout.estimated_count:
            raise InputError("Every parameter is fixed, so there is no posterior. Free one.")
        table, texts = tabulate(request.model, request.layout, distributions)
        size = len(request.objective.wiring.curve) * request.model.T * len(request.data.activities)
        job, remedy = f"A posterior of {count:,} particles", "Ask for fewer."
        require_bytes(40.0 * count * size, job, remedy, host_memory())
        sampler = Sampler(request.objective, table, count, seed)
        about = request.describe(request.temperature, formats.POSTERIOR)
        about |= {"particles": count, "seed": seed}
        labels = [parameter.label for parameter in request.layout.parameters]
        header = about | formats.POSTERIOR_CHECKPOINT.footer()
        header |= {
            "priors": dict(zip(labels, texts, strict=True)),
            "data": digest_of(sampler.target),
        }
        found = _sample(sampler, header, checkpoint, f"Sampling {request.model.title()}", progress)
        return _summarise(request, sampler, found, texts, about, maturity is not None)


def _sample(sampler: Sampler, header: Any, checkpoint: Any, subject: str, shown: bool) -> Particles:
    file = None if checkpoint is None else PosteriorCheckpoint(Path(checkpoint).expanduser())
    found = file.read(header, sampler) if file else None
    if shown:
        how = f"resuming after stage {found.stage} of {checkpoint}" if found else "compiling"
        wait = " The time left is known after two stages." * (not found or found.power < 1)
        print(f"{subject}: {how}.{wait}", file=sys.stderr, flush=True)
    with Progress(subject, shown) as bar:
        found, times = found or sampler.start(), [time.monotonic()]
        while found.power < 1:
            found = sampler.advance(found)
            if file:
                file.write(header, found)
            times.append(time.monotonic())
            if len(took := np.diff(times[1:])) and found.power < 1:  # the first stage compiles
                left = _stages_left(found.power, int(sampler.free.sum()))
                bar.update(found.stage / (found.stage + left), left * max(took.mean(), took[-1]))
    if shown:
        print(f"Sampled in {found.stage} stages. Fitting the rivals.", file=sys.stderr, flush=True)
    return found


def _stages_left(power: float, dimensions: int) -> float:
    """As for a normal likelihood. The early stages rise faster, so their pace would mislead."""
    kept = 0.5 ** (2 / dimensions)
    rise = (1 + math.sqrt(1 - kept)) / kept  # the factor that halves the effective sample
    return -math.log(max(power, 1e-30)) / math.log(rise) + _STAGES_TO_FINISH


def _summarise(
    request: FitRequest,
    sampler: Sampler,
    found: Particles,
    priors: list[str],
    about: dict[str, Any],
    has_maturity: bool,
) -> Posterior:
    layout, rng = request.layout, np.random.default_rng([sampler.seed, 2**32])
    order = rng.permutation(sampler.count)  # copies would otherwise lie side by side
    found = found.take(order)
    vectors = sampler.vectors(found.normal)
    before = sampler.vectors(rng.normal(size=(_PRIOR_DRAWS, len(sampler.free))))
    tail, entries = (1 - CONFIDENCE_LEVEL) / 2, {}
    for p, column, prior in zip(layout.parameters, vectors.T, priors, strict=True):
        values = p.range.at(column)
        middle, low, high = np.quantile(values, [0.5, tail, 1 - tail]).tolist()
        entries[p] = {"estimate": middle, "low": low, "high": high, "sd": float(values.std())}
        entries[p] |= {"name": p.name, "group": p.group, "prior": prior, "scale": p.range.scale}

    def as_dataset(table: np.ndarray) -> xr.Dataset:
        columns = zip(layout.parameters, table.T, sampler.free, strict=True)
        return _by_draw({variable_name(p.label): p.range.at(x) for p, x, free in columns if free})

    best = request.objective.evaluate(vectors[found.log_likelihood.argmax()])
    score = aic_score(request.title, best.log_likelihood, layout.estimated_count)
    rivals = {key: rival.score for key, rival in fit_rivals(request).items()}
    error, of_nodes = interpolation_error(request, best.vector)
    size = effective_size(found.normal[:, sampler.solved if sampler.solved.any() else sampler.free])
    notices = [
        *diagnostics.diagnose_score(score, rivals, len(request.data.rows)),
        *_diagnose_draws(sampler, found, size),
        *of_nodes,
        *diagnostics.diagnose_data(request.data, has_maturity),
        *request.check_worlds(best.vector),
    ]
    stored = {
        "parameters": {p.label: entry for p, entry in entries.items() if p.shapes_curve},
        "observation_model": {p.label: entry for p, entry in entries.items() if not p.shapes_curve},
        "log_evidence": found.log_evidence,
        "log_evidence_error": math.sqrt(found.variance),
        "effective_sample_size": size,
        "stages": found.stage,
        "solves": found.solves * len(request.objective.wiring.curve),
        "score": score,
        "rivals": rivals,
        "rows": len(request.data.rows),
        "interpolation_error": error,
        "notices": notices,
    }
    groups = {"posterior": as_dataset(vectors), "prior": as_dataset(before)}
    groups["sample_stats"] = _by_draw({"log_likelihood_total": found.log_likelihood})
    return Posterior(stored | about, groups | _data_groups(request, sampler, found))


def _by_draw(columns: Mapping[str, np.ndarray]) -> xr.Dataset:
    count = len(next(iter(columns.values())))
    variables = {name: (("chain", "draw"), column[None]) for name, column in columns.items()}
    return xr.Dataset(variables, {"chain": [0], "draw": np.arange(count)})


def _data_groups(request: FitRequest, sampler: Sampler, found: Particles) -> dict[str, xr.Dataset]:
    """The counts; and the log-likelihood of each independent part of them, for cross-validation."""
    data, sample = request.data, request.data.sample
    counts = xr.DataArray(
        sample.successes, {"row": range(len(data.rows)), "activity": list(data.activities)}
    )
    groups = {"observed_data": xr.Dataset({"counts": counts, "trials": ("row", sample.trials)})}
    if sampler.count * len(data.rows) <= _MOST_POINTWISE:
        wiring = wire(request.layout, sample, list(data.scales), request.nodes)
        target = sampler.target._replace(sample=sample, wiring=wiring)
        terms = np.asarray(pointwise_log_likelihoods(target, found.normal, found.curves))
        terms, part = terms[None, :, : data.animals], "animal" if data.animals else "row"
        points = dict(zip(("chain", "draw", part), map(np.arange, terms.shape), strict=True))
        groups["log_likelihood"] = xr.DataArray(terms, points).to_dataset(name="counts")
    return groups


def _diagnose_draws(sampler: Sampler, found: Particles, size: float) -> Iterator[str]:
    from scipy import stats

    if size < _FEWEST_EFFECTIVE:
        yield (
            f"The draws are worth only {size:.0f} independent ones, so the intervals and the "
            "evidence are rough. Ask for more particles."
        )
    pairs = zip(sampler.objective.layout.parameters, found.normal.T, sampler.free, strict=True)
    for parameter, normal, is_free in pairs:
        if is_free and stats.kstest(normal, "norm").statistic < _UNCHANGED:
            yield (
                f"The data left the prior for {parameter.label} almost unchanged, so its estimate "
                "and interval are only the prior's."
            )
