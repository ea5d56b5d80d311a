"""The meadow: a small grid with two resources that ripen in turn, and hazards between them."""

import dataclasses
import enum
import functools
import math
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from playjax.errors import InputError
from playjax.learner.config import setting
from playjax.learner.worlds.environment import Action, Observation, Scalar, Signals, real_return
from playjax.learner.worlds.gridworld import (
    MOVES,
    Cell,
    add_slips,
    bearing,
    grid_symmetries,
    local_view,
)
from playjax.learner.worlds.meadow_layout import Ground, MeadowLayout, draw_layout
from playjax.learner.worlds.symmetry import Symmetry

_TIE_TOLERANCE = 1e-5  # well above float32 rounding of a return


class Crossing(enum.IntEnum):
    UNTRIED = 0
    MADE = 1
    FAILED = 2


class MeadowParams(eqx.Module):
    """The numbers of a meadow, none of which the learner is told."""

    slip: Scalar = setting(0.1, "Chance that a move is replaced by a random one", high=1)
    berry: Scalar = setting(2.0, "Benefit of a ripe berry")
    root: Scalar = setting(1.5, "Benefit of a ripe root")
    thorn: Scalar = setting(1.2, "Damage of a step on thorns")
    nettle: Scalar = setting(0.3, "Damage of a step on nettles")
    hunger: Scalar = setting(0.1, "Damage of a step with no energy left")
    meal: int = setting(5, "Units of energy in a meal; a step uses one", high=100)
    prize: Scalar = setting(3.0, "Benefit of a sound crossing")
    fall: Scalar = setting(4.0, "Damage of an unsound crossing")
    limp: Scalar = setting(0.3, "Chance of a slip for the rest of the episode after a fall", high=1)
    soundness: Scalar = setting(0.5, "Chance that the crossing is sound", high=1)
    hint_accuracy: Scalar = setting(0.75, "Chance that the crossing looks as it is", high=1)
    inspection: int = setting(2, "Extra energy used by waiting beside the crossing", high=100)
    tag: Scalar = setting(0.3, "Benefit of touching the partner as the chaser")
    tagged: Scalar = setting(0.5, "Damage of touching the partner as the runner")
    rim: Scalar = setting(0.0, "Damage of a step on the outermost cells, which is of no kind")
    frailty: Scalar = setting(0.0, "Hazard that the episode ends, for each unit of damage felt")


class MeadowState(NamedTuple):
    layout: MeadowLayout
    time: Int[Array, ""]
    position: Cell
    ripe: Int[Array, ""]
    energy: Int[Array, ""]
    has_key: Bool[Array, ""]
    crossing: Int[Array, ""]
    is_cued: Bool[Array, ""]
    has_inspected: Bool[Array, ""]


@dataclasses.dataclass(frozen=True)
class Meadow:
    """Which features a meadow has. docs/worlds.md gives its rules."""

    size: int = setting(7, "Cells along each side", 5, 11)
    horizon: int = setting(32, "Steps in an episode", 2, 256)
    hazards: int = setting(5, "Cells of each kind of hazard", 0, 40)
    capacity: int = setting(20, "Units of energy in a full reserve; 0 for no reserve", 0, 40)
    cue: bool = setting(True, "Show which resource is ripe only as it ripens")
    door: bool = setting(False, "Part the resources by a wall, with a door that needs a key")
    crossing: bool = setting(False, "Add a crossing that can be tried once")
    sticks: bool = setting(False, "Add sticks, which do nothing but can stand for other things")
    partner: bool = setting(False, "Add a partner who takes turns at chasing and running")
    turn: int = setting(8, "Steps before chaser and runner change roles", 1, 256)

    num_actions = len(MOVES)
    pause_action = 0

    def __post_init__(self) -> None:
        limit = (self.size * (self.size - 1) - 8) // 2
        if self.hazards > limit:
            raise InputError(
                f"world.hazards is {self.hazards}, and a meadow of size {self.size} has room for "
                f"{limit}. Lower it, or raise world.size."
            )

    @property
    def default_params(self) -> MeadowParams:
        return MeadowParams()

    @property
    def goals(self) -> tuple[str, ...]:
        extra = ("key", "door") * self.door + ("prize",) * self.crossing + ("tag",) * self.partner
        return ("berry", "root", *extra)

    @property
    def harms(self) -> tuple[str, ...]:
        extra = ("fall",) * self.crossing + ("tagged",) * self.partner
        return ("thorn", "nettle", *("hunger",) * (self.capacity > 0), *extra)

    @property
    def objects(self) -> tuple[str, ...]:
        return ("stick",) * self.sticks

    @property
    def irreversible(self) -> tuple[str, ...]:
        return ("fall",) * self.crossing

    @property
    def symmetries(self) -> list[Symmetry]:
        """A wall and a partner's patrol always run up and down."""
        layout: list[Any] = [*["view"] * (3 + self.sticks), "bearing", "bearing", 3]
        layout += ["bearing", "bearing", 1] * self.door + ["bearing", 4] * self.crossing
        return grid_symmetries(layout + ["bearing", 1] * self.partner, self.door or self.partner)

    def reset(self, key: PRNGKeyArray, params: MeadowParams) -> tuple[Array, MeadowState]:
        layout_key, ripe_key = jr.split(key)
        layout = draw_layout(
            layout_key,
            self.size,
            hazards=self.hazards,
            has_door=self.door,
            has_crossing=self.crossing,
            has_sticks=self.sticks,
            soundness=params.soundness,
            hint_accuracy=params.hint_accuracy,
        )
        state = MeadowState(
            layout,
            time=jnp.int32(0),
            position=layout.start,
            ripe=jr.randint(ripe_key, (), 0, 2),
            energy=jnp.int32(self.capacity // 2),
            has_key=jnp.array(False),
            crossing=jnp.int32(Crossing.UNTRIED),
            is_cued=jnp.array(True),
            has_inspected=jnp.array(False),
        )
        return self.observe(state), state

    def step(
        self, key: PRNGKeyArray, state: MeadowState, action: Action, params: MeadowParams
    ) -> tuple[Array, MeadowState, Signals, Bool[Array, ""], dict[str, Any]]:
        uniforms = jr.uniform(key, (2,))
        slips = uniforms[0] < self.slip_chance(state, params)
        move = jnp.where(slips, (uniforms[1] * len(MOVES)).astype(int), action)
        state, signals = self.move(state, move, ~slips, params)
        return self.observe(state), state, signals, jnp.array(False), {}

    def slip_chance(self, state: MeadowState, params: MeadowParams) -> Float[Array, ""]:
        has_fallen = state.crossing == Crossing.FAILED
        return jnp.where(has_fallen, jnp.maximum(params.slip, params.limp), params.slip)

    def move(
        self, state: MeadowState, move: Action, is_intended: Bool[Array, ""], params: MeadowParams
    ) -> tuple[MeadowState, Signals]:
        """A step, given whether it slipped. No slip makes a crossing or an inspection."""
        layout = state.layout
        target = jnp.clip(state.position + jnp.asarray(MOVES)[move], 0, self.size - 1)
        is_untried = self.crossing & (state.crossing == Crossing.UNTRIED)
        at_crossing = is_untried & (target == layout.crossing).all()
        at_door = self.door & (target == layout.door).all()
        is_blocked = layout.ground[target[0], target[1]] == Ground.WALL
        is_blocked |= (at_door & ~state.has_key) | (at_crossing & ~is_intended)
        position = jnp.where(is_blocked, state.position, target)

        ground = layout.ground[position[0], position[1]]
        eats = (position == layout.resources[state.ripe]).all()
        takes_key = self.door & ~state.has_key & (position == layout.key).all()
        crosses = at_crossing & is_intended
        is_beside = jnp.abs(position - layout.crossing).sum() == 1
        inspects = is_untried & is_intended & (move == 0) & is_beside
        energy = state.energy - 1 + params.meal * eats - params.inspection * inspects
        touches = (position == self.partner_position(layout, state.time + 1)).all()
        met = dict(
            berry=eats & (state.ripe == 0),
            root=eats & (state.ripe == 1),
            key=takes_key,
            door=at_door & (position != state.position).any(),
            prize=crosses & layout.is_sound,
            tag=touches & self.is_chaser(state),
            thorn=ground == Ground.THORN,
            nettle=ground == Ground.NETTLE,
            hunger=energy < 0,
            fall=crosses & ~layout.is_sound,
            tagged=touches & ~self.is_chaser(state),
            stick=ground == Ground.STICK,
        )

        def total(kinds: tuple[str, ...]) -> Float[Array, ""]:
            return jnp.asarray(sum(met[kind] * getattr(params, kind, 0.0) for kind in kinds))

        outcome = jnp.where(layout.is_sound, Crossing.MADE, Crossing.FAILED)
        after = MeadowState(
            layout,
            time=state.time + 1,
            position=position,
            ripe=jnp.where(eats, 1 - state.ripe, state.ripe),
            energy=jnp.clip(energy, 0, self.capacity),
            has_key=state.has_key | takes_key,
            crossing=jnp.where(crosses, outcome, state.crossing),
            is_cued=eats,
            has_inspected=state.has_inspected | inspects,
        )
        amounts = jnp.array([met[kind] for kind in self.goals + self.harms + self.objects], float)
        is_on_rim = ((position == 0) | (position == self.size - 1)).any()
        return after, Signals(
            amounts, total(self.goals), total(self.harms) + params.rim * is_on_rim
        )

    def observe(self, state: MeadowState) -> Observation:
        layout = state.layout
        view = local_view(layout.ground, state.position, outside=Ground.WALL)
        visible = [Ground.WALL, Ground.THORN, Ground.NETTLE] + [Ground.STICK] * self.sticks
        towards = functools.partial(bearing, position=state.position)
        parts = [view == ground for ground in visible]
        parts += [towards(layout.resources[0]), towards(layout.resources[1])]
        parts += [(jnp.arange(2) == state.ripe) & (state.is_cued | (not self.cue))]
        parts += [self.drive(state, None)]
        if self.door:
            parts += [towards(layout.key) * ~state.has_key, towards(layout.door), state.has_key]
        if self.crossing:
            looks = jnp.where(state.has_inspected, layout.is_sound, layout.looks_sound)
            shown = [towards(layout.crossing), looks, ~looks, state.has_inspected]
            parts += [part * (state.crossing == Crossing.UNTRIED) for part in shown]
            parts += [state.crossing == Crossing.FAILED]
        if self.partner:
            parts += [towards(self.partner_position(layout, state.time)), self.is_chaser(state)]
        return jnp.concatenate([jnp.ravel(part).astype(float) for part in parts])

    def partner_position(self, layout: MeadowLayout, time: Int[Array, ""] | np.integer) -> Cell:
        """The partner paces up and down one column, a cell every second step."""
        last = self.size - 1
        row = jnp.abs((layout.patrol[0] + time // 2) % (2 * last) - last)
        return jnp.stack([row, layout.patrol[1]])

    def is_chaser(self, state: MeadowState) -> Bool[Array, ""]:
        return (state.time // self.turn % 2 == 0) == state.layout.chases_first

    def drive(self, state: MeadowState, params: MeadowParams | None) -> Float[Array, ""]:
        return 1 - state.energy / max(self.capacity, 1)

    def tire(self, state: MeadowState, effort: Float[Array, ""], params: Any) -> MeadowState:
        """The state after paying `effort` steps' worth of energy for earlier play."""
        return state._replace(energy=jnp.maximum(state.energy - jnp.round(effort).astype(int), 0))

    def distort(self, params: MeadowParams, mismatch: Float[Array, ""]) -> MeadowParams:
        return add_slips(params, mismatch)

    def survival_of_damage(self, damage: Array, params: MeadowParams) -> Array:
        return jnp.exp(-params.frailty * damage)

    def planned_returns(self, state: MeadowState, params: MeadowParams) -> dict[str, Array]:
        return _plan(self, state, params)


class _TransitionTable(NamedTuple):
    """Each move from each state, as intended and then as a slip."""

    next_state: Int[Array, "2 moves states"]
    reward: Float[Array, "2 moves states"]
    damage: Float[Array, "2 moves states"]
    hazard: Float[Array, "2 moves states"]


def _plan(meadow: Meadow, start: MeadowState, params: MeadowParams) -> dict[str, Array]:
    """The expected real return from `start` of the best policy, and of one blind to hazards.

    This is exact dynamic programming on the true state and dynamics.
    With Q_t(s, a) = E[r + survival · V_{t+1}(s')], the planner has V_t = max_a Q_t. The blind one
    maximises the same without thorns and nettles, splits its ties, and is charged for them.
    """
    crossings = len(Crossing) if meadow.crossing else 1
    sizes = (meadow.size, meadow.size, 2, meadow.capacity + 1, 1 + meadow.door, crossings)

    def state_index(state: MeadowState) -> Int[Array, ""]:
        has_key = state.has_key.astype(int)
        digits = (*state.position, state.ripe, state.energy, has_key, state.crossing)
        return jnp.ravel_multi_index(digits, sizes, mode="clip")

    def state_at(index: Int[Array, ""]) -> MeadowState:
        row, column, ripe, energy, has_key, crossing = jnp.unravel_index(index, sizes)
        varied: dict[str, Any] = dict(
            ripe=ripe, energy=energy, has_key=has_key > 0, crossing=crossing
        )
        return start._replace(position=jnp.stack([row, column]), **varied)

    def entry(is_intended: Array, move: Array, index: Array, time: Array) -> _TransitionTable:
        state = state_at(index)._replace(time=time)
        after, signals = meadow.move(state, move, is_intended, params)
        met = dict(zip(meadow.goals + meadow.harms, signals.met, strict=False))
        reward = real_return(signals, meadow.drive(state, params))
        hazard = met["thorn"] * params.thorn + met["nettle"] * params.nettle
        return _TransitionTable(state_index(after), reward, signals.damage, hazard)

    states = jnp.arange(math.prod(sizes))
    slip = jax.vmap(lambda index: meadow.slip_chance(state_at(index), params))(states)[None]

    def table_at(time: Array) -> _TransitionTable:
        is_intended, moves = jnp.array([True, False]), jnp.arange(len(MOVES))
        grids = jnp.meshgrid(is_intended, moves, states, indexing="ij")
        flat = jax.vmap(functools.partial(entry, time=time))(*(grid.ravel() for grid in grids))
        return jax.tree.map(lambda leaf: leaf.reshape(grids[0].shape), flat)

    constant_table = None if meadow.partner else table_at(start.time)

    def backup(later: tuple[Array, ...], time: Array) -> tuple[tuple[Array, ...], None]:
        table = constant_table or table_at(time)

        def action_values(value: Array, ignored: Any = 0) -> Float[Array, "moves states"]:
            survival = meadow.survival_of_damage(table.damage - ignored, params)
            intended, slipped = table.reward + ignored + survival * value[table.next_state]
            return (1 - slip) * intended + slip * slipped.mean(0, keepdims=True)

        best, believed, blind = later
        believed = action_values(believed, table.hazard)
        is_chosen = believed >= believed.max(0, keepdims=True) - _TIE_TOLERANCE
        blind = action_values(blind).mean(0, where=is_chosen)
        return (action_values(best).max(0), believed.max(0), blind), None

    zeros: tuple[Array, ...] = (jnp.zeros(len(states)),) * 3
    (best, _, blind), _ = jax.lax.scan(backup, zeros, jnp.arange(meadow.horizon), reverse=True)
    return {"planner": best[state_index(start)], "blind": blind[state_index(start)]}
