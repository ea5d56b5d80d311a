"""E2, the fast forward model: what an action does next, in E3's latent space."""

from typing import NamedTuple, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Float, Int, PRNGKeyArray

from playjax.learner.layers import Dense
from playjax.learner.settings import Anatomy
from playjax.learner.worlds.environment import Interface

Latent = Float[Array, " latent"]
Tree = TypeVar("Tree")


class Outcome(NamedTuple):
    latent: Latent
    met: Float[Array, " kinds"]
    ends: Float[Array, ""]


class E2(eqx.Module):
    """An ensemble of small networks. An action scales and shifts each one's hidden units."""

    hidden: Dense
    by_action: Float[Array, "actions units"]
    outputs: tuple[Dense, ...]

    def __init__(self, interface: Interface, anatomy: Anatomy, key: PRNGKeyArray) -> None:
        hidden_key, action_key, *keys = jr.split(key, 2 + anatomy.members)
        width, outputs = anatomy.width // 2, anatomy.latent + len(interface.kinds) + 1
        units = anatomy.members * width
        self.hidden = Dense(anatomy.latent, units, hidden_key)
        self.by_action = 0.5 * jr.normal(action_key, (interface.actions, 2 * units))
        self.outputs = tuple(Dense(width, outputs, key, gain=0.1) for key in keys)

    def members(self, latent: Latent, action: Int[Array, ""]) -> list[Outcome]:
        """Each member's expectation of the step."""
        chosen = jax.nn.one_hot(action, len(self.by_action), dtype=latent.dtype)
        scale, shift = jnp.split(chosen @ self.by_action, 2)
        hidden = jax.nn.relu(self.hidden(latent) * (1 + scale) + shift)
        parts, size = jnp.split(hidden, len(self.outputs)), len(latent)
        outs = [output(part) for output, part in zip(self.outputs, parts, strict=True)]
        return [Outcome(latent + out[:size], out[size:-1], out[-1]) for out in outs]

    def __call__(self, latent: Latent, action: Int[Array, ""]) -> tuple[Outcome, Float[Array, ""]]:
        """The members' mean, and their disagreement."""
        each = self.members(latent, action)
        mean = averaged(each)
        return mean, averaged([(member.latent - mean.latent) ** 2 for member in each]).mean()


def averaged(trees: list[Tree]) -> Tree:
    """Added one by one, since XLA's CPU back end is slow to reduce over a short middle axis."""
    return jax.tree.map(lambda *leaves: sum(leaves) / len(leaves), *trees)
