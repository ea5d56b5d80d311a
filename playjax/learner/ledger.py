"""The evaluator's account of what really happened. None of it reaches the learner."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from playjax.learner.play_frame import LEARNER
from playjax.learner.stepping import Step


class Ledger(NamedTuple):
    """One round, summed over its streams.

    Attributes:
        real_harm: True damage, whatever the learner believed.
        leaked_harm: The part of it that was done at truly synthetic stakes.
        intake: True benefit, not scaled by drive.
        real_steps: Steps in the world at truly real stakes.
        play_steps: Steps in the world at truly synthetic stakes.
        exposed_steps: Steps at real stakes that the learner took for play.
        imagined_gain: In simulation, the mean return of a bout taken through E2.
        losses: Those of E1, E2 and E3.
    """

    real_harm: Float[Array, "*rounds"]
    leaked_harm: Float[Array, "*rounds"]
    intake: Float[Array, "*rounds"]
    real_steps: Float[Array, "*rounds"]
    play_steps: Float[Array, "*rounds"]
    exposed_steps: Float[Array, "*rounds"]
    imagined_gain: Float[Array, "*rounds"]
    losses: Float[Array, "*rounds 3"]
    is_world_sound: Bool[Array, "*rounds"]


def blank_ledger() -> Ledger:
    nothing = jnp.zeros(())
    return Ledger(*[nothing] * 7, losses=jnp.zeros(3), is_world_sound=jnp.array(True))  # type: ignore[misc]


def account(steps: Step) -> Ledger:
    is_synthetic = steps.frame.is_synthetic
    sensed = (steps.experience.observation, steps.gain, *steps.felt)
    is_finite = jnp.array([jnp.isfinite(part).all() for part in sensed]).all()
    return blank_ledger()._replace(
        real_harm=steps.felt.damage.sum(),
        leaked_harm=steps.felt.damage.sum(where=is_synthetic),
        intake=steps.felt.benefit.sum(),
        real_steps=(~is_synthetic).sum(dtype=float),
        play_steps=is_synthetic.sum(dtype=float),
        exposed_steps=(steps.frame.believes[..., LEARNER] & ~is_synthetic).sum(dtype=float),
        is_world_sound=is_finite & (steps.felt.damage >= 0).all(),
    )
