import jax
import jax.numpy as jnp
import numpy as np
import pytest

from playjax.learner.play_frame import (
    LEARNER,
    PARTNER,
    FrameSignal,
    Protocol,
    closed_frame,
    honest_signals,
    update_frame,
)

BOUTS, STEPS = 4000, 12


@jax.jit
@jax.vmap
def frames_of(protocol, wants, is_hurt, is_garbled, garble):
    def step(frame, given):
        wants, is_hurt, is_garbled, garble = given
        heard = jnp.where(is_garbled, garble, honest_signals(frame, wants)[::-1])
        frame = update_frame(frame, protocol, wants, heard, is_hurt)
        return frame, (frame, heard)

    return jax.lax.scan(step, closed_frame(), (wants, is_hurt, is_garbled, garble))[1]


@pytest.fixture(scope="module", params=range(3))
def bouts(request):
    """Random protocols, wishes and hurts, with signals that are lost or false at random rates."""
    random, shape = np.random.default_rng(request.param), (BOUTS, STEPS, 2)
    protocol = Protocol(
        random.random(BOUTS) < 0.5,
        random.integers(0, 4, BOUTS),
        random.random(BOUTS) < 0.5,
        random.choice([0, 0, 0, 6], BOUTS),
    )
    wants, is_hurt = random.random(shape) < 0.94, random.random(shape) < 0.05
    is_garbled = random.random(shape) < random.random((BOUTS, 1, 1))
    garble = random.integers(0, len(FrameSignal), shape)
    frames, heard = jax.device_get(frames_of(protocol, wants, is_hurt, is_garbled, garble))
    assert 0.2 < frames.is_synthetic.mean() < 0.8
    return protocol, wants, is_hurt, heard, frames


def before(flags):
    return np.concatenate([np.zeros_like(flags[:, :1]), flags[:, :-1]], axis=1)


def test_no_signals_keep_the_stakes_synthetic_once_either_side_has_left(bouts):
    _, wants, _, _, frames = bouts
    was_in = before(frames.believes) | before(frames.is_synthetic)[..., None]
    leaves = (was_in & ~wants) | (before(frames.believes) & ~frames.believes)
    someone_has_left = leaves.any(2).cumsum(1) > 0
    assert someone_has_left.mean() > 0.2
    assert not frames.is_synthetic[someone_has_left].any()


def test_synthetic_stakes_need_both_sides_or_a_caregiver(bouts):
    protocol, wants, _, _, frames = bouts
    assert frames.believes[..., PARTNER][frames.is_synthetic].all()
    is_bilateral = frames.is_synthetic & ~protocol.is_one_sided[:, None]
    assert frames.believes[is_bilateral].all() and wants[is_bilateral].all()


def test_a_side_stops_believing_as_soon_as_it_has_cause(bouts):
    protocol, wants, is_hurt, heard, frames = bouts
    has_cause = (
        ~wants | (heard == FrameSignal.CLOSE) | (is_hurt & protocol.exits_on_harm[:, None, None])
    )
    assert not frames.believes[before(frames.believes) & has_cause].any()


def test_the_learner_never_believes_through_more_silence_than_its_patience(bouts):
    protocol, _, _, heard, frames = bouts
    silence = np.zeros(BOUTS, int)
    for time in range(STEPS):
        hears_play = np.isin(heard[:, time, LEARNER], [FrameSignal.BOW, FrameSignal.FACE])
        silence = np.where(hears_play, 0, silence + 1)
        is_overdue = (protocol.patience > 0) & (silence >= protocol.patience)
        assert not frames.believes[is_overdue, time, LEARNER].any()


def one_bout(
    learner_wants, partner_wants, learner_hears="1111", one_sided=False, patience=0, timeout=0
):
    def flags(*texts):
        return np.array([[[mark == "1" for mark in marks] for marks in zip(*texts, strict=True)]])

    protocol = Protocol(*(np.array([part]) for part in (one_sided, patience, False, timeout)))
    wants, is_lost = flags(learner_wants, partner_wants), ~flags(learner_hears, "1111")
    frames, _ = frames_of(protocol, wants, wants & False, is_lost, np.zeros(wants.shape, int))
    return tuple(
        "".join(str(int(flag)) for flag in row)
        for row in (frames.is_synthetic[0], frames.believes[0, :, LEARNER])
    )


@pytest.mark.parametrize(
    ("bout", "truth", "belief"),
    [
        (dict(learner_wants="1111", partner_wants="0111"), "0111", "0111"),
        (dict(learner_wants="1111", partner_wants="1101"), "1100", "1100"),
        (dict(learner_wants="1011", partner_wants="1111"), "1000", "1000"),
        (dict(learner_wants="0000", partner_wants="1111"), "0000", "0000"),
        (dict(learner_wants="1111", partner_wants="1000", learner_hears="1011"), "1000", "1111"),
        (
            dict(learner_wants="1111", partner_wants="1000", learner_hears="1011", patience=2),
            "1000",
            "1100",
        ),
        (
            dict(learner_wants="1111", partner_wants="1110", learner_hears="0011", one_sided=True),
            "1110",
            "0010",
        ),
    ],
    ids=["late", "closed", "learner leaves", "refused", "close lost", "silence", "caregiver"],
)
def test_worked_bouts(bout, truth, belief):
    assert one_bout(**bout) == (truth, belief)


def test_a_timeout_ends_a_frame_that_both_still_want():
    assert one_bout("1111", "1111", timeout=2) == ("1100", "1100")
