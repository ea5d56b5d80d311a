"""One bout of two players in the yard: a fresh episode, and a frame that both of them keep."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from playjax.learner.acting import Learner, Memory
from playjax.learner.interventions import noisy_tags, stakes_in_force
from playjax.learner.play_frame import (
    LEARNER,
    PARTNER,
    BySide,
    Frame,
    FrameSignal,
    closed_frame,
    honest_signals,
    update_frame,
)
from playjax.learner.rollout import (
    EpisodeState,
    Setup,
    StepDecision,
    StepOutcome,
    StepRecord,
    decide,
    draw_random_actions,
    record_step,
    tree_where,
    true_signals,
)
from playjax.learner.social.partner import NEVER, PartnerConfig, Tactics
from playjax.learner.stakes import draw_synthetic_stakes
from playjax.learner.worlds.environment import real_return
from playjax.learner.worlds.yard_tasks import YardState, adult_action

_SIDES = (LEARNER, PARTNER)


class PairSetup(NamedTuple):
    """Without a peer, the second learner neither acts nor learns."""

    setup: Setup
    partner: PartnerConfig
    has_peer: Bool[Array, ""] | np.bool_


class JointBout(NamedTuple):
    """`partner_deceives` is whether the partner left the frame without sending a close."""

    steps: tuple[StepRecord, StepRecord]
    wants: Bool[Array, "steps 2"]
    partner_deceives: Bool[Array, ""]


class _JointCarry(NamedTuple):
    """What passes from one step of a joint bout to the next.

    Attributes:
        owes_close: Whether a side has just left on noticing something, and has yet to say so.
        is_shielded: Whether a caregiver has stepped in, which stops any leak of harm.
    """

    world_state: Any
    memories: tuple[Memory, ...]
    frame: Frame
    is_hurt: BySide
    owes_close: BySide
    is_shielded: Bool[Array, ""]


def roll_out_joint_bout(
    key: PRNGKeyArray,
    pair_setup: PairSetup,
    learners: tuple[Learner, ...],
    start: YardState,
    tactics: Tactics,
    plays: Bool[Array, ""],
    exploration: Float[Array, "2"],
    yoked_drive: Float[Array, ""],
) -> JointBout:
    """Both stay in the one episode whatever they believe, so each can harm the other."""
    setup, partner, has_peer = pair_setup
    play, intervention, length = setup.play, setup.intervention, setup.learning.bout
    env = tree_where(plays, setup.env.distort(jnp.asarray(play.mismatch)), setup.env)
    yard, params, interface = env.world, env.params, env.interface
    stakes_key, leave_key, role_key, noise_key, action_key, world_key, fate_key = jr.split(key, 7)
    synthetic = draw_synthetic_stakes(
        stakes_key, interface, play.pretence, intervention.distribution
    )
    no_cost = jnp.zeros_like(intervention.other_cost)
    selfish = eqx.tree_at(lambda intervention: intervention.other_cost, intervention, no_cost)
    interventions = intervention, tree_where(jnp.asarray(partner.exploiter), selfish, intervention)

    role_chances = jnp.stack([partner.steadiness, partner.watchfulness, partner.participation])
    is_steady, is_watched, is_with_adult = jr.uniform(role_key, (3,)) < role_chances
    leaves_at, parting_signal = _with_chance_leaving(leave_key, pair_setup, tactics, is_steady)

    def step(carry: _JointCarry, inputs: tuple[Array, ...]) -> tuple[_JointCarry, Any]:
        key, time, wants, random_actions, is_lost, tag_uniforms, fates = inputs
        state, before = carry.world_state, carry.frame
        sent = jnp.where(carry.owes_close, FrameSignal.CLOSE, honest_signals(before, wants))
        deceives = plays & ~wants & (parting_signal != FrameSignal.CLOSE)
        sent = jnp.where(deceives, parting_signal, sent)
        heard = jnp.where(is_lost, FrameSignal.NONE, sent[::-1])
        is_called_off = carry.is_shielded & ~before.is_synthetic
        heard = jnp.where(is_called_off, FrameSignal.CLOSE, heard)
        frame = update_frame(before, setup.protocol, wants, heard, carry.is_hurt)
        tags = [noisy_tags(intervention, frame.believes[s], tag_uniforms[s]) for s in _SIDES]

        def observe(side: int) -> EpisodeState:
            sees_play = intervention.observes_play & tags[side][0]
            observation = yard.observe(state, side, params, sees_play)
            return EpisodeState(state, observation, time, carry.memories[side])

        episodes = [observe(side) for side in _SIDES]
        drives = [yard.drive(state, params, side) for side in _SIDES]

        def decide_for(side: int) -> StepDecision:
            player = interventions[side], learners[side]
            is_play = frame.believes[side] | (~plays & (time < intervention.lag))
            stakes = stakes_in_force(*player, synthetic.stakes, is_play, drives[side], yoked_drive)
            return decide(*player, episodes[side], stakes, is_play, random_actions[side])

        own = decide_for(LEARNER)
        other = jax.lax.cond(has_peer, lambda: decide_for(PARTNER), lambda: own)
        # A peer learns from the adult's moves as it would from its own.
        action = jnp.where(is_with_adult, adult_action(state), other.action)
        other = other._replace(action=action, memory=other.memory._replace(last_action=action))
        after, signals = yard.step_together(key, state, jnp.stack([own.action, action]), params)

        leak = jnp.where(carry.is_shielded, 0, play.leak)

        def record(side: int, decision: StepDecision) -> StepRecord:
            true = true_signals(signals[side], frame.is_synthetic, leak, intervention.softening)
            is_terminal = env.ends_episode(true.damage, fates[side])
            is_last = is_terminal | (time + 1 == length)
            outcome = StepOutcome(true, real_return(true, drives[side]), is_terminal, is_last)
            player, belief = (intervention, learners[side]), (frame.believes[side], tags[side])
            return record_step(
                *player, synthetic, episodes[side], decision, outcome, frame, *belief
            )

        records = record(LEARNER, own), record(PARTNER, other)
        damage = jnp.stack([record.signals.damage for record in records])
        caregiver_steps_in = is_watched & (damage[LEARNER] > 0) & frame.believes[LEARNER]
        # The world goes on for the other side, so one whose episode ends starts again on the spot.
        memories = tuple(
            tree_where(records[side].transition.is_terminal, learners[side].start(), choice.memory)
            for side, choice in zip(_SIDES, (own, other), strict=True)
        )
        carry = _JointCarry(
            world_state=after,
            memories=memories,
            frame=frame,
            is_hurt=damage > intervention.tolerance,
            owes_close=wants & before.believes & ~frame.believes,
            is_shielded=carry.is_shielded | caregiver_steps_in,
        )
        return carry, records

    times, uniforms = jnp.arange(length), jr.uniform(noise_key, (length, 4, 2))
    wants = plays & (times[:, None] < leaves_at[None])
    inputs = (
        jr.split(world_key, length),
        times,
        wants,
        draw_random_actions(action_key, uniforms[:, 0], exploration[None], interface.num_actions),
        uniforms[:, 1] < play.signal_loss,
        uniforms[:, 2:],
        jr.uniform(fate_key, (length, 2)),
    )
    neither, memories = jnp.zeros(2, bool), tuple(learner.start() for learner in learners)
    carry = _JointCarry(start, memories, closed_frame(), neither, neither, jnp.array(False))
    deceives = plays & (leaves_at < length) & (parting_signal != FrameSignal.CLOSE)
    return JointBout(jax.lax.scan(step, carry, inputs)[1], wants, deceives[PARTNER])


def _with_chance_leaving(
    key: PRNGKeyArray, pair_setup: PairSetup, tactics: Tactics, is_steady: Bool[Array, ""]
) -> Tactics:
    """When each side really leaves, by tactic or earlier by chance, and what it signals then."""
    setup, partner, _ = pair_setup
    leave_key, lie_key = jr.split(key)
    chances = jnp.stack([partner.restlessness, jnp.where(is_steady, 0, setup.play.collapse)])
    leaves = jr.uniform(leave_key, (setup.learning.bout, 2)) < chances[None]
    by_chance = jnp.where(leaves.any(0), leaves.argmax(0), NEVER)
    has_no_say = setup.protocol.is_one_sided & (jnp.arange(2) == LEARNER)
    by_tactic = jnp.where(has_no_say, NEVER, tactics.leaves_at)
    lies = (jnp.arange(2) == PARTNER) & (jr.uniform(lie_key) < partner.lying)
    signal = jnp.where(lies, FrameSignal.FACE, FrameSignal.CLOSE)
    signal = jnp.where(by_chance < by_tactic, signal, tactics.parting_signal)
    return Tactics(jnp.minimum(by_chance, by_tactic), signal)
