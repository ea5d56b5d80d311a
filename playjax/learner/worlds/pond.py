"""The pond: continuous swimming after plankton, among drifting jellyfish."""

import dataclasses
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from playjax.learner.declaring import setting
from playjax.learner.worlds.environment import Signals
from playjax.learner.worlds.layout import MOVES

REACH = 0.2  # of a bite or a sting, in a pond that runs from -1 to 1 each way
_JELLYFISH = 2


class PondParams(eqx.Module):
    thrust: float = setting(0.07, "Speed gained from one stroke", high=1)
    drag: float = setting(0.3, "Share of its speed that the swimmer loses at each step", high=1)
    current: float = setting(0.01, "Standard deviation of the water's push", high=1)
    drift: float = setting(0.04, "Speed of a jellyfish", high=1)
    plankton: float = setting(1.0, "Benefit of a mouthful")
    sting: float = setting(1.0, "Damage of a step beside a jellyfish")
    stranding: float = setting(2.0, "Damage of reaching the bank, which ends the episode")


class PondState(NamedTuple):
    place: Float[Array, "2"]
    speed: Float[Array, "2"]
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
        place_key, angle_key = jr.split(key)
        places = jr.uniform(place_key, (2 + _JELLYFISH, 2), minval=-0.7, maxval=0.7)
        angles = jr.uniform(angle_key, (_JELLYFISH,), maxval=2 * jnp.pi)
        headings = jnp.stack([jnp.cos(angles), jnp.sin(angles)], axis=1)
        state = PondState(places[0], jnp.zeros(2), places[1], places[2:], headings)
        return _observe(state), state

    def step(
        self, key: PRNGKeyArray, state: PondState, action: Int[Array, ""], params: PondParams
    ) -> tuple[Array, PondState, Signals, Bool[Array, ""], dict[str, Any]]:
        water_key, plankton_key = jr.split(key)
        push = params.thrust * jnp.asarray(MOVES)[action]
        speed = (1 - params.drag) * state.speed + push + params.current * jr.normal(water_key, (2,))
        place = state.place + speed
        headings = jnp.where(jnp.abs(state.jellyfish) > 1, -1, 1) * state.headings
        jellyfish = state.jellyfish + params.drift * headings

        eats = jnp.linalg.norm(place - state.plankton) < REACH
        is_stung = (jnp.linalg.norm(jellyfish - place[None], axis=1) < REACH).any()
        is_stranded = (jnp.abs(place) > 1).any()
        fresh = jr.uniform(plankton_key, (2,), minval=-0.7, maxval=0.7)
        after = PondState(place, speed, jnp.where(eats, fresh, state.plankton), jellyfish, headings)
        signals = Signals(
            met=jnp.array([eats, is_stung, is_stranded], float),
            benefit=params.plankton * eats,
            damage=params.sting * is_stung + params.stranding * is_stranded,
        )
        return _observe(after), after, signals, is_stranded, {}


def _observe(state: PondState) -> Float[Array, " senses"]:
    """The swimmer feels its speed, and must infer the jellyfishes' from their places."""
    offsets = jnp.concatenate([state.plankton[None], state.jellyfish]) - state.place[None]
    return jnp.concatenate([state.place, 5 * state.speed, offsets.ravel()])
