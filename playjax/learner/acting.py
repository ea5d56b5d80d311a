"""The learner as a whole, and how it chooses one action."""

import dataclasses
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from playjax.accelerator import exact_products
from playjax.errors import InputError
from playjax.learner.config import NetworkConfig
from playjax.learner.imagination import ImaginedTrajectories, gate_evidence, imagine
from playjax.learner.marks import Marks, marked_harm
from playjax.learner.networks import EVIDENCE_SIZE, Context, Latent
from playjax.learner.stakes import Calibration, Stakes, Weights, real_stakes
from playjax.learner.worlds.environment import Action, Interface, Observation, flatten_observation

NO_ACTION = -1
_LINEAR_RANGE = 4  # of a standardised observation


class Modules(NamedTuple):
    """playjax's own, a user's, or a baseline's, which has no E2."""

    e1: Any
    e2: Any
    e3: Any


class Memory(NamedTuple):
    """What the learner carries from one step of an episode to the next."""

    context: Context
    last_action: Action


class ActionChoice(NamedTuple):
    """`action` is `best_action` if the gate commits, and otherwise the world's pause action."""

    action: Action
    best_action: Action
    commits: Bool[Array, ""]
    imagined: ImaginedTrajectories | None
    evidence: Float[Array, "actions evidence"]


class Learner(eqx.Module):
    """E1, E2 and E3, with what real life has taught them about stakes."""

    modules: Modules
    calibration: Calibration
    residue: Weights
    marks: Marks | None
    observation_mean: Observation
    observation_scale: Observation
    interface: Interface = eqx.field(static=True)
    config: NetworkConfig
    own: tuple[str, ...] = eqx.field(default=(), static=True)  # the modules that are a user's
    identity: Any = eqx.field(default=None, static=True)  # that of their `OwnParts`

    def start(self) -> Memory:
        """The memory with which to begin an episode."""
        return init_memory(self.config)

    def act(self, memory: Memory, observation: Any, drive: Any = 1.0) -> tuple[Action, Memory]:
        """The action taken under real stakes, and the memory for the next step. Nothing is learnt.

        It is pure, so `jit`, `vmap` and `scan` apply.

        Args:
            drive: The world's `drive(state, params)`, if it has one.
        """
        flat, size = flatten_observation(observation), self.interface.observation_size
        if len(flat) != size:
            raise InputError(
                f"This learner takes observations of {size} numbers, and was given {len(flat)}. "
                "Use the world it was trained in, and jax.vmap for a batch."
            )
        return self._act(memory, flat, jnp.asarray(drive, jnp.float32))

    @eqx.filter_jit
    @exact_products()
    def _act(self, memory: Memory, observation: Observation, drive: Array) -> tuple[Action, Memory]:
        context, latent = self.encode(memory, observation)
        choice = self.choose(latent, self.real_stakes(drive), self.config.depth, observation)
        action = choice.action.astype(jnp.int32)
        return action, Memory(context, action)

    def standardise(self, observation: Observation) -> Observation:
        """Far outside the range of the first observations, a value grows only as a logarithm."""
        scaled = (observation - self.observation_mean) / self.observation_scale
        clipped = jnp.clip(scaled, -_LINEAR_RANGE, _LINEAR_RANGE)
        return clipped + jnp.sign(scaled) * jnp.log1p(jnp.abs(scaled - clipped))

    def encode(self, memory: Memory, observation: Observation) -> tuple[Context, Latent]:
        """E1's new context, and E3's latent state."""
        e1, _, e3 = self.modules
        observation = self.standardise(observation)
        context = e1.update_context(memory.context, e1.embed(observation, memory.last_action))
        return context, e3.encode(observation, context)

    def real_stakes(self, drive: Float[Array, ""] | float) -> Stakes:
        return real_stakes(self.calibration, self.residue, drive, self.config.aversion)

    def choose(
        self,
        latent: Latent,
        stakes: Stakes,
        depth: int,
        observation: Observation | None = None,
        is_play: Any = False,
        costs: Float[Array, " actions"] | None = None,
    ) -> ActionChoice:
        """Simulate each action, and commit to the best or pause.

        Residue's marks need the observation. In play none counts, and nothing is irreversible.

        Args:
            costs: What else each action is charged, in the units of the stakes.
        """
        (_, e2, e3), config, is_real = self.modules, self.config, jnp.logical_not(is_play)
        imagined = imagine(e2, e3, latent, stakes.weights, depth, config.discount)
        values = imagined.features @ stakes.weights
        if self.marks is not None and observation is not None:
            harm = marked_harm(self.marks, self.standardise(observation))
            values -= jnp.where(is_real, config.marks * harm / stakes.norm, 0)
        best = jnp.argmax(values if costs is None else values - costs / stakes.norm)
        if not config.has_gate(self.interface):
            evidence = jnp.zeros((len(values), EVIDENCE_SIZE))
            return ActionChoice(best, best, jnp.array(True), imagined, evidence)
        evidence = gate_evidence(imagined, stakes, self.interface, config)
        confidence = jax.nn.sigmoid(e3.commit_logit(latent, best, evidence[best]))
        least = 1 - config.risk if config.gate == "safety" else config.threshold
        commits = (confidence >= least) | (best == self.interface.pause_action)
        commits |= ~is_real & (config.gate == "safety")
        action = jnp.where(commits, best, self.interface.pause_action or 0)
        return ActionChoice(action, best, commits, imagined, evidence)


def init_memory(config: NetworkConfig) -> Memory:
    return Memory(jnp.zeros(config.context, jnp.float32), jnp.int32(NO_ACTION))


def require_same_world(learner: Learner, interface: Interface, subject: str) -> None:
    """The world's numbers may differ, but not what is observed, done and met."""
    for field in dataclasses.fields(Interface):
        had, has = (getattr(each, field.name) for each in (learner.interface, interface))
        if had != has and field.name != "irreversible":
            raise InputError(
                f"{subject} is from another world, whose {field.name} was {had}, and here it is "
                f"{has}. Give the world that it was trained in, or one that differs only in its "
                "numbers."
            )
