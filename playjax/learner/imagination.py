"""Imagining each action's consequences through E2, and the evidence that they give the gate."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from playjax.learner.config import NetworkConfig
from playjax.learner.networks import Latent, StepPrediction, tree_mean
from playjax.learner.stakes import Stakes, Weights
from playjax.learner.worlds.environment import Action, Interface

_LEAST_RISK = 0.005


class ImaginedTrajectories(NamedTuple):
    """One trajectory through E2 for each first action. `first_met` is what its first step meets."""

    actions: Int[Array, "actions depth"]
    features: Float[Array, "actions kinds"]
    first_met: Float[Array, "actions kinds"]
    disagreement: Float[Array, " actions"]


def predict_members(e2: Any, latent: Latent, action: Action) -> list[StepPrediction]:
    return [StepPrediction(*member) for member in e2.member_predictions(latent, action)]


def predict_step(
    e2: Any, latent: Latent, action: Action
) -> tuple[StepPrediction, Float[Array, ""]]:
    """The members' mean, and their disagreement."""
    members = predict_members(e2, latent, action)
    mean = tree_mean(members)
    return mean, tree_mean([(member.latent - mean.latent) ** 2 for member in members]).mean()


def imagine(
    e2: Any, e3: Any, latent: Latent, weights: Weights, depth: int, discount: float
) -> ImaginedTrajectories:
    """Roll each first action out through E2, going on with the action that ψ favours.

    Cut at depth d, a trajectory meets  Σ_{i<d} γ^i met_i + γ^d ψ(z_d, a_d).  Its features are
    the mean of that over d = 0 … depth, since errors at different depths partly cancel.
    """

    def roll_out(action: Action, total: Float[Array, " kinds"]) -> ImaginedTrajectories:
        current, actions, first_met = latent, [action], total
        met, weight, disagreement = jnp.zeros_like(total), jnp.float32(1), jnp.float32(0)
        for step in range(depth):
            prediction, variance = predict_step(e2, current, actions[-1])
            current, met = prediction.latent, met + weight * prediction.met
            first_met = first_met if step else met
            weight *= discount * (1 - jnp.clip(prediction.termination, 0, 1))
            psi = e3.psi(current, weights)
            actions.append(jnp.argmax(psi @ weights))
            total += met + weight * psi[actions[-1]]
            disagreement += variance / depth
        return ImaginedTrajectories(
            jnp.stack(actions), total / (1 + depth), first_met, disagreement
        )

    first_psi = e3.psi(latent, weights)
    return jax.vmap(roll_out)(jnp.arange(len(first_psi)), first_psi)


def gate_evidence(
    imagined: ImaginedTrajectories, stakes: Stakes, interface: Interface, config: NetworkConfig
) -> Float[Array, "actions evidence"]:
    """A first guess at a quarter of the gate's log odds, the goal, the harm, and E2's doubt."""
    features = imagined.features
    if config.gate == "safety":
        risk = jnp.clip(
            imagined.first_met @ interface.is_irreversible, _LEAST_RISK, 1 - _LEAST_RISK
        )
        guess = -jax.scipy.special.logit(risk) / 4
    else:
        guess = (features - features[None, interface.pause_action or 0]) @ stakes.weights
    goal, harm = features @ stakes.z_goal, features @ (stakes.z_harm + stakes.residue)
    uncertainty = jnp.sqrt(imagined.disagreement)
    return jnp.stack([guess, goal / stakes.norm, harm / stakes.norm, uncertainty], axis=1)
