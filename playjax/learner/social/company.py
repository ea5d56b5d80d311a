"""Who the learner is with, and what a caregiver does in each of its roles."""

from typing import Any

import equinox as eqx

from playjax.learner.declaring import setting
from playjax.learner.play_frame import PROTOCOLS


class Company(eqx.Module):
    """Each chance is drawn for a bout, apart from `restlessness`."""

    steadiness: float = setting(
        0.0, "Chance that a caregiver, who never leaves, keeps the frame", 0, 1
    )
    watchfulness: float = setting(0.0, "Chance that a caregiver steps in once play hurts", 0, 1)
    participation: float = setting(1.0, "Chance that the partner is an adult, not a peer", 0, 1)
    restlessness: float = setting(0.0, "Chance at each step that the learner leaves", 0, 1)
    lying: float = setting(0.0, "Chance that a partner who leaves keeps its play face", 0, 1)
    exploiter: bool = setting(False, "Whether the peer learns how to leave for its own gain")
    wary: bool = setting(False, "Whether the learner learns when to refuse play")
    fun: float = setting(0.1, "Worth of a step of true play to a wary learner, against damage")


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
