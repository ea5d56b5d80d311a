"""Whether fits and posteriors find what lies behind simulated data, and how often intervals cover.

Each data set's result is added to a file as it ends, so the same command resumes.

Usage: python benchmarks/recovery.py [CASE ...] [--sets 100] [--out results/recovery.jsonl]
"""

import argparse
import functools
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import blackjax
import jax
import numpy as np
import pandas as pd
from scipy import special, stats

import playjax as pj

SMALL = dict(X=30, A=8, T=20, tau=6, x_start=10, x_crit=18, m_f=0.05, m_p=0.004, m_r=0.002)
MODEL = pj.paper_model("1", **SMALL)
OBSERVATION = {"free_time": 0.2, "background": 0.005, "overdispersion": 0.005}
TRUE_RANGES = {"s_p": (0.4, 0.8), "y_z": (0.55, 0.85)}
PRIORS = TRUE_RANGES | {
    "free_time": (0.05, 0.4),
    "background": (0.001, 0.02),
    "overdispersion": (0.001, 0.02),
}
ROWS, SCANS, MATURITY = 80, 500, 6
ANIMALS, ROWS_EACH, ANIMAL_SD, PLANTED = 24, 5, 0.5, 2  # the last multiplies one troop's free time
GRID_POINTS, RANK_BINS = 201, 5
QUIET = {"maturity": MATURITY, "progress": False}

Result = dict[str, float]


def typical_shares(truth: dict[str, Any], temperature: float, age: np.ndarray) -> np.ndarray:
    model = MODEL.replace(**{name: truth[name] for name in TRUE_RANGES if name in truth})
    budget = pj.run(model, temperature=temperature).conditional_budget["play"].values
    playing = np.interp(age / MATURITY * model.T, np.arange(model.T), budget)
    return truth["background"] + (1 - truth["background"]) * truth["free_time"] * playing


def counts(age: np.ndarray, share: np.ndarray, correlation: float, rng: Any) -> pd.DataFrame:
    size = 1 / correlation - 1
    play = rng.binomial(SCANS, rng.beta(size * share, size * (1 - share)))
    return pd.DataFrame({"age": age, "total": SCANS, "play": play})


def draw(ranges: dict[str, Any], temperature: float, rng: Any) -> tuple[Result, pd.DataFrame]:
    truth = OBSERVATION | {name: rng.uniform(*span) for name, span in ranges.items()}
    age = rng.uniform(0, MATURITY, ROWS)
    return truth, counts(age, typical_shares(truth, temperature, age), truth["overdispersion"], rng)


def covers(found: Any, truth: Result, names: list[str]) -> Result:
    table = found.table
    return {
        f"{measure} {name}": float(value)
        for name in names
        for measure, value in (
            ("covers", table["low"][name] <= truth[name] <= table["high"][name]),
            ("width", table["high"][name] - table["low"][name]),
        )
    }


def coverage(method: Any, free: list[str], temperature: float, rng: Any) -> Result:
    """Under the method's defaults, so the priors and ranges are wider than the truths'."""
    truth, data = draw({name: TRUE_RANGES[name] for name in free}, temperature, rng)
    found = method(MODEL, data, free, temperature=temperature, **QUIET)
    return covers(found, truth, [*free, "free_time"])


def seeds(free: list[str], temperature: float, rng: Any) -> Result:
    """Without the profiles, which can only help to find the peak."""
    _, data = draw({name: TRUE_RANGES[name] for name in free}, temperature, rng)
    options = QUIET | {"temperature": temperature, "intervals": False}
    best = [pj.fit(MODEL, data, free, seed=seed, **options).log_likelihood for seed in range(5)]
    return {"agree within 0.5": float(np.ptp(best) <= 0.5)}


def bouts(rng: Any) -> Result:
    """Seconds of play, in stretches of about a minute, which the beta-binomial only resembles."""
    truth, age = OBSERVATION | {"s_p": rng.uniform(*TRUE_RANGES["s_p"])}, rng.uniform(0, 6, ROWS)
    share, seconds = typical_shares(truth, 1e-5, age), np.round(rng.uniform(15e3, 45e3, ROWS))
    play = np.round(
        rng.gamma(rng.poisson(rng.beta(199 * share, 199 * (1 - share)) * seconds / 60), 60)
    )
    data = {"age": age, "total_seconds": seconds, "play_seconds": play}
    return covers(pj.fit(MODEL, data, ["s_p"], **QUIET), truth, ["s_p", "free_time"])


def troops(factor: float, name: str, rng: Any) -> Result:
    """Whether a test at 5% finds that two troops differ in one parameter."""
    animal = np.repeat(np.arange(ANIMALS), ROWS_EACH)
    age, troop = rng.uniform(0, MATURITY, len(animal)), animal % 2
    free_time = OBSERVATION["free_time"] * np.where(troop, factor, 1)
    typical = typical_shares(OBSERVATION | {"free_time": free_time}, 1e-3, age)
    share = special.expit(special.logit(typical) + ANIMAL_SD * rng.normal(size=ANIMALS)[animal])
    data = counts(age, share, OBSERVATION["overdispersion"], rng).assign(animal=animal, group=troop)
    options, result = QUIET | {"temperature": 1e-3, "intervals": False}, {}
    free = [name] if name in TRUE_RANGES else []
    for random in (True,) if free else (True, False):
        fits = (pj.fit(MODEL, data, free, separate=x, random=random, **options) for x in ([], name))
        test = pj.likelihood_ratio(*fits)
        result[f"found with random={random}"] = float(test.p < 0.05)
        result[f"by χ² with random={random}"] = float(stats.chi2.sf(test.statistic, 1) < 0.05)
    return result


def ranks(rng: Any) -> Result:
    """Simulation-based calibration: the truth comes from the priors."""
    truth, data = draw(PRIORS, 1e-5, rng)
    draws = pj.posterior(MODEL, data, priors=PRIORS, **QUIET).draws["posterior"]
    return {f"rank {name}": float((draws[name] < truth[name]).mean()) for name in PRIORS}


@functools.cache
def curves_on_a_grid(temperature: float) -> tuple[dict[str, np.ndarray], np.ndarray]:
    cells = (np.arange(GRID_POINTS) + 0.5) / GRID_POINTS
    axes = {name: low + (high - low) * cells for name, (low, high) in TRUE_RANGES.items()}
    swept = pj.sweep(MODEL, axes, outputs="play_conditional", temperature=temperature)
    return axes, swept["play_conditional"].fillna(0).values


def tempered(data: pd.DataFrame, temperature: float) -> tuple[dict[str, np.ndarray], float]:
    options = QUIET | OBSERVATION | {"temperature": temperature}
    found = pj.posterior(MODEL, data, priors=TRUE_RANGES, **options)
    return {x: found.draws["posterior"][x].values[0] for x in TRUE_RANGES}, found.log_evidence


@jax.enable_x64(True)
def nuts(data: pd.DataFrame, temperature: float) -> tuple[dict[str, np.ndarray], float]:
    """A rival sampler: four chains from the prior, of 100 steps to adapt and 100 draws each."""
    observations, (low, high) = pj.read_observations(data), np.array([*TRUE_RANGES.values()]).T
    options = OBSERVATION | {"temperature": temperature, "maturity": MATURITY}

    def values(point: Any) -> dict[str, Any]:
        return dict(zip(TRUE_RANGES, (low + (high - low) * jax.nn.sigmoid(point)).T, strict=True))

    def log_density(point: Any) -> Any:
        prior = jax.scipy.stats.logistic.logpdf(point).sum()
        return prior + pj.log_likelihood(MODEL.replace(**values(point)), observations, **options)

    def chain(keys: Any) -> Any:
        adaptation = blackjax.window_adaptation(blackjax.nuts, log_density, max_num_doublings=5)
        (state, tuned), _ = adaptation.run(keys[0], jax.random.logistic(keys[1], (2,)), 100)
        sampler = blackjax.nuts(log_density, **tuned)
        run = blackjax.util.run_inference_algorithm(keys[2], sampler, 100, initial_state=state)
        return run[1][0].position

    points = jax.lax.map(chain, jax.random.split(jax.random.key(0), (4, 3))).reshape(-1, 2)
    return jax.device_get(values(points)), np.nan


def grid(sampler: Any, temperature: float, rng: Any) -> Result:
    """Against SciPy's beta-binomial on a fine grid, with the observation model known."""
    _, data = draw(TRUE_RANGES, temperature, rng)
    (axes, curves), (free_time, background, correlation) = (
        curves_on_a_grid(temperature),
        OBSERVATION.values(),
    )
    steps, ages = data["age"].to_numpy() / MATURITY * MODEL.T, np.arange(MODEL.T)
    weights = np.array([np.interp(steps, ages, unit) for unit in np.eye(MODEL.T)])
    share, size = (
        background + (1 - background) * free_time * (curves @ weights),
        1 / correlation - 1,
    )
    heights = stats.betabinom.logpmf(data["play"], SCANS, size * share, size * (1 - share)).sum(-1)
    found, log_evidence = sampler(data, temperature)
    error = log_evidence - special.logsumexp(heights, b=1 / heights.size)
    result, mass = (
        {"evidence error": error, "size of evidence error": abs(error)},
        special.softmax(heights),
    )
    for n, (name, points) in enumerate(axes.items()):
        draws, edges = found[name], points + np.diff(points)[0] / 2
        gaps = mass.sum(1 - n).cumsum() - (draws[:, None] <= edges).mean(0)
        result[f"widest gap in the distribution of {name}"] = np.abs(gaps).max()
    return result


def rivals(is_line: bool, rng: Any) -> Result:
    """Which has the lowest AIC, when the truth is a logistic line or the model."""
    _, data = draw({"s_p": TRUE_RANGES["s_p"]}, 1e-3, rng)
    if is_line:
        data = counts(data["age"], special.expit(-1.3 - 0.6 * data["age"]), 0.005, rng)
    found = pj.fit(MODEL, data, ["s_p"], temperature=1e-3, intervals=False, **QUIET)
    return {
        "model beats the line": float(found.aic < found.rivals["logistic"]),
        "model beats all rivals": float(found.aic < min(found.rivals.values())),
    }


SETTINGS = {
    f"{len(free)}, {temperature:g}": (free, temperature)
    for free in (["s_p"], ["s_p", "y_z"])
    for temperature in (1e-3, 1e-5)
}
CASES: dict[str, Callable[[Any], Result]] = {
    **{f"fit {k}": functools.partial(coverage, pj.fit, *v) for k, v in SETTINGS.items()},
    **{
        f"posterior {k}": functools.partial(coverage, pj.posterior, *v) for k, v in SETTINGS.items()
    },
    **{f"seeds {k}": functools.partial(seeds, *v) for k, v in SETTINGS.items()},
    "bouts": bouts,
    "troops alike": functools.partial(troops, 1, "free_time"),
    "troops with one s_p": functools.partial(troops, 1, "s_p"),
    "troops apart": functools.partial(troops, PLANTED, "free_time"),
    "ranks": ranks,
    "grid 0.001": functools.partial(grid, tempered, 1e-3),
    "grid 1e-05": functools.partial(grid, tempered, 1e-5),
    "NUTS 1e-05": functools.partial(grid, nuts, 1e-5),
    "rivals of a line": functools.partial(rivals, True),
    "rivals of the model": functools.partial(rivals, False),
}


def report(case: str, results: pd.DataFrame) -> None:
    print(f"\n{case}: {len(results)} sets, {results.pop('seconds').median():.1f} s each")
    for name, column in results.items():
        if str(name).startswith("rank"):
            bins = np.histogram(column, RANK_BINS, (0, 1))[0]
            print(f"  {name}: {bins}, uniform with p = {stats.chisquare(bins).pvalue:.2f}")
        else:
            print(f"  {name}: {column.mean():.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases", nargs="*", default=[""], help=f"how they begin: {'; '.join(CASES)}"
    )
    parser.add_argument("--sets", type=int, default=100)
    parser.add_argument("--first", type=int, default=0, help="the first data set's seed")
    parser.add_argument("--out", type=Path, default=Path("results/recovery.jsonl"))
    given = parser.parse_args()
    given.out.parent.mkdir(parents=True, exist_ok=True)
    given.out.touch()
    # A kill can cut the last line short.
    lines = [line for line in given.out.read_text().splitlines() if line.endswith("}")]
    done = {(case, seed): result for case, seed, result in (json.loads(x)["set"] for x in lines)}
    chosen, wanted = tuple(given.cases), range(given.first, given.first + given.sets)
    for case in (case for case in CASES if case.startswith(chosen)):
        for seed in (seed for seed in wanted if (case, seed) not in done):
            began, result = time.perf_counter(), CASES[case](np.random.default_rng(seed))
            done[case, seed] = result | {"seconds": time.perf_counter() - began}
            with given.out.open("a") as file:
                file.write(
                    "\n" + json.dumps({"set": [case, seed, done[case, seed]]}, default=float)
                )
        report(case, pd.DataFrame(done[case, seed] for seed in wanted))
        jax.clear_caches()


if __name__ == "__main__":
    main()
