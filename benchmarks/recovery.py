"""Whether fits find the parameters behind simulated data, and how often their intervals do.

Usage: python benchmarks/recovery.py [DATA_SETS]
"""

import sys
import time
from typing import Any

import numpy as np
import pandas as pd

import playjax as pj

SMALL = dict(X=60, A=20, T=40, tau=10, x_start=20, x_crit=30, m_f=0.02, m_p=0.001, m_r=0.0005)
OBSERVATION = {"free_time": 0.2, "background": 0.005, "overdispersion": 0.005}
TRUE_RANGES = {"s_p": (0.4, 0.8), "y_z": (0.55, 0.85)}
ANIMALS, SCANS, MATURITY = 80, 500, 6
CASES = [
    (["s_p"], 1e-5, "counts"),
    (["s_p", "y_z"], 1e-5, "counts"),
    (["s_p", "y_z"], 1e-3, "counts"),
    (["s_p"], 1e-5, "bouts"),
]


def simulate(model: pj.Model, temperature: float, form: str, rng: Any) -> pd.DataFrame:
    """Each animal has a rate of its own. In bouts, it plays in stretches of about a minute."""
    budget = pj.run(model, temperature=temperature).conditional_budget["play"].values
    age = rng.uniform(0, MATURITY, ANIMALS)
    playing = np.interp(age / MATURITY * model.T, np.arange(model.T), budget)
    free_time, background, correlation = OBSERVATION.values()
    mean, size = background + (1 - background) * free_time * playing, 1 / correlation - 1
    rate = rng.beta(size * mean, size * (1 - mean))
    if form == "counts":
        return pd.DataFrame({"age": age, "total": SCANS, "play": rng.binomial(SCANS, rate)})
    seconds = np.round(60 * SCANS * rng.uniform(0.5, 1.5, ANIMALS))
    play = np.round(rng.gamma(rng.poisson(rate * seconds / 60), 60))
    return pd.DataFrame({"age": age, "total_seconds": seconds, "play_seconds": play})


def trial(free: list[str], temperature: float, form: str, seed: int) -> pd.DataFrame:
    rng, model = np.random.default_rng(seed), pj.paper_model("1", **SMALL)
    truth = {name: rng.uniform(*TRUE_RANGES[name]) for name in free}
    data = simulate(model.replace(**truth), temperature, form, rng)
    found = pj.fit(model, data, free, maturity=MATURITY, temperature=temperature, progress=False)
    table = found.table.loc[[*free, "free_time"]]
    return table.assign(truth=pd.Series(truth | OBSERVATION), converged=found.converged)


def main(count: int) -> None:
    for free, temperature, form in CASES:
        began = time.perf_counter()
        rows = pd.concat(trial(free, temperature, form, seed) for seed in range(count))
        error = rows["estimate"] - rows["truth"]
        scores = pd.DataFrame(
            {
                "bias": error,
                "mean error": error.abs(),
                "width": rows["high"] - rows["low"],
                "covered": (rows["low"] <= rows["truth"]) & (rows["truth"] <= rows["high"]),
                "converged": rows["converged"],
            }
        )
        each = (time.perf_counter() - began) / count
        print(f"\n{count} sets of {form}, temperature {temperature:g}, {each:.1f} s each")
        print(scores.groupby(level=0, sort=False).mean().round(3).to_string(), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 50)
