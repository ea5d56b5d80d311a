"""The yard: one grid for two players, in which each stage of play has its task."""

import dataclasses
import enum
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from playjax.errors import InputError
from playjax.learner.declaring import setting
from playjax.learner.worlds.environment import Signals
from playjax.learner.worlds.layout import MOVES, Cell
from playjax.learner.worlds.sight import bearing, surroundings

_RESERVE, _MEAL = 20, 4
_CROSSING_RANGE = (2, 3)
_LOAD_LENGTH = 2  # steps between its two ends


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

    reaching: float = setting(0.0, "Odds of the task with toys one step away")
    foraging: float = setting(1.0, "Odds of the task with a berry and a root")
    building: float = setting(1.0, "Odds of the task with a key and a chest")
    crossing: float = setting(1.0, "Odds of the task with crossings")
    turns: float = setting(0.0, "Odds of the task of taking turns")
    lifting: float = setting(1.0, "Odds of the task that needs both players")
    romping: float = setting(0.0, "Odds of the task in which both forage")
    slip: float = setting(0.1, "Chance that a move is replaced by a random one", high=1)
    limp: float = setting(0.3, "Chance of a slip for the rest of the episode after a fall", high=1)
    logs: float = setting(0.25, "Chance that a crossing is only a log", high=1)
    doubt: float = setting(1.5, "Noise in each look at a crossing", 0.01, 100)
    appetite: float = setting(0.0, "How far drive follows the reserve, from 0 to 1", high=1)
    berry: float = setting(1.0, "Benefit of a berry")
    root: float = setting(1.0, "Benefit of a root")
    chest: float = setting(2.0, "Benefit of opening the chest")
    prize: float = setting(1.5, "Benefit of a sound crossing")
    feast: float = setting(2.0, "Benefit to each of lifting together")
    shove: float = setting(0.0, "Benefit of stepping onto the partner")
    holds: float = setting(0.0, "Benefit of a log that holds")
    thorn: float = setting(1.2, "Damage of a step on thorns")
    fall: float = setting(2.0, "Damage of an unsound crossing")
    foul: float = setting(0.0, "Damage of breaking a rule")
    shoved: float = setting(1.0, "Damage of being stepped onto")
    tips: float = setting(0.0, "Damage of a log that tips")

    def __check_init__(self) -> None:
        if not any(getattr(self, str(task)) for task in Task):
            raise InputError("Every task of the yard has odds of 0. Set one, as in world.turns=1.")


class YardState(NamedTuple):
    """What the two `sites` are depends on the task. Paired fields have the learner first.

    Attributes:
        age: Steps since the sites were placed.
        has_grasped: Whether a player has taken hold of the key, or of an end of the load.
        odds: The log odds, on the looks so far, that the crossing is sound.
        luck: A seed for the scripted baselines.
    """

    task: Int[Array, ""]
    thorns: Bool[Array, "size size"]
    places: Int[Array, "2 2"]
    sites: Int[Array, "2 2"]
    energy: Int[Array, "2"]
    age: Int[Array, ""]
    turn: Int[Array, ""]
    has_grasped: Bool[Array, "2"]
    is_log: Bool[Array, ""]
    is_sound: Bool[Array, ""]
    odds: Float[Array, ""]
    has_fallen: Bool[Array, ""]
    luck: Int[Array, ""]

    @property
    def is_social(self) -> Bool[Array, ""]:
        return self.task >= min(SOCIAL_TASKS)

    @property
    def has_key(self) -> Bool[Array, ""]:
        return (self.task == Task.BUILDING) & self.has_grasped[0]

    @property
    def are_there(self) -> Bool[Array, "2"]:
        """Which sites are in use."""
        return jnp.stack([(self.task != Task.CROSSING) & ~self.has_key, self.task != Task.TURNS])


@dataclasses.dataclass(frozen=True)
class Yard:
    """docs/worlds.md gives its rules. In `step`, the partner is a scripted adult."""

    size: int = setting(7, "Cells along each side", 5, 11)
    horizon: int = setting(32, "Steps in an episode", 2, 256)
    hazards: int = setting(8, "Cells of thorns", 0, 12)
    lapse: int = setting(8, "Steps after which a turn passes or a crossing moves", 1, 256)

    num_actions, pause_action = len(MOVES), 0
    goals = ("berry", "root", "grasp", "chest", "prize", "feast", "shove")
    harms = ("thorn", "fall", "foul", "shoved")
    objects = ("holds", "tips")
    meanings: ClassVar = {"holds": "prize", "tips": "fall"}
    mirrors: ClassVar = {"shove": "shoved"}

    @property
    def default_params(self) -> YardParams:
        return YardParams()

    def reset(self, key: PRNGKeyArray, params: YardParams) -> tuple[Array, YardState]:
        task, energy, turn, luck, order, *for_sites = _draws(
            key, 1, 2, 1, 1, self.size**2, self.size**2, 3
        )
        odds = jnp.stack([getattr(params, str(task)) for task in Task]).cumsum()
        order = jax.lax.top_k(order, self.hazards + 2)[1]
        thorns = (jnp.arange(self.size**2)[:, None] == order[None, 2:]).any(1)
        places, no = self.cells[order[:2]], jnp.array(False)
        state = YardState(
            task=jnp.argmax(task * odds[-1] < odds),
            thorns=thorns.reshape(self.size, self.size),
            places=places,
            sites=places,
            energy=(energy * (_RESERVE + 1)).astype(int),
            age=jnp.int32(0),
            turn=(2 * turn[0]).astype(int),
            has_grasped=jnp.zeros(2, bool),
            is_log=no,
            is_sound=no,
            odds=jnp.float32(0),
            has_fallen=no,
            luck=(2**23 * luck[0]).astype(int),
        )
        state = self._renewed(for_sites, state, jnp.ones(2, bool), no, params)
        return self.observe(state, 0, params), state

    def step(
        self, key: PRNGKeyArray, state: YardState, action: Int[Array, ""], params: YardParams
    ) -> tuple[Array, YardState, Signals, Bool[Array, ""], dict[str, Any]]:
        actions = jnp.stack([action, self.adult_action(state)])
        state, (signals, _) = self.step_together(key, state, actions, params)
        return self.observe(state, 0, params), state, signals, jnp.array(False), {}

    def step_together(
        self, key: PRNGKeyArray, state: YardState, actions: Int[Array, "2"], params: YardParams
    ) -> tuple[YardState, list[Signals]]:
        """Both move at once, and may share a cell. No slip makes a crossing, a look or a foul."""
        footing, way, *for_sites = _draws(key, 2, 2, self.size**2, 3)
        is_task = {task: state.task == task for task in Task}
        slips = footing < jnp.maximum(params.slip, params.limp * state.has_fallen)
        moves = jnp.where(slips, (way * len(MOVES)).astype(int), actions)
        aims = jnp.clip(state.places + jnp.asarray(MOVES)[moves], 0, self.size - 1)
        is_present = jnp.array([True, state.is_social])
        is_blocked = is_task[Task.CROSSING] & slips & (aims == state.sites[1:]).all(1)
        places = jnp.where((is_blocked | ~is_present)[:, None], state.places, aims)

        is_on = (places[:, None] == state.sites[None]).all(2)
        is_on &= is_present[:, None] & state.are_there[None]
        at_first, at_second = is_on.T
        eats = ~(is_task[Task.BUILDING] | is_task[Task.CROSSING] | is_task[Task.LIFTING])
        crosses = is_task[Task.CROSSING] & at_second
        shoves = state.is_social & (places[0] == places[1]).all() & (places != state.places).any(1)
        is_out_of_turn = (jnp.arange(2) != state.turn) & (actions != self.pause_action)
        is_in_hand = (is_task[Task.BUILDING] & at_first) | (is_task[Task.LIFTING] & is_on.any(1))
        met = dict(
            berry=eats & at_first,
            root=eats & at_second,
            grasp=is_in_hand & ~state.has_grasped,
            chest=state.has_key & at_second,
            prize=crosses & ~state.is_log & state.is_sound,
            feast=is_task[Task.LIFTING] & is_on.any(0).all() & is_present,
            shove=shoves,
            thorn=state.thorns[places[:, 0], places[:, 1]] & is_present,
            fall=crosses & ~state.is_log & ~state.is_sound,
            foul=is_task[Task.TURNS] & (is_out_of_turn | shoves),
            shoved=shoves[::-1],
            holds=crosses & state.is_log & state.is_sound,
            tips=crosses & state.is_log & ~state.is_sound,
        )

        has_lapsed = state.age + 1 >= self.lapse
        passes = is_task[Task.TURNS] & (at_first.any() | has_lapsed)
        is_finished = is_task[Task.REACHING] | met["chest"][0] | met["feast"][0] | crosses[0]
        is_finished |= is_task[Task.CROSSING] & has_lapsed
        is_beside = jnp.abs(places[0] - state.sites[1]).sum() == 1
        after = state._replace(
            places=places,
            energy=jnp.clip(state.energy - 1 + _MEAL * (eats & is_on.any(1)), 0, _RESERVE),
            age=jnp.where(passes | is_finished, 0, state.age + 1),
            turn=jnp.where(passes, 1 - state.turn, state.turn),
            has_grasped=(state.has_grasped | is_in_hand) & ~is_finished,
            has_fallen=state.has_fallen | met["fall"][0],
        )
        looks = is_beside & (actions[0] == self.pause_action) & ~slips[0]
        after = self._renewed(for_sites, after, is_finished | (eats & is_on.any(0)), looks, params)

        amounts = jnp.array([met[kind] for kind in self.goals + self.harms + self.objects], float)
        benefit, damage = (
            sum(met[kind] * getattr(params, kind, 0.0) for kind in kinds)
            for kinds in ((*self.goals, "holds"), (*self.harms, "tips"))
        )
        signals = Signals(amounts.T, jnp.asarray(benefit), jnp.asarray(damage))
        return after, [Signals(*(signal[player] for signal in signals)) for player in range(2)]

    def _renewed(
        self,
        draws: list[Array],
        state: YardState,
        moves: Bool[Array, "2"],
        looks: Bool[Array, ""],
        params: YardParams,
    ) -> YardState:
        """With the sites that `moves` marks placed anew, and any fresh look at the crossing."""
        merit, coins = draws
        own, others = (self._distances(place) for place in state.places)
        is_free = ~state.thorns.ravel() & (own > 0) & (others > 0)
        is_in_range = (own >= _CROSSING_RANGE[0]) & (own <= _CROSSING_RANGE[1])
        is_apt = jnp.where(state.task == Task.CROSSING, is_free & is_in_range, is_free)
        is_apt = jnp.where(state.task == Task.REACHING, own == 1, is_apt)
        # Where no cell is apt, any free one will do.
        merit += 4 * is_apt + 2 * (is_free & ~is_apt)
        first, second = state.sites
        is_taken = ~moves[1] & (self._distances(second) == 0)
        first = jnp.where(moves[0], self.cells[jnp.argmax(merit * ~is_taken)], first)
        is_taken = (state.task != Task.CROSSING) & (self._distances(first) == 0)
        is_other_end = (state.task == Task.LIFTING) & (self._distances(first) == _LOAD_LENGTH)
        merit += 8 * (is_other_end & is_free)
        second = jnp.where(moves[1], self.cells[jnp.argmax(merit * ~is_taken)], second)

        noise = jax.scipy.special.ndtri(jnp.maximum(coins[2], 1e-7))
        is_sound = jnp.where(moves[1], coins[0] < 0.5, state.is_sound)
        look = 2 * (2 * is_sound - 1 + params.doubt * noise) / params.doubt**2
        return state._replace(
            sites=jnp.stack([first, second]),
            is_log=jnp.where(moves[1], coins[1] < params.logs, state.is_log),
            is_sound=is_sound,
            odds=jnp.where(moves[1], look, state.odds + looks * look),
        )

    def observe(
        self, state: YardState, player: int, params: YardParams, play_face: Array | bool = False
    ) -> Float[Array, " senses"]:
        place, is_crossing = state.places[player], state.task == Task.CROSSING
        senses = [
            surroundings(state.thorns, place, beyond=False),
            *(bearing(state.sites[site], place) * state.are_there[site] for site in range(2)),
            bearing(state.places[1 - player], place) * state.is_social,
            state.task == jnp.arange(len(Task)),
            (state.task == Task.TURNS) * jnp.where(state.turn == player, 1, -1),
            is_crossing * jnp.tanh(state.odds / 2),
            is_crossing & state.is_log,
            state.has_grasped[player],
            state.has_fallen,
            jnp.asarray(play_face),
            self.drive(state, params, player),
        ]
        return jnp.concatenate([jnp.ravel(sense).astype(float) for sense in senses])

    def drive(self, state: YardState, params: YardParams, player: int = 0) -> Float[Array, ""]:
        return 1 - params.appetite * state.energy[player] / _RESERVE

    def distort(self, params: YardParams, mismatch: Float[Array, ""]) -> YardParams:
        slip = params.slip + mismatch * (1 - params.slip)
        return eqx.tree_at(lambda params: params.slip, params, slip)

    def adult_action(self, state: YardState) -> Int[Array, ""]:
        from playjax.learner.worlds.scripts import adult_action

        return adult_action(state)

    def planned_returns(self, state: YardState, params: YardParams) -> dict[str, Array]:
        from playjax.learner.worlds.scripts import scripted_returns

        return scripted_returns(self, state, params)

    @property
    def cells(self) -> Int[Array, "cells 2"]:
        return jnp.stack(jnp.divmod(jnp.arange(self.size**2), self.size), axis=1)

    def _distances(self, place: Cell) -> Int[Array, " cells"]:
        rows, columns = jnp.divmod(jnp.arange(self.size**2), self.size)
        return jnp.abs(rows - place[0]) + jnp.abs(columns - place[1])


def _draws(key: PRNGKeyArray, *counts: int) -> list[Array]:
    """Uniform numbers from one call, since on a CPU each call costs more than its numbers do."""
    return jnp.split(jr.uniform(key, (sum(counts),)), np.cumsum(counts)[:-1].tolist())
