"""Other-cost as E3's estimate of harm, run from the partner's place."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from playjax.learner.acting import Learner
from playjax.learner.imagination import predict_step
from playjax.learner.networks import Latent
from playjax.learner.stakes import Stakes, Weights
from playjax.learner.worlds.environment import Action


def harm_to_partner(
    learner: Learner, latent: Latent, stakes: Stakes, shoves: Weights
) -> Float[Array, " actions"]:
    """The harm that each action is expected to do, by throwing the partner onward.

    A shove ends in the partner's cell, so E2 puts the learner there. E3 then says how much worse
    the same move is from that place than the safest one.

    Args:
        shoves: The weight of each kind that is a shove, and 0 for the others.
    """
    _, e2, e3 = learner.modules
    own_harms = jnp.where(learner.interface.is_harm, stakes.z_harm, 0)

    def harm_of(action: Action) -> Float[Array, ""]:
        step = predict_step(e2, latent, action)[0]
        harms = e3.psi(step.latent, stakes.weights) @ own_harms
        return jnp.clip(step.met, 0, 1) @ shoves * (harms[action] - harms.min())

    return jax.vmap(harm_of)(jnp.arange(learner.interface.num_actions))
