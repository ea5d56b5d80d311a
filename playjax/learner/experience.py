"""Bouts of experience, and the store from which they are replayed."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from playjax.learner.agent import Memory
from playjax.learner.e3 import EVIDENCE
from playjax.learner.settings import Anatomy, Learning
from playjax.learner.worlds.environment import Interface


class Experience(NamedTuple):
    """Steps as the learner knew them. Nothing here is hidden from it.

    Attributes:
        memory: What it remembered before seeing `observation`.
        weights: The stakes in force, real or synthetic.
        ends: Whether the episode came to its own end, after which nothing more is met.
        is_cut: Whether the next row does not follow from this one.
        is_play: The play tag: whether it believed that the stakes were synthetic.
    """

    memory: Memory
    observation: Float[Array, "*steps senses"]
    weights: Float[Array, "*steps kinds"]
    action: Int[Array, "*steps"]
    evidence: Float[Array, "*steps evidence"]
    met: Float[Array, "*steps kinds"]
    ends: Bool[Array, "*steps"]
    is_cut: Bool[Array, "*steps"]
    is_play: Bool[Array, "*steps"]


class Store(NamedTuple):
    """A ring of bouts, each with its steps along the second axis."""

    bouts: Experience
    written: Int[Array, ""]

    @property
    def capacity(self) -> int:
        return len(self.bouts.action)

    def add(
        self, key: PRNGKeyArray, bouts: Experience, really: Array, is_lifelong: Array
    ) -> "Store":
        """What is not kept is aimed past the end and dropped, which lets XLA write in place.

        Args:
            is_lifelong: Whether to keep a fair sample of all rounds (a reservoir), not the latest.
        """
        count = len(bouts.action)
        drawn = count * jr.randint(key, (), 0, self.written // count + 1)
        is_drawn = is_lifelong & (self.written >= self.capacity)
        at = jnp.where(is_drawn, drawn, self.written % self.capacity)
        rows = jnp.where(really, at, self.capacity) + jnp.arange(count)

        def write(ring: Array, new: Array) -> Array:
            return ring.at[rows].set(new, mode="drop", unique_indices=True)

        return Store(jax.tree.map(write, self.bouts, bouts), self.written + count * really)

    def sample(self, key: PRNGKeyArray, count: int) -> Experience:
        rows = jr.randint(key, (count,), 0, jnp.clip(self.written, 1, self.capacity))
        return jax.tree.map(lambda ring: ring[rows], self.bouts)


def empty_store(interface: Interface, anatomy: Anatomy, learning: Learning) -> Store:
    def rows(*shape: int, dtype: type = float) -> Array:
        return jnp.zeros((learning.stored * learning.streams, learning.bout, *shape), dtype)

    bouts = Experience(
        memory=Memory(rows(anatomy.context), rows(dtype=int)),
        observation=rows(interface.senses),
        weights=rows(len(interface.kinds)),
        action=rows(dtype=int),
        evidence=rows(EVIDENCE),
        met=rows(len(interface.kinds)),
        ends=rows(dtype=bool),
        is_cut=rows(dtype=bool),
        is_play=rows(dtype=bool),
    )
    return Store(bouts, jnp.int32(0))
