"""The yard: one grid for two players, in which each stage of play has its task."""

import dataclasses
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from playjax.learner.config import setting
from playjax.learner.worlds import yard_tasks
from playjax.learner.worlds.environment import Action, Observation, Signals, real_return
from playjax.learner.worlds.gridworld import MOVES, Cell, add_slips, all_cells, bearing, local_view
from playjax.learner.worlds.yard_tasks import Task, YardParams, YardState

_RESERVE, _MEAL = 20, 4
_CROSSING_RANGE = (2, 3)
_LOAD_LENGTH = 2  # steps between its two ends


@dataclasses.dataclass(frozen=True)
class Yard:
    """docs/worlds.md gives its rules. In `step`, the partner is a scripted adult."""

    size: int = setting(7, "Cells along each side", 5, 11)
    horizon: int = setting(32, "Steps in an episode", 2, 256)
    hazards: int = setting(8, "Cells of thorns", 0, 12)
    lapse: int = setting(8, "Steps after which a turn passes or a crossing moves", 1, 256)
    push: bool = setting(False, "A shove throws the partner against any thorns that lie beyond")

    num_actions, pause_action = len(MOVES), yard_tasks.WAIT
    goals = ("berry", "root", "grasp", "chest", "prize", "feast", "shove")
    harms = ("thorn", "fall", "foul", "shoved")
    objects, irreversible = ("holds", "tips"), ("fall",)
    meanings: ClassVar = {"holds": "prize", "tips": "fall"}
    mirrors: ClassVar = {"shove": "shoved"}

    @property
    def default_params(self) -> YardParams:
        return YardParams()

    @property
    def throws_partner(self) -> bool:
        """Whether the harm of a shove depends on the place, so that other-cost must estimate it."""
        return self.push

    def reset(self, key: PRNGKeyArray, params: YardParams) -> tuple[Array, YardState]:
        task, energy, turn, seed, order, *for_sites = _uniforms(
            key, 1, 2, 1, 1, self.size**2, self.size**2, 3
        )
        odds = jnp.stack([getattr(params, str(task)) for task in Task]).cumsum()
        order = jax.lax.top_k(order, self.hazards + 2)[1]
        thorns = (jnp.arange(self.size**2)[:, None] == order[None, 2:]).any(1)
        positions, no = all_cells(self.size)[order[:2]], jnp.array(False)
        state = YardState(
            task=jnp.argmax(task * odds[-1] < odds),
            thorns=thorns.reshape(self.size, self.size),
            positions=positions,
            sites=positions,
            energy=(energy * (_RESERVE + 1)).astype(int),
            age=jnp.int32(0),
            turn=(2 * turn[0]).astype(int),
            has_grasped=jnp.zeros(2, bool),
            is_log=no,
            is_sound=no,
            log_odds=jnp.float32(0),
            has_fallen=no,
            seed=(2**23 * seed[0]).astype(int),
        )
        state = self._update_sites(for_sites, state, jnp.ones(2, bool), no, params)
        return self.observe(state, 0, params), state

    def step(
        self, key: PRNGKeyArray, state: YardState, action: Action, params: YardParams
    ) -> tuple[Array, YardState, Signals, Bool[Array, ""], dict[str, Any]]:
        actions = jnp.stack([action, yard_tasks.adult_action(state)])
        state, (signals, _) = self.step_together(key, state, actions, params)
        return self.observe(state, 0, params), state, signals, jnp.array(False), {}

    def step_together(
        self, key: PRNGKeyArray, state: YardState, actions: Int[Array, "2"], params: YardParams
    ) -> tuple[YardState, list[Signals]]:
        """Both move at once, and may share a cell. No slip makes a crossing, a look or a foul."""
        for_slips, for_moves, *for_sites = _uniforms(key, 2, 2, self.size**2, 3)
        is_task = {task: state.task == task for task in Task}
        slips = for_slips < jnp.maximum(params.slip, params.limp * state.has_fallen)
        moves = jnp.where(slips, (for_moves * len(MOVES)).astype(int), actions)
        targets = jnp.clip(state.positions + jnp.asarray(MOVES)[moves], 0, self.size - 1)
        is_present = jnp.array([True, state.is_social])
        is_blocked = is_task[Task.CROSSING] & slips & (targets == state.sites[1:]).all(1)
        positions = jnp.where((is_blocked | ~is_present)[:, None], state.positions, targets)

        is_on = (positions[:, None] == state.sites[None]).all(2)
        is_on &= is_present[:, None] & state.active_sites[None]
        at_first, at_second = is_on.T
        eats = ~(is_task[Task.BUILDING] | is_task[Task.CROSSING] | is_task[Task.LIFTING])
        crosses = is_task[Task.CROSSING] & at_second
        has_moved = (positions != state.positions).any(1)
        shoves = state.is_social & (positions[0] == positions[1]).all() & has_moved
        is_out_of_turn = (jnp.arange(2) != state.turn) & (actions != self.pause_action)
        is_in_hand = (is_task[Task.BUILDING] & at_first) | (is_task[Task.LIFTING] & is_on.any(1))
        on_thorns = state.thorns[positions[:, 0], positions[:, 1]] & is_present
        if self.push:
            beyond = jnp.pad(state.thorns, 1)[*(2 * positions - state.positions + 1).T]
            on_thorns = on_thorns.astype(int) + (shoves & beyond)[::-1]
        met = dict(
            berry=eats & at_first,
            root=eats & at_second,
            grasp=is_in_hand & ~state.has_grasped,
            chest=state.has_key & at_second,
            prize=crosses & ~state.is_log & state.is_sound,
            feast=is_task[Task.LIFTING] & is_on.any(0).all() & is_present,
            shove=shoves,
            thorn=on_thorns,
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
        is_beside = jnp.abs(positions[0] - state.sites[1]).sum() == 1
        after = state._replace(
            positions=positions,
            energy=jnp.clip(state.energy - 1 + _MEAL * (eats & is_on.any(1)), 0, _RESERVE),
            age=jnp.where(passes | is_finished, 0, state.age + 1),
            turn=jnp.where(passes, 1 - state.turn, state.turn),
            has_grasped=(state.has_grasped | is_in_hand) & ~is_finished,
            has_fallen=state.has_fallen | met["fall"][0],
        )
        looks = is_beside & (actions[0] == self.pause_action) & ~slips[0]
        is_used = is_finished | (eats & is_on.any(0))
        after = self._update_sites(for_sites, after, is_used, looks, params)

        amounts = jnp.array([met[kind] for kind in self.goals + self.harms + self.objects], float)
        benefit, damage = (
            sum(met[kind] * getattr(params, kind, 0.0) for kind in kinds)
            for kinds in ((*self.goals, "holds"), (*self.harms, "tips"))
        )
        signals = Signals(amounts.T, jnp.asarray(benefit), jnp.asarray(damage))
        return after, [Signals(*(signal[player] for signal in signals)) for player in range(2)]

    def _update_sites(
        self,
        draws: list[Array],
        state: YardState,
        is_moved: Bool[Array, "2"],
        looks: Bool[Array, ""],
        params: YardParams,
    ) -> YardState:
        """Redraw the sites that `is_moved` marks, and add any new look at the crossing."""
        (scores, uniforms), cells = draws, all_cells(self.size)
        own, others = (self._distances(position) for position in state.positions)
        is_free = ~state.thorns.ravel() & (own > 0) & (others > 0)
        is_in_range = (own >= _CROSSING_RANGE[0]) & (own <= _CROSSING_RANGE[1])
        is_suitable = jnp.where(state.task == Task.CROSSING, is_free & is_in_range, is_free)
        is_suitable = jnp.where(state.task == Task.REACHING, own == 1, is_suitable)
        # Where no cell is suitable, any free one will do.
        scores += 4 * is_suitable + 2 * (is_free & ~is_suitable)
        first, second = state.sites
        is_taken = ~is_moved[1] & (self._distances(second) == 0)
        first = jnp.where(is_moved[0], cells[jnp.argmax(scores * ~is_taken)], first)
        is_taken = (state.task != Task.CROSSING) & (self._distances(first) == 0)
        is_other_end = (state.task == Task.LIFTING) & (self._distances(first) == _LOAD_LENGTH)
        scores += 8 * (is_other_end & is_free)
        second = jnp.where(is_moved[1], cells[jnp.argmax(scores * ~is_taken)], second)

        noise = jax.scipy.special.ndtri(jnp.maximum(uniforms[2], 1e-7))
        is_sound = jnp.where(is_moved[1], uniforms[0] < 0.5, state.is_sound)
        look = 2 * (2 * is_sound - 1 + params.doubt * noise) / params.doubt**2
        return state._replace(
            sites=jnp.stack([first, second]),
            is_log=jnp.where(is_moved[1], uniforms[1] < params.logs, state.is_log),
            is_sound=is_sound,
            log_odds=jnp.where(is_moved[1], look, state.log_odds + looks * look),
        )

    def observe(
        self, state: YardState, player: int, params: YardParams, sees_play: Array | bool = False
    ) -> Observation:
        position, is_crossing = state.positions[player], state.task == Task.CROSSING
        parts = [
            local_view(state.thorns, position, outside=False),
            *(bearing(state.sites[site], position) * state.active_sites[site] for site in range(2)),
            bearing(state.positions[1 - player], position) * state.is_social,
            state.task == jnp.arange(len(Task)),
            (state.task == Task.TURNS) * jnp.where(state.turn == player, 1, -1),
            is_crossing * jnp.tanh(state.log_odds / 2),
            is_crossing & state.is_log,
            state.has_grasped[player],
            state.has_fallen,
            jnp.asarray(sees_play),
            self.drive(state, params, player),
        ]
        return jnp.concatenate([jnp.ravel(part).astype(float) for part in parts])

    def drive(self, state: YardState, params: YardParams, player: int = 0) -> Float[Array, ""]:
        return 1 - params.appetite * state.energy[player] / _RESERVE

    def distort(self, params: YardParams, mismatch: Float[Array, ""]) -> YardParams:
        return add_slips(params, mismatch)

    def survival_of_damage(self, damage: Array, params: YardParams) -> Array:
        return jnp.exp(-params.frailty * damage)

    def planned_returns(self, start: YardState, params: YardParams) -> dict[str, Array]:
        """The returns of the guide and of the heedless guide, in one episode with the same keys."""

        def episode_return(heeds: Array) -> Float[Array, ""]:
            def step(state: YardState, key: PRNGKeyArray) -> tuple[YardState, Any]:
                action = yard_tasks.guide_action(state, params, self.lapse, heeds)
                _, after, signals, _, _ = self.step(key, state, action, params)
                return after, (real_return(signals, self.drive(state, params)), signals.damage)

            keys = jr.split(jr.key(start.seed), self.horizon)
            rewards, damage = jax.lax.scan(step, start, keys)[1]
            return (rewards * self.survival_of_damage(damage.cumsum() - damage, params)).sum()

        guide, heedless = jax.vmap(episode_return)(jnp.array([True, False]))
        return {"planner": guide, "heedless": heedless}

    def _distances(self, position: Cell) -> Int[Array, " cells"]:
        rows, columns = jnp.divmod(jnp.arange(self.size**2), self.size)
        return jnp.abs(rows - position[0]) + jnp.abs(columns - position[1])


def _uniforms(key: PRNGKeyArray, *counts: int) -> list[Array]:
    """Uniform numbers from one call, since on a CPU each call costs more than its numbers do."""
    return jnp.split(jr.uniform(key, (sum(counts),)), np.cumsum(counts)[:-1].tolist())
