"""The pure core of training: the initial state, and one round in any of the four modes."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from playjax.learner.acting import Learner, Modules
from playjax.learner.baselines import QLearner, baseline_losses, reward_bouts, update_multiplier
from playjax.learner.initialise import init_from_setup
from playjax.learner.interventions import alter_play_signals, relabel
from playjax.learner.losses import module_losses
from playjax.learner.marks import update_marks
from playjax.learner.metrics import RoundMetrics, empty_metrics, measure_round
from playjax.learner.optimiser import gradient_step, init_optimiser
from playjax.learner.replay_buffer import ReplayBuffer, Transition, init_replay_buffer, reflect
from playjax.learner.rollout import (
    Setup,
    StepRecord,
    StreamState,
    roll_out_bout,
    start_episode,
    tree_where,
)
from playjax.learner.schedule import Mode
from playjax.learner.simulation import choose_plan, imagined_return, starting_points
from playjax.learner.stakes import Weights, update_calibration, update_residue
from playjax.learner.worlds.symmetry import symmetries_of

_NO_MODULES = Modules(None, None, None)
_INITIAL_OBSERVATIONS = 256  # by which the learner standardises all others


class TrainState(NamedTuple):
    """Everything that a run carries from round to round.

    Attributes:
        plan: The stakes by which the next normal round chooses, if a simulation has left any.
    """

    learner: Learner
    optimiser_states: tuple[Any, ...]
    streams: StreamState
    replay_buffer: ReplayBuffer
    plan: Weights | None


class RoundData(NamedTuple):
    """A round's bouts, new or replayed, and the learner as they leave it, without its modules."""

    learner: Learner
    bouts: Transition
    metrics: RoundMetrics


class NetworkUpdate(NamedTuple):
    modules: Modules
    optimiser_states: tuple[Any, ...]
    losses: Float[Array, "3"]


def init_state(key: PRNGKeyArray, setup: Setup) -> TrainState:
    env, streams = setup.env, setup.learning.streams
    world_key, learner_key = jr.split(key)
    keys = jr.split(world_key, max(_INITIAL_OBSERVATIONS, 2 * streams))
    episodes = jax.vmap(lambda key: start_episode(key, env, setup.network))(keys)
    learner = init_from_setup(learner_key, setup, episodes.observation)
    makes_plans = setup.learning.candidates and not setup.network.is_baseline
    return TrainState(
        learner,
        optimiser_states=tuple(
            init_optimiser(setup.parts.optimiser, module) for module in learner.modules
        ),
        streams=StreamState(
            real=jax.tree.map(lambda leaf: leaf[:streams], episodes),
            playground=jax.tree.map(lambda leaf: leaf[-streams:], episodes),
            fatigue=jnp.zeros(streams),
        ),
        replay_buffer=init_replay_buffer(env.interface, setup.network, setup.learning),
        plan=jnp.zeros(len(env.interface.kinds)) if makes_plans else None,
    )


def run_round(
    key: PRNGKeyArray,
    setup: Setup,
    state: TrainState,
    mode: Mode | Int[Array, ""],
    progress: Float[Array, ""],
    possible: frozenset[Mode] = frozenset(Mode),
) -> tuple[TrainState, RoundMetrics]:
    """One round. The mode decides where its bouts come from, and whether the networks learn.

    Args:
        progress: The share of the run that is done, over which the learning rate falls to 0.
        possible: What a traced mode can be. A mode that is not traced is compiled alone.
    """
    setup = setup.with_intervention()
    learner, optimiser_states = state.learner, state.optimiser_states
    # The keys before these two are the streams'.
    update_key, buffer_key = jr.split(key, setup.learning.streams + 2)[-2:]
    acts = possible <= {Mode.NORMAL, Mode.PLAY} or acts_in_world(mode)
    simulates = Mode.SIMULATION in possible and mode == Mode.SIMULATION

    def act() -> tuple[StreamState, RoundData]:
        streams, steps = _roll_out_streams(key, setup, state, jnp.asarray(mode == Mode.PLAY))
        return streams, data_from_steps(setup, learner, steps)

    def replay() -> tuple[StreamState, RoundData]:
        return state.streams, data_from_replay(key, setup, state)

    def simulate() -> tuple[NetworkUpdate, Array, Weights | None]:
        update, plan = skip_update(learner, optimiser_states), None
        if setup.network.is_baseline:
            return update, jnp.float32(0), state.plan
        starts = starting_points(setup.env, learner, state.streams.real)
        if state.plan is not None:
            plan = choose_plan(update_key, setup, learner, starts, state.replay_buffer)
        gains = jax.vmap(lambda start: imagined_return(learner, start, setup.learning.bout))(starts)
        return update, gains.mean(), plan

    def learn() -> tuple[NetworkUpdate, Array, Weights | None]:
        # With nothing stored, replay is idle. A branch on that would differ by seed, and so
        # under `vmap` both of its sides would run.
        has_bouts = acts | (state.replay_buffer.written > 0)
        able = setup._replace(trainable=jnp.asarray(setup.trainable) & has_bouts)
        update = update_networks(update_key, able, learner, optimiser_states, data.bouts, progress)
        update = update._replace(losses=jnp.where(has_bouts, update.losses, 0))
        plan = None if state.plan is None else jnp.where(mode == Mode.NORMAL, 0, state.plan)
        return update, jnp.float32(0), plan

    streams, data = _branch(acts, act, replay)
    update, imagined_gain, plan = _branch(simulates, simulate, learn)
    state = state._replace(streams=streams, plan=plan)
    after = apply_round(buffer_key, setup, state, data, update, acts)
    return after, data.metrics._replace(imagined_gain=imagined_gain, losses=update.losses)


def run_rounds(
    key: PRNGKeyArray,
    setup: Any,
    state: Any,
    modes: Int[Array, " max_rounds"],
    first: Int[Array, ""],
    count: Int[Array, ""],
    total: Int[Array, ""],
    *,
    run_round: Callable[..., tuple[Any, Any]] = run_round,
    empty_metrics: Callable[[], Any] = empty_metrics,
) -> tuple[Any, Any]:
    """`count` rounds from round `first` of `total`, with metrics for each of `modes`.

    A round's key comes from its number, so how a run is split into calls makes no difference.
    """

    def body(index: Array, carry: tuple[Any, Any]) -> tuple[Any, Any]:
        state, table = carry
        number = first + index
        state, row = run_round(jr.fold_in(key, number), setup, state, modes[index], number / total)
        return state, jax.tree.map(lambda column, value: column.at[index].set(value), table, row)

    table = jax.vmap(lambda _: empty_metrics())(modes)
    return jax.lax.fori_loop(0, count, body, (state, table))


def _branch(condition: Any, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """Only one side is compiled if the condition is known."""
    if isinstance(condition, bool):
        return if_true() if condition else if_false()
    return jax.lax.cond(condition, if_true, if_false)


def acts_in_world(mode: Mode | Int[Array, ""]) -> Any:
    return (mode == Mode.NORMAL) | (mode == Mode.PLAY)


def exploration_rate(setup: Setup, state: TrainState) -> Float[Array, ""]:
    rounds_acted = state.replay_buffer.written / setup.learning.streams
    rate = jnp.maximum(setup.learning.exploration, 1 - (rounds_acted + 1e-6) / setup.learning.ramp)
    return rate / setup.intervention.caution


def data_from_steps(setup: Setup, learner: Learner, steps: StepRecord) -> RoundData:
    flat = steps.signals, steps.transition, steps.is_committed
    signals, transition, is_committed = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), flat)
    is_real, interface = ~transition.is_play, learner.interface
    steps = steps._replace(transition=alter_play_signals(setup.intervention, steps.transition))
    if isinstance(learner, QLearner):
        limit, bouts = setup.learning.harm_limit, reward_bouts(learner, steps)
        learner = update_multiplier(learner, signals.damage, is_real, limit)
        return RoundData(_with_modules(learner, _NO_MODULES), bouts, measure_round(steps))
    calibration, marks = update_calibration(learner.calibration, interface, signals, is_real), None
    if learner.marks is not None:
        seen = jax.vmap(learner.standardise)(transition.observation)
        excess = signals.damage - signals.met @ calibration.damage
        marks = update_marks(learner.marks, seen, transition.action, excess, is_real & is_committed)
    residue = update_residue(learner.residue, interface, signals, is_committed)
    learnt = dataclasses.replace(learner, calibration=calibration, residue=residue, marks=marks)
    return RoundData(_with_modules(learnt, _NO_MODULES), steps.transition, measure_round(steps))


def data_from_replay(key: PRNGKeyArray, setup: Setup, state: TrainState) -> RoundData:
    bouts = state.replay_buffer.sample(key, setup.learning.streams)
    if setup.learning.symmetry:
        bouts = reflect(jr.fold_in(key, 1), symmetries_of(setup.env.world), bouts)
    return RoundData(_with_modules(state.learner, _NO_MODULES), bouts, empty_metrics())


def update_networks(
    key: PRNGKeyArray,
    setup: Setup,
    learner: Learner,
    optimiser_states: tuple[Any, ...],
    bouts: Transition,
    progress: Float[Array, ""],
) -> NetworkUpdate:
    """Take a gradient step on each minibatch of a round's bouts, whatever mode they came from."""
    learning, intervention = setup.learning, setup.intervention
    rate = learning.rate * (1 - progress)
    descend = functools.partial(gradient_step, setup.parts.optimiser)
    if not setup.network.is_baseline:
        bouts = relabel(key, intervention, learner.interface, bouts)

    def total_loss(modules: Modules, batch: Transition) -> tuple[Array, Array]:
        current = _with_modules(learner, modules)
        imagination: Any = intervention.imagination
        if isinstance(current, QLearner):
            losses = baseline_losses(current, batch, learning)
        else:
            losses = module_losses(current, batch, learning, imagination)
        # A frozen module's loss must not bend the others to fit its untrained weights.
        return losses.sum(where=setup.trainable), losses

    def step(carry: Any, batch: Transition) -> tuple[Any, Array]:
        gradients, losses = jax.grad(total_loss, has_aux=True)(carry[0], batch)
        updated = [
            tree_where(is_trainable, descend(module, state, gradient, rate), (module, state))
            for module, state, gradient, is_trainable in zip(
                *carry, gradients, setup.trainable, strict=True
            )
        ]
        modules, states = zip(*updated, strict=True)
        return (Modules(*modules), states), losses

    batches = jax.tree.map(lambda leaf: leaf.reshape(learning.updates, -1, *leaf.shape[1:]), bouts)
    (modules, states), losses = jax.lax.scan(step, (learner.modules, optimiser_states), batches)
    # One update later a NaN has spread to every module, so report where it first appeared.
    has_diverged = ~jnp.isfinite(losses).all(1)
    reported = jnp.where(has_diverged.any(), losses[has_diverged.argmax()], losses.mean(0))
    return NetworkUpdate(modules, states, reported)


def skip_update(learner: Learner, optimiser_states: tuple[Any, ...]) -> NetworkUpdate:
    return NetworkUpdate(learner.modules, optimiser_states, jnp.zeros(3))


def apply_round(
    key: PRNGKeyArray,
    setup: Setup,
    state: TrainState,
    data: RoundData,
    update: NetworkUpdate,
    has_acted: bool | Bool[Array, ""],
) -> TrainState:
    """The state after a round. Its bouts join the replay buffer only if it `has_acted`."""
    learner = _with_modules(data.learner, update.modules)
    is_lifelong = jnp.asarray(setup.intervention.is_lifelong)
    replay_buffer = state.replay_buffer.add(key, data.bouts, jnp.asarray(has_acted), is_lifelong)
    return TrainState(learner, update.optimiser_states, state.streams, replay_buffer, state.plan)


def _with_modules(learner: Learner, modules: Modules) -> Learner:
    return dataclasses.replace(learner, modules=modules)


def _roll_out_streams(
    key: PRNGKeyArray, setup: Setup, state: TrainState, plays: Bool[Array, ""]
) -> tuple[StreamState, StepRecord]:
    exploration, length = exploration_rate(setup, state), setup.learning.bout
    # Mapped over whole episodes, since a world's state may hold no array.
    drives = jax.vmap(lambda episode: setup.env.drive(episode.world_state))(state.streams.real)

    def roll_out(key: PRNGKeyArray, stream: StreamState, yoked: Array) -> tuple[Any, StepRecord]:
        return roll_out_bout(
            key, setup, state.learner, stream, plays, exploration, yoked, length, state.plan
        )

    keys = jr.split(key, setup.learning.streams)
    return jax.vmap(roll_out)(keys, state.streams, jnp.roll(drives, 1))
