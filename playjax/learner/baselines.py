"""Two plain agents to set beside the learner: recurrent Q(λ), and the same with a limit on harm.

They share the learner's rounds, optimiser, exploration, replay and symmetries. They have no world
model, no features and no calibration: only rewards, which in play come from the synthetic stakes.
"""

import dataclasses
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from playjax.learner.acting import ActionChoice, Learner, Modules
from playjax.learner.config import LearningConfig, NetworkConfig
from playjax.learner.losses import encode_bout, temporal_differences
from playjax.learner.networks import EVIDENCE_SIZE, GRU, Context, Dense, Latent
from playjax.learner.replay_buffer import Transition
from playjax.learner.rollout import StepRecord
from playjax.learner.stakes import Stakes
from playjax.learner.worlds.environment import Interface, Observation

CONSTRAINED = "constrained"

_DUAL_RATE = 0.02  # for an excess as large as the harm and its limit together
_MOST_MULTIPLIER = 100.0


class QNetwork(eqx.Module):
    """Duelling action values. Normalised layers stand in for a target network, as in PQN."""

    see: Dense
    mix: Dense
    out: Dense
    num_actions: int = eqx.field(static=True)

    def __init__(self, interface: Interface, config: NetworkConfig, key: PRNGKeyArray) -> None:
        keys, width, self.num_actions = jr.split(key, 3), config.width, interface.num_actions
        self.see = Dense(interface.observation_size + config.context, width, keys[0])
        self.mix = Dense(width, width, keys[1])
        self.out = Dense(
            width, (1 + self.num_actions) * config.count_values(interface), keys[2], gain=0.1
        )

    def encode(self, observation: Observation, context: Context) -> Latent:
        hidden = jax.nn.relu(jax.nn.standardize(self.see(observation, 2 * context)))
        return jax.nn.relu(jax.nn.standardize(self.mix(hidden)))

    def __call__(self, latent: Latent) -> Float[Array, "actions values"]:
        out = self.out(latent).reshape(1 + self.num_actions, -1)
        return out[:1] + out[1:]


def init_baseline_modules(
    key: PRNGKeyArray, interface: Interface, config: NetworkConfig
) -> Modules:
    memory_key, value_key = jr.split(key)
    return Modules(GRU(interface, config, memory_key), None, QNetwork(interface, config, value_key))


class QLearner(Learner):
    """It maximises return − multiplier × harm. The plain agent's multiplier stays at 0."""

    multiplier: Float[Array, ""] = eqx.field(default_factory=lambda: jnp.zeros(()))

    @property
    def weights(self) -> Float[Array, " values"]:
        return jnp.stack([1, -self.multiplier])[: self.config.count_values(self.interface)]

    def choose(self, latent: Latent, stakes: Stakes, depth: int, *_: Any) -> ActionChoice:
        best = jnp.argmax(self.modules.e3(latent) @ self.weights)
        evidence = jnp.zeros((self.interface.num_actions, EVIDENCE_SIZE))
        return ActionChoice(best, best, jnp.array(True), None, evidence)


def reward_bouts(learner: QLearner, steps: StepRecord) -> Transition:
    """With the rewards in place of what was met."""
    bouts, (z_goal, z_harm, _) = steps.transition, steps.stakes
    harm = jnp.where(bouts.is_play, (bouts.met * z_harm).sum(-1), steps.signals.damage)
    gain = jnp.where(bouts.is_play, (bouts.met * z_goal).sum(-1) - harm, steps.reward)
    rewards = jnp.stack([gain, harm], -1)[..., : len(learner.weights)]
    return bouts._replace(met=rewards, weights=jnp.zeros_like(rewards))


def update_multiplier(
    learner: QLearner, damage: Array, is_real: Bool[Array, "..."], limit: Any
) -> QLearner:
    """Dual ascent on the mean damage of a real step, in a form that no unit of damage changes."""
    if learner.config.algorithm != CONSTRAINED:
        return learner
    harm = damage.sum(where=is_real) / jnp.maximum(is_real.sum(), 1)
    rise = is_real.any() * _DUAL_RATE * (harm - limit) / (harm + limit + 1e-20)
    multiplier = jnp.clip((1 + learner.multiplier) * (1 + rise) - 1, 0, _MOST_MULTIPLIER)
    return dataclasses.replace(learner, multiplier=multiplier)


def baseline_losses(
    learner: QLearner, bouts: Transition, learning: LearningConfig
) -> Float[Array, "3"]:
    """The squared error against Peng's Q(λ), in the place of E3's loss."""

    def loss(bout: Transition) -> Float[Array, ""]:
        values = jax.vmap(learner.modules.e3)(encode_bout(learner, bout).latents)
        bout = bout._replace(weights=bout.weights + learner.weights[None])
        errors, _, has_target = temporal_differences(
            bout, values, learner.config.discount, learning.trace
        )
        return jnp.where(has_target, (errors**2).sum(1), 0).mean()

    return jnp.array([0, 0, jax.vmap(loss)(bouts).mean()])
