"""Tempered sequential Monte Carlo, in which a particle keeps the curves that it was solved for.

Particles are standard normal under the prior. At each stage the likelihood's power rises until half
the effective sample is left, and they are resampled and moved. A move in the observation model
needs no solve, so there are many. One in the model's own parameters needs one, so those are made
only while too many particles are copies.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from blackjax.smc import ess, resampling, solver
from jax import lax
from jax.scipy.special import logsumexp
from jaxtyping import Array, Float

from playjax.analysis.fitting.fit_data import Sample
from playjax.analysis.fitting.layout import Wiring
from playjax.analysis.fitting.likelihood import log_likelihoods
from playjax.analysis.fitting.objective import Objective
from playjax.analysis.fitting.priors import Priors
from playjax.errors import InputError

_KEPT_AT_A_STAGE = 0.5
_CHEAP_MOVES_PER_SETTING = 4
# The effective share of distinct solves to reach, and the most rounds of solves to spend on it.
_DIVERSITY, _MOST_ROUNDS = 0.35, 6
_LAST_DIVERSITY, _MOST_LAST_ROUNDS = 0.7, 12
_PARTICLES_AT_ONCE = 8


class Particles(NamedTuple):
    """A population with equal weights, at a power of the likelihood.

    Attributes:
        variance: That of `log_evidence`, if the moves mixed perfectly.
    """

    normal: Float[np.ndarray, "particles parameters"]
    curves: Float[np.ndarray, "particles worlds T activities"]
    log_likelihood: Float[np.ndarray, " particles"]
    power: float = 0.0
    log_evidence: float = 0.0
    variance: float = 0.0
    stage: int = 0
    solves: int = 0

    def take(self, rows: Any) -> "Particles":
        return self._replace(
            normal=self.normal[rows],
            curves=self.curves[rows],
            log_likelihood=self.log_likelihood[rows],
        )


class Density(NamedTuple):
    sample: Sample
    wiring: Wiring
    priors: Priors

    def terms(self, normal: Any, curves: Any) -> Float[Array, " rows"]:
        vector = self.priors.to_vector(normal)
        shares = self.wiring.shares(vector, curves, self.sample)
        return log_likelihoods(self.sample, shares, self.wiring.spread(vector))

    def log_likelihood(self, normal: Any, curves: Any) -> Float[Array, ""]:
        """It is −inf where the model is not valid."""
        total = self.terms(normal, curves).sum()
        return jnp.where(jnp.isnan(total), -jnp.inf, total)


class Sampler:
    """Each stage's random numbers come from its number, so a run can resume after any."""

    def __init__(self, objective: Objective, priors: Priors, count: int, seed: int) -> None:
        self.objective, self.count, self.seed = objective, count, seed
        self.target = Density(objective.sample, objective.wiring, priors)
        self.free = objective.layout.is_estimated
        self.solved = self.free & objective.layout.shapes_curve

    def vectors(self, normal: np.ndarray) -> np.ndarray:
        return np.asarray(_to_vectors(self.target.priors, normal))

    def start(self) -> Particles:
        rng = np.random.default_rng([self.seed, 0])
        normal = rng.normal(size=(self.count, len(self.free))) * self.free
        curves, heights = self._evaluate(normal)
        if not np.isfinite(heights).any():
            raise InputError("The likelihood is not finite anywhere in the priors. Narrow them.")
        return Particles(normal, curves, heights, solves=self.count * bool(self.solved.any()))

    def advance(self, old: Particles) -> Particles:
        rng = np.random.default_rng([self.seed, old.stage + 1])
        keys = (jax.random.key(seed) for seed in iter(lambda: int(rng.integers(2**62)), None))
        found = _reweigh(next(keys), old.log_likelihood, 1 - old.power)
        step, log_mean, variance, parents = jax.device_get(found)
        new = old.take(parents)._replace(
            power=1.0 if step >= 1 - old.power else old.power + float(step),
            log_evidence=old.log_evidence + float(log_mean),
            variance=old.variance + float(variance),
            stage=old.stage + 1,
        )
        diversity, rounds = (
            (_LAST_DIVERSITY, _MOST_LAST_ROUNDS) if new.power == 1 else (_DIVERSITY, _MOST_ROUNDS)
        )
        new = self._move_settings(next(keys), new)
        for turn in range(rounds * bool(self.solved.any())):
            if effective_size(new.normal[:, self.solved]) >= diversity * self.count:
                break
            new = self._move_all(rng, new, independently=turn % 2 == 0)
        return self._move_settings(next(keys), new) if new.power == 1 else new

    def _evaluate(self, normal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        curves = self.objective.curves_at(self.vectors(normal))
        return curves, np.asarray(_log_likelihoods(self.target, normal, curves))

    def _move_settings(self, key: Array, old: Particles) -> Particles:
        """Random walks with the spread that the settings have at given values of the rest."""
        if not (cheap := self.free & ~self.solved).any():
            return old
        others = np.column_stack([np.ones(self.count), old.normal[:, self.solved]])
        residuals = old.normal - others @ np.linalg.lstsq(others, old.normal)[0]
        root = np.zeros((len(cheap),) * 2)
        root[np.ix_(cheap, cheap)] = (
            _root_of_covariance(residuals[:, cheap]) * 2 / cheap.sum() ** 0.5
        )
        moves, keys = _CHEAP_MOVES_PER_SETTING * int(cheap.sum()), jax.random.split(key, self.count)
        workers = self.objective.solver.workers

        def walk(part: np.ndarray) -> Any:
            own = keys[part], old.normal[part], old.curves[part]
            return jax.device_get(
                workers.call_jitted(_walk, self.target, old.power, root, moves, *own)
            )

        threads = 2 if self.count % 2 == 0 and self.objective.solver.hardware.workers > 1 else 1
        results = workers.map(walk, np.split(np.arange(self.count), threads))
        normal, heights = map(np.concatenate, zip(*results, strict=True))
        return old._replace(normal=normal, log_likelihood=heights)

    def _move_all(self, rng: np.random.Generator, old: Particles, independently: bool) -> Particles:
        """A Metropolis–Hastings step: from a normal fit, or along the gap between two particles."""
        here = old.normal[:, self.free]
        root, noise = _root_of_covariance(here), rng.normal(size=here.shape)
        if independently:
            there = here.mean(0) + noise @ root.T
            before = np.linalg.solve(root, (here - here.mean(0)).T).T
            odds = ((noise**2).sum(1) - (before**2).sum(1)) / 2
        else:
            one, other = (here[rng.permutation(self.count)] for _ in range(2))
            length = 10 ** rng.uniform(-1, 0, (self.count, 1))
            there, odds = here + length * (one - other + 0.05 * noise @ root.T), 0
        normal = old.normal.copy()
        normal[:, self.free] = there
        curves, heights = self._evaluate(normal)
        odds += ((here**2).sum(1) - (there**2).sum(1)) / 2 + old.power * (
            heights - old.log_likelihood
        )
        moves = np.log(rng.random(self.count)) < odds
        return old._replace(
            normal=np.where(moves[:, None], normal, old.normal),
            curves=np.where(moves[:, None, None, None], curves, old.curves),
            log_likelihood=np.where(moves, heights, old.log_likelihood),
            solves=old.solves + self.count,
        )


def effective_size(points: np.ndarray) -> float:
    """How many independent draws these are worth, at most, given that some are copies."""
    counts = np.unique(points, axis=0, return_counts=True)[1]
    return float(counts.sum() ** 2 / (counts**2).sum())


def _root_of_covariance(points: np.ndarray) -> np.ndarray:
    covariance = np.atleast_2d(np.cov(points.T))
    return np.linalg.cholesky(covariance + np.diag(1e-6 * np.diag(covariance) + 1e-18))


@jax.jit
def _to_vectors(priors: Priors, normal: Any) -> Array:
    return jax.vmap(priors.to_vector)(normal)


def _over_particles(function: Callable[..., Any], *columns: Any) -> Any:
    return lax.map(lambda row: function(*row), columns, batch_size=_PARTICLES_AT_ONCE)


@jax.jit
def _log_likelihoods(target: Density, normal: Any, curves: Any) -> Array:
    return _over_particles(target.log_likelihood, normal, curves)


@jax.jit
def pointwise_log_likelihoods(target: Density, normal: Any, curves: Any) -> Array:
    return _over_particles(target.terms, normal, curves)


@jax.jit
def _reweigh(key: Array, heights: Any, room: Any) -> tuple[Array, ...]:
    """The rise in power, the log of the mean weight and its variance, and the new parents."""
    is_valid = jnp.isfinite(heights)
    centred = jnp.where(is_valid, heights - heights.max(), -jnp.inf)
    search = functools.partial(solver.dichotomy, eps=1e-3, max_iter=200)
    target = _KEPT_AT_A_STAGE * is_valid.mean()
    step = ess.ess_solver(lambda x: x, jnp.maximum(centred, -1e300), target, room, search)
    log_weights = jnp.where(is_valid, step * heights, -jnp.inf)
    count, total = len(heights), logsumexp(log_weights)
    parents = resampling.systematic(key, jnp.exp(log_weights - total), count)
    return step, total - jnp.log(count), 1 / ess.ess(log_weights) - 1 / count, parents


@jax.jit
def _walk(
    target: Density, power: Any, root: Any, moves: Any, *particles: Any
) -> tuple[Array, Array]:
    def propose(key: Array, normal: Array) -> Array:
        size, direction = jax.random.split(key)
        length = 10 ** jax.random.uniform(size, minval=-0.7, maxval=0.1)
        return normal + length * root @ jax.random.normal(direction, normal.shape)

    def one(key: Array, normal: Array, curves: Array) -> tuple[Array, Array]:
        def log_density(at: Array) -> Array:
            return power * target.log_likelihood(at, curves) - at @ at / 2

        walker = blackjax.rmh(log_density, propose)

        def step(n: Array, state: Any) -> Any:
            return walker.step(jax.random.fold_in(key, n), state)[0]

        normal = lax.fori_loop(0, moves, step, walker.init(normal)).position
        return normal, target.log_likelihood(normal, curves)

    return _over_particles(one, *particles)
