"""The log-likelihood as a function of the parameter vector.

Solving the model takes far longer than the likelihood does. So each solve gives the curve by age
with its derivatives, and L-BFGS maximises a surrogate in which the curve is linearised.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from playjax.accelerator import is_accelerator
from playjax.analysis.fitting.free_parameters import TEMPERATURE, ParameterLayout, Vector, value_at
from playjax.analysis.fitting.likelihood import (
    OBSERVATION_MODEL,
    Sample,
    budget_curve,
    expected_share,
    interpolate_rows,
    row_log_likelihoods,
)
from playjax.analysis.sweeps.ranges import Range
from playjax.dp import Model
from playjax.dp.model import with_numbers
from playjax.dp.traced import trace_model
from playjax.parallel import Workers

TracedVector = Float[Array, " parameters"]

_LEAST_BUDGET = 1e-12  # keeps the logit finite
_HIGH_TEMPERATURE, _JACOBIANS_SAMPLED = 0.05, 4
_ROUNDING = 1e-12

_MOST_LBFGS_STEPS = 300
_LEAST_GAIN = 1e-7
_IDLE_STEPS_TO_STOP = 4
_OFF_THE_BOUND = 1e-3  # on a bound the transformation is level, so L-BFGS starts this far from it


class FitPoint(NamedTuple):
    """A parameter vector, its log-likelihood, and whether the search that gave it converged."""

    vector: Vector
    log_likelihood: float
    converged: bool = True


class LinearCurve(NamedTuple):
    """A curve by age, linearised in its logit, which keeps it from 0 to 1."""

    logit: Float[np.ndarray | Array, "*groups T"]
    jacobian: Float[np.ndarray | Array, "*groups T names"]


class CurveSolver:
    """Solves the model once at each point that is asked for. Worker threads may share it.

    On an accelerator, the points of all the threads go through one `vmap`.
    """

    def __init__(
        self,
        model: Model,
        ranges: Mapping[str, Range],
        temperature: float,
        activity: str,
        workers: Workers,
    ) -> None:
        self._temperature, self._count, self._workers = temperature, len(ranges), workers
        # Amounts that are not fitted stay concrete, which keeps their fast path.
        self._static = (_StaticModel(model), tuple(ranges.items()), activity)
        self._solved: dict[bytes, LinearCurve] = {}

    def linearise(self, positions: Float[np.ndarray, " names"]) -> LinearCurve:
        self._workers.raise_if_stopped()
        if (key := positions.tobytes()) not in self._solved:
            jacobian, curve = self._solve(positions, self._temperature)
            curve = np.clip(curve, _LEAST_BUDGET, 1 - _LEAST_BUDGET)
            jacobian = np.nan_to_num(jacobian, posinf=0, neginf=0) / (curve * (1 - curve))[:, None]
            self._solved[key] = LinearCurve(np.log(curve / (1 - curve)), jacobian)
        return self._solved[key]

    def sample_jacobians(self) -> list[Float[np.ndarray, "T names"]]:
        """The curve's Jacobian at a few points, at a temperature too high for it to be level."""
        points = np.random.default_rng(0).uniform(0.2, 0.8, (_JACOBIANS_SAMPLED, self._count))
        high = max(self._temperature, _HIGH_TEMPERATURE)
        return self._workers.map(lambda at: np.nan_to_num(self._solve(at, high)[0]), points)

    def _solve(self, positions: np.ndarray, temperature: float) -> tuple[np.ndarray, np.ndarray]:
        point = positions, np.asarray(temperature, float)
        if is_accelerator():
            return self._workers.call_together(self._solve_batch, point)
        return jax.device_get(self._workers.call_jitted(self._solve_alone, *point))

    def _solve_alone(self, positions: np.ndarray, temperature: np.ndarray) -> Any:
        return _jacobian_and_curve(positions, temperature, *self._static)

    def _solve_batch(self, points: list[Any]) -> list[tuple[np.ndarray, np.ndarray]]:
        padded = points + points[-1:] * (self._workers.count - len(points))
        columns = map(np.stack, zip(*padded, strict=True))
        jacobians, curves = jax.device_get(_jacobians_and_curves(*columns, *self._static))
        return list(zip(jacobians, curves, strict=True))[: len(points)]


class Surrogate(NamedTuple):
    """The likelihood near one vector. It is exact wherever only the observation model differs.

    Attributes:
        centre: The vector at which the curves were linearised.
        curves: One for each group.
        curve_indices: For each group, the entries of the vector that shape its curve.
        setting_indices: Likewise for the free time, the background and the overdispersion.
        setting_bounds: The lows and the highs of those three.
    """

    sample: Sample
    centre: Float[np.ndarray | Array, " parameters"]
    curves: LinearCurve
    curve_indices: Int[np.ndarray | Array, "groups names"]
    setting_indices: Int[np.ndarray | Array, "groups 3"]
    setting_bounds: Float[np.ndarray | Array, "2 3"]

    def settings(self, vector: TracedVector) -> Float[Array, "3 rows"]:
        low, high = self.setting_bounds[:, None]
        return (low + (high - low) * vector[self.setting_indices])[self.sample.group].T

    def shares(self, vector: TracedVector) -> Float[Array, " rows"]:
        offsets = (vector - self.centre)[self.curve_indices]
        logits = self.curves.logit + jnp.einsum("gtk,gk->gt", self.curves.jacobian, offsets)
        free_time, background, _ = self.settings(vector)
        budgets = interpolate_rows(jax.nn.sigmoid(logits), self.sample)
        return expected_share(budgets, free_time, background)

    def log_likelihood(self, vector: TracedVector) -> Float[Array, ""]:
        terms = row_log_likelihoods(self.sample, self.shares(vector), self.settings(vector)[2])
        return jnp.sum(self.sample.weight * terms)


class Objective:
    """The log-likelihood of a sample. `held` is the index of an entry that must not move."""

    def __init__(
        self,
        sample: Sample,
        layout: ParameterLayout,
        linearise: Callable[[np.ndarray], LinearCurve],
    ) -> None:
        self.sample, self.layout, self._linearise = sample, layout, linearise
        self._setting_indices = np.array([layout.indices[name] for name in OBSERVATION_MODEL]).T
        curve_indices = np.array([layout.indices[name] for name in layout.curve_names], int)
        self._curve_indices = curve_indices.reshape(-1, len(layout.groups)).T
        ranges = [layout.parameters[index].range for index in self._setting_indices[0]]
        self._setting_bounds = np.array([[low, high] for low, high, _ in ranges]).T

    def surrogate_at(self, vector: Vector) -> Surrogate:
        curves = [self._linearise(vector[indices]) for indices in self._curve_indices]
        return Surrogate(
            self.sample,
            vector,
            LinearCurve(*map(np.stack, zip(*curves, strict=True))),
            self._curve_indices,
            self._setting_indices,
            self._setting_bounds,
        )

    def influence(self, vector: Vector) -> Float[np.ndarray, "rows parameters"]:
        """How each entry moves each row's expected share, in standard deviations of that row."""
        return np.asarray(_influence(self.surrogate_at(vector), vector))

    def evaluate(self, vector: Vector, held: int | None = None) -> FitPoint:
        """The exact log-likelihood of the curves at `vector`, with the best observation model."""
        return self.propose(vector, vector, 0, held)

    def propose(
        self, centre: Vector, start: Vector, radius: float, held: int | None = None
    ) -> FitPoint:
        """The best point within `radius` of `start`, as the surrogate at `centre` predicts it."""
        radii = np.where(self.layout.shapes_curve, radius, 1.0) * self.layout.is_estimated
        if held is not None:
            radii[held] = 0
        box = np.clip(start - radii, 0, 1), np.clip(start + radii, 0, 1)
        vector, log_likelihood, converged = _maximise(self.surrogate_at(centre), start, *box)
        if not math.isfinite(log_likelihood):
            return FitPoint(start, -math.inf, False)
        vector = np.where(vector < _ROUNDING, 0, np.asarray(vector))
        return FitPoint(np.clip(vector, *box), float(log_likelihood), bool(converged))


class _StaticModel:
    """A model as a constant of a compilation, which serves again for an equal model.

    Equal fields are not enough, since the code or the globals that it reads may have changed.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.traced = model, trace_model(model, np.dtype(np.float64))

    def __hash__(self) -> int:
        return hash(type(self.model))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _StaticModel) and bool(eqx.tree_equal(vars(self), vars(other)))


@eqx.filter_jit
def _jacobian_and_curve(
    positions: Float[Array | np.ndarray, " names"],
    temperature: Float[Array | np.ndarray, ""],
    static: _StaticModel,
    ranges: tuple[tuple[str, Range], ...],
    activity: str,
) -> tuple[Float[Array, "T names"], Float[Array, " T"]]:
    def curve_twice(positions: Any) -> tuple[Array, Array]:
        values = {name: value_at(span, positions[n]) for n, (name, span) in enumerate(ranges)}
        own_temperature = values.pop(TEMPERATURE, temperature)
        curve = budget_curve(with_numbers(static.model, values), own_temperature, activity)
        return curve, curve

    if not ranges:
        return jnp.zeros((static.model.T, 0)), curve_twice(positions)[0]
    return jax.jacfwd(curve_twice, has_aux=True)(positions)


@eqx.filter_jit
def _jacobians_and_curves(positions: Any, temperatures: Any, *static: Any) -> tuple[Array, Array]:
    return jax.vmap(lambda *point: _jacobian_and_curve(*point, *static))(positions, temperatures)


@jax.jit
def _maximise(
    surrogate: Surrogate, start: TracedVector, low: TracedVector, high: TracedVector
) -> tuple[TracedVector, Float[Array, ""], Bool[Array, ""]]:
    """The best vector in a box, by L-BFGS; its log-likelihood; and whether it converged."""

    def to_vector(angle: Array) -> Array:  # unlike a logistic, this reaches the bounds
        return low + (high - low) * jnp.sin(angle) ** 2

    def loss(angle: Array) -> Array:
        return -surrogate.log_likelihood(to_vector(angle))

    solver, value_and_grad = optax.lbfgs(), optax.value_and_grad_from_state(loss)

    def step(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        angle, state, idle, count = carry
        value, grad = value_and_grad(angle, state=state)
        change, state = solver.update(grad, state, angle, value=value, grad=grad, value_fn=loss)
        gain = value - optax.tree.get(state, "value")
        angle = jnp.where(gain > -_LEAST_GAIN, angle + change, angle)
        return angle, state, jnp.where(gain > _LEAST_GAIN, 0, idle + 1), count + 1

    def is_running(carry: tuple[Any, ...]) -> Array:
        _, _, idle, count = carry
        return (idle < _IDLE_STEPS_TO_STOP) & (count < _MOST_LBFGS_STEPS)

    along = jnp.clip((start - low) / jnp.where(high > low, high - low, 1), 0, 1)
    angle = jnp.clip(jnp.arcsin(jnp.sqrt(along)), _OFF_THE_BOUND, jnp.pi / 2 - _OFF_THE_BOUND)
    angle, _, _, count = lax.while_loop(is_running, step, (angle, solver.init(angle), 0, 0))
    return to_vector(angle), -loss(angle), jnp.less(count, _MOST_LBFGS_STEPS)


@jax.jit
def _influence(surrogate: Surrogate, vector: TracedVector) -> Float[Array, "rows parameters"]:
    share, (_, _, overdispersion) = surrogate.shares(vector), surrogate.settings(vector)
    n = surrogate.sample.trials
    precision = n / (share * (1 - share) * (1 + (n - 1) * overdispersion))
    scale = jnp.sqrt(surrogate.sample.weight * precision)
    return jax.jacfwd(surrogate.shares)(vector) * scale[:, None]
