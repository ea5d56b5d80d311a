"""What a stretch of each activity gives at each level of competence, from measured lives."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from jaxtyping import Float, Real
from scipy import stats

from playjax.bridging.ecology import ACTIVITIES
from playjax.errors import InputError

MEASURES = ("gain", "intake", "harm")

_LEVELS = 9  # more predict a left-out life of the default run no better
_MIN_RANGE = 0.1
_SMOOTHING = 0.1  # in stretches, so that only a level with hardly any leans on its neighbours
_BOOTSTRAP_SAMPLES = 400
_MIN_LIVES = 3
_MAX_WIDTH = 0.5  # of an interval, as a share of the largest estimate of its measure


def fit_rates(stretches: pd.DataFrame) -> pd.DataFrame:
    """Piecewise-linear fits through evenly spaced levels, by least squares, with 95% intervals.

    Whole lives are resampled, since the stretches of one are not independent. `spread` is the
    standard deviation of a single stretch about the line, and `lives` counts those with a stretch
    that is nearer to this level than to any other.
    """
    require_every_activity(stretches["activity"])
    low, high = stretches["competence"].agg(["min", "max"])
    levels = np.linspace(low, max(high, low + _MIN_RANGE), _LEVELS)
    life_index, seeds = pd.factorize(stretches["seed"])
    count = len(seeds)
    draws = np.random.default_rng(0).multinomial(
        count, np.full(count, 1 / count), _BOOTSTRAP_SAMPLES
    )
    t_factor = stats.t.isf(0.025, count - 1) * np.sqrt(count / (count - 1))

    tables = []
    for activity in ACTIVITIES:
        is_activity = (stretches["activity"] == activity).to_numpy()
        competence, life = stretches["competence"].to_numpy()[is_activity], life_index[is_activity]
        basis = np.stack([np.interp(competence, levels, hat) for hat in np.eye(_LEVELS)], axis=1)
        measured = stretches[list(MEASURES)].to_numpy()[is_activity]
        estimates = _fit_lines(basis, measured, np.ones(len(basis)))
        errors = np.std([_fit_lines(basis, measured, draw[life]) for draw in draws], axis=0)
        spreads = _residual_spreads(basis, measured - basis @ estimates)
        for column, measure in enumerate(MEASURES):
            can_be_negative = measure == "gain" or (measured[:, column] < 0).any()
            estimate = estimates[:, column] if can_be_negative else estimates[:, column].clip(0)
            columns = dict(
                activity=activity,
                measure=measure,
                competence=levels,
                estimate=estimate,
                low=estimate - t_factor * errors[:, column],
                high=estimate + t_factor * errors[:, column],
                spread=spreads[:, column],
                lives=[len(set(life[near >= 0.5])) for near in basis.T],
            )
            tables.append(pd.DataFrame(columns))
    rates = pd.concat(tables, ignore_index=True)
    largest = rates["estimate"].abs().groupby(rates["measure"]).transform("max")
    is_wide = rates["high"] - rates["low"] > _MAX_WIDTH * largest
    is_nonzero = rates.groupby(["activity", "measure"])["estimate"].transform("any")
    return rates.assign(is_noisy=is_nonzero & (is_wide | (rates["lives"] < _MIN_LIVES)))


def require_every_activity(activities: Iterable[str]) -> None:
    if missing := sorted({*ACTIVITIES} - {*activities}):
        raise InputError(
            f"No {missing[0]} was observed. Increase the setting `measured` or `lifespan`."
        )


def describe_noisy_rates(rates: pd.DataFrame) -> list[str]:
    noisy = rates[rates["is_noisy"]].groupby(["measure", "activity"], sort=False)["competence"]
    return [
        f"{measure} in {activity} at competence {', '.join(f'{level:.2f}' for level in levels)}"
        for (measure, activity), levels in noisy
    ]


def _residual_spreads(
    basis: Float[np.ndarray, "stretches levels"],
    residuals: Float[np.ndarray, "stretches measures"],
) -> Float[np.ndarray, "levels measures"]:
    """From means of nearby squares, since a line through squares can go negative.

    The mean of all counts as one more stretch, so that a level with few is not taken as certain.
    """
    squares = residuals**2
    return np.sqrt((basis.T @ squares + squares.mean(axis=0)) / (basis.sum(axis=0)[:, None] + 1))


def _fit_lines(
    basis: Float[np.ndarray, "stretches levels"],
    measured: Float[np.ndarray, "stretches measures"],
    weights: Real[np.ndarray, " stretches"],
) -> Float[np.ndarray, "levels measures"]:
    """Weighted least squares, with a penalty on the differences between neighbouring levels."""
    differences = np.diff(np.eye(_LEVELS), axis=0)
    penalty = _SMOOTHING * differences.T @ differences
    weighted = basis.T * weights
    return np.linalg.lstsq(weighted @ basis + penalty, weighted @ measured)[0]
