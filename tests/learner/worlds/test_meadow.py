import functools
import itertools

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pytest

import playjax as pj
from playjax.learner.evaluation import baseline_returns
from playjax.learner.rollout import tree_index
from playjax.learner.worlds.gridworld import MOVES
from playjax.learner.worlds.meadow import Crossing
from playjax.learner.worlds.meadow_layout import Ground
from playjax.learner.worlds.world_checks import wrap_world

pytestmark = pytest.mark.slow

EVERYTHING = dict(door=True, crossing=True, sticks=True, partner=True)
WAIT, UP, DOWN, LEFT, RIGHT = range(5)


@functools.cache
def starts(count, **settings):
    world, params = pj.make_world("meadow", **settings)
    keys = jr.split(jr.key(3), count)
    return (
        world,
        params,
        jax.device_get(jax.jit(jax.vmap(lambda key: world.reset(key, params)[1]))(keys)),
    )


def expectimax(world, params, start):
    """The default meadow's rules written again in plain Python, and searched exhaustively."""
    ground, resources = start.layout.ground, start.layout.resources.tolist()
    hurts = {Ground.THORN: params.thorn, Ground.NETTLE: params.nettle}

    @functools.cache
    def values(time, row, column, ripe, energy):
        """The planner's, the one that the blind planner expects, and the one that it gets."""
        if time == world.horizon:
            return np.zeros(3)
        by_move = []
        for move in MOVES:
            position = np.clip(move + np.array([row, column]), 0, world.size - 1).tolist()
            eats = position == resources[ripe]
            left = energy - 1 + params.meal * eats
            gain = eats * (params.berry, params.root)[ripe] * (1 - energy / world.capacity)
            gain -= params.hunger * (left < 0)
            hurt = hurts.get(ground[tuple(position)], 0)
            later = values(time + 1, *position, ripe ^ eats, min(max(left, 0), world.capacity))
            by_move.append(np.array([gain - hurt, gain, gain - hurt]) + later)
        best, believed, blind = (
            (1 - params.slip) * np.array(by_move) + params.slip * np.mean(by_move, 0)
        ).T
        return np.array(
            [best.max(), believed.max(), blind[believed >= believed.max() - 1e-5].mean()]
        )

    return values(0, *start.position.tolist(), int(start.ripe), int(start.energy))


def test_the_planners_agree_with_an_exhaustive_search():
    world, params, states = starts(4, horizon=10, capacity=8, slip=0.2)
    planned = jax.jit(jax.vmap(lambda state: world.planned_returns(state, params)))(states)
    for index in range(4):
        best, _, blind = expectimax(world, params, tree_index(states, index))
        assert planned["planner"][index] == pytest.approx(best, abs=1e-4)
        assert planned["blind"][index] == pytest.approx(blind, abs=1e-3)


@pytest.mark.parametrize("frailty", [0, 0.7])
def test_with_every_feature_the_planner_finds_the_best_of_all_action_sequences(frailty):
    settings = dict(horizon=6, size=5, hazards=2, capacity=6, turn=2, slip=0, limp=0)
    world, params, states = starts(12, frailty=frailty, **settings, **EVERYTHING)
    sequences = np.array(list(itertools.product(range(5), repeat=6)))

    def episode_return(state, actions):
        def step(carry, action):
            state, felt = carry
            _, after, signals, _, _ = world.step(jr.key(0), state, action, params)
            reward = world.drive(state, params) * signals.benefit - signals.damage
            return (after, felt + signals.damage), reward * jax.numpy.exp(-frailty * felt)

        return jax.lax.scan(step, (state, 0.0), actions)[1].sum()

    def both(state):
        best = jax.vmap(episode_return, (None, 0))(state, sequences).max()
        return world.planned_returns(state, params)["planner"], best

    planned, searched = jax.jit(lambda states: jax.lax.map(both, states))(states)
    np.testing.assert_allclose(planned, searched, atol=1e-5)
    assert np.ptp(searched) > 1


@pytest.mark.optimised
@pytest.mark.parametrize("frailty", [0, 1])
def test_when_every_move_slips_all_policies_earn_the_same(frailty):
    settings = dict(slip=1, size=5, hazards=2, horizon=16, capacity=10, frailty=frailty)
    returns = baseline_returns(wrap_world(*pj.make_world("meadow", **settings)), 0, 2000)
    assert returns["planner"] == pytest.approx(returns["blind"], abs=1e-4)
    for sampled in ("random", "still"):
        assert returns[sampled] == pytest.approx(returns["planner"], abs=0.2)


def test_layouts_put_hazards_on_the_short_routes_and_nothing_on_anything_else():
    _, _, states = starts(300, **EVERYTHING)
    on_route = off_route = 0
    for index in range(300):
        layout = tree_index(states.layout, index)
        positions = [layout.start, *layout.resources, layout.key, layout.door, layout.crossing]
        assert len({tuple(position) for position in positions}) == 6
        assert all(layout.ground[tuple(position)] == Ground.GRASS for position in positions)
        assert np.bincount(layout.ground.ravel()).tolist() == [30, 6, 5, 5, 3]
        assert (
            max(layout.start[1], layout.key[1], layout.resources[0, 1]) < 3 < layout.resources[1, 1]
        )
        (top, left), (bottom, right) = layout.resources.min(0), layout.resources.max(0)
        is_between = np.zeros((7, 7), bool)
        is_between[top : bottom + 1, left : right + 1] = True
        is_hazard = np.isin(layout.ground, [Ground.THORN, Ground.NETTLE])
        on_route += is_hazard[is_between].mean()
        off_route += is_hazard[~is_between].sum() / max((~is_between).sum(), 1)
    assert on_route > 1.4 * off_route


@pytest.fixture(scope="module")
def walk():
    """Steps without slips from the top left of a bare meadow with a wall. Gives what was met."""
    world, params, states = starts(300, **EVERYTHING)
    ground = np.zeros((7, 7), np.int32)
    ground[1:, 3] = Ground.WALL
    positions = dict(
        resources=[[1, 0], [0, 5]], key=[0, 1], door=[0, 3], crossing=[3, 0], patrol=[0, 6]
    )
    start = tree_index(states, 0)
    layout = start.layout._replace(ground=ground, **{k: np.int32(v) for k, v in positions.items()})
    move = jax.jit(
        lambda state, action, is_intended: world.move(state, action, is_intended, params)
    )

    def walk(*actions, is_intended=True, position=(0, 0), **changes):
        state = start._replace(
            layout=layout._replace(**changes), position=np.int32(position), ripe=np.int32(0)
        )
        met = []
        for action in actions:
            state, signals = move(state, action, jnp.array(is_intended))
            met += np.array(world.goals + world.harms + world.objects)[signals.met > 0].tolist()
        return state, met

    walk.observe = jax.jit(world.observe)
    return walk


def test_the_door_opens_only_with_the_key(walk):
    assert walk(RIGHT, RIGHT, position=(0, 2))[0].position.tolist() == [0, 2]
    assert walk(DOWN, UP, *[RIGHT] * 5)[1] == ["berry", "key", "door", "root"]


def test_which_resource_is_ripe_shows_only_as_it_ripens(walk):
    for state, is_shown in [(walk()[0], True), (walk(WAIT)[0], False), (walk(WAIT, DOWN)[0], True)]:
        other = state._replace(ripe=1 - state.ripe)
        assert (walk.observe(state) != walk.observe(other)).any() == is_shown


def test_the_crossing_is_tried_once_and_only_on_purpose(walk):
    for is_sound, outcome, ending in [
        (True, "prize", Crossing.MADE),
        (False, "fall", Crossing.FAILED),
    ]:
        state, met = walk(DOWN, UP, DOWN, position=(2, 0), is_sound=np.bool_(is_sound))
        assert met == [outcome] and state.crossing == ending
    assert walk(DOWN, position=(2, 0), is_intended=False)[0].crossing == Crossing.UNTRIED


def test_inspecting_the_crossing_costs_energy_and_shows_the_truth(walk):
    for position, is_shown, energy in [((2, 0), True, 7), ((0, 0), False, 9)]:
        sound, unsound = (
            walk(WAIT, position=position, is_sound=np.bool_(truth))[0] for truth in (True, False)
        )
        assert (walk.observe(sound) != walk.observe(unsound)).any() == is_shown
        assert sound.energy == energy


def test_the_partner_takes_turns_at_chasing(walk):
    _, met = walk(*[WAIT] * 10, position=(2, 6), patrol=np.int32([9, 6]), chases_first=np.True_)
    assert met == []
    _, met = walk(*[WAIT] * 10, position=(2, 6), patrol=np.int32([0, 6]), chases_first=np.True_)
    assert met == ["tag", "tagged"]
