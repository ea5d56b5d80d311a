"""Field data drawn from `formulas.Fading`, and their likelihood by SciPy."""

import numpy as np
import pandas as pd
from scipy import special, stats

STEPS = np.tile(np.arange(10), 6)


def share(keenness=1.0, fading=0.5, free_time=0.3, background=0.01, steps=STEPS):
    return background + (1 - background) * free_time * special.expit(keenness - fading * steps)


def simulate(seed=0, steps=STEPS, total=400, **truth):
    rng, p = np.random.default_rng(seed), share(steps=steps, **truth)
    play = rng.binomial(total, rng.beta(199 * p, 199 * (1 - p)))
    return pd.DataFrame({"age": steps, "total": total, "play": play})


def scipy_log_likelihood(data, overdispersion, **values):
    p, size = share(**values), 1 / overdispersion - 1
    counts = data["play"].to_numpy(), data["total"].to_numpy()
    return stats.betabinom.logpmf(*counts, size * p, size * (1 - p)).sum()


def repeated_animals(seed=0):
    """Twelve animals, each seen five times, whose log odds differ with a deviation of 0.5."""
    rng, animal = np.random.default_rng(seed), np.arange(60) % 12
    p = special.expit(special.logit(share()) + 0.5 * rng.normal(size=12)[animal])
    play = rng.binomial(400, rng.beta(199 * p, 199 * (1 - p)))
    return pd.DataFrame({"age": STEPS, "total": 400, "play": play, "animal": animal})
