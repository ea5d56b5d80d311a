"""What an experiment can do to a learner. It is all data, and the defaults do nothing."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from playjax.learner.agent import Learner
from playjax.learner.declaring import setting
from playjax.learner.experience import Experience
from playjax.learner.stakes import Game, Stakes, Theme, Weights, draw_game
from playjax.learner.worlds.environment import Interface


@dataclasses.dataclass(frozen=True)
class Options:
    """A treatment as a user writes it."""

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
    lag: int = setting(0, "Steps of each real bout that keep play's stakes", 0, 256)
    drive: str = setting(
        "intact", "Whose need scales real goals", among=("intact", "yoked", "absent")
    )
    tags: str = setting("two", "How pretence is told apart", among=("two", "merged", "inferred"))
    tag_noise: float = setting(0.0, "Chance that a tag is wrong at a step", 0, 1)
    timeout: int = setting(0, "Steps after which a side leaves the frame; 0 for no limit", 0, 256)
    tolerance: float = setting(0.0, "Damage in a step that does not count as a hurt, for leaving")
    care: float = setting(0.0, "Weight of the partner's harm, as a share of one's own", 0, 100)


class Treatment(eqx.Module):
    """`Options` as arrays. Only learning from imagination, which is costly, compiles anew."""

    theme: Theme
    is_driven: Bool[Array, ""]
    is_shuffled: Bool[Array, ""]
    is_silent: Bool[Array, ""]
    softening: Float[Array, ""]
    caution: Float[Array, ""]
    relabelling: Float[Array, ""]
    imagination: Float[Array, ""] | None
    is_lifelong: Bool[Array, ""]
    is_single: Bool[Array, ""]
    lag: Array
    is_yoked: Bool[Array, ""]
    is_sated: Bool[Array, ""]
    has_hypothesis_tag: Bool[Array, ""]
    senses_play: Bool[Array, ""]
    tag_noise: Float[Array, ""]
    timeout: Array
    tolerance: Float[Array, ""]
    other_cost: Float[Array, "kinds kinds"]


def treatment_of(
    world: Any, interface: Interface, options: Options, stakes: Mapping[str, float]
) -> Treatment:
    """`stakes` has the greatest synthetic stake of any kind for which that is not 1."""
    kinds = interface.kinds
    meanings = {} if options.scrambled else getattr(world, "meanings", {})
    mirrors = getattr(world, "mirrors", {})
    theme: dict[str, Any] = dict(
        scale=np.array([stakes.get(kind, 1) for kind in kinds], np.float32),
        variety=np.float32(options.variety),
        meanings=np.array([kinds.index(meanings[k]) if k in meanings else -1 for k in kinds], "i4"),
    )
    is_mirrored = np.array([[mirrors.get(done) == felt for felt in kinds] for done in kinds])
    fields: dict[str, Any] = dict(
        is_driven=np.bool_(options.driven),
        is_shuffled=np.bool_(options.signals == "shuffled"),
        is_silent=np.bool_(options.signals == "none"),
        softening=np.float32(options.softening),
        caution=np.float32(options.caution),
        relabelling=np.float32(options.relabelling),
        imagination=np.float32(options.imagination) if options.imagination else None,
        is_lifelong=np.bool_(options.lifelong),
        is_single=np.bool_(options.single_value),
        lag=np.int32(options.lag),
        is_yoked=np.bool_(options.drive == "yoked"),
        is_sated=np.bool_(options.drive == "absent"),
        has_hypothesis_tag=np.bool_(options.tags == "two"),
        senses_play=np.bool_(options.tags == "inferred"),
        tag_noise=np.float32(options.tag_noise),
        timeout=np.int32(options.timeout),
        tolerance=np.float32(options.tolerance),
        other_cost=np.float32(options.care) * is_mirrored,
    )
    return Treatment(Theme(**theme), **fields)


def felt_drive(treatment: Treatment, own: Array, yoked: Array) -> Float[Array, ""]:
    return jnp.where(treatment.is_sated, 0, jnp.where(treatment.is_yoked, yoked, own))


def stakes_in_force(
    treatment: Treatment, learner: Learner, game: Game, plays: Array, drive: Array, yoked: Array
) -> Stakes:
    """Other-cost is the learner's own stake in a harm, put on doing that harm to its partner."""
    drive = felt_drive(treatment, drive, yoked)
    real, synthetic = learner.real_stakes(drive), game.stakes
    z_goal = jnp.where(treatment.is_driven, drive, 1) * synthetic.z_goal
    z_harm = jnp.where(plays, synthetic.z_harm, treatment.caution * real.z_harm)
    return Stakes(
        jnp.where(plays, z_goal, real.z_goal),
        z_harm + (treatment.other_cost * z_harm[None]).sum(1),
        jnp.where(plays, synthetic.residue, real.residue),
    )


def as_weighed(is_single: Array, stakes: Stakes) -> Stakes:
    """A learner with a single value keeps it in the first feature, and weighs that alone."""
    first = jnp.arange(len(stakes.z_goal)) == 0
    return jax.tree.map(
        lambda single, split: jnp.where(is_single, single, split),
        Stakes(first, first & False, first & False),
        stakes,
    )


def tags_of(
    treatment: Treatment, believes: Bool[Array, ""], luck: Float[Array, "2"]
) -> tuple[Bool[Array, ""], Bool[Array, ""]]:
    """The play tag and the hypothesis tag."""
    is_play, is_hypothesis = believes ^ (luck < treatment.tag_noise)
    return is_play, treatment.has_hypothesis_tag & is_hypothesis


def as_pretended(game: Game, met: Weights) -> Weights:
    return (met[:, None] * jax.nn.one_hot(game.identity, len(met), dtype=met.dtype)).sum(0)


def with_signals_treated(treatment: Treatment, bouts: Experience) -> Experience:
    """Shuffled signals are those of the next stream, and so are as frequent as the true ones."""
    met = jnp.where(treatment.is_shuffled, jnp.roll(bouts.met, 1, axis=0), bouts.met)
    met = jnp.where(treatment.is_silent, 0, met)
    return bouts._replace(met=jnp.where(bouts.is_play[..., None], met, bouts.met))


def relabelled(
    key: PRNGKeyArray, treatment: Treatment, interface: Interface, bouts: Experience
) -> Experience:
    """In hindsight, as if other things had been at stake."""
    pick_key, game_key = jr.split(key)
    count = len(bouts.action)
    weights = jax.vmap(lambda key: draw_game(key, interface, 0, treatment.theme).stakes.weights)(
        jr.split(game_key, count)
    )
    is_chosen = jr.uniform(pick_key, (count, 1, 1)) < treatment.relabelling
    return bouts._replace(weights=jnp.where(is_chosen, weights[:, None], bouts.weights))
