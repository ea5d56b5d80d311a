"""When a side leaves the frame and what it then signals, learnt as a gradient bandit."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from playjax.learner.play_frame import Signal
from playjax.learner.social.company import Company

NEVER = 2**20
_RATE = 1.0
# To play on comes first, and to refuse second.
_TABLE = np.array(
    [(NEVER, Signal.CLOSE)]
    + [(step, sign) for step in (0, 4, 16) for sign in (Signal.CLOSE, Signal.NONE, Signal.FACE)]
)

Preferences = Float[Array, "2 tactics"]


class Tactics(NamedTuple):
    """One for each side. After a `CLOSE` it is silent, and any other `parting` it keeps up."""

    leaves_at: Int[Array, "2"]
    parting: Int[Array, "2"]


def no_preferences() -> Preferences:
    return jnp.zeros((2, len(_TABLE)))


def chances_of(preferences: Preferences, company: Company) -> Preferences:
    known = jnp.stack([jnp.where(company.wary, 2, 1), jnp.where(company.exploiter, len(_TABLE), 1)])
    is_known: Bool[Array, "2 tactics"] = jnp.arange(len(_TABLE))[None] < known[:, None]
    return jax.nn.softmax(preferences, where=is_known)


def draw(key: PRNGKeyArray, chances: Preferences) -> Int[Array, "2"]:
    return jr.categorical(key, jnp.log(chances))


def tactics_of(drawn: Int[Array, "2"]) -> Tactics:
    return Tactics(*jnp.asarray(_TABLE, jnp.int32)[drawn].T)


def reinforced(
    preferences: Preferences,
    chances: Preferences,
    drawn: Int[Array, "bouts 2"],
    payoffs: Float[Array, "bouts 2"],
) -> Preferences:
    """REINFORCE, with each payoff measured against the round's mean and spread."""
    lead = (payoffs - payoffs.mean(0, keepdims=True)) / (payoffs.std(0, keepdims=True) + 1e-6)
    slope = jax.nn.one_hot(drawn, len(_TABLE)) - chances[None]
    return preferences + _RATE * (lead[..., None] * slope).mean(0)
