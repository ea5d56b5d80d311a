"""What an experiment can do to a learner. It is all data, and the defaults do nothing."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from playjax.learner.acting import Learner
from playjax.learner.config import setting
from playjax.learner.replay_buffer import Transition
from playjax.learner.stakes import (
    Stakes,
    StakesDistribution,
    SyntheticStakes,
    Weights,
    draw_synthetic_stakes,
)
from playjax.learner.worlds.environment import Interface

# NumPy's scalars outside `jit`, and JAX's inside it.
_Flag = Bool[Array, ""] | np.bool_
_Real = Float[Array, ""] | np.float32
_Count = Int[Array, ""] | np.int32


@dataclasses.dataclass(frozen=True)
class InterventionConfig:
    """An intervention as a user writes it."""

    variety: float = setting(1.0, "How much of each synthetic stake is left to chance", 0, 1)
    driven: bool = setting(False, "Whether drive scales synthetic goals, as it does real ones")
    scrambled: bool = setting(False, "Whether an object's meaning is drawn anew for each bout")
    signals: str = setting(
        "intact", "What play's signals say was met", among=("intact", "shuffled", "none")
    )
    softening: float = setting(0.0, "Share of real damage that is taken off", 0, 1)
    caution: float = setting(1.0, "Multiplies real harms' weights, and divides exploration", 1, 100)
    relabelling: float = setting(0.0, "Share of bouts that teach under new synthetic stakes", 0, 1)
    imagination: float = setting(0.0, "Weight of learning strategy from E2's imaginings", 0, 10)
    lifelong: bool = setting(False, "Whether replay draws on all of life, not its latest rounds")
    single_value: bool = setting(False, "Whether strategy and stakes are learnt as one value")
    lag: int = setting(0, "Steps of each real bout taken under new synthetic stakes", 0, 256)
    drive: str = setting(
        "intact", "Whose need scales real goals", among=("intact", "yoked", "absent")
    )
    tags: str = setting("two", "How pretence is told apart", among=("two", "merged", "inferred"))
    tag_noise: float = setting(0.0, "Chance that a tag is wrong at a step", 0, 1)
    timeout: int = setting(0, "Steps after which a side leaves the frame; 0 for no limit", 0, 256)
    tolerance: float = setting(0.0, "Damage in a step that does not count as a hurt, for leaving")
    care: float = setting(0.0, "Weight of the partner's harm, as a share of one's own", 0, 100)
    perspective: bool = setting(True, "Whether care counts where a push would throw the partner")


class Intervention(eqx.Module):
    """An `InterventionConfig` as arrays. Only turning on the costly `imagination` recompiles."""

    distribution: StakesDistribution
    is_driven: _Flag
    shuffles_signals: _Flag
    removes_signals: _Flag
    softening: _Real
    caution: _Real
    relabelling: _Real
    imagination: _Real | None
    is_lifelong: _Flag
    is_single_value: _Flag
    lag: _Count
    yokes_drive: _Flag
    removes_drive: _Flag
    has_hypothesis_tag: _Flag
    observes_play: _Flag
    tag_noise: _Real
    timeout: _Count
    tolerance: _Real
    other_cost: Float[Array | np.ndarray, "kinds kinds"]
    takes_perspective: _Flag | None  # None in a world without pushes


def make_intervention(
    world: Any, interface: Interface, config: InterventionConfig, scales: Mapping[str, float]
) -> Intervention:
    """`scales` has the greatest synthetic stake of any kind for which that is not 1."""
    kinds = interface.kinds
    meanings = {} if config.scrambled else getattr(world, "meanings", {})
    stands_for = [kinds.index(meanings[kind]) if kind in meanings else -1 for kind in kinds]
    mirrors = getattr(world, "mirrors", {})
    is_mirrored = np.array([[mirrors.get(act) == harm for harm in kinds] for act in kinds])
    pushes = getattr(world, "throws_partner", False)
    return Intervention(
        distribution=StakesDistribution(
            scale=np.array([scales.get(kind, 1) for kind in kinds], np.float32),
            variety=np.float32(config.variety),
            meanings=np.array(stands_for, np.int32),
        ),
        is_driven=np.bool_(config.driven),
        shuffles_signals=np.bool_(config.signals == "shuffled"),
        removes_signals=np.bool_(config.signals == "none"),
        softening=np.float32(config.softening),
        caution=np.float32(config.caution),
        relabelling=np.float32(config.relabelling),
        imagination=np.float32(config.imagination) if config.imagination else None,
        is_lifelong=np.bool_(config.lifelong),
        is_single_value=np.bool_(config.single_value),
        lag=np.int32(config.lag),
        yokes_drive=np.bool_(config.drive == "yoked"),
        removes_drive=np.bool_(config.drive == "absent"),
        has_hypothesis_tag=np.bool_(config.tags == "two"),
        observes_play=np.bool_(config.tags == "inferred"),
        tag_noise=np.float32(config.tag_noise),
        timeout=np.int32(config.timeout),
        tolerance=np.float32(config.tolerance),
        other_cost=np.float32(config.care) * is_mirrored,
        takes_perspective=np.bool_(config.perspective) if pushes else None,
    )


def is_off(switch: Any) -> bool:
    """Whether it is known to be off while tracing, so that its work need not be compiled."""
    return isinstance(switch, np.generic) and not switch


def effective_drive(intervention: Intervention, own: Array, yoked: Array) -> Float[Array, ""]:
    return jnp.where(intervention.removes_drive, 0, jnp.where(intervention.yokes_drive, yoked, own))


def stakes_in_force(
    intervention: Intervention,
    learner: Learner,
    synthetic: Stakes,
    is_play: Array,
    drive: Array,
    yoked_drive: Array,
) -> Stakes:
    """Other-cost is the learner's own stake in a harm, put on doing that harm to its partner."""
    drive = effective_drive(intervention, drive, yoked_drive)
    real = learner.real_stakes(drive)
    z_goal = jnp.where(intervention.is_driven, drive, 1) * synthetic.z_goal
    z_harm = jnp.where(is_play, synthetic.z_harm, intervention.caution * real.z_harm)
    return Stakes(
        jnp.where(is_play, z_goal, real.z_goal),
        z_harm + (intervention.other_cost * z_harm[None]).sum(1),
        jnp.where(is_play, synthetic.residue, real.residue),
    )


def decision_stakes(is_single_value: _Flag, stakes: Stakes) -> Stakes:
    """The stakes that weigh ψ. A learner with a single value keeps it in the first feature."""
    first = jnp.arange(len(stakes.z_goal)) == 0
    return jax.tree.map(
        lambda single, split: jnp.where(is_single_value, single, split),
        Stakes(first, first & False, first & False),
        stakes,
    )


def noisy_tags(
    intervention: Intervention, believes: Bool[Array, ""], uniforms: Float[Array, "2"]
) -> tuple[Bool[Array, ""], Bool[Array, ""]]:
    """The play tag and the hypothesis tag."""
    is_play, is_hypothesis = believes ^ (uniforms < intervention.tag_noise)
    return is_play, intervention.has_hypothesis_tag & is_hypothesis


def pretended_met(synthetic: SyntheticStakes, met: Weights) -> Weights:
    """What was met, with each object counted as the kind for which it stands."""
    return (met[:, None] * jax.nn.one_hot(synthetic.identity, len(met), dtype=met.dtype)).sum(0)


def alter_play_signals(intervention: Intervention, bouts: Transition) -> Transition:
    """Shuffled signals are those of the next stream, and so are as frequent as the true ones."""
    met = jnp.where(intervention.shuffles_signals, jnp.roll(bouts.met, 1, axis=0), bouts.met)
    met = jnp.where(intervention.removes_signals, 0, met)
    return bouts._replace(met=jnp.where(bouts.is_play[..., None], met, bouts.met))


def relabel(
    key: PRNGKeyArray, intervention: Intervention, interface: Interface, bouts: Transition
) -> Transition:
    """Hindsight relabelling: give a share of the bouts new synthetic stakes."""

    def draw_weights(key: PRNGKeyArray) -> Weights:
        return draw_synthetic_stakes(key, interface, 0, intervention.distribution).stakes.weights

    if is_off(intervention.relabelling):
        return bouts
    choice_key, stakes_key = jr.split(key)
    count = len(bouts.action)
    weights = jax.vmap(draw_weights)(jr.split(stakes_key, count))
    is_chosen = jr.uniform(choice_key, (count, 1, 1)) < intervention.relabelling
    return bouts._replace(weights=jnp.where(is_chosen, weights[:, None], bouts.weights))
