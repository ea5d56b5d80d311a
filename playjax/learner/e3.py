"""E3: scoring imagined trajectories for goal, harm and residue, and the commit gate."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Float, Int, PRNGKeyArray

from playjax.learner.e1 import Context, Senses
from playjax.learner.e2 import E2, Latent
from playjax.learner.layers import Dense, normalised
from playjax.learner.settings import Anatomy
from playjax.learner.stakes import Stakes, Weights
from playjax.learner.worlds.environment import Interface

EVIDENCE = 4  # the numbers about a trajectory that the gate is shown


class Trajectories(NamedTuple):
    """One imagined trajectory for each first action."""

    actions: Int[Array, "actions depth"]
    features: Float[Array, "actions kinds"]
    disagreement: Float[Array, " actions"]


class E3(eqx.Module):
    """Strategy, as successor features ψ(s, a, w): the discounted amounts that will be met.

    The value of an action is ψ · w, so what is known of routes is apart from what is at stake.
    """

    encoder: tuple[Dense, Dense]
    hidden: Dense
    successors: Dense
    gate: tuple[Dense, Dense]
    actions: int = eqx.field(static=True)
    discount: float = eqx.field(static=True)

    def __init__(self, interface: Interface, anatomy: Anatomy, key: PRNGKeyArray) -> None:
        keys = jr.split(key, 6)
        kinds, width, latent = len(interface.kinds), anatomy.width, anatomy.latent
        self.actions, self.discount = interface.actions, anatomy.discount
        inputs = interface.senses + anatomy.context
        self.encoder = Dense(inputs, width, keys[0]), Dense(width, latent, keys[1])
        self.hidden = Dense(latent + kinds, width, keys[2])
        self.successors = Dense(width, (1 + self.actions) * kinds, keys[3], gain=0.1)
        self.gate = (
            Dense(latent + self.actions + EVIDENCE, 16, keys[4]),
            Dense(16, 1, keys[5], gain=0.1),
        )

    def encode(self, senses: Senses, context: Context) -> Latent:
        first, second = self.encoder
        return normalised(second(jax.nn.relu(first(senses, 2 * context))))

    def psi(self, latent: Latent, weights: Weights) -> Float[Array, "actions kinds"]:
        hidden = jax.nn.relu(self.hidden(latent, 3 * weights))
        out = self.successors(hidden).reshape(1 + self.actions, -1)
        return out[:1] + out[1:]  # a part that all actions share learns from every step

    def imagine(self, e2: E2, latent: Latent, weights: Weights, depth: int) -> Trajectories:
        """Roll each first action out through E2, going on with the action that ψ favours.

        Cut at depth d, a trajectory meets  Σ_{i<d} γ^i met_i + γ^d ψ(z_d, a_d).  Its features are
        the mean of that over d = 0 … depth, since errors at different depths partly cancel.
        """

        def follow(action: Int[Array, ""], total: Float[Array, " kinds"]) -> Trajectories:
            here, actions = latent, [action]
            met, weight, disagreement = jnp.zeros_like(total), jnp.float32(1), jnp.float32(0)
            for _ in range(depth):
                outcome, doubt = e2(here, actions[-1])
                here, met = outcome.latent, met + weight * outcome.met
                weight *= self.discount * (1 - jnp.clip(outcome.ends, 0, 1))
                psi = self.psi(here, weights)
                actions.append(jnp.argmax(psi @ weights))
                total += met + weight * psi[actions[-1]]
                disagreement += doubt / depth
            return Trajectories(jnp.stack(actions), total / (1 + depth), disagreement)

        return jax.vmap(follow)(jnp.arange(self.actions), self.psi(latent, weights))

    def commit_logit(
        self, latent: Latent, action: Int[Array, ""], evidence: Float[Array, " evidence"]
    ) -> Float[Array, ""]:
        """The log odds that committing to an action turns out better than pausing."""
        first, second = self.gate
        chosen = jax.nn.one_hot(action, self.actions, dtype=latent.dtype)
        return second(jax.nn.relu(first(0.3 * latent, chosen, evidence)))[0] + 4 * evidence[0]


def evidence_for(
    action: Int[Array, ""], pause: int, imagined: Trajectories, stakes: Stakes
) -> Float[Array, " evidence"]:
    """An action's lead over pausing, its goal and its harm, and E2's doubt."""
    features = imagined.features[action]
    lead = (features - imagined.features[pause]) @ stakes.weights
    goal, harm = features @ stakes.z_goal, features @ (stakes.z_harm + stakes.residue)
    doubt = jnp.sqrt(imagined.disagreement[action])
    return jnp.stack([lead, goal / stakes.size, harm / stakes.size, doubt])
