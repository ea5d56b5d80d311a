"""Transitions, and the buffer from which whole bouts of them are replayed."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from playjax.learner.acting import NO_ACTION, Memory
from playjax.learner.config import LearningConfig, NetworkConfig
from playjax.learner.networks import EVIDENCE_SIZE
from playjax.learner.worlds.environment import Interface
from playjax.learner.worlds.symmetry import Symmetry


class Transition(NamedTuple):
    """A step as the learner knew it, or an array of such steps. Nothing here is hidden from it.

    Attributes:
        memory: What it remembered before seeing `observation`.
        weights: The stakes in force, real or synthetic.
        is_terminal: Whether the episode came to its own end, after which nothing more is met.
        is_last: Whether the next row does not follow from this one, for that or any other reason.
        is_play: The play tag: whether it believed that the stakes were synthetic.
    """

    memory: Memory
    observation: Float[Array, "*steps observation"]
    weights: Float[Array, "*steps kinds"]
    action: Int[Array, "*steps"]
    evidence: Float[Array, "*steps evidence"]
    met: Float[Array, "*steps kinds"]
    is_terminal: Bool[Array, "*steps"]
    is_last: Bool[Array, "*steps"]
    is_play: Bool[Array, "*steps"]


class ReplayBuffer(NamedTuple):
    """A ring buffer of bouts, each with its steps along the second axis."""

    bouts: Transition
    written: Int[Array, ""]

    @property
    def capacity(self) -> int:
        return len(self.bouts.action)

    def add(
        self, key: PRNGKeyArray, bouts: Transition, is_new: Array, is_reservoir: Array
    ) -> "ReplayBuffer":
        """What is not kept is aimed past the end and dropped, which lets XLA write in place.

        Args:
            is_new: Whether to add them at all.
            is_reservoir: Whether to keep a uniform sample of all rounds, and not the latest.
        """
        count = len(bouts.action)
        random_row = count * jr.randint(key, (), 0, self.written // count + 1)
        is_random = is_reservoir & (self.written >= self.capacity)
        first_row = jnp.where(is_random, random_row, self.written % self.capacity)
        rows = jnp.where(is_new, first_row, self.capacity) + jnp.arange(count)

        def write(ring: Array, new: Array) -> Array:
            return ring.at[rows].set(new, mode="drop", unique_indices=True)

        return ReplayBuffer(jax.tree.map(write, self.bouts, bouts), self.written + count * is_new)

    def sample(self, key: PRNGKeyArray, count: int) -> Transition:
        rows = jr.randint(key, (count,), 0, jnp.clip(self.written, 1, self.capacity))
        return jax.tree.map(lambda ring: ring[rows], self.bouts)


def reflect(key: PRNGKeyArray, symmetries: Sequence[Symmetry], bouts: Transition) -> Transition:
    """The bouts under one symmetry, or none, at random.

    A stored memory has no image, so the rest of an episode that began before the bout is left as
    it is.
    """

    def image(symmetry: Symmetry) -> tuple[Array, Array]:
        observations = jax.vmap(jax.vmap(symmetry.observation))(bouts.observation)
        return observations, jnp.array(symmetry.actions, jnp.int32)

    if not symmetries:
        return bouts
    identity = Symmetry(lambda observation: observation, range(len(symmetries[0].actions)))
    images = [functools.partial(image, symmetry) for symmetry in (identity, *symmetries)]
    observations, actions = jax.lax.switch(jr.randint(key, (), 0, len(images)), images)
    last_action = bouts.memory.last_action
    is_new = last_action == NO_ACTION
    steps = jnp.arange(is_new.shape[1])[None]
    starts = jax.lax.cummax(jnp.where(jnp.roll(bouts.is_last, 1, axis=1), steps, 0), axis=1)
    is_whole = jnp.take_along_axis(is_new, starts, axis=1)
    return bouts._replace(
        observation=jnp.where(is_whole[..., None], observations, bouts.observation),
        action=jnp.where(is_whole, actions[bouts.action], bouts.action),
        memory=bouts.memory._replace(
            last_action=jnp.where(is_whole & ~is_new, actions[last_action], last_action)
        ),
    )


def init_replay_buffer(
    interface: Interface, network: NetworkConfig, learning: LearningConfig
) -> ReplayBuffer:
    kinds = network.count_values(interface)

    def zeros(*shape: int, dtype: type = float) -> Array:
        return jnp.zeros((learning.stored * learning.streams, learning.bout, *shape), dtype)

    bouts = Transition(
        memory=Memory(zeros(network.context), zeros(dtype=int)),
        observation=zeros(interface.observation_size),
        weights=zeros(kinds),
        action=zeros(dtype=int),
        evidence=zeros(EVIDENCE_SIZE),
        met=zeros(kinds),
        is_terminal=zeros(dtype=bool),
        is_last=zeros(dtype=bool),
        is_play=zeros(dtype=bool),
    )
    return ReplayBuffer(bouts, jnp.int32(0))
