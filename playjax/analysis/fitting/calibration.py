"""How far a profile must fall for its interval to cover, found by simulation.

At a low temperature the curves near the best are not a smooth family, and one of them can fit noise
better than the χ² distribution allows. So the search's own plausible curves stand for that family.
Each simulation takes one as the truth, adds normal noise with the fit's covariance, and finds the
fall at which the interval would just have covered it. No simulation needs a solve.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from playjax.analysis.fitting.likelihood import ANIMAL_SD, OVERDISPERSION
from playjax.analysis.fitting.objective import FitPoint, Objective

CONFIDENCE_LEVEL = 0.95

_SIMULATIONS = 2000
_MOST_CURVES, _FARTHEST = 400, 15  # the second is in log-likelihood
_MOST_NUMBERS = 20_000_000
_GOOD_ENOUGH = 0.94  # the usual fall stays if it covers so often, since a simulation is noisy


class Units(NamedTuple):
    """How many parts of the data are independent, and the degrees of freedom left among them."""

    size: int
    freedom: int


def independent_units(
    estimated: Sequence[str], cells: int, animals: int | None, groups: int
) -> Units | None:
    """`None` if no spread is estimated. `cells` counts each row once for each activity."""
    if animals and any(name.startswith(ANIMAL_SD) for name in estimated):
        return Units(animals, max(animals - groups, 1))  # age varies within them, so uses up none
    if OVERDISPERSION in estimated:
        return Units(max(cells, 2), max(cells - len(estimated) + 1, 1))
    return None


def usual_drop(units: Units | None) -> float:
    """How far a smooth log-likelihood falls at the ends of an interval.

    With few independent units, an estimated spread is too small. The correction is the one that
    would be exact for a linear regression, and tends to the usual 1.92.
    """
    from scipy import stats

    if units is None:
        return float(stats.chi2.ppf(CONFIDENCE_LEVEL, 1) / 2)
    ratio = stats.f.ppf(CONFIDENCE_LEVEL, 1, units.freedom) / units.freedom
    return float(units.size / 2 * np.log1p(ratio))


def drop_factors(objective: Objective, known: Sequence[FitPoint]) -> Float[np.ndarray, " entries"]:
    """For each entry of the vector, the multiple of the usual fall that it needs: 1 or more."""
    layout, rng = objective.layout, np.random.default_rng(0)
    shapes_curve, factors = layout.shapes_curve, np.ones(len(layout.parameters))
    ranked = sorted(known, key=lambda point: point.log_likelihood)
    best = ranked[-1]
    near = [point for point in ranked if point.log_likelihood > best.log_likelihood - _FARTHEST]
    points = list({point.vector[shapes_curve].tobytes(): point for point in near}.values())
    most = min(_MOST_CURVES, max(_MOST_NUMBERS // objective.sample.successes.size, 20))
    points = [points[n] for n in rng.permutation(len(points))[:most]]
    if len(points) < 2:
        return factors
    vectors = np.array([point.vector for point in points])
    means = objective.standardised_means(vectors, best.vector)
    means -= means.mean(0)
    linear = np.flatnonzero(~shapes_curve & layout.is_estimated)
    slopes = objective.influence(best.vector, with_curves=False)[:, linear]
    inverse = np.linalg.pinv(slopes, 1e-8)
    # Only the noise along the curves and the settings' slopes matters.
    basis = np.linalg.qr(np.vstack([means, slopes.T]).T)[0]
    means, inverse, slopes = means @ basis, inverse @ basis, basis.T @ slopes

    heights = np.array([point.log_likelihood for point in points])
    weights = np.exp(heights - heights.max()) * _volumes(vectors[:, shapes_curve])
    truths = rng.choice(len(points), _SIMULATIONS, p=weights / weights.sum())
    data = means[truths] + rng.normal(size=(_SIMULATIONS, basis.shape[1]))
    across = np.eye(basis.shape[1]) - slopes @ inverse
    losses = ((means @ across) ** 2).sum(1) / 2 - data @ across @ means.T
    losses -= losses.min(1, keepdims=True)

    usual = usual_drop(None)
    for index in np.flatnonzero(layout.is_estimated):
        gaps = vectors[None, :, index] - vectors[truths, None, index]
        if shapes_curve[index]:  # an interval spans all that is plausible, on both sides
            falls = np.maximum(
                *(np.where(side * gaps >= 0, losses, np.inf).min(1) for side in (-1, 1))
            )
        elif (variance := (row := inverse[linear == index][0]) @ row) > 1e-20:
            errors = gaps + (data @ row)[:, None] - (means @ row)[None]
            falls = (losses + errors**2 / (2 * variance)).min(1)
        else:
            continue
        if np.mean(falls <= usual) < _GOOD_ENOUGH:
            factors[index] = np.quantile(falls, CONFIDENCE_LEVEL) / usual
    return factors


def _volumes(points: np.ndarray) -> np.ndarray:
    """About how much space each point stands for, since a search crowds around its best."""
    distances = spacings(points, points)
    return (distances / distances.max()) ** min(points.shape[1], 4) + 1e-300


def spacings(points: np.ndarray, among: np.ndarray) -> Float[np.ndarray, " points"]:
    """Each point's distance from its third nearest neighbour. `among` includes the points."""
    from scipy.spatial import KDTree

    return KDTree(among).query(points, [min(4, len(among))])[0][:, 0]
