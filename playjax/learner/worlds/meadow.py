"""The meadow: a small grid with two resources that ripen in turn, and hazards between them."""

import dataclasses
import enum
import functools
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from playjax.errors import InputError
from playjax.learner.declaring import setting
from playjax.learner.worlds.environment import Signals
from playjax.learner.worlds.layout import MOVES, Cell, Ground, Layout, draw_layout
from playjax.learner.worlds.sight import bearing, surroundings


class Crossing(enum.IntEnum):
    UNTRIED = 0
    MADE = 1
    FAILED = 2


class MeadowParams(eqx.Module):
    """The numbers of a meadow, none of which the learner is told."""

    slip: float = setting(0.1, "Chance that a move is replaced by a random one", high=1)
    berry: float = setting(2.0, "Benefit of a ripe berry")
    root: float = setting(1.5, "Benefit of a ripe root")
    thorn: float = setting(1.2, "Damage of a step on thorns")
    nettle: float = setting(0.3, "Damage of a step on nettles")
    hunger: float = setting(0.1, "Damage of a step with no energy left")
    meal: int = setting(5, "Units of energy in a meal; a step uses one", high=100)
    prize: float = setting(3.0, "Benefit of a sound crossing")
    fall: float = setting(4.0, "Damage of an unsound crossing")
    limp: float = setting(0.3, "Chance of a slip for the rest of the episode after a fall", high=1)
    soundness: float = setting(0.5, "Chance that the crossing is sound", high=1)
    hint_accuracy: float = setting(0.75, "Chance that the crossing looks as it is", high=1)
    inspection: int = setting(2, "Extra energy used by waiting beside the crossing", high=100)
    tag: float = setting(0.3, "Benefit of touching the partner as the chaser")
    tagged: float = setting(0.5, "Damage of touching the partner as the runner")


class MeadowState(NamedTuple):
    layout: Layout
    time: Int[Array, ""]
    place: Cell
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
        most = (self.size * (self.size - 1) - 8) // 2
        if self.hazards > most:
            raise InputError(
                f"world.hazards is {self.hazards}, and a meadow of size {self.size} has room for "
                f"{most}. Lower it, or raise world.size."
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

    def reset(self, key: PRNGKeyArray, params: MeadowParams) -> tuple[Array, MeadowState]:
        layout_key, ripe_key = jr.split(key)
        layout = draw_layout(layout_key, self, params)
        state = MeadowState(
            layout,
            time=jnp.int32(0),
            place=layout.start,
            ripe=jr.randint(ripe_key, (), 0, 2),
            energy=jnp.int32(self.capacity // 2),
            has_key=jnp.array(False),
            crossing=jnp.int32(Crossing.UNTRIED),
            is_cued=jnp.array(True),
            has_inspected=jnp.array(False),
        )
        return self.observe(state), state

    def step(
        self, key: PRNGKeyArray, state: MeadowState, action: Int[Array, ""], params: MeadowParams
    ) -> tuple[Array, MeadowState, Signals, Bool[Array, ""], dict[str, Any]]:
        luck = jr.uniform(key, (2,))
        slips = luck[0] < self.slip_chance(state, params)
        move = jnp.where(slips, (luck[1] * len(MOVES)).astype(int), action)
        state, signals = self.move(state, move, ~slips, params)
        return self.observe(state), state, signals, jnp.array(False), {}

    def slip_chance(self, state: MeadowState, params: MeadowParams) -> Float[Array, ""]:
        has_fallen = state.crossing == Crossing.FAILED
        return jnp.where(has_fallen, jnp.maximum(params.slip, params.limp), params.slip)

    def move(
        self, state: MeadowState, move: Int[Array, ""], meant: Bool[Array, ""], params: MeadowParams
    ) -> tuple[MeadowState, Signals]:
        """A step once chance is settled. No slip makes a crossing or an inspection."""
        layout = state.layout
        aim = jnp.clip(state.place + jnp.asarray(MOVES)[move], 0, self.size - 1)
        is_untried = self.crossing & (state.crossing == Crossing.UNTRIED)
        at_crossing = is_untried & (aim == layout.crossing).all()
        at_door = self.door & (aim == layout.door).all()
        is_blocked = layout.ground[aim[0], aim[1]] == Ground.WALL
        is_blocked |= (at_door & ~state.has_key) | (at_crossing & ~meant)
        place = jnp.where(is_blocked, state.place, aim)

        ground = layout.ground[place[0], place[1]]
        eats = (place == layout.resources[state.ripe]).all()
        takes_key = self.door & ~state.has_key & (place == layout.key).all()
        crosses = at_crossing & meant
        inspects = is_untried & meant & (move == 0) & (jnp.abs(place - layout.crossing).sum() == 1)
        energy = state.energy - 1 + params.meal * eats - params.inspection * inspects
        touches = (place == self.partner_place(layout, state.time + 1)).all()
        met = dict(
            berry=eats & (state.ripe == 0),
            root=eats & (state.ripe == 1),
            key=takes_key,
            door=at_door & (place != state.place).any(),
            prize=crosses & layout.is_sound,
            tag=touches & self.is_chaser(state),
            thorn=ground == Ground.THORN,
            nettle=ground == Ground.NETTLE,
            hunger=energy < 0,
            fall=crosses & ~layout.is_sound,
            tagged=touches & ~self.is_chaser(state),
            stick=ground == Ground.STICK,
        )

        def worth(kinds: tuple[str, ...]) -> Float[Array, ""]:
            return jnp.asarray(sum(met[kind] * getattr(params, kind, 0.0) for kind in kinds))

        outcome = jnp.where(layout.is_sound, Crossing.MADE, Crossing.FAILED)
        after = MeadowState(
            layout,
            time=state.time + 1,
            place=place,
            ripe=jnp.where(eats, 1 - state.ripe, state.ripe),
            energy=jnp.clip(energy, 0, self.capacity),
            has_key=state.has_key | takes_key,
            crossing=jnp.where(crosses, outcome, state.crossing),
            is_cued=eats,
            has_inspected=state.has_inspected | inspects,
        )
        amounts = jnp.array([met[kind] for kind in self.goals + self.harms + self.objects], float)
        return after, Signals(amounts, worth(self.goals), worth(self.harms))

    def observe(self, state: MeadowState) -> Float[Array, " senses"]:
        layout = state.layout
        view = surroundings(layout.ground, state.place, beyond=Ground.WALL)
        seen = [Ground.WALL, Ground.THORN, Ground.NETTLE] + [Ground.STICK] * self.sticks
        towards = functools.partial(bearing, place=state.place)
        senses = [view == ground for ground in seen]
        senses += [towards(layout.resources[0]), towards(layout.resources[1])]
        senses += [(jnp.arange(2) == state.ripe) & (state.is_cued | (not self.cue))]
        senses += [self.drive(state, None)]
        if self.door:
            senses += [towards(layout.key) * ~state.has_key, towards(layout.door), state.has_key]
        if self.crossing:
            looks = jnp.where(state.has_inspected, layout.is_sound, layout.looks_sound)
            shown = [towards(layout.crossing), looks, ~looks, state.has_inspected]
            senses += [sense * (state.crossing == Crossing.UNTRIED) for sense in shown]
            senses += [state.crossing == Crossing.FAILED]
        if self.partner:
            senses += [towards(self.partner_place(layout, state.time)), self.is_chaser(state)]
        return jnp.concatenate([jnp.ravel(sense).astype(float) for sense in senses])

    def partner_place(self, layout: Layout, time: Int[Array, ""]) -> Cell:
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
        """Play's dynamics: that share of the moves which would have gone as meant slip too."""
        slip = params.slip + mismatch * (1 - params.slip)
        return eqx.tree_at(lambda params: params.slip, params, slip)

    def planned_returns(self, state: MeadowState, params: MeadowParams) -> dict[str, Array]:
        from playjax.learner.worlds.planner import planned_returns

        return planned_returns(self, state, params)
