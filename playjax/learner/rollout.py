"""Acting in a world: one step's decision and record, and one stream's bout of such steps."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from playjax.learner.acting import ActionChoice, Learner, Memory, init_memory
from playjax.learner.config import LearningConfig, NetworkConfig, PlayConfig
from playjax.learner.interventions import (
    Intervention,
    InterventionConfig,
    decision_stakes,
    is_off,
    make_intervention,
    noisy_tags,
    pretended_met,
    stakes_in_force,
)
from playjax.learner.other_cost import harm_to_partner
from playjax.learner.own_parts import OwnParts
from playjax.learner.play_frame import (
    LEARNER,
    Frame,
    FrameSignal,
    Protocol,
    closed_frame,
    honest_signals,
    update_frame,
)
from playjax.learner.replay_buffer import Transition
from playjax.learner.stakes import Stakes, SyntheticStakes, Weights, draw_synthetic_stakes
from playjax.learner.worlds.environment import (
    Action,
    Environment,
    Observation,
    Signals,
    real_return,
)

_NOT_RANDOM = -1


class Setup(NamedTuple):
    """What stays the same from round to round.

    Attributes:
        intervention: `None` outside experiments, so that none of their switches is compiled.
        trainable: Which of E1, E2 and E3 learn.
        initial: The learner that a warm start begins from.
    """

    env: Environment
    network: NetworkConfig
    learning: LearningConfig
    play: PlayConfig
    intervention: Any
    trainable: Bool[Array | np.ndarray, "3"]
    parts: OwnParts
    initial: Learner | None

    def with_intervention(self) -> "Setup":
        """With constants that do nothing, if it has none."""
        if self.intervention is not None:
            return self
        nothing = make_intervention(self.env.world, self.env.interface, InterventionConfig(), {})
        return self._replace(intervention=nothing)

    @property
    def protocol(self) -> Protocol:
        play, timeout = self.play, jnp.asarray(self.intervention.timeout)
        return Protocol(play.caregiver, play.patience, play.exit_on_harm, timeout)


class EpisodeState(NamedTuple):
    world_state: Any
    observation: Observation
    time: Int[Array, ""]
    memory: Memory


class StreamState(NamedTuple):
    """Play has a copy of the world to itself, so the real episode waits as it was.

    Attributes:
        fatigue: Energy that play has cost and real life has yet to pay, a unit at each step.
    """

    real: EpisodeState
    playground: EpisodeState
    fatigue: Float[Array, ""]


class StepDecision(NamedTuple):
    """`action` is the learner's choice, unless exploration has replaced it."""

    stakes: Stakes
    choice: ActionChoice
    action: Action
    is_committed: Bool[Array, ""]
    memory: Memory


class StepOutcome(NamedTuple):
    """`signals` has the true benefit and damage, and `reward` is the step's real return."""

    signals: Signals
    reward: Float[Array, ""]
    is_terminal: Bool[Array, ""]
    is_last: Bool[Array, ""]


class StepRecord(NamedTuple):
    """All about a step, including what is hidden from the learner."""

    transition: Transition
    signals: Signals
    reward: Float[Array, ""]
    frame: Frame
    stakes: Stakes
    choice: ActionChoice
    is_committed: Bool[Array, ""]
    world_state: Any


def start_episode(key: PRNGKeyArray, env: Environment, network: NetworkConfig) -> EpisodeState:
    observation, world_state = env.reset(key)
    return EpisodeState(world_state, observation, jnp.int32(0), init_memory(network))


def roll_out_bout(
    key: PRNGKeyArray,
    setup: Setup,
    learner: Learner,
    stream: StreamState,
    plays: Bool[Array, ""],
    exploration: Float[Array, ""],
    yoked_drive: Float[Array, ""],
    length: int,
    plan: Weights | None = None,
) -> tuple[StreamState, StepRecord]:
    """Take `length` steps. If it `plays`, the learner bows first, and the frame ends with them."""
    env, play, intervention = setup.env, setup.play, setup.intervention
    reset_key, stakes_key, noise_key, action_key, world_key, tag_key, fate_key = jr.split(key, 7)
    new_episode = start_episode(reset_key, env, learner.config)  # once a bout, since it is costly
    synthetic = draw_synthetic_stakes(
        stakes_key, learner.interface, play.pretence, intervention.distribution
    )
    play_env = env.distort(jnp.asarray(play.mismatch))

    def step(carry: tuple[StreamState, Frame, Array], inputs: tuple[Array, ...]) -> tuple[Any, Any]:
        stream, frame, is_hurt = carry
        key, wants, is_lost, random_action, is_lagging, tag_uniforms, fate = inputs
        heard = jnp.where(is_lost, FrameSignal.NONE, honest_signals(frame, wants)[::-1])
        frame = update_frame(frame, setup.protocol, wants, heard, jnp.array([is_hurt, False]))
        believes, in_playground = frame.believes[LEARNER], _is_in_playground(frame)
        episode = tree_where(in_playground, stream.playground, stream.real)

        drive = env.drive(episode.world_state)
        is_play = believes | is_lagging
        stakes = stakes_in_force(
            intervention, learner, synthetic.stakes, is_play, drive, yoked_drive
        )
        decision = decide(intervention, learner, episode, stakes, is_play, random_action, plan)

        current_env = tree_where(in_playground, play_env, env)
        effort = jnp.where(~in_playground & (stream.fatigue >= 1), 1.0, 0.0)
        state = tree_where(effort > 0, env.tire(episode.world_state, effort), episode.world_state)
        observation, state, signals, is_terminal = current_env.step(key, state, decision.action)
        signals = true_signals(signals, frame.is_synthetic, play.leak, intervention.softening)
        # The next episode takes up the clock of one that damage ends, to keep in step with bouts.
        time = jnp.where(is_terminal | (episode.time + 1 >= env.horizon), 0, episode.time + 1)
        is_terminal |= current_env.ends_episode(signals.damage, fate)
        is_last = is_terminal | (time == 0)
        outcome = StepOutcome(signals, real_return(signals, drive), is_terminal, is_last)

        after = EpisodeState(state, observation, time, decision.memory)
        after = tree_where(is_last, new_episode._replace(time=time), after)
        stream = StreamState(
            real=tree_where(in_playground, stream.real, after),
            playground=tree_where(in_playground, after, stream.playground),
            fatigue=stream.fatigue + play.cost * in_playground - effort,
        )
        tags = noisy_tags(intervention, believes, tag_uniforms)
        record = record_step(
            intervention, learner, synthetic, episode, decision, outcome, frame, believes, tags
        )
        return (stream, frame, signals.damage > intervention.tolerance), record

    uniforms = jr.uniform(noise_key, (length, 4))
    partner_stays = (uniforms[:, 0] < play.collapse).cumsum() == 0
    inputs = (
        jr.split(world_key, length),
        plays & jnp.stack([jnp.ones(length, bool), partner_stays], axis=1),
        uniforms[:, 2:] < play.signal_loss,
        draw_random_actions(action_key, uniforms[:, 1], exploration, env.interface.num_actions),
        ~plays & (jnp.arange(length) < intervention.lag),
        jnp.ones((length, 2))
        if is_off(intervention.tag_noise)
        else jr.uniform(tag_key, (length, 2)),
        jr.uniform(fate_key, (length,)),
    )
    (stream, _, _), steps = jax.lax.scan(step, (stream, closed_frame(), jnp.array(False)), inputs)

    in_playground = jax.vmap(_is_in_playground)(steps.frame)
    changes_episode = in_playground != jnp.roll(in_playground, -1)
    is_last = (steps.transition.is_last | changes_episode).at[-1].set(True)
    return stream, steps._replace(transition=steps.transition._replace(is_last=is_last))


def draw_random_actions(
    key: PRNGKeyArray, uniforms: Float[Array, "*steps"], exploration: Array, num_actions: int
) -> Int[Array, "*steps"]:
    """ε-greedy exploration: a random action at some steps, and `_NOT_RANDOM` at the others."""
    actions = jr.randint(key, uniforms.shape, 0, num_actions)
    return jnp.where(uniforms < exploration, actions, _NOT_RANDOM)


def decide(
    intervention: Intervention,
    learner: Learner,
    episode: EpisodeState,
    stakes: Stakes,
    is_play: Bool[Array, ""],
    random_action: Action,
    plan: Weights | None = None,
) -> StepDecision:
    """A `plan` other than 0 replaces real stakes in the choice, but not in what is learnt."""
    context, latent = learner.encode(episode.memory, episode.observation)
    for_decision = decision_stakes(intervention.is_single_value, stakes)
    if plan is not None:
        planned = for_decision.norm * plan
        game = Stakes(jnp.maximum(planned, 0), jnp.maximum(-planned, 0), 0 * planned)
        for_decision = tree_where(plan.any() & ~is_play, game, for_decision)
    costs = None
    if intervention.takes_perspective is not None and not learner.config.is_baseline:
        shoves = intervention.takes_perspective * intervention.other_cost.sum(1)
        costs = harm_to_partner(learner, latent, for_decision, shoves)
    choice = learner.choose(
        latent, for_decision, learner.config.depth, episode.observation, is_play, costs
    )
    action = jnp.where(random_action == _NOT_RANDOM, choice.action, random_action)
    is_committed = choice.commits | (random_action != _NOT_RANDOM)
    return StepDecision(stakes, choice, action, is_committed, Memory(context, action))


def true_signals(signals: Signals, is_synthetic: Array, leak: Any, softening: Any) -> Signals:
    """Synthetic stakes withhold all benefit, and all damage but the share that leaks."""
    return signals._replace(
        benefit=jnp.where(is_synthetic, 0, signals.benefit),
        damage=jnp.where(is_synthetic, leak, 1) * (1 - softening) * signals.damage,
    )


def record_step(
    intervention: Intervention,
    learner: Learner,
    synthetic: SyntheticStakes,
    episode: EpisodeState,
    decision: StepDecision,
    outcome: StepOutcome,
    frame: Frame,
    believes: Bool[Array, ""],
    tags: tuple[Bool[Array, ""], Bool[Array, ""]],
) -> StepRecord:
    stakes, choice, action, is_committed, _ = decision
    signals, reward, is_terminal, is_last = outcome
    is_play, is_hypothesis = tags
    for_decision = decision_stakes(intervention.is_single_value, stakes)
    # Unless the hypothesis tag is raised, a pretended identity is learnt as if it were real.
    met = jnp.where(believes & ~is_hypothesis, pretended_met(synthetic, signals.met), signals.met)
    met = jnp.where(intervention.is_single_value, for_decision.z_goal * (met @ stakes.weights), met)
    transition = Transition(
        memory=episode.memory,
        observation=episode.observation,
        weights=for_decision.weights,
        action=action,
        evidence=choice.evidence[action],
        met=met,
        is_terminal=is_terminal,
        is_last=is_last,
        is_play=is_play,
    )
    return StepRecord(
        transition, signals, reward, frame, stakes, choice, is_committed, episode.world_state
    )


def tree_where(condition: Bool[Array, ""], if_true: Any, if_false: Any) -> Any:
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), if_true, if_false)


def tree_index(tree: Any, index: int) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], tree)


def _is_in_playground(frame: Frame) -> Bool[Array, ""]:
    return frame.believes[LEARNER] | frame.is_synthetic
