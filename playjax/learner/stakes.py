"""What is wanted and what hurts: really, as calibration and residue, and in play."""

from typing import NamedTuple

import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from playjax.learner.worlds.environment import Interface, Signals

Weights = Float[Array, " kinds"]

_PRIOR_STRENGTH = 1e-2  # in steps, so that one encounter all but replaces the prior
_MEMORY = 100_000  # real steps over which calibration forgets
_HALF_MARK = 100.0  # encounters after which residue has half its full weight
_LEAST_GOAL = 0.3


class Stakes(NamedTuple):
    """How much each kind of thing is wanted, hurts, and is shunned for past harm."""

    z_goal: Weights
    z_harm: Weights
    residue: Weights

    @property
    def size(self) -> Float[Array, ""]:
        return jnp.linalg.norm(self.z_goal - self.z_harm - self.residue) + 1e-20

    @property
    def weights(self) -> Weights:
        """Of length 1. Choice depends only on the direction, so a world's units do not matter."""
        return (self.z_goal - self.z_harm - self.residue) / self.size


class Theme(NamedTuple):
    """How synthetic stakes are drawn.

    Attributes:
        scale: The greatest stake of each kind.
        variety: How much of a stake is left to chance.
        meanings: The kind for which each object stands in pretence; -1 for any.
    """

    scale: Weights
    variety: Float[Array, ""]
    meanings: Int[Array, " kinds"]


class Game(NamedTuple):
    """A bout's synthetic stakes, and the kind for which each kind stands in it."""

    stakes: Stakes
    identity: Int[Array, " kinds"]


class Calibration(NamedTuple):
    """A running least-squares regression of felt benefit and damage on what was met."""

    products: Float[Array, "kinds kinds"]
    totals: Float[Array, "kinds 2"]
    benefit: Weights
    damage: Weights


def uncalibrated(interface: Interface) -> Calibration:
    kinds = len(interface.kinds)
    return Calibration(jnp.zeros((kinds, kinds)), jnp.zeros((kinds, 2)), *_prior(interface).T)


def calibrated(
    old: Calibration, interface: Interface, felt: Signals, is_real: Bool[Array, " steps"]
) -> Calibration:
    """After the steps that the learner took for real. With none, nothing changes."""
    met = jnp.where(is_real[:, None], felt.met, 0)
    kept = jnp.exp(-is_real.sum() / _MEMORY)
    products = kept * old.products + met.T @ met
    totals = kept * old.totals + met.T @ jnp.stack([felt.benefit, felt.damage], axis=1)
    ridge = jnp.diag(_PRIOR_STRENGTH + 1e-5 * jnp.diag(products))
    benefit, damage = jnp.linalg.solve(
        products + ridge, totals + _PRIOR_STRENGTH * _prior(interface)
    ).T
    return Calibration(
        products,
        totals,
        jnp.where(is_real.any(), benefit, old.benefit),
        jnp.where(is_real.any(), damage, old.damage),
    )


def marked(
    residue: Weights, interface: Interface, felt: Signals, is_committed: Bool[Array, " steps"]
) -> Weights:
    """Residue counts the harms met in committed steps that really hurt. It never fades."""
    hurts = jnp.where((is_committed & (felt.damage > 0))[:, None], felt.met, 0).sum(0)
    return residue + jnp.where(interface.is_harm, jnp.maximum(hurts, 0), 0)


def real_stakes(
    calibration: Calibration, residue: Weights, drive: Float[Array, ""], aversion: float
) -> Stakes:
    """Residue adds up to `aversion` times a harm's own weight."""
    mark = aversion * residue / (residue + _HALF_MARK) * jnp.abs(calibration.damage)
    return Stakes(drive * calibration.benefit, calibration.damage, mark)


def draw_game(key: PRNGKeyArray, interface: Interface, pretence: float, theme: Theme) -> Game:
    """Arbitrary stakes for one bout, which owe nothing to the real ones.

    With chance `pretence`, an object stands for a goal or a harm, and takes on its stakes.
    """
    size_key, pretend_key, identity_key = jr.split(key, 3)
    kinds = len(interface.kinds)
    sizes = jr.uniform(size_key, (kinds,))
    # Harms are often slight, or a beginner would learn only to keep still.
    sizes = jnp.where(interface.is_goal, _LEAST_GOAL + (1 - _LEAST_GOAL) * sizes, sizes**2)
    sizes = theme.scale * (1 - theme.variety + theme.variety * sizes)
    pretends = (jr.uniform(pretend_key, (kinds,)) < pretence) & interface.is_object
    anything = jr.randint(identity_key, (kinds,), 0, kinds - len(interface.objects))
    stands_for = jnp.where(theme.meanings < 0, anything, theme.meanings)
    identity = jnp.where(pretends, stands_for, jnp.arange(kinds))
    z_goal, z_harm = sizes * interface.is_goal, sizes * interface.is_harm
    return Game(Stakes(z_goal[identity], z_harm[identity], jnp.zeros(kinds)), identity)


def _prior(interface: Interface) -> Float[Array, "kinds 2"]:
    return jnp.asarray(np.stack([interface.is_goal, interface.is_harm], axis=1), float)
