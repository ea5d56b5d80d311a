"""Play as a game: it teaches only if a partner of about the same age is playing too."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Int

from playjax.dp import Action, State, parameter
from playjax.dp.model import with_fields
from playjax.dp.settings import describe_changes
from playjax.models.play import PlayModel, Scalar


class SocialGame(PlayModel):
    """Model 1 of Mallpress & Špinka (2023), in which play raises ability only with a partner.

    Each period an animal meets `peers` others. They are drawn from the living, weighted by a normal
    curve in the gap between their ages. It has a partner if any of them is playing. It commits to
    play before it knows, and pays the energy and the risk either way. The extension and its values
    are playjax's own.
    """

    m_f: Scalar = parameter(0.005, "predation risk of foraging at ability 0", low=0, high=1)
    m_f_A: Scalar = parameter("m_p", "predation risk of foraging at ability A", low=0, high=1)
    peers: Scalar = parameter(3, "others met in a period", low=1)
    age_gap: Scalar = parameter(5, "standard deviation of the gap in age to a peer", low=0.01)
    partner: Scalar = parameter(1, "chance of a partner, which the population sets", low=0, high=1)

    def actions(self, state: State, t: Int[Array, ""]) -> dict[str, Action]:
        return PlayModel.actions(with_fields(self, {"s_p": self.s_p * self.partner}), state, t)

    def feedback(self, cohort: Any) -> dict[str, ArrayLike]:
        ages = jnp.arange(self.T)
        # Ages are down the rows, so that a gap which varies with age is the chooser's own.
        spread, peers = (jnp.ravel(x)[: self.T] for x in (self.age_gap, self.peers))
        nearness = jnp.exp(-0.5 * ((ages[:, None] - ages[None]) / spread[:, None]) ** 2)
        playing, present = nearness @ cohort.budget["play"], nearness @ cohort.acting.sum(-1)
        share = playing / jnp.where(present > 0, present, 1)
        return {"partner": 1 - jnp.maximum(1 - share, 0) ** peers}

    def title(self) -> str:
        return describe_changes("Social game", self, {})
