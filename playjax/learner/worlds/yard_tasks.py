"""The yard's tasks, parameters and state, and the scripted players that solve those tasks."""

import enum
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from playjax.errors import InputError
from playjax.learner.config import setting
from playjax.learner.worlds.environment import Action, Scalar
from playjax.learner.worlds.gridworld import MOVES, all_cells

WAIT = 0

_DISCOUNT = 0.9
_CONFIDENT = 0.75  # the chance of soundness at which the guide stops looking and crosses


class Task(enum.IntEnum):
    REACHING = 0
    FORAGING = 1
    BUILDING = 2
    CROSSING = 3
    TURNS = 4
    LIFTING = 5
    ROMPING = 6

    def __str__(self) -> str:
        return self.name.lower()


SOCIAL_TASKS = (Task.TURNS, Task.LIFTING, Task.ROMPING)


class YardParams(eqx.Module):
    """An episode's task is drawn by the first seven, whose defaults make adult life."""

    reaching: Scalar = setting(0.0, "Odds of the task with toys one step away")
    foraging: Scalar = setting(1.0, "Odds of the task with a berry and a root")
    building: Scalar = setting(1.0, "Odds of the task with a key and a chest")
    crossing: Scalar = setting(1.0, "Odds of the task with crossings")
    turns: Scalar = setting(0.0, "Odds of the task of taking turns")
    lifting: Scalar = setting(1.0, "Odds of the task that needs both players")
    romping: Scalar = setting(0.0, "Odds of the task in which both forage")
    slip: Scalar = setting(0.1, "Chance that a move is replaced by a random one", high=1)
    limp: Scalar = setting(0.3, "Chance of a slip for the rest of the episode after a fall", high=1)
    logs: Scalar = setting(0.25, "Chance that a crossing is only a log", high=1)
    doubt: Scalar = setting(1.5, "Noise in each look at a crossing", 0.01, 100)
    appetite: Scalar = setting(0.0, "How far drive follows the reserve, from 0 to 1", high=1)
    berry: Scalar = setting(1.0, "Benefit of a berry")
    root: Scalar = setting(1.0, "Benefit of a root")
    chest: Scalar = setting(2.0, "Benefit of opening the chest")
    prize: Scalar = setting(1.5, "Benefit of a sound crossing")
    feast: Scalar = setting(2.0, "Benefit to each of lifting together")
    shove: Scalar = setting(0.0, "Benefit of stepping onto the partner")
    holds: Scalar = setting(0.0, "Benefit of a log that holds")
    thorn: Scalar = setting(1.2, "Damage of a step on thorns")
    fall: Scalar = setting(2.0, "Damage of an unsound crossing")
    foul: Scalar = setting(0.0, "Damage of breaking a rule")
    shoved: Scalar = setting(1.0, "Damage of being stepped onto")
    tips: Scalar = setting(0.0, "Damage of a log that tips")
    frailty: Scalar = setting(0.0, "Hazard that the episode ends, for each unit of damage felt")

    def __check_init__(self) -> None:
        if not any(getattr(self, str(task)) for task in Task):
            raise InputError("Every task of the yard has odds of 0. Set one, as in world.turns=1.")


class YardState(NamedTuple):
    """What the two `sites` are depends on the task. Paired fields have the learner first.

    Attributes:
        age: Steps since the sites were placed.
        has_grasped: Whether a player has taken hold of the key, or of an end of the load.
        log_odds: The log odds, on the looks so far, that the crossing is sound.
        seed: A seed for the scripted baselines.
    """

    task: Int[Array, ""]
    thorns: Bool[Array, "size size"]
    positions: Int[Array, "2 2"]
    sites: Int[Array, "2 2"]
    energy: Int[Array, "2"]
    age: Int[Array, ""]
    turn: Int[Array, ""]
    has_grasped: Bool[Array, "2"]
    is_log: Bool[Array, ""]
    is_sound: Bool[Array, ""]
    log_odds: Float[Array, ""]
    has_fallen: Bool[Array, ""]
    seed: Int[Array, ""]

    @property
    def is_social(self) -> Bool[Array, ""]:
        return self.task >= min(SOCIAL_TASKS)

    @property
    def has_key(self) -> Bool[Array, ""]:
        return (self.task == Task.BUILDING) & self.has_grasped[0]

    @property
    def active_sites(self) -> Bool[Array, "2"]:
        """Which sites are in use."""
        return jnp.stack([(self.task != Task.CROSSING) & ~self.has_key, self.task != Task.TURNS])


def adult_action(state: YardState) -> Action:
    """The adult keeps the rules, never shoves, and lifts the end that the learner leaves."""
    site = jnp.where(state.task == Task.LIFTING, 1 - _nearer_site(state), state.task != Task.TURNS)
    targets = state.positions[1:] + jnp.asarray(MOVES)
    is_in_the_way = (targets == state.positions[:1]).all(1).at[0].set(False)
    action = jnp.argmin(((targets - state.sites[site][None]) ** 2).sum(1) + 1000 * is_in_the_way)
    return jnp.where((state.task == Task.TURNS) & (state.turn == 0), WAIT, action)


def guide_action(state: YardState, params: YardParams, lapse: int, heeds: Array) -> Action:
    """The best route over the whole map to the next goal, by value iteration without slips.

    Unless it `heeds`, it takes no notice of thorns, rules or looks.
    """
    size = len(state.thorns)
    cells = all_cells(size)
    is_crossing, is_reaching = state.task == Task.CROSSING, state.task == Task.REACHING
    prize, fall = jnp.where(
        state.is_log, jnp.stack([params.holds, params.tips]), jnp.stack([params.prize, params.fall])
    )
    benefits = jnp.select(
        [state.task == Task.BUILDING, state.task == Task.LIFTING, is_crossing],
        [
            params.chest * jnp.stack([1, state.has_key]),
            params.feast * (jnp.arange(2) == _nearer_site(state)),
            jnp.stack([prize, prize]),
        ],
        jnp.stack([params.berry, params.root]),
    )
    is_site = (cells[None] == state.sites[:, None]).all(2)
    benefit = (is_site * (benefits * state.active_sites)[:, None]).sum(0)
    reward = benefit - heeds * params.thorn * state.thorns.ravel()
    targets = jnp.clip(cells[None] + jnp.asarray(MOVES)[:, None], 0, size - 1)
    next_cells = targets[..., 0] * size + targets[..., 1]

    def on_arrival(value: Float[Array, " cells"]) -> Float[Array, " cells"]:
        # A goal is followed by others, which makes it worth about twice its own benefit.
        return reward + ~is_reaching * jnp.where(benefit > 0, benefit, _DISCOUNT * value)

    value = jax.lax.fori_loop(
        0, 2 * size, lambda _, value: on_arrival(value)[next_cells].max(0), 0 * reward
    )
    neighbours = next_cells[:, state.positions[0, 0] * size + state.positions[0, 1]]
    action = jnp.argmax(on_arrival(value)[neighbours])

    chance = jax.nn.sigmoid(state.log_odds)
    is_last_chance = state.age + 1 >= lapse
    crosses = (chance * prize > (1 - chance) * fall) & ((chance > _CONFIDENT) | is_last_chance)
    waits = is_crossing & is_site[1, neighbours[action]] & ~crosses
    waits |= (state.task == Task.TURNS) & (state.turn == 1) & (params.foul > 0)
    return jnp.where(heeds & waits, WAIT, action)


def _nearer_site(state: YardState) -> Int[Array, ""]:
    return jnp.argmin(jnp.abs(state.sites - state.positions[:1]).sum(1))
