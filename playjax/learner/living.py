"""One stream's bout of acting, in real life or in play."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from playjax.learner.agent import Learner, blank_memory
from playjax.learner.conditions import Setup
from playjax.learner.layers import normalised
from playjax.learner.play_frame import LEARNER, Frame, Signal, advance, closed_frame, honest_signals
from playjax.learner.settings import Anatomy
from playjax.learner.stakes import draw_game
from playjax.learner.stepping import Scene, Step, decide, draw_whims, outcome_of, pick, recorded
from playjax.learner.treatment import stakes_in_force
from playjax.learner.worlds.environment import Habitat


class Scenes(NamedTuple):
    """Play has a copy of the world to itself, so the real one is as it was at every close.

    Attributes:
        fatigue: Energy that play has cost and real life has yet to pay, a unit at each step.
    """

    real: Scene
    playground: Scene
    fatigue: Float[Array, ""]


def new_scene(key: PRNGKeyArray, habitat: Habitat, anatomy: Anatomy) -> Scene:
    observation, state = habitat.reset(key)
    return Scene(state, observation, jnp.int32(0), blank_memory(anatomy))


def live(
    key: PRNGKeyArray,
    setup: Setup,
    learner: Learner,
    scenes: Scenes,
    plays: Bool[Array, ""],
    exploration: Float[Array, ""],
    yoked_drive: Float[Array, ""],
    length: int,
) -> tuple[Scenes, Step]:
    """Take `length` steps. If it `plays`, the learner bows first, and the frame ends with them."""
    habitat, play, treatment = setup.habitat, setup.play, setup.treatment
    start_key, stakes_key, luck_key, action_key, world_key, tag_key = jr.split(key, 6)
    fresh = new_scene(start_key, habitat, learner.anatomy)  # one for a bout, since it is costly
    game = draw_game(stakes_key, learner.interface, play.pretence, treatment.theme)
    in_play = habitat.distorted(jnp.asarray(play.mismatch))

    luck = jr.uniform(luck_key, (length, 4))
    tag_luck = jr.uniform(tag_key, (length, 2))
    partner_stays = (luck[:, 0] < play.collapse).cumsum() == 0
    wishes = plays & jnp.stack([jnp.ones(length, bool), partner_stays], axis=1)
    whims = draw_whims(action_key, luck[:, 1], exploration, learner.interface.actions)
    lingers = ~plays & (jnp.arange(length) < treatment.lag)

    def step(carried: tuple[Scenes, Frame, Array], given: tuple[Array, ...]) -> tuple[Any, Step]:
        scenes, frame, is_hurt = carried
        key, wants, is_lost, whim, lingers, tag_luck = given
        heard = jnp.where(is_lost, Signal.NONE, honest_signals(frame, wants)[::-1])
        frame = advance(frame, setup.protocol, wants, heard, jnp.array([is_hurt, False]))
        believes, is_away = frame.believes[LEARNER], _is_in_playground(frame)
        scene = pick(is_away, scenes.playground, scenes.real)

        drive = habitat.drive(scene.state)
        stakes = stakes_in_force(treatment, learner, game, believes | lingers, drive, yoked_drive)
        decision = decide(treatment, learner, scene, stakes, whim)

        here = pick(is_away, in_play, habitat)
        effort = jnp.where(~is_away & (scenes.fatigue >= 1), 1.0, 0.0)
        tired = pick(effort > 0, habitat.tire(scene.state, effort), scene.state)
        observation, state, signals, ends = here.step(key, tired, decision.action)
        is_over = ends | (scene.time + 1 >= habitat.horizon)
        outcome = outcome_of(
            signals, drive, frame.is_synthetic, play.leak, treatment.softening, ends, is_over
        )
        after = pick(is_over, fresh, Scene(state, observation, scene.time + 1, decision.memory))
        scenes = Scenes(
            real=pick(is_away, scenes.real, after),
            playground=pick(is_away, after, scenes.playground),
            fatigue=scenes.fatigue + play.cost * is_away - effort,
        )
        record = recorded(
            treatment, learner, game, scene, decision, outcome, frame, believes, tag_luck
        )
        return (scenes, frame, outcome.felt.damage > treatment.tolerance), record

    is_lost = luck[:, 2:] < play.signal_loss
    given = (jr.split(world_key, length), wishes, is_lost, whims, lingers, tag_luck)
    (scenes, _, _), steps = jax.lax.scan(step, (scenes, closed_frame(), jnp.array(False)), given)

    is_away = jax.vmap(_is_in_playground)(steps.frame)
    is_cut = (steps.experience.is_cut | (is_away != jnp.roll(is_away, -1))).at[-1].set(True)
    return scenes, steps._replace(experience=steps.experience._replace(is_cut=is_cut))


def simulate(habitat: Habitat, learner: Learner, scene: Scene, length: int) -> Float[Array, ""]:
    """The return under real stakes of `length` steps taken through E2 alone."""
    e2, e3 = learner.modules.e2, learner.modules.e3
    stakes = learner.real_stakes(habitat.drive(scene.state))

    def step(carried: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        latent, lasts = carried
        outcome = e2(latent, jnp.argmax(e3.psi(latent, stakes.weights) @ stakes.weights))[0]
        gain = lasts * outcome.met @ (stakes.z_goal - stakes.z_harm)
        # So long a rollout would drift off the sphere on which real latent states lie.
        return (normalised(outcome.latent), lasts * (1 - jnp.clip(outcome.ends, 0, 1))), gain

    latent = learner.perceive(scene.memory, scene.observation)[1]
    return jax.lax.scan(step, (latent, jnp.float32(1)), length=length)[1].sum()


def _is_in_playground(frame: Frame) -> Bool[Array, ""]:
    return frame.believes[LEARNER] | frame.is_synthetic
