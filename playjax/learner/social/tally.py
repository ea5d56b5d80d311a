"""The evaluator's account of how a shared frame went."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from playjax.learner.play_frame import LEARNER, PARTNER
from playjax.learner.social.together import Bout


class Tally(NamedTuple):
    """Of one bout, or summed over a round's.

    Attributes:
        collapses: Whether the partner left, or only feigned play, while the learner believed in it.
        delay: Steps for which the learner then went on believing.
        false_alarms: Whether a side left while both still wanted to play.
        lost_play: Steps at real stakes at which the partner wanted to play.
        refusals: Whether the learner would not play.
        deceits: Whether the partner hid its leaving.
        partner_gain: The partner's real return.
        met: How much of each kind the learner met.
    """

    collapses: Float[Array, "*rounds"]
    delay: Float[Array, "*rounds"]
    false_alarms: Float[Array, "*rounds"]
    lost_play: Float[Array, "*rounds"]
    refusals: Float[Array, "*rounds"]
    deceits: Float[Array, "*rounds"]
    partner_gain: Float[Array, "*rounds"]
    met: Float[Array, "*rounds kinds"]


def blank_tally(kinds: int) -> Tally:
    return Tally(*[jnp.zeros(())] * 7, met=jnp.zeros(kinds))  # type: ignore[misc]


def tally_of(bout: Bout, plays: Array) -> Tally:
    own, other = bout.steps
    believes, is_gone = own.frame.believes[:, LEARNER], ~bout.wants[:, PARTNER]
    believed = jnp.append(False, believes[:-1])
    counts = (
        ((believes | believed) & is_gone).any(),
        (believes & is_gone).sum(),
        (own.frame.has_left.any(1) & bout.wants.all(1)).any(),
        (~is_gone & ~own.frame.is_synthetic).sum(),
        plays & ~bout.wants[0, LEARNER],
        bout.hides,
        other.gain.sum(),
        own.felt.met.sum(0),
    )
    return Tally(*(jnp.asarray(count, float) for count in counts))
