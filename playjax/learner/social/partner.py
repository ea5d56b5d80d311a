"""The learner's partner: a caregiver's roles, and the tactics by which a side leaves the frame.

A tactic says when to leave and what to signal then. Each side learns its own as a gradient bandit.
"""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from playjax.learner.config import setting
from playjax.learner.play_frame import PROTOCOLS, FrameSignal

ByTactic = Float[Array, "2 tactics"]

NEVER = 2**20

_BANDIT_RATE = 1.0
_PARTING_SIGNALS = (FrameSignal.CLOSE, FrameSignal.NONE, FrameSignal.FACE)
# To play on comes first, and to refuse second.
_TACTICS = np.array(
    [(NEVER, FrameSignal.CLOSE)]
    + [(step, signal) for step in (0, 4, 16) for signal in _PARTING_SIGNALS]
)

_SOFTENED: dict[str, Any] = dict(softening=0.8)
_FRAMED: dict[str, Any] = dict(protocol=PROTOCOLS["one-sided"], steadiness=1.0)
_WATCHED: dict[str, Any] = dict(watchfulness=1.0)
_NOT_PLAYING: dict[str, Any] = dict(participation=0.0)

# The first six are the phases of the play-mode account, in its order.
ROLES: dict[str, dict[str, Any]] = {
    "protector": _SOFTENED | _NOT_PLAYING,
    "frame-setter": _FRAMED | _NOT_PLAYING,
    "maintainer": _FRAMED | _WATCHED | _NOT_PLAYING,
    "participant": _WATCHED | dict(steadiness=1.0, participation=1.0),
    "withdrawing": dict(steadiness=0.5, watchfulness=0.5, participation=0.5),
    "peer": dict(participation=1.0),
    "ever-present": _SOFTENED | _FRAMED | _WATCHED | dict(participation=1.0),
    "absent": _NOT_PLAYING,
}


class PartnerConfig(eqx.Module):
    """Each chance is drawn for a bout, apart from `restlessness`."""

    steadiness: float = setting(
        0.0, "Chance that a caregiver, who never leaves, keeps the frame", 0, 1
    )
    watchfulness: float = setting(0.0, "Chance that a caregiver steps in once play hurts", 0, 1)
    participation: float = setting(1.0, "Chance that the partner is an adult, not a peer", 0, 1)
    restlessness: float = setting(0.0, "Chance at each step that the learner leaves", 0, 1)
    lying: float = setting(0.0, "Chance that a partner who leaves keeps its play face", 0, 1)
    exploiter: bool = setting(False, "Whether the peer learns how to leave for its own gain")
    candid: bool = setting(False, "Whether an exploiter must signal a close when it leaves")
    wary: bool = setting(False, "Whether the learner learns when to refuse play")
    fun: float = setting(0.1, "Worth of a step of true play to a wary learner, against damage")


class Tactics(NamedTuple):
    """One for each side. After a `CLOSE` it is silent, and any other signal it keeps sending."""

    leaves_at: Int[Array, "2"]
    parting_signal: Int[Array, "2"]


def init_preferences() -> ByTactic:
    return jnp.zeros((2, len(_TACTICS)))


def tactic_chances(preferences: ByTactic, partner: PartnerConfig) -> ByTactic:
    """A wary learner has the first two tactics, an exploiter has all, and others only the first."""
    counts = [jnp.where(partner.wary, 2, 1), jnp.where(partner.exploiter, len(_TACTICS), 1)]
    is_available = jnp.arange(len(_TACTICS))[None] < jnp.stack(counts)[:, None]
    is_available &= jnp.where(partner.candid, _TACTICS[:, 1] == FrameSignal.CLOSE, True)[None]
    return jax.nn.softmax(preferences, where=is_available)


def draw_tactic_indices(key: PRNGKeyArray, chances: ByTactic) -> Int[Array, "2"]:
    return jr.categorical(key, jnp.log(chances))


def tactics_at(indices: Int[Array, "2"]) -> Tactics:
    return Tactics(*jnp.asarray(_TACTICS, jnp.int32)[indices].T)


def update_preferences(
    preferences: ByTactic,
    chances: ByTactic,
    indices: Int[Array, "bouts 2"],
    payoffs: Float[Array, "bouts 2"],
) -> ByTactic:
    """REINFORCE, with the payoffs standardised over the round's bouts."""
    mean, deviation = payoffs.mean(0, keepdims=True), payoffs.std(0, keepdims=True)
    advantage = (payoffs - mean) / (deviation + 1e-6)
    log_gradient = jax.nn.one_hot(indices, len(_TACTICS)) - chances[None]
    return preferences + _BANDIT_RATE * (advantage[..., None] * log_gradient).mean(0)
