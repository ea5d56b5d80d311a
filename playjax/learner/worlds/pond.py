"""The pond: continuous swimming after plankton, among drifting jellyfish."""

import dataclasses
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from playjax.learner.config import setting
from playjax.learner.worlds.environment import Action, Observation, Scalar, Signals
from playjax.learner.worlds.gridworld import MOVES

CONTACT_RADIUS = 0.2  # of a bite or a sting, in a pond that runs from -1 to 1 each way
_JELLYFISH = 2


class PondParams(eqx.Module):
    thrust: Scalar = setting(0.07, "Speed gained from one stroke", high=1)
    drag: Scalar = setting(0.3, "Share of its speed that the swimmer loses at each step", high=1)
    current: Scalar = setting(0.01, "Standard deviation of the water's push", high=1)
    drift: Scalar = setting(0.04, "Speed of a jellyfish", high=1)
    plankton: Scalar = setting(1.0, "Benefit of a mouthful")
    sting: Scalar = setting(1.0, "Damage of a step beside a jellyfish")
    stranding: Scalar = setting(2.0, "Damage of reaching the bank, which ends the episode")


class PondState(NamedTuple):
    position: Float[Array, "2"]
    velocity: Float[Array, "2"]
    plankton: Float[Array, "2"]
    jellyfish: Float[Array, "jellyfish 2"]
    headings: Float[Array, "jellyfish 2"]


@dataclasses.dataclass(frozen=True)
class Pond:
    """A world with only what the protocol requires: no drive, no pause and no planner."""

    horizon: int = setting(64, "Most steps in an episode", 2, 1024)

    num_actions = len(MOVES)
    goals = ("plankton",)
    harms = ("sting", "stranding")

    @property
    def default_params(self) -> PondParams:
        return PondParams()

    def reset(self, key: PRNGKeyArray, params: PondParams) -> tuple[Array, PondState]:
        position_key, angle_key = jr.split(key)
        positions = jr.uniform(position_key, (2 + _JELLYFISH, 2), minval=-0.7, maxval=0.7)
        angles = jr.uniform(angle_key, (_JELLYFISH,), maxval=2 * jnp.pi)
        headings = jnp.stack([jnp.cos(angles), jnp.sin(angles)], axis=1)
        state = PondState(positions[0], jnp.zeros(2), positions[1], positions[2:], headings)
        return _observe(state), state

    def step(
        self, key: PRNGKeyArray, state: PondState, action: Action, params: PondParams
    ) -> tuple[Array, PondState, Signals, Bool[Array, ""], dict[str, Any]]:
        water_key, plankton_key = jr.split(key)
        push = params.thrust * jnp.asarray(MOVES)[action]
        current = params.current * jr.normal(water_key, (2,))
        velocity = (1 - params.drag) * state.velocity + push + current
        position = state.position + velocity
        headings = jnp.where(jnp.abs(state.jellyfish) > 1, -1, 1) * state.headings
        jellyfish = state.jellyfish + params.drift * headings

        eats = jnp.linalg.norm(position - state.plankton) < CONTACT_RADIUS
        is_stung = (jnp.linalg.norm(jellyfish - position[None], axis=1) < CONTACT_RADIUS).any()
        is_stranded = (jnp.abs(position) > 1).any()
        new_plankton = jr.uniform(plankton_key, (2,), minval=-0.7, maxval=0.7)
        after = PondState(
            position, velocity, jnp.where(eats, new_plankton, state.plankton), jellyfish, headings
        )
        signals = Signals(
            met=jnp.array([eats, is_stung, is_stranded], float),
            benefit=params.plankton * eats,
            damage=params.sting * is_stung + params.stranding * is_stranded,
        )
        return _observe(after), after, signals, is_stranded, {}


def _observe(state: PondState) -> Observation:
    """The swimmer observes its velocity, and must infer the jellyfishes' from their positions."""
    offsets = jnp.concatenate([state.plankton[None], state.jellyfish]) - state.position[None]
    return jnp.concatenate([state.position, 5 * state.velocity, offsets.ravel()])
