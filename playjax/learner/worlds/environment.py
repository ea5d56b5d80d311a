"""A world as the learner sees it: its interface, its signals, and a wrapper around it."""

import dataclasses
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

Observation = Float[Array, " observation"]
Action = Int[Array, ""]
# A parameter is a float as written, and an array once `split_params` has seen it.
Scalar = float | Float[Array | np.ndarray, ""]


class Signals(NamedTuple):
    """The goal and harm signals of one step.

    Attributes:
        met: How much of each of the world's goals, harms and objects was met, in that order. It
            says what happened, and nothing of what that is worth. Play leaves it as it is.
        benefit: The good that the step did, before drive scales it. Play withholds it.
        damage: The harm that the step did, as a positive number. Play withholds it.
    """

    met: Float[Array, " kinds"]
    benefit: Float[Array, ""]
    damage: Float[Array, ""]


@dataclasses.dataclass(frozen=True)
class Interface:
    """All that a learner is told about its world."""

    observation_size: int
    num_actions: int
    pause_action: int | None
    goals: tuple[str, ...]
    harms: tuple[str, ...]
    objects: tuple[str, ...]
    irreversible: tuple[str, ...] = ()

    @property
    def kinds(self) -> tuple[str, ...]:
        return self.goals + self.harms + self.objects

    @property
    def is_goal(self) -> np.ndarray:
        return np.isin(self.kinds, self.goals)

    @property
    def is_harm(self) -> np.ndarray:
        return np.isin(self.kinds, self.harms)

    @property
    def is_irreversible(self) -> np.ndarray:
        return np.isin(self.kinds, self.irreversible)

    @property
    def is_object(self) -> np.ndarray:
        return ~(self.is_goal | self.is_harm)


@dataclasses.dataclass(frozen=True)
class StaticWorld:
    """A world and the parameters that are compiled in.

    Attributes:
        identity: Worlds share compiled programs only if theirs are equal. By default none is.
        digest: Of what a user's world computes, if that can be known.
    """

    world: Any = dataclasses.field(compare=False)
    params: Any = dataclasses.field(compare=False)
    identity: Any = dataclasses.field(default_factory=object)
    digest: str = ""


class Environment(eqx.Module):
    """A world wrapped with its parameters, flat float32 observations, and every optional method.

    Unless it `flattens`, its observations are the world's own.
    """

    array_params: Any
    static: StaticWorld = eqx.field(static=True)
    interface: Interface = eqx.field(static=True)
    flattens: bool = eqx.field(default=True, static=True)

    @property
    def world(self) -> Any:
        return self.static.world

    @property
    def params(self) -> Any:
        return eqx.combine(self.array_params, self.static.params)

    @property
    def horizon(self) -> int:
        return int(self.world.horizon)

    def reset(self, key: PRNGKeyArray) -> tuple[Any, Any]:
        observation, state = self.world.reset(key, self.params)
        return self._observed(observation), state

    def step(
        self, key: PRNGKeyArray, state: Any, action: Action
    ) -> tuple[Any, Any, Signals, Bool[Array, ""]]:
        observation, after, signals, done, _ = self.world.step(key, state, action, self.params)
        signals = Signals(*(jnp.asarray(signal, jnp.float32) for signal in signals))
        return self._observed(observation), after, signals, jnp.asarray(done, bool)

    def _observed(self, observation: Any) -> Any:
        return flatten_observation(observation) if self.flattens else observation

    def drive(self, state: Any) -> Float[Array, ""]:
        drive = self.world.drive(state, self.params) if hasattr(self.world, "drive") else 1
        return jnp.asarray(drive, jnp.float32)

    def ends_episode(self, damage: Float[Array, ""], uniform: Float[Array, ""]) -> Any:
        """`damage` is what was felt, so none that play withheld or a caregiver took off."""
        if not hasattr(self.world, "survival_of_damage"):
            return False
        return uniform >= self.world.survival_of_damage(damage, self.params)

    def tire(self, state: Any, effort: Float[Array, ""]) -> Any:
        if not hasattr(self.world, "tire"):
            return state
        return self.world.tire(state, effort, self.params)

    def distort(self, mismatch: Float[Array, ""]) -> "Environment":
        if not hasattr(self.world, "distort"):
            return self
        array_params, _ = split_params(self.world.distort(self.params, mismatch))
        return dataclasses.replace(self, array_params=array_params)


def real_return(signals: Signals, drive: Float[Array, ""]) -> Float[Array, ""]:
    return drive * signals.benefit - signals.damage


def split_params(params: Any) -> tuple[Any, Any]:
    """Floats and arrays, which can change without compiling, and the rest."""
    params = jax.tree.map(
        lambda x: np.asarray(x, np.float32) if isinstance(x, float) else x, params
    )
    return eqx.partition(params, eqx.is_array)


def flatten_observation(observation: Any) -> Observation:
    return jnp.concatenate(
        [jnp.ravel(jnp.asarray(part, jnp.float32)) for part in jax.tree.leaves(observation)]
    )


def is_key(leaf: Any) -> bool:
    return jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
