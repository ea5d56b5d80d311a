"""A round of simulation: what the real episodes promise, and which game's strategy to use."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from playjax.learner.acting import Learner
from playjax.learner.imagination import imagine, predict_step
from playjax.learner.networks import rms_normalise
from playjax.learner.replay_buffer import ReplayBuffer
from playjax.learner.rollout import EpisodeState, Setup
from playjax.learner.stakes import Stakes, Weights
from playjax.learner.worlds.environment import Environment

_ALIKE = 0.95  # the cosine of two stakes, above which a strategy for one serves for the other


class Start(NamedTuple):
    """A waiting real episode, as the learner imagines from it."""

    latent: Float[Array, "*episodes latent"]
    stakes: Stakes


def starting_points(env: Environment, learner: Learner, episodes: EpisodeState) -> Start:
    def start_of(episode: EpisodeState) -> Start:
        latent = learner.encode(episode.memory, episode.observation)[1]
        return Start(latent, learner.real_stakes(env.drive(episode.world_state)))

    return jax.vmap(start_of)(episodes)


def imagined_return(learner: Learner, start: Start, length: int) -> Float[Array, ""]:
    """The return under real stakes of `length` steps taken through E2 alone."""
    (_, e2, e3), stakes = learner.modules, start.stakes

    def step(carry: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        latent, survival = carry
        action = jnp.argmax(e3.psi(latent, stakes.weights) @ stakes.weights)
        prediction = predict_step(e2, latent, action)[0]
        reward = survival * prediction.met @ (stakes.z_goal - stakes.z_harm)
        survival *= 1 - jnp.clip(prediction.termination, 0, 1)
        # So long a rollout would drift off the sphere on which real latent states lie.
        return (rms_normalise(prediction.latent), survival), reward

    return jax.lax.scan(step, (start.latent, jnp.float32(1)), length=length)[1].sum()


def choose_plan(
    key: PRNGKeyArray, setup: Setup, learner: Learner, starts: Start, stored: ReplayBuffer
) -> Weights:
    """The stakes of the stored game whose strategy does best, imagined under the real stakes.

    The plan is 0 if real stakes have been practised: in most of the stored bouts, or in a game
    much like them. They are no candidate, since ψ overrates a strategy that it has seldom followed.
    """
    (_, e2, e3), config = learner.modules, learner.config
    games = stored.sample(key, setup.learning.candidates)
    candidates, is_play = games.weights[:, -1], games.is_play[:, -1]

    def worth(latent: Array, real: Stakes) -> tuple[Float[Array, " candidates"], Weights]:
        def under(game: Weights) -> Float[Array, ""]:
            features = imagine(e2, e3, latent, game, config.depth, config.discount).features
            return real.norm * features[jnp.argmax(features @ game)] @ real.weights

        return jax.vmap(under)(candidates), real.weights

    worths, real = jax.vmap(worth)(*starts)
    best = jnp.argmax(jnp.where(is_play, worths.mean(0), -jnp.inf))
    is_strange = is_play.any() & ~(is_play & (candidates @ real.mean(0) > _ALIKE)).any()
    is_novice = 2 * stored.bouts.is_play[:, -1].sum() > jnp.minimum(stored.written, stored.capacity)
    return jnp.where(is_novice & is_strange, candidates[best], 0)
