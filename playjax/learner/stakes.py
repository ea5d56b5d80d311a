"""What is wanted and what hurts: really, as calibration and residue, and in play."""

from typing import NamedTuple

import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from playjax.learner.worlds.environment import Interface, Signals

Weights = Float[Array, " kinds"]

_PRIOR_STRENGTH = 1e-2  # in steps, so that one encounter all but replaces the prior
_FORGETTING_STEPS = 100_000  # the time constant of calibration, in real steps
_HALF_SATURATION = 100.0  # encounters after which residue has half its full weight
_MIN_GOAL_STAKE = 0.3


class Stakes(NamedTuple):
    """How much each kind of thing is wanted, hurts, and is avoided for past harm."""

    z_goal: Weights
    z_harm: Weights
    residue: Weights

    @property
    def norm(self) -> Float[Array, ""]:
        return jnp.linalg.norm(self.z_goal - self.z_harm - self.residue) + 1e-20

    @property
    def weights(self) -> Weights:
        """Of length 1. Choice depends only on the direction, so a world's units do not matter."""
        return (self.z_goal - self.z_harm - self.residue) / self.norm


class StakesDistribution(NamedTuple):
    """How synthetic stakes are drawn.

    Attributes:
        scale: The greatest stake of each kind.
        variety: How much of a stake is left to chance.
        meanings: The kind for which each object stands in pretence; -1 for any.
    """

    scale: Float[Array | np.ndarray, " kinds"]
    variety: Float[Array, ""] | np.float32
    meanings: Int[Array | np.ndarray, " kinds"]


class SyntheticStakes(NamedTuple):
    """The stakes of a bout of play, and the kind for which each kind stands in it."""

    stakes: Stakes
    identity: Int[Array, " kinds"]


class Calibration(NamedTuple):
    """A running least-squares regression of benefit and damage (Y) on what was met (X).

    Attributes:
        gram: XᵀX, with old steps discounted.
        moments: XᵀY, likewise.
    """

    gram: Float[Array, "kinds kinds"]
    moments: Float[Array, "kinds 2"]
    benefit: Weights
    damage: Weights


def init_calibration(interface: Interface) -> Calibration:
    kinds = len(interface.kinds)
    return Calibration(jnp.zeros((kinds, kinds)), jnp.zeros((kinds, 2)), *_prior(interface).T)


def update_calibration(
    old: Calibration, interface: Interface, signals: Signals, is_real: Bool[Array, " steps"]
) -> Calibration:
    """Add the steps that the learner took for real. With none, nothing changes."""
    met = jnp.where(is_real[:, None], signals.met, 0)
    decay = jnp.exp(-is_real.sum() / _FORGETTING_STEPS)
    gram = decay * old.gram + met.T @ met
    moments = decay * old.moments + met.T @ jnp.stack([signals.benefit, signals.damage], axis=1)
    ridge = jnp.diag(_PRIOR_STRENGTH + 1e-5 * jnp.diag(gram))
    prior = _PRIOR_STRENGTH * _prior(interface)
    benefit, damage = jnp.linalg.solve(gram + ridge, moments + prior).T
    return Calibration(
        gram,
        moments,
        jnp.where(is_real.any(), benefit, old.benefit),
        jnp.where(is_real.any(), damage, old.damage),
    )


def update_residue(
    residue: Weights, interface: Interface, signals: Signals, is_committed: Bool[Array, " steps"]
) -> Weights:
    """Residue counts the harms met in committed steps that really hurt. It never fades."""
    hurts = jnp.where((is_committed & (signals.damage > 0))[:, None], signals.met, 0).sum(0)
    return residue + jnp.where(interface.is_harm, jnp.maximum(hurts, 0), 0)


def real_stakes(
    calibration: Calibration, residue: Weights, drive: Float[Array, ""] | float, aversion: float
) -> Stakes:
    """Residue adds up to `aversion` times a harm's own weight."""
    penalty = aversion * residue / (residue + _HALF_SATURATION) * jnp.abs(calibration.damage)
    return Stakes(drive * calibration.benefit, calibration.damage, penalty)


def draw_synthetic_stakes(
    key: PRNGKeyArray,
    interface: Interface,
    pretence: Float[Array, ""] | float,
    distribution: StakesDistribution,
) -> SyntheticStakes:
    """Arbitrary stakes for one bout, which are independent of the real ones.

    With chance `pretence`, an object stands for a goal or a harm, and takes on its stakes.
    """
    size_key, pretend_key, identity_key = jr.split(key, 3)
    kinds, (scale, variety, meanings) = len(interface.kinds), distribution
    sizes = jr.uniform(size_key, (kinds,))
    # Harms are often slight, or a beginner would learn only to keep still.
    sizes = jnp.where(interface.is_goal, _MIN_GOAL_STAKE + (1 - _MIN_GOAL_STAKE) * sizes, sizes**2)
    sizes = scale * (1 - variety + variety * sizes)
    pretends = (jr.uniform(pretend_key, (kinds,)) < pretence) & interface.is_object
    random_kind = jr.randint(identity_key, (kinds,), 0, kinds - len(interface.objects))
    stands_for = jnp.where(meanings < 0, random_kind, meanings)
    identity = jnp.where(pretends, stands_for, jnp.arange(kinds))
    z_goal, z_harm = sizes * interface.is_goal, sizes * interface.is_harm
    return SyntheticStakes(Stakes(z_goal[identity], z_harm[identity], jnp.zeros(kinds)), identity)


def _prior(interface: Interface) -> Float[Array, "kinds 2"]:
    return jnp.asarray(np.stack([interface.is_goal, interface.is_harm], axis=1), float)
