"""One bout of two players in the yard: a fresh episode, and a frame that both of them keep."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from playjax.learner.agent import Learner, Memory
from playjax.learner.conditions import Setup
from playjax.learner.play_frame import (
    LEARNER,
    PARTNER,
    Both,
    Frame,
    Signal,
    advance,
    closed_frame,
    honest_signals,
)
from playjax.learner.social.company import Company
from playjax.learner.social.tactics import NEVER, Tactics
from playjax.learner.stakes import draw_game
from playjax.learner.stepping import Scene, Step, decide, draw_whims, outcome_of, pick, recorded
from playjax.learner.treatment import stakes_in_force, tags_of

SIDES = (LEARNER, PARTNER)


class Gathering(NamedTuple):
    """Without a peer, the second learner is neither run nor taught."""

    setup: Setup
    company: Company
    has_peer: Bool[Array, ""]


class Bout(NamedTuple):
    steps: tuple[Step, Step]
    wants: Bool[Array, "steps 2"]
    hides: Bool[Array, ""]


class _Carried(NamedTuple):
    """`owes_close` marks a side that has just left on noticing something, and has yet to say so."""

    state: Any
    memories: tuple[Memory, ...]
    frame: Frame
    is_hurt: Both
    owes_close: Both
    is_shielded: Bool[Array, ""]


def live_together(
    key: PRNGKeyArray,
    gathering: Gathering,
    learners: tuple[Learner, ...],
    start: Any,
    tactics: Tactics,
    plays: Bool[Array, ""],
    exploration: Float[Array, "2"],
    yoked_drive: Float[Array, ""],
) -> Bout:
    """Both stay in the one episode whatever they believe, so each can harm the other."""
    setup, company, has_peer = gathering
    play, treatment, length = setup.play, setup.treatment, setup.learning.bout
    habitat = pick(plays, setup.habitat.distorted(jnp.asarray(play.mismatch)), setup.habitat)
    yard, params, interface = habitat.world, habitat.params, habitat.interface
    game_key, plan_key, role_key, luck_key, whim_key, world_key = jr.split(key, 6)
    game = draw_game(game_key, interface, play.pretence, treatment.theme)
    selfish = eqx.tree_at(lambda t: t.other_cost, treatment, jnp.zeros_like(treatment.other_cost))
    treatments = treatment, pick(jnp.asarray(company.exploiter), selfish, treatment)

    shares = jnp.stack([company.steadiness, company.watchfulness, company.participation])
    is_steady, is_watched, is_with_adult = jr.uniform(role_key, (3,)) < shares
    leaves_at, parting = _plans(plan_key, gathering, tactics, is_steady)
    wishes = plays & (jnp.arange(length)[:, None] < leaves_at[None])
    luck = jr.uniform(luck_key, (length, 4, 2))
    whims = draw_whims(whim_key, luck[:, 0], exploration[None], interface.actions)

    def step(carried: _Carried, given: tuple[Array, ...]) -> tuple[_Carried, Any]:
        key, time, wants, whims, is_lost, tag_luck = given
        state, before = carried.state, carried.frame
        sent = jnp.where(carried.owes_close, Signal.CLOSE, honest_signals(before, wants))
        sent = jnp.where(plays & ~wants & (parting != Signal.CLOSE), parting, sent)
        heard = jnp.where(is_lost, Signal.NONE, sent[::-1])
        is_called_off = carried.is_shielded & ~before.is_synthetic
        heard = jnp.where(is_called_off, Signal.CLOSE, heard)
        frame = advance(before, setup.protocol, wants, heard, carried.is_hurt)

        def scene_of(side: int) -> Scene:
            is_play = tags_of(treatment, frame.believes[side], tag_luck[side])[0]
            observation = yard.observe(state, side, params, treatment.senses_play & is_play)
            return Scene(state, observation, time, carried.memories[side])

        scenes = [scene_of(side) for side in SIDES]
        drives = [yard.drive(state, params, side) for side in SIDES]

        def decision_of(side: int) -> Any:
            mind = treatments[side], learners[side]
            in_play = frame.believes[side] | (~plays & (time < treatment.lag))
            stakes = stakes_in_force(*mind, game, in_play, drives[side], yoked_drive)
            return decide(*mind, scenes[side], stakes, whims[side])

        own = decision_of(LEARNER)
        other = jax.lax.cond(has_peer, lambda: decision_of(PARTNER), lambda: own)
        # A peer learns from the adult's moves as it would from its own.
        action = jnp.where(is_with_adult, yard.adult_action(state), other.action)
        other = other._replace(action=action, memory=other.memory._replace(last_action=action))
        after, signals = yard.step_together(key, state, jnp.stack([own.action, action]), params)

        leak = jnp.where(carried.is_shielded, 0, play.leak)
        ending = jnp.array(False), time + 1 == length

        def record(side: int, decision: Any) -> Step:
            stakes = frame.is_synthetic, leak, treatment.softening
            outcome = outcome_of(signals[side], drives[side], *stakes, *ending)
            mind, tags = (treatment, learners[side]), (frame.believes[side], tag_luck[side])
            return recorded(*mind, game, scenes[side], decision, outcome, frame, *tags)

        steps = record(LEARNER, own), record(PARTNER, other)
        damage = jnp.stack([each.felt.damage for each in steps])
        steps_in = is_watched & (damage[LEARNER] > 0) & frame.believes[LEARNER]
        carried = _Carried(
            state=after,
            memories=(own.memory, other.memory),
            frame=frame,
            is_hurt=damage > treatment.tolerance,
            owes_close=wants & before.believes & ~frame.believes,
            is_shielded=carried.is_shielded | steps_in,
        )
        return carried, steps

    neither, memories = jnp.zeros(2, bool), tuple(learner.start() for learner in learners)
    first = _Carried(start, memories, closed_frame(), neither, neither, jnp.array(False))
    times, is_lost = jnp.arange(length), luck[:, 1] < play.signal_loss
    given = (jr.split(world_key, length), times, wishes, whims, is_lost, luck[:, 2:])
    hides = plays & (leaves_at[PARTNER] < length) & (parting[PARTNER] != Signal.CLOSE)
    return Bout(jax.lax.scan(step, first, given)[1], wishes, hides)


def _plans(
    key: PRNGKeyArray, gathering: Gathering, tactics: Tactics, is_steady: Bool[Array, ""]
) -> tuple[Int[Array, "2"], Int[Array, "2"]]:
    """The step at which each side leaves, by tactic or by chance, and what it signals then."""
    setup, company, _ = gathering
    leave_key, lie_key = jr.split(key)
    chances = jnp.stack([company.restlessness, jnp.where(is_steady, 0, setup.play.collapse)])
    strays = jr.uniform(leave_key, (setup.learning.bout, 2)) < chances[None]
    strays_at = jnp.where(strays.any(0), strays.argmax(0), NEVER)
    has_no_say = setup.protocol.is_one_sided & (jnp.arange(2) == LEARNER)
    means_to_at = jnp.where(has_no_say, NEVER, tactics.leaves_at)
    lies = (jnp.arange(2) == PARTNER) & (jr.uniform(lie_key) < company.lying)
    by_chance = jnp.where(lies, Signal.FACE, Signal.CLOSE)
    parting = jnp.where(strays_at < means_to_at, by_chance, tactics.parting)
    return jnp.minimum(strays_at, means_to_at), parting
