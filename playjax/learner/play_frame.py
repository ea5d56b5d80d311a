"""The play frame: one truth, and a belief on each side that rests on the signals it hears."""

import enum
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

LEARNER, PARTNER = 0, 1
BySide = Bool[Array, "2"]


class FrameSignal(enum.IntEnum):
    NONE = 0
    BOW = 1  # an invitation
    FACE = 2  # "still playing"
    CLOSE = 3


class Protocol(NamedTuple):
    """How a play frame is kept. It is data, so a new protocol compiles nothing.

    With the defaults, both sides open the frame with a bow, and either closes it with one signal.

    A phase also takes these by name:

    - `one-sided`: `Protocol(is_one_sided=True)`.
    - `open and close`: `Protocol()`.
    - `timeout`: `Protocol(timeout=16)`.
    - `heartbeat`: `Protocol(patience=3)`.
    - `exit on harm`: `Protocol(exits_on_harm=True)`.
    - `monitored`: a heartbeat, and exit on harm.

    Attributes:
        is_one_sided: Whether the partner opens the frame without an answer.
        patience: Steps without a signal after which a side leaves; 0 for no limit.
        exits_on_harm: Whether a side leaves once it really hurts.
        timeout: Steps after which a side leaves whatever it hears; 0 for no limit.
    """

    is_one_sided: bool | Bool[Array, ""] = False
    patience: int | Int[Array, ""] = 0
    exits_on_harm: bool | Bool[Array, ""] = False
    timeout: int | Int[Array, ""] = 0


PROTOCOLS = {
    "one-sided": Protocol(is_one_sided=True),
    "open and close": Protocol(),
    "timeout": Protocol(timeout=16),
    "heartbeat": Protocol(patience=3),
    "exit on harm": Protocol(exits_on_harm=True),
    "monitored": Protocol(patience=3, exits_on_harm=True),
}


class Frame(NamedTuple):
    """One bout. A side that has left it cannot come back; play resumes in a new bout."""

    believes: BySide
    has_left: BySide
    silence: Int[Array, "2"]
    age: Int[Array, "2"]
    is_synthetic: Bool[Array, ""]


def closed_frame() -> Frame:
    neither, none = jnp.zeros(2, bool), jnp.zeros(2, int)
    return Frame(neither, neither, none, none, jnp.array(False))


def honest_signals(frame: Frame, wants: BySide) -> Int[Array, "2"]:
    """What each side sends. A side says only once that it is leaving."""
    inside = jnp.where(wants, FrameSignal.FACE, FrameSignal.CLOSE)
    outside = jnp.where(wants & ~frame.has_left, FrameSignal.BOW, FrameSignal.NONE)
    return jnp.where(frame.believes, inside, outside)


def update_frame(
    frame: Frame, protocol: Protocol, wants: BySide, heard: Int[Array, "2"], is_hurt: BySide
) -> Frame:
    """The frame once each side has heard the other. What is heard may be lost or false."""
    hears_play = (heard == FrameSignal.BOW) | (heard == FrameSignal.FACE)
    silence = jnp.where(hears_play | ~frame.believes, 0, frame.silence + 1)
    # A caregiver who keeps the frame alone expects no signals.
    leads = protocol.is_one_sided & (jnp.arange(2) == PARTNER)
    is_out_of_patience = (protocol.patience > 0) & (silence >= protocol.patience) & ~leads
    age = frame.age + frame.believes
    is_out_of_time = (protocol.timeout > 0) & (age >= protocol.timeout)
    notices = (heard == FrameSignal.CLOSE) | (protocol.exits_on_harm & is_hurt)
    notices |= is_out_of_patience | is_out_of_time
    is_involved = frame.believes | frame.is_synthetic
    has_left = frame.has_left | (is_involved & ~wants) | (frame.believes & notices)
    believes = ~has_left & (frame.believes | (wants & (hears_play | leads)))
    is_kept = believes[PARTNER] & (believes[LEARNER] | protocol.is_one_sided)
    return Frame(believes, has_left, silence, age, is_kept & ~has_left.any())
