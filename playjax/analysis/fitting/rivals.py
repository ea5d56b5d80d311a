"""Curves in age that only describe the data, under the same observation model as a fit."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from playjax.analysis.fitting.fit_data import Sample
from playjax.analysis.fitting.fit_result import aic_score
from playjax.analysis.fitting.layout import Wiring
from playjax.analysis.fitting.likelihood import ANIMAL_SD, OVERDISPERSION, log_likelihoods
from playjax.analysis.fitting.request import FitRequest

# By key, its name and its knots. Between knots it is a natural cubic spline in the log odds.
RIVALS = {
    "constant": ("constant rate", 1),
    "logistic": ("logistic line in age", 2),
    "spline": ("smooth curve in age", 4),
}

_MOST_KNOTS = 4
_MOST_LOG_ODDS = 30
_ALONG_A_CLASS, _WEIGHTS = np.polynomial.legendre.leggauss(5)


class Rival(NamedTuple):
    """Its row of a comparison, and its shares by group, step and activity."""

    score: dict[str, Any]
    curves: Float[np.ndarray, "groups T activities"]


def fit_rivals(request: FitRequest) -> dict[str, Rival]:
    """Each group has a curve of its own, and each covariate adds a slope in the log odds."""
    from scipy import optimize, special

    objective, layout = request.objective, request.layout
    sample, activities = objective.sample, len(layout.activities)
    middles = (sample.first_step + sample.last_step) / 2
    half = (sample.last_step - sample.first_step) / 2
    along = _ALONG_A_CLASS if half.any() else np.zeros(1)
    is_spread = np.array([p.base in (OVERDISPERSION, ANIMAL_SD) for p in layout.parameters])
    shapes = [
        (len(layout.groups), _MOST_KNOTS, activities),
        (sample.covariates.shape[1], activities),
    ]
    ends = np.cumsum([np.prod(shape) for shape in shapes])

    def split(flat: np.ndarray) -> list[np.ndarray]:
        heights, slopes, angles = np.split(flat, ends)
        return [heights.reshape(shapes[0]), slopes.reshape(shapes[1]), angles]

    def loss(flat: np.ndarray, basis: np.ndarray) -> tuple[float, np.ndarray]:
        value, slopes = _loss_and_gradient(split(flat), basis, sample, objective.wiring)
        return float(value), np.hstack([np.ravel(part) for part in slopes])

    counts = (sample.weight[:, None] * sample.successes).sum(0)
    left = sample.weight @ sample.trials - (counts.cumsum() - counts)
    level = special.logit((counts + 0.5) / (left + 1))
    rivals, angles = {}, np.arcsin(np.sqrt(request.initial_vector()))
    previous: Callable[..., Any] = lambda at: np.tile(level, (len(layout.groups), len(at), 1))  # noqa: E731
    for key, (name, count) in RIVALS.items():
        knots = np.quantile(np.unique(middles), np.linspace(0, 1, min(count, len(set(middles)))))
        basis_at = _basis(knots)
        heights = np.pad(previous(knots), [(0, 0), (0, _MOST_KNOTS - len(knots)), (0, 0)])
        start = np.hstack([heights.ravel(), np.zeros(ends[1] - ends[0]), angles])
        found = optimize.minimize(
            loss,
            start,
            basis_at(np.asarray(middles[:, None] + half[:, None] * along)),
            method="L-BFGS-B",
            jac=True,
            bounds=[(-_MOST_LOG_ODDS, _MOST_LOG_ODDS)] * len(start),
            options={"ftol": 1e-13, "maxiter": 2000},
        )

        def previous(at: np.ndarray, basis_at: Any = basis_at, flat: Any = found.x) -> np.ndarray:
            return np.einsum("tk,gka->gta", basis_at(at), split(flat)[0])

        estimated = (len(layout.groups) * len(knots) + shapes[1][0]) * activities
        estimated += int((is_spread & layout.is_estimated).sum())
        name += " in each group" * (len(layout.groups) > 1)
        name += "".join(f", with {column}" for column in request.data.scales)
        name += ", with animals" * bool(request.data.animals)
        curves = np.asarray(_shares(previous(np.arange(request.model.T, dtype=float))))
        rivals[key] = Rival(aic_score(name, -float(found.fun), estimated), curves)
    return rivals


def _basis(knots: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """At any steps, the weight of the curve's height at each knot. It is straight past the ends."""
    from scipy.interpolate import CubicSpline

    unit = np.eye(_MOST_KNOTS)[: len(knots)]
    if len(knots) == 1:
        return lambda at: np.ones((*at.shape, 1)) * unit[0]
    spline = CubicSpline(knots, unit, bc_type="natural")

    def basis_at(at: np.ndarray) -> np.ndarray:
        inside = np.clip(at, knots[0], knots[-1])
        return spline(inside) + (at - inside)[..., None] * spline(inside, 1)

    return basis_at


@jax.jit
def _shares(log_odds: Any) -> Array:
    """From each activity's log odds among what the earlier ones left."""
    against = jax.nn.log_sigmoid(-log_odds)
    return jnp.exp(jax.nn.log_sigmoid(log_odds) + against.cumsum(-1) - against)


@jax.jit
@jax.value_and_grad
def _loss_and_gradient(parts: Any, basis: Any, sample: Sample, wiring: Wiring) -> Array:
    heights, slopes, angles = parts
    log_odds = jnp.einsum("rnk,rka->rna", basis, heights[sample.group])
    shares = _shares(log_odds + (sample.covariates @ slopes)[:, None])
    shares = jnp.einsum("rna,n->ra", shares, _WEIGHTS / 2) if basis.shape[1] > 1 else shares[:, 0]
    return -log_likelihoods(sample, shares, wiring.spread(jnp.sin(angles) ** 2)).sum()
