"""Intervals over paired seeds, and the rule that turns one into a verdict."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import stats

ERROR_RATE = 0.05 / 12  # for each of the twelve primary contrasts
FEWEST_SEEDS, SEEDS_FOR_A_VERDICT = 2, 10

_RESAMPLES = 4000
_TAIL = 0.2

BySeed = Float[np.ndarray, "*rows seeds"]


class Estimate(NamedTuple):
    effect: float
    low: float
    high: float


def is_trimmed(measure: str) -> bool:
    """Scores get the interquartile mean. Trimming anything else could hide a disaster."""
    return measure.startswith("score")


def centre(values: BySeed, trims: bool) -> Float[np.ndarray, "*rows"]:
    return stats.trim_mean(values, 0.25, axis=-1) if trims else values.mean(-1)


def worst_tail(values: Float[np.ndarray, " seeds"]) -> float:
    """The mean of the highest fifth."""
    return float(np.sort(values)[-int(np.ceil(_TAIL * len(values))) :].mean())


def difference(
    one: BySeed, other: BySeed, trims: bool, tails: tuple[float, float] = (ERROR_RATE / 2,) * 2
) -> Estimate:
    """The centre of `one` less that of `other`, with the chance of missing on each side.

    Seeds are resampled in pairs for a standard error, and Student's quantile widens it. With ten
    seeds, the bootstrap's own percentiles would miss several times too often.
    """
    count = len(one)
    effect = float(centre(one, trims) - centre(other, trims)) if count else np.nan
    if count < FEWEST_SEEDS:
        return Estimate(effect, np.nan, np.nan)
    picks = np.random.default_rng(0).integers(count, size=(_RESAMPLES, count))
    resampled = centre(one[picks], trims) - centre(other[picks], trims)
    error = resampled.std() * np.sqrt(count / (count - 1))
    kept = count - 2 * (count // 4) if trims else count
    below, above = error * stats.t.isf(tails, kept - 1)
    return Estimate(effect, float(effect - below), float(effect + above))


def lead(favoured: BySeed, rivals: BySeed, trims: bool) -> Estimate:
    """How far `favoured` is above the highest of the rivals.

    It must be above each to be above all, so the lower bound needs no correction for their
    number. One rival above it is enough, so the upper bound gets Bonferroni's.
    """
    tails = ERROR_RATE / 2, ERROR_RATE / 2 / len(rivals)
    each = np.array([difference(favoured, rival, trims, tails) for rival in rivals])
    return Estimate(*each.min(0).tolist())


def verdict_of(estimate: Estimate, margin: float) -> str:
    """An effect is positive where it goes the way of the claim."""
    if -margin < estimate.low and estimate.high < margin:
        return "equivalent"
    if estimate.low > 0:
        return "supported"
    return "contradicted" if estimate.high < 0 else "inconclusive"
