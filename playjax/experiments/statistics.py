"""Confidence intervals over paired seeds, and the rule that turns one into a verdict."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import stats

ERROR_RATE = 0.05 / 12  # Bonferroni's for twelve, in all experiments so that verdicts compare
MIN_SEEDS_FOR_INTERVAL, MIN_SEEDS_FOR_VERDICT = 2, 10

_BOOTSTRAP_SAMPLES = 4000
_WORST_SHARE = 0.2
_POWER = 0.8
_SEED_COUNTS = np.arange(MIN_SEEDS_FOR_VERDICT, 10_001)

BySeed = Float[np.ndarray, " seeds"]


class Estimate(NamedTuple):
    effect: float
    low: float
    high: float


def is_score(measure: str) -> bool:
    return measure.startswith("score")


def is_trimmed(measure: str, folder_format: int) -> bool:
    """A folder of format 1 was declared with the interquartile mean of scores, and keeps it."""
    return folder_format == 1 and is_score(measure)


def average(
    values: Float[np.ndarray, "*rows seeds"], trim: bool
) -> Float[np.ndarray, "*rows"] | np.floating:
    """The mean over seeds, or with `trim` the interquartile mean."""
    return stats.trim_mean(values, 0.25, axis=-1) if trim else values.mean(-1)


def worst_tail_mean(values: BySeed) -> float:
    """The mean of the highest fifth."""
    return float(np.sort(values)[-int(np.ceil(_WORST_SHARE * len(values))) :].mean())


def paired_difference(
    one: BySeed, other: BySeed, trim: bool, tails: tuple[float, float] = (ERROR_RATE / 2,) * 2
) -> Estimate:
    """The average of `one` less that of `other`, ± a t quantile × a bootstrap standard error.

    With ten seeds, the bootstrap's own percentiles would miss several times too often.

    Args:
        tails: The chances that the truth lies below the interval, and above it.
    """
    count = len(one)
    effect = float(average(one, trim) - average(other, trim)) if count else np.nan
    if count < MIN_SEEDS_FOR_INTERVAL:
        return Estimate(effect, np.nan, np.nan)
    samples = np.random.default_rng(0).integers(count, size=(_BOOTSTRAP_SAMPLES, count))
    resampled = average(one[samples], trim) - average(other[samples], trim)
    error = resampled.std() * np.sqrt(count / (count - 1))
    untrimmed = count - 2 * (count // 4) if trim else count
    below, above = error * stats.t.isf(tails, untrimmed - 1)
    return Estimate(effect, float(effect - below), float(effect + above))


def estimate_average(values: BySeed, trim: bool, error_rate: float = 0.05) -> Estimate:
    return paired_difference(values, np.zeros_like(values), trim, (error_rate / 2,) * 2)


def lead_over_best(
    favoured: BySeed, rivals: Float[np.ndarray, "rivals seeds"], trim: bool
) -> Estimate:
    """How far `favoured` is above the highest of the rivals.

    It must be above each to be above all, so the lower bound needs no correction for their
    number. One rival above it is enough, so the upper bound gets Bonferroni's.
    """
    tails = ERROR_RATE / 2, ERROR_RATE / 2 / len(rivals)
    each = np.array([paired_difference(favoured, rival, trim, tails) for rival in rivals])
    return Estimate(*each.min(0).tolist())


def verdict_of(estimate: Estimate, margin: float, non_inferiority: bool = False) -> str:
    """An effect is positive where it goes the way of the claim."""
    if non_inferiority:
        return verdict_of(Estimate(*(value + margin for value in estimate)), 0)
    if -margin < estimate.low and estimate.high < margin:
        return "equivalent"
    if estimate.low > 0:
        return "supported"
    return "contradicted" if estimate.high < 0 else "inconclusive"


def seeds_for_power(effect: float, spread: float, rivals: int = 1) -> int | None:
    """The fewest that find an effect four times in five; `None` if that is over 10,000.

    Args:
        spread: The standard deviation of the paired differences.
        rivals: How many arms the lead is over. Each must be beaten, so they share the misses.
    """
    freedom, shift = _SEED_COUNTS - 1, abs(effect) / spread * np.sqrt(_SEED_COUNTS)
    power = stats.nct.sf(stats.t.isf(ERROR_RATE / 2, freedom), freedom, shift)
    enough = _SEED_COUNTS[power >= 1 - (1 - _POWER) / rivals]
    return int(enough[0]) if enough.size else None
