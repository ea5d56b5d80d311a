"""A round for two learners. Each has its own weights, calibration, residue and store."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from playjax.learner.ledger import Ledger, blank_ledger
from playjax.learner.modes import Mode
from playjax.learner.play_frame import LEARNER, PARTNER
from playjax.learner.social import tactics
from playjax.learner.social.tally import Tally, blank_tally, tally_of
from playjax.learner.social.together import Gathering, live_together
from playjax.learner.teaching import Taught, taught, untaught
from playjax.learner.update import (
    Gathered,
    State,
    absorbed,
    exploration_of,
    is_lived,
    recalled,
    run_rounds,
    settled,
)

_Round = tuple[tuple[Gathered, ...], tactics.Preferences, Tally]


class Pair(NamedTuple):
    sides: tuple[State, ...]
    preferences: tactics.Preferences


def twins(state: State) -> Pair:
    return Pair((state, state), tactics.no_preferences())


def update_pair(
    key: PRNGKeyArray,
    gathering: Gathering,
    pair: Pair,
    mode: Int[Array, ""],
    progress: Float[Array, ""],
) -> tuple[Pair, tuple[Ledger, Tally]]:
    """`update` for two. The ledger is the first learner's, with the losses of both summed."""
    setup, acts = gathering.setup, is_lived(mode)
    act_keys, recall_keys, lesson_keys, store_keys = jr.split(key, (4, 2))

    def recall() -> _Round:
        each = tuple(
            recalled(key, setup, side) for key, side in zip(recall_keys, pair.sides, strict=True)
        )
        return each, pair.preferences, _blank(gathering)[1]

    gathered, preferences, tally = jax.lax.cond(
        acts, lambda: _act(act_keys[0], gathering, pair, mode == Mode.PLAY), recall
    )

    def teach(given: tuple[Any, ...]) -> Taught:
        learns, key, learner, optimisers, bouts = given
        return jax.lax.cond(
            learns & (mode != Mode.SIMULATION) & setup.learns.any(),
            lambda: taught(key, setup, learner, optimisers, bouts, progress),
            lambda: untaught(learner, optimisers),
        )

    is_there = jnp.array(True), gathering.has_peer
    pupils = [
        (learns, key, side.learner, side.optimisers, each.bouts)
        for learns, key, side, each in zip(is_there, lesson_keys, pair.sides, gathered, strict=True)
    ]
    # A loop, so that teaching is compiled once.
    lessons = jax.lax.map(teach, jax.tree.map(lambda *leaves: jnp.stack(leaves), *pupils))
    sides = tuple(
        settled(
            store_keys[at],
            setup,
            side,
            gathered[at],
            jax.tree.map(lambda leaf, at=at: leaf[at], lessons),
            lived,
        )
        for at, (side, lived) in enumerate(zip(pair.sides, acts & jnp.stack(is_there), strict=True))
    )
    ledger = gathered[LEARNER].ledger._replace(losses=lessons.losses.sum(0))
    return Pair(sides, preferences), (ledger, tally)


@jax.jit
def advance_pair(key: PRNGKeyArray, gathering: Gathering, pair: Pair, *stretch: Array) -> Any:
    blank = functools.partial(_blank, gathering)
    return run_rounds(key, gathering, pair, *stretch, update=update_pair, blank=blank)


def _act(key: PRNGKeyArray, gathering: Gathering, pair: Pair, plays: Bool[Array, ""]) -> _Round:
    setup, company, _ = gathering
    learners = tuple(side.learner for side in pair.sides)
    exploration = jnp.stack([exploration_of(setup, side) for side in pair.sides])
    start_keys, tactic_keys, bout_keys = jr.split(key, (3, setup.learning.streams))
    starts = jax.vmap(setup.habitat.reset)(start_keys)[1]
    neighbours = jnp.roll(jax.vmap(setup.habitat.drive)(starts), 1)
    chances = tactics.chances_of(pair.preferences, company)
    drawn = jax.vmap(tactics.draw, (0, None))(tactic_keys, chances)

    def stream(key: PRNGKeyArray, start: Any, drawn: Array, yoked: Array) -> Any:
        plan = tactics.tactics_of(drawn)
        bout = live_together(key, gathering, learners, start, plan, plays, exploration, yoked)
        own, other = bout.steps[LEARNER], bout.steps[PARTNER]
        enjoyed = (company.fun * own.frame.is_synthetic - own.felt.damage).sum()
        return bout.steps, jnp.stack([enjoyed, other.gain.sum()]), tally_of(bout, plays)

    steps, payoffs, tallies = jax.vmap(stream)(bout_keys, starts, drawn, neighbours)
    reinforced = tactics.reinforced(pair.preferences, chances, drawn, payoffs)
    return (
        tuple(absorbed(setup, *each) for each in zip(learners, steps, strict=True)),
        jnp.where(plays, reinforced, pair.preferences),
        jax.tree.map(lambda each: each.sum(0), tallies),
    )


def _blank(gathering: Gathering) -> tuple[Ledger, Tally]:
    return blank_ledger(), blank_tally(len(gathering.setup.habitat.interface.kinds))
