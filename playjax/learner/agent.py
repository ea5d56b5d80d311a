"""The learner as a whole, and how it chooses one action."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from playjax.errors import InputError
from playjax.learner.e1 import E1, NO_ACTION, Context, Senses
from playjax.learner.e2 import E2, Latent
from playjax.learner.e3 import E3, Trajectories, evidence_for
from playjax.learner.settings import Anatomy
from playjax.learner.stakes import Calibration, Stakes, Weights, real_stakes, uncalibrated
from playjax.learner.worlds.environment import Interface, flattened

_LINEAR_RANGE = 4


class Modules(NamedTuple):
    e1: E1
    e2: E2
    e3: E3


class Memory(NamedTuple):
    """What the learner carries from one step of an episode to the next."""

    context: Context
    last_action: Int[Array, ""]


class Choice(NamedTuple):
    action: Int[Array, ""]
    favourite: Int[Array, ""]
    commits: Bool[Array, ""]
    imagined: Trajectories


class Learner(eqx.Module):
    """E1, E2 and E3, with what real life has taught them about stakes."""

    modules: Modules
    calibration: Calibration
    residue: Weights
    centre: Senses
    spread: Senses
    interface: Interface = eqx.field(static=True)
    anatomy: Anatomy

    def start(self) -> Memory:
        """The memory with which to begin an episode."""
        return blank_memory(self.anatomy)

    @eqx.filter_jit
    def _act(self, memory: Memory, observation: Senses, drive: Array) -> tuple[Array, Memory]:
        context, latent = self.perceive(memory, observation)
        choice = self.choose(latent, self.real_stakes(drive), self.anatomy.depth)
        action = choice.action.astype(jnp.int32)
        return action, Memory(context, action)

    def act(
        self, memory: Memory, observation: Any, drive: Any = 1.0
    ) -> tuple[Int[Array, ""], Memory]:
        """The action taken under real stakes, and the memory for the next step. Nothing is learnt.

        It is pure, so `jit`, `vmap` and `scan` apply.

        Args:
            drive: The world's `drive(state, params)`, if it has one.
        """
        senses = flattened(observation)
        if len(senses) != self.interface.senses:
            raise InputError(
                f"This learner takes observations of {self.interface.senses} numbers, and was "
                f"given {len(senses)}. Use the world it was trained in, and jax.vmap for a batch."
            )
        return self._act(memory, senses, jnp.asarray(drive, jnp.float32))

    def standardised(self, observation: Senses) -> Senses:
        """A sense that strays far from the range of the first sights grows only as a logarithm."""
        scaled = (observation - self.centre) / self.spread
        within = jnp.clip(scaled, -_LINEAR_RANGE, _LINEAR_RANGE)
        return within + jnp.sign(scaled) * jnp.log1p(jnp.abs(scaled - within))

    def perceive(self, memory: Memory, observation: Senses) -> tuple[Context, Latent]:
        e1, _, e3 = self.modules
        senses = self.standardised(observation)
        context = e1.remember(memory.context, e1.perceive(senses, memory.last_action))
        return context, e3.encode(senses, context)

    def real_stakes(self, drive: Float[Array, ""]) -> Stakes:
        return real_stakes(self.calibration, self.residue, drive, self.anatomy.aversion)

    def choose(self, latent: Latent, stakes: Stakes, depth: int) -> Choice:
        """Simulate each action, and commit to the best or pause."""
        _, e2, e3 = self.modules
        imagined = e3.imagine(e2, latent, stakes.weights, depth)
        favourite = jnp.argmax(imagined.features @ stakes.weights)
        if (pause := self.interface.pause) is None:
            return Choice(favourite, favourite, jnp.array(True), imagined)
        logit = e3.commit_logit(latent, favourite, evidence_for(favourite, pause, imagined, stakes))
        commits = (jax.nn.sigmoid(logit) >= self.anatomy.threshold) | (favourite == pause)
        return Choice(jnp.where(commits, favourite, pause), favourite, commits, imagined)


def blank_memory(anatomy: Anatomy) -> Memory:
    return Memory(jnp.zeros(anatomy.context, jnp.float32), jnp.int32(NO_ACTION))


def newborn(
    key: PRNGKeyArray, interface: Interface, anatomy: Anatomy, sights: Float[Array, "n senses"]
) -> Learner:
    """An untrained learner. `sights`, some first observations, set the scale of its senses."""
    e1_key, e2_key, e3_key = jr.split(key, 3)
    modules = Modules(
        E1(interface, anatomy, e1_key),
        E2(interface, anatomy, e2_key),
        E3(interface, anatomy, e3_key),
    )
    centre = sights.mean(0)
    reach = jnp.abs(sights - centre[None]).max(0)
    varies = sights.max(0) > sights.min(0)
    spread = jnp.where(varies, reach / 2, jnp.maximum(jnp.abs(centre), 0.5))
    residue = jnp.zeros(len(interface.kinds))
    return Learner(modules, uncalibrated(interface), residue, centre, spread, interface, anatomy)
