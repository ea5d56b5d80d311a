"""The pure core of training: the initial state, and one round in any of the four modes."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
import optax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from playjax.learner.agent import Learner, Modules, init_learner
from playjax.learner.interventions import alter_play_signals, relabel
from playjax.learner.losses import module_losses
from playjax.learner.metrics import RoundMetrics, empty_metrics, measure_round
from playjax.learner.replay_buffer import ReplayBuffer, Transition, init_replay_buffer
from playjax.learner.rollout import (
    EpisodeState,
    Setup,
    StepRecord,
    StreamState,
    imagined_return,
    roll_out_bout,
    start_episode,
    tree_where,
)
from playjax.learner.schedule import Mode
from playjax.learner.stakes import Calibration, Weights, update_calibration, update_residue
from playjax.learner.worlds.environment import Signals

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 3
_ADAM_RMS = 0.2  # the usual root mean square of Adam's step, so that one rate suits both

_INITIAL_OBSERVATIONS = 256  # by which the learner standardises all others
_EXPLORATION_DECAY_ROUNDS = 200  # over which exploration falls from every action to its setting


def _orthogonalise(step: Float[Array, "*shape"], _: Any = None) -> Float[Array, "*shape"]:
    """With every singular value brought towards 1, rare features move as fast as common ones."""
    if step.ndim != 2:
        return step
    is_tall = step.shape[0] > step.shape[1]
    x = (step.T if is_tall else step) / (jnp.linalg.norm(step) + 1e-12)
    a, b, c = _NEWTON_SCHULZ
    for _ in range(_ITERATIONS):
        gram = x @ x.T
        x = a * x + (b * gram + c * gram @ gram) @ x
    return _ADAM_RMS * max(step.shape) ** 0.5 * (x.T if is_tall else x)


# On one flat vector, Adam is a few kernels to compile and not a few for each array.
OPTIMISER = optax.chain(
    optax.flatten(
        optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99, nesterov=True))
    ),
    optax.stateless_with_tree_map(_orthogonalise),
)


def gradient_step(
    module: Any, state: Any, gradient: Any, rate: Float[Array, ""]
) -> tuple[Any, Any]:
    """The module and its optimiser's state after one step."""
    direction, state = OPTIMISER.update(gradient, state)
    return optax.apply_updates(module, jax.tree.map(lambda leaf: -rate * leaf, direction)), state


class TrainState(NamedTuple):
    """Everything that a run carries from round to round."""

    learner: Learner
    optimiser_states: tuple[Any, ...]
    streams: StreamState
    replay_buffer: ReplayBuffer


class RoundData(NamedTuple):
    """A round's bouts, new or replayed, with what they change apart from the networks."""

    calibration: Calibration
    residue: Weights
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
    learner = init_learner(learner_key, env.interface, setup.network, episodes.observation)
    return TrainState(
        learner,
        optimiser_states=tuple(OPTIMISER.init(module) for module in learner.modules),
        streams=StreamState(
            real=jax.tree.map(lambda leaf: leaf[:streams], episodes),
            playground=jax.tree.map(lambda leaf: leaf[-streams:], episodes),
            fatigue=jnp.zeros(streams),
        ),
        replay_buffer=init_replay_buffer(env.interface, setup.network, setup.learning),
    )


def run_round(
    key: PRNGKeyArray,
    setup: Setup,
    state: TrainState,
    mode: Int[Array, ""],
    progress: Float[Array, ""],
) -> tuple[TrainState, RoundMetrics]:
    """One round. The mode decides where its bouts come from, and whether the networks learn.

    Args:
        progress: The share of the run that is done, over which the learning rate falls to 0.
    """
    learner, optimiser_states = state.learner, state.optimiser_states
    # The keys before these two are the streams'.
    update_key, buffer_key = jr.split(key, setup.learning.streams + 2)[-2:]
    acts = acts_in_world(mode)

    def act() -> tuple[StreamState, RoundData]:
        streams, steps = _roll_out_streams(key, setup, state, mode == Mode.PLAY)
        return streams, data_from_steps(setup, learner, steps)

    def replay() -> tuple[StreamState, RoundData]:
        return state.streams, data_from_replay(key, setup, state)

    def simulate() -> tuple[NetworkUpdate, Array]:
        def bout_return(episode: EpisodeState) -> Array:
            return imagined_return(setup.env, learner, episode, setup.learning.bout)

        returns = jax.vmap(bout_return)(state.streams.real)
        return skip_update(learner, optimiser_states), returns.mean()

    def learn() -> tuple[NetworkUpdate, Array]:
        update = update_networks(update_key, setup, learner, optimiser_states, data.bouts, progress)
        return update, jnp.float32(0)

    streams, data = jax.lax.cond(acts, act, replay)
    update, imagined_gain = jax.lax.cond(mode == Mode.SIMULATION, simulate, learn)
    after = apply_round(buffer_key, setup, state._replace(streams=streams), data, update, acts)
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


def acts_in_world(mode: Int[Array, ""]) -> Bool[Array, ""]:
    return (mode == Mode.NORMAL) | (mode == Mode.PLAY)


def exploration_rate(setup: Setup, state: TrainState) -> Float[Array, ""]:
    rounds_acted = state.replay_buffer.written / setup.learning.streams
    rate = jnp.maximum(setup.learning.exploration, 1 - rounds_acted / _EXPLORATION_DECAY_ROUNDS)
    return rate / setup.intervention.caution


def data_from_steps(setup: Setup, learner: Learner, steps: StepRecord) -> RoundData:
    signals = Signals(*(signal.reshape(-1, *signal.shape[2:]) for signal in steps.signals))
    is_real = ~steps.transition.is_play.ravel()
    return RoundData(
        update_calibration(learner.calibration, learner.interface, signals, is_real),
        update_residue(learner.residue, learner.interface, signals, steps.is_committed.ravel()),
        alter_play_signals(setup.intervention, steps.transition),
        measure_round(steps),
    )


def data_from_replay(key: PRNGKeyArray, setup: Setup, state: TrainState) -> RoundData:
    bouts = state.replay_buffer.sample(key, setup.learning.streams)
    return RoundData(state.learner.calibration, state.learner.residue, bouts, empty_metrics())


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
    bouts = relabel(key, intervention, learner.interface, bouts)

    def total_loss(modules: Modules, batch: Transition) -> tuple[Array, Array]:
        current = dataclasses.replace(learner, modules=modules)
        imagination: Any = intervention.imagination
        losses = module_losses(current, batch, jnp.asarray(learning.trace), imagination)
        # A frozen module's loss must not bend the others to fit its untrained weights.
        return losses.sum(where=setup.trainable), losses

    def step(carry: Any, batch: Transition) -> tuple[Any, Array]:
        gradients, losses = jax.grad(total_loss, has_aux=True)(carry[0], batch)
        updated = [
            tree_where(is_trainable, gradient_step(module, state, gradient, rate), (module, state))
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
    has_acted: Bool[Array, ""],
) -> TrainState:
    """The state after a round. Its bouts join the replay buffer only if it `has_acted`."""
    learner = dataclasses.replace(
        state.learner, modules=update.modules, calibration=data.calibration, residue=data.residue
    )
    is_lifelong = jnp.asarray(setup.intervention.is_lifelong)
    replay_buffer = state.replay_buffer.add(key, data.bouts, has_acted, is_lifelong)
    return TrainState(learner, update.optimiser_states, state.streams, replay_buffer)


def _roll_out_streams(
    key: PRNGKeyArray, setup: Setup, state: TrainState, plays: Bool[Array, ""]
) -> tuple[StreamState, StepRecord]:
    exploration, length = exploration_rate(setup, state), setup.learning.bout
    # Mapped over whole episodes, since a world's state may hold no array.
    drives = jax.vmap(lambda episode: setup.env.drive(episode.world_state))(state.streams.real)

    def roll_out(key: PRNGKeyArray, stream: StreamState, yoked: Array) -> tuple[Any, StepRecord]:
        return roll_out_bout(key, setup, state.learner, stream, plays, exploration, yoked, length)

    keys = jr.split(key, setup.learning.streams)
    return jax.vmap(roll_out)(keys, state.streams, jnp.roll(drives, 1))
