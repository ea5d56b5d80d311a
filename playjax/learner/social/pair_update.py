"""A round for two learners. Each has its own networks, calibration, residue and replay buffer."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from playjax.accelerator import exact_products, quick_jit
from playjax.learner import update
from playjax.learner.metrics import RoundMetrics, empty_metrics
from playjax.learner.play_frame import LEARNER, PARTNER
from playjax.learner.rollout import tree_index
from playjax.learner.schedule import Mode
from playjax.learner.social.joint_rollout import JointBout, PairSetup, roll_out_joint_bout
from playjax.learner.social.partner import (
    ByTactic,
    draw_tactic_indices,
    init_preferences,
    tactic_chances,
    tactics_at,
    update_preferences,
)
from playjax.learner.update import NetworkUpdate, RoundData, TrainState
from playjax.learner.worlds.environment import Interface


class PairState(NamedTuple):
    """`preferences` are each side's logits for its tactics."""

    sides: tuple[TrainState, ...]
    preferences: ByTactic


class FrameMetrics(NamedTuple):
    """How a shared frame really went, in one bout or summed over a round's.

    Attributes:
        collapses: Whether the partner left, or only feigned play, while the learner believed in it.
        delay: Steps for which the learner then went on believing.
        false_alarms: Whether a side left while both still wanted to play.
        lost_play: Steps at real stakes at which the partner wanted to play.
        refusals: Whether the learner would not play.
        deceits: Whether the partner hid its leaving.
        partner_gain: The partner's real return.
        met: How much of each kind the learner met.
    """

    collapses: Float[Array, "*rounds"]
    delay: Float[Array, "*rounds"]
    false_alarms: Float[Array, "*rounds"]
    lost_play: Float[Array, "*rounds"]
    refusals: Float[Array, "*rounds"]
    deceits: Float[Array, "*rounds"]
    partner_gain: Float[Array, "*rounds"]
    met: Float[Array, "*rounds kinds"]


_PairData = tuple[tuple[RoundData, ...], ByTactic, FrameMetrics]


def init_pair(state: TrainState) -> PairState:
    """Two copies of one learner."""
    return PairState((state, state), init_preferences())


def empty_frame_metrics(interface: Interface) -> FrameMetrics:
    zero = jnp.zeros(())
    return FrameMetrics(zero, zero, zero, zero, zero, zero, zero, jnp.zeros(len(interface.kinds)))


def run_pair_round(
    key: PRNGKeyArray,
    pair_setup: PairSetup,
    pair: PairState,
    mode: Int[Array, ""],
    progress: Float[Array, ""],
) -> tuple[PairState, tuple[RoundMetrics, FrameMetrics]]:
    """`run_round` for two. The metrics are the first learner's, with the losses of both summed."""
    setup, acts = pair_setup.setup, update.acts_in_world(mode)
    act_keys, replay_keys, update_keys, buffer_keys = jr.split(key, (4, 2))
    is_present = jnp.array(True), jnp.asarray(pair_setup.has_peer)

    def act() -> _PairData:
        return _roll_out_pairs(act_keys[0], pair_setup, pair, mode == Mode.PLAY)

    def replay() -> _PairData:
        keys_and_sides = zip(replay_keys, pair.sides, strict=True)
        data = tuple(update.data_from_replay(key, setup, side) for key, side in keys_and_sides)
        return data, pair.preferences, empty_frame_metrics(setup.env.interface)

    def learn(inputs: tuple[Any, ...]) -> NetworkUpdate:
        is_present, key, learner, optimiser_states, bouts = inputs
        return jax.lax.cond(
            is_present & (mode != Mode.SIMULATION) & setup.trainable.any(),
            lambda: update.update_networks(key, setup, learner, optimiser_states, bouts, progress),
            lambda: update.skip_update(learner, optimiser_states),
        )

    data, preferences, frame_metrics = jax.lax.cond(acts, act, replay)
    inputs = [
        (is_present[at], update_keys[at], side.learner, side.optimiser_states, data[at].bouts)
        for at, side in enumerate(pair.sides)
    ]
    # A loop, so that the update is compiled once.
    updates = jax.lax.map(learn, jax.tree.map(lambda *leaves: jnp.stack(leaves), *inputs))
    sides = tuple(
        update.apply_round(
            buffer_keys[at], setup, side, data[at], tree_index(updates, at), acts & is_present[at]
        )
        for at, side in enumerate(pair.sides)
    )
    metrics = data[LEARNER].metrics._replace(losses=updates.losses.sum(0))
    return PairState(sides, preferences), (metrics, frame_metrics)


@quick_jit
@exact_products()
def run_pair_rounds(
    key: PRNGKeyArray, pair_setup: PairSetup, pair: PairState, *rounds: Array
) -> tuple[PairState, tuple[RoundMetrics, FrameMetrics]]:
    """`rounds` are the modes and counts for `run_rounds`."""

    def empty() -> tuple[RoundMetrics, FrameMetrics]:
        return empty_metrics(), empty_frame_metrics(pair_setup.setup.env.interface)

    return update.run_rounds(
        key, pair_setup, pair, *rounds, run_round=run_pair_round, empty_metrics=empty
    )


def _roll_out_pairs(
    key: PRNGKeyArray, pair_setup: PairSetup, pair: PairState, plays: Bool[Array, ""]
) -> _PairData:
    setup, partner, _ = pair_setup
    learners = tuple(side.learner for side in pair.sides)
    exploration = jnp.stack([update.exploration_rate(setup, side) for side in pair.sides])
    start_keys, tactic_keys, bout_keys = jr.split(key, (3, setup.learning.streams))
    starts = jax.vmap(setup.env.reset)(start_keys)[1]
    yoked_drives = jnp.roll(jax.vmap(setup.env.drive)(starts), 1)
    chances = tactic_chances(pair.preferences, partner)
    indices = jax.vmap(draw_tactic_indices, (0, None))(tactic_keys, chances)

    def roll_out(key: PRNGKeyArray, start: Any, indices: Array, yoked_drive: Array) -> Any:
        bout = roll_out_joint_bout(
            key, pair_setup, learners, start, tactics_at(indices), plays, exploration, yoked_drive
        )
        own, other = bout.steps
        own_payoff = (partner.fun * own.frame.is_synthetic - own.signals.damage).sum()
        return bout.steps, jnp.stack([own_payoff, other.reward.sum()]), _measure_frame(bout, plays)

    steps, payoffs, frame_metrics = jax.vmap(roll_out)(bout_keys, starts, indices, yoked_drives)
    preferences = update_preferences(pair.preferences, chances, indices, payoffs)
    return (
        tuple(update.data_from_steps(setup, *side) for side in zip(learners, steps, strict=True)),
        jnp.where(plays, preferences, pair.preferences),
        jax.tree.map(lambda by_bout: by_bout.sum(0), frame_metrics),
    )


def _measure_frame(bout: JointBout, plays: Bool[Array, ""]) -> FrameMetrics:
    own, other = bout.steps
    believes, is_gone = own.frame.believes[:, LEARNER], ~bout.wants[:, PARTNER]
    believed = jnp.append(False, believes[:-1])
    metrics = FrameMetrics(
        collapses=((believes | believed) & is_gone).any(),
        delay=(believes & is_gone).sum(),
        false_alarms=(own.frame.has_left.any(1) & bout.wants.all(1)).any(),
        lost_play=(~is_gone & ~own.frame.is_synthetic).sum(),
        refusals=plays & ~bout.wants[0, LEARNER],
        deceits=bout.partner_deceives,
        partner_gain=other.reward.sum(),
        met=own.signals.met.sum(0),
    )
    return jax.tree.map(lambda count: jnp.asarray(count, float), metrics)
