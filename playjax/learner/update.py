"""The one update that serves all four modes, and the loop that runs a schedule of them."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from playjax.learner.agent import Learner, newborn
from playjax.learner.conditions import Setup
from playjax.learner.experience import Experience, Store, empty_store
from playjax.learner.ledger import Ledger, account, blank_ledger
from playjax.learner.living import Scenes, live, new_scene, simulate
from playjax.learner.modes import Mode
from playjax.learner.optimiser import OPTIMISER
from playjax.learner.stakes import Calibration, Weights, calibrated, marked
from playjax.learner.stepping import Step
from playjax.learner.teaching import Taught, taught, untaught
from playjax.learner.treatment import with_signals_treated
from playjax.learner.worlds.environment import Signals

_FIRST_SIGHTS = 256
_ROUNDS_TO_SETTLE = 200  # over which exploration falls from every action to its set share


class State(NamedTuple):
    """Everything that a run carries from round to round."""

    learner: Learner
    optimisers: tuple[Any, ...]
    scenes: Scenes
    store: Store


class Gathered(NamedTuple):
    """A round's experience, lived or recalled, and what it has done before any weight changes."""

    calibration: Calibration
    residue: Weights
    bouts: Experience
    ledger: Ledger


def begin(key: PRNGKeyArray, setup: Setup) -> State:
    habitat, streams = setup.habitat, setup.learning.streams
    world_key, learner_key = jr.split(key)
    keys = jr.split(world_key, max(_FIRST_SIGHTS, 2 * streams))
    starts = jax.vmap(lambda key: new_scene(key, habitat, setup.anatomy))(keys)
    learner = newborn(learner_key, habitat.interface, setup.anatomy, starts.observation)
    return State(
        learner,
        optimisers=tuple(OPTIMISER.init(module) for module in learner.modules),
        scenes=Scenes(
            real=jax.tree.map(lambda leaf: leaf[:streams], starts),
            playground=jax.tree.map(lambda leaf: leaf[-streams:], starts),
            fatigue=jnp.zeros(streams),
        ),
        store=empty_store(habitat.interface, setup.anatomy, setup.learning),
    )


def update(
    key: PRNGKeyArray, setup: Setup, state: State, mode: Int[Array, ""], progress: Float[Array, ""]
) -> tuple[State, Ledger]:
    """One round. The mode decides where its experience comes from, and whether it may teach."""
    learner = state.learner
    # The keys before these two are the streams'.
    lesson_key, store_key = jr.split(key, setup.learning.streams + 2)[-2:]
    acts, is_hypothesis = is_lived(mode), mode == Mode.SIMULATION

    def act() -> tuple[Scenes, Gathered]:
        scenes, steps = _act(key, setup, state, mode == Mode.PLAY)
        return scenes, absorbed(setup, learner, steps)

    def imagine() -> tuple[Taught, Array]:
        length = setup.learning.bout
        gains = jax.vmap(lambda at: simulate(setup.habitat, learner, at, length))(state.scenes.real)
        return untaught(learner, state.optimisers), gains.mean()

    def learn() -> tuple[Taught, Array]:
        lesson = taught(lesson_key, setup, learner, state.optimisers, gathered.bouts, progress)
        return lesson, jnp.float32(0)

    scenes, gathered = jax.lax.cond(acts, act, lambda: (state.scenes, recalled(key, setup, state)))
    lesson, imagined_gain = jax.lax.cond(is_hypothesis, imagine, learn)
    after = settled(store_key, setup, state._replace(scenes=scenes), gathered, lesson, acts)
    return after, gathered.ledger._replace(imagined_gain=imagined_gain, losses=lesson.losses)


def run_rounds(
    key: PRNGKeyArray,
    setup: Any,
    state: Any,
    modes: Int[Array, " room"],
    first: Int[Array, ""],
    count: Int[Array, ""],
    total: Int[Array, ""],
    *,
    update: Callable[..., tuple[Any, Any]] = update,
    blank: Callable[[], Any] = blank_ledger,
) -> tuple[Any, Any]:
    """`count` rounds from round `first` of `total`, with a ledger for each.

    A round's chance comes from its number, so where a run is cut into calls makes no difference.
    """

    def one_round(place: Array, carried: tuple[Any, Any]) -> tuple[Any, Any]:
        state, ledgers = carried
        number = first + place
        state, ledger = update(jr.fold_in(key, number), setup, state, modes[place], number / total)
        return state, jax.tree.map(lambda rows, row: rows.at[place].set(row), ledgers, ledger)

    ledgers = jax.vmap(lambda _: blank())(modes)
    return jax.lax.fori_loop(0, count, one_round, (state, ledgers))


def is_lived(mode: Int[Array, ""]) -> Bool[Array, ""]:
    return (mode == Mode.NORMAL) | (mode == Mode.PLAY)


def exploration_of(setup: Setup, state: State) -> Float[Array, ""]:
    rounds_lived = state.store.written / setup.learning.streams
    share = jnp.maximum(setup.learning.exploration, 1 - rounds_lived / _ROUNDS_TO_SETTLE)
    return share / setup.treatment.caution


def absorbed(setup: Setup, learner: Learner, steps: Step) -> Gathered:
    felt = Signals(*(signal.reshape(-1, *signal.shape[2:]) for signal in steps.felt))
    is_real = ~steps.experience.is_play.ravel()
    return Gathered(
        calibrated(learner.calibration, learner.interface, felt, is_real),
        marked(learner.residue, learner.interface, felt, steps.is_committed.ravel()),
        with_signals_treated(setup.treatment, steps.experience),
        account(steps),
    )


def recalled(key: PRNGKeyArray, setup: Setup, state: State) -> Gathered:
    bouts = state.store.sample(key, setup.learning.streams)
    return Gathered(state.learner.calibration, state.learner.residue, bouts, blank_ledger())


def settled(
    key: PRNGKeyArray,
    setup: Setup,
    state: State,
    gathered: Gathered,
    lesson: Taught,
    was_lived: Array,
) -> State:
    learner = dataclasses.replace(
        state.learner,
        modules=lesson.modules,
        calibration=gathered.calibration,
        residue=gathered.residue,
    )
    store = state.store.add(key, gathered.bouts, was_lived, setup.treatment.is_lifelong)
    return State(learner, lesson.optimisers, state.scenes, store)


def _act(
    key: PRNGKeyArray, setup: Setup, state: State, plays: Bool[Array, ""]
) -> tuple[Scenes, Step]:
    exploration, length = exploration_of(setup, state), setup.learning.bout
    # Mapped over whole scenes, since a world's state may hold no array.
    drives = jax.vmap(lambda scene: setup.habitat.drive(scene.state))(state.scenes.real)

    def stream(key: PRNGKeyArray, scenes: Scenes, yoked: Array) -> tuple[Scenes, Step]:
        return live(key, setup, state.learner, scenes, plays, exploration, yoked, length)

    return jax.vmap(stream)(
        jr.split(key, setup.learning.streams), state.scenes, jnp.roll(drives, 1)
    )
