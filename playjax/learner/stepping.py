"""What a step is for one learner, alone or in company: a decision, and then its record."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from playjax.learner.agent import Choice, Learner, Memory
from playjax.learner.e1 import Senses
from playjax.learner.e3 import evidence_for
from playjax.learner.experience import Experience
from playjax.learner.play_frame import Frame
from playjax.learner.stakes import Game, Stakes
from playjax.learner.treatment import Treatment, as_pretended, as_weighed, tags_of
from playjax.learner.worlds.environment import Signals

NO_WHIM = -1


class Scene(NamedTuple):
    """An episode under way."""

    state: Any
    observation: Senses
    time: Int[Array, ""]
    memory: Memory


class Decision(NamedTuple):
    stakes: Stakes
    choice: Choice
    action: Int[Array, ""]
    is_committed: Bool[Array, ""]
    memory: Memory


class Outcome(NamedTuple):
    """`felt` is what really happened to the body, and `gain` its real return."""

    felt: Signals
    gain: Float[Array, ""]
    ends: Bool[Array, ""]
    is_over: Bool[Array, ""]


class Step(NamedTuple):
    """A step as an onlooker sees it."""

    experience: Experience
    felt: Signals
    gain: Float[Array, ""]
    frame: Frame
    stakes: Stakes
    choice: Choice
    is_committed: Bool[Array, ""]
    state: Any


def draw_whims(
    key: PRNGKeyArray, luck: Float[Array, "*steps"], exploration: Array, actions: int
) -> Int[Array, "*steps"]:
    return jnp.where(luck < exploration, jr.randint(key, luck.shape, 0, actions), NO_WHIM)


def decide(
    treatment: Treatment, learner: Learner, scene: Scene, stakes: Stakes, whim: Int[Array, ""]
) -> Decision:
    context, latent = learner.perceive(scene.memory, scene.observation)
    choice = learner.choose(latent, as_weighed(treatment.is_single, stakes), learner.anatomy.depth)
    action = jnp.where(whim == NO_WHIM, choice.action, whim)
    is_committed = choice.commits | (whim != NO_WHIM)
    return Decision(stakes, choice, action, is_committed, Memory(context, action))


def outcome_of(
    signals: Signals,
    drive: Array,
    is_synthetic: Array,
    leak: Array | float,
    softening: Array,
    ends: Array,
    is_over: Array,
) -> Outcome:
    felt = signals._replace(
        benefit=jnp.where(is_synthetic, 0, signals.benefit),
        damage=jnp.where(is_synthetic, leak, 1) * (1 - softening) * signals.damage,
    )
    return Outcome(felt, drive * felt.benefit - felt.damage, ends, is_over)


def recorded(
    treatment: Treatment,
    learner: Learner,
    game: Game,
    scene: Scene,
    decision: Decision,
    outcome: Outcome,
    frame: Frame,
    believes: Bool[Array, ""],
    tag_luck: Float[Array, "2"],
) -> Step:
    stakes, choice, action, is_committed, _ = decision
    weighed = as_weighed(treatment.is_single, stakes)
    is_play, is_hypothesis = tags_of(treatment, believes, tag_luck)
    # Unless the hypothesis tag is raised, a pretended identity is learnt as if it were real.
    met = jnp.where(
        believes & ~is_hypothesis, as_pretended(game, outcome.felt.met), outcome.felt.met
    )
    experience = Experience(
        scene.memory,
        scene.observation,
        weighed.weights,
        action,
        evidence_for(action, learner.interface.pause or 0, choice.imagined, weighed),
        jnp.where(treatment.is_single, weighed.z_goal * (met @ stakes.weights), met),
        outcome.ends,
        outcome.is_over,
        is_play,
    )
    return Step(
        experience, outcome.felt, outcome.gain, frame, stakes, choice, is_committed, scene.state
    )


def pick(condition: Bool[Array, ""], if_so: Any, if_not: Any) -> Any:
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), if_so, if_not)
