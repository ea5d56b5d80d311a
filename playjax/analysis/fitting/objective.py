"""The log-likelihood as a function of the parameter vector.

Solving the model takes far longer than the likelihood does. So the curve by age is found
with its derivatives, and L-BFGS maximises a surrogate in which the curve is linearised.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from playjax.analysis.fitting.curves import CurveSolver, LinearCurve
from playjax.analysis.fitting.fit_data import Sample
from playjax.analysis.fitting.layout import ParameterLayout, Vector, Wiring
from playjax.analysis.fitting.likelihood import ByActivity, Sticks, log_likelihoods

TracedVector = Float[Array, " parameters"]

_ROUNDING = 1e-12
_MOST_LBFGS_STEPS = 300
_TOLERANCE, _ROUGH_TOLERANCE = 1e-13, 1e-6  # on a step's gain, as a share of the log-likelihood
_FIRST_STEP = 0.02
_OFF_THE_BOUND = 1e-3  # on a bound the transformation is level, so L-BFGS starts this far from it


class FitPoint(NamedTuple):
    """A parameter vector, its log-likelihood, and whether the search that gave it converged."""

    vector: Vector
    log_likelihood: float
    converged: bool = True


class Surrogate(NamedTuple):
    """The likelihood near one vector. It is exact wherever only the observation model differs.

    Attributes:
        centre: The positions at which each world's curves were linearised.
    """

    sample: Sample
    wiring: Wiring
    centre: Float[np.ndarray | Array, "worlds names"]
    curves: LinearCurve

    def shares(self, vector: TracedVector) -> ByActivity:
        offsets = self.wiring.positions(vector) - self.centre
        logits = self.curves.logit + jnp.einsum("wtak,wk->wta", self.curves.jacobian, offsets)
        return self.wiring.shares(vector, jax.nn.sigmoid(logits), self.sample)

    def log_likelihood(self, vector: TracedVector) -> Float[Array, ""]:
        return log_likelihoods(self.sample, self.shares(vector), self.wiring.spread(vector)).sum()


class Objective:
    """The log-likelihood of a sample. `held` is the index of an entry that must not move."""

    def __init__(
        self, sample: Sample, layout: ParameterLayout, wiring: Wiring, solver: CurveSolver
    ) -> None:
        self.sample, self.layout, self.wiring, self.solver = sample, layout, wiring, solver
        self._on_device = jax.device_put((sample, wiring))
        self._shapes_curve, self._is_estimated = layout.shapes_curve, layout.is_estimated

    def curves_at(self, vectors: Any) -> Float[np.ndarray, "vectors worlds T activities"]:
        """They are solved together, on all cores or devices, and kept."""
        positions = np.array([self.wiring.positions(vector) for vector in vectors])
        count, worlds, names = positions.shape
        curves = self.solver.solve(positions.reshape(count * worlds, names))
        return curves.reshape(count, worlds, *curves.shape[1:])

    def surrogate_at(self, vector: Vector, with_curves: bool = True) -> Surrogate:
        """Without `with_curves`, only the observation model may move."""
        positions = self.wiring.positions(vector)
        curves = (self.solver.linearise if with_curves else self.solver.constant)(positions)
        sample, wiring = self._on_device
        return Surrogate(sample, wiring, positions, curves)

    def influence(self, vector: Vector, with_curves: bool = True) -> Float[np.ndarray, "_ entries"]:
        """How each entry moves each expected share, in standard deviations of the data."""
        return np.asarray(_influence(self.surrogate_at(vector, with_curves), vector))

    def standardised_means(self, vectors: Any, reference: Vector) -> Float[np.ndarray, "vectors _"]:
        """The expected shares at each vector, in the units of `influence` at the reference."""
        around = self.surrogate_at(reference, with_curves=False)
        each = (_standardised(around, reference, self.surrogate_at(x, False), x) for x in vectors)
        return np.array(list(each))

    def evaluate(self, vector: Vector, held: int | None = None, roughly: bool = False) -> FitPoint:
        """The exact log-likelihood of the curves at `vector`, with the best observation model."""
        return self.propose(vector, vector, 0, held, roughly)

    def propose(
        self,
        centre: Vector,
        start: Vector,
        radius: float,
        held: int | None = None,
        roughly: bool = False,
    ) -> FitPoint:
        """The best point within `radius` of `start`, as the surrogate at `centre` predicts it."""
        radii = np.where(self._shapes_curve, radius, 1.0) * self._is_estimated
        if held is not None:
            radii[held] = 0
        box = np.clip(start - radii, 0, 1), np.clip(start + radii, 0, 1)
        surrogate = self.surrogate_at(centre, with_curves=bool(radius))
        # One thread compiles it, and the many calls that follow skip that check.
        self.solver.workers.call_jitted(_loss_with_gradient, surrogate, start)
        loss = functools.partial(_loss_with_gradient, surrogate)
        tolerance = _ROUGH_TOLERANCE if roughly else _TOLERANCE
        vector, log_likelihood, converged = _maximise(loss, start, *box, tolerance)
        if not math.isfinite(log_likelihood):
            return FitPoint(start, -math.inf, False)
        vector = np.where(vector < _ROUNDING, 0, vector)
        return FitPoint(np.clip(vector, *box), float(log_likelihood), bool(converged))


def _maximise(
    loss: Callable[..., Any], start: Vector, low: Vector, high: Vector, tolerance: float
) -> tuple[Vector, float, bool]:
    """The best vector in a box, by L-BFGS; its log-likelihood; and whether it converged.

    It moves each entry's angle. Unlike a logistic, a squared sine reaches the bounds.
    """
    from scipy import optimize

    def of_steps(steps: np.ndarray) -> tuple[float, np.ndarray]:
        angles = _FIRST_STEP * steps  # L-BFGS begins with a step of length 1
        both = np.asarray(loss(low + (high - low) * np.sin(angles) ** 2))
        return both[0], both[1:] * (high - low) * np.sin(2 * angles) * _FIRST_STEP

    along = np.clip((start - low) / np.where(high > low, high - low, 1), 0, 1)
    first = np.clip(np.arcsin(np.sqrt(along)), _OFF_THE_BOUND, np.pi / 2 - _OFF_THE_BOUND)
    found = optimize.minimize(
        of_steps,
        first / _FIRST_STEP,
        method="L-BFGS-B",
        jac=True,
        options={"ftol": tolerance, "gtol": 1e-9, "maxiter": _MOST_LBFGS_STEPS, "maxcor": 20},
    )
    vector = low + (high - low) * np.sin(_FIRST_STEP * found.x) ** 2
    return vector, -float(found.fun), found.nit < _MOST_LBFGS_STEPS


@jax.jit
def _loss_with_gradient(surrogate: Surrogate, vector: TracedVector) -> Float[Array, " _"]:
    return -jnp.hstack(jax.value_and_grad(surrogate.log_likelihood)(vector))


def _whiten(surrogate: Surrogate, vector: TracedVector, shares: ByActivity) -> Array:
    """Shares in units in which the data's noise around `vector` is independent, with variance 1."""
    sample, spread = surrogate.sample, surrogate.wiring.spread(vector)
    sticks = Sticks.of(sample, surrogate.shares(vector), spread.overdispersion)
    variance = sticks.chance * (1 - sticks.chance)
    precision = sample.weight[:, None] * sticks.effective_trials
    scaled = Sticks.of(sample, shares, spread.overdispersion).chance * (precision / variance) ** 0.5
    if sample.animal is None or spread.animal_sd is None:
        return jnp.ravel(scaled)

    animal = sample.animal

    def by_animal(rows: Any) -> Array:
        return jax.ops.segment_sum(rows, animal, len(rows))[animal]

    # An animal adds v vᵀ to the covariance of its rows, whose inverse root has a closed form.
    effect = spread.animal_sd * (precision * variance) ** 0.5
    root = (1 + by_animal(effect**2)) ** 0.5
    return (scaled - effect * by_animal(effect * scaled) / (root * (1 + root))).ravel()


@jax.jit
def _influence(surrogate: Surrogate, vector: TracedVector) -> Float[Array, "_ parameters"]:
    return jax.jacfwd(lambda moved: _whiten(surrogate, vector, surrogate.shares(moved)))(vector)


@jax.jit
def _standardised(around: Surrogate, reference: Any, own: Surrogate, vector: Any) -> Array:
    return _whiten(around, reference, own.shares(vector))
