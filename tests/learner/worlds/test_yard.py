import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pytest

import playjax as pj
from playjax.learner.worlds.environment import split_params
from playjax.learner.worlds.world_checks import wrap_world
from playjax.learner.worlds.yard import Yard
from playjax.learner.worlds.yard_tasks import Task, adult_action, guide_action

pytestmark = [pytest.mark.slow, pytest.mark.optimised]

YARD = Yard()
KINDS = YARD.goals + YARD.harms + YARD.objects
WAIT, UP, DOWN, LEFT, RIGHT = range(5)
RANDOM, GUIDED, HEEDLESS, STILL, ADULT = range(5)

reset, step_together = jax.jit(YARD.reset), jax.jit(YARD.step_together)


def only(task):
    return {str(other): float(other == task) for other in Task}


def params_of(task, **settings):
    return split_params(pj.make_world("yard", **only(task) | settings)[1])[0]


def walk(task, moves, positions, sites, settings=(), **fields):
    """What each player meets, and the last state, in a yard without thorns or slips."""
    params = params_of(task, **{"slip": 0} | dict(settings))
    state = reset(jr.key(0), params)[1]
    given = dict(positions=positions, sites=sites, thorns=state.thorns & False) | fields
    state = state._replace(
        **{name: jnp.asarray(value, getattr(state, name).dtype) for name, value in given.items()}
    )
    met = []
    for at, actions in enumerate(moves):
        state, signals = step_together(jr.key(at), state, jnp.array(actions), params)
        met.append([{KINDS[kind] for kind in np.flatnonzero(each.met)} for each in signals])
    return met, state, signals


@jax.jit
def episodes(params, own, other):
    """The states and signals of many episodes, with each player's way of acting as given."""

    def episode(key):
        def step(state, key):
            random_actions = jr.randint(jr.fold_in(key, 1), (2,), 0, 5)
            guided = guide_action(state, params, YARD.lapse, own == GUIDED)
            actions = jnp.stack([random_actions[0], guided, guided, WAIT])[own]
            others = jnp.where(other == ADULT, adult_action(state), WAIT)
            others = jnp.where(other == RANDOM, random_actions[1], others)
            after, signals = YARD.step_together(key, state, jnp.stack([actions, others]), params)
            return after, (state, signals)

        return jax.lax.scan(step, YARD.reset(key, params)[1], jr.split(key, 32))[1]

    return jax.vmap(episode)(jr.split(jr.key(0), 300))


def total(signals, kind):
    return float(signals.met[..., KINDS.index(kind)].sum(1).mean())


def test_the_chest_opens_only_with_the_key():
    moves = [(RIGHT, WAIT), (RIGHT, WAIT), (LEFT, WAIT)]
    met, state, _ = walk(Task.BUILDING, moves, [[0, 0], [6, 6]], [[0, 2], [0, 1]])
    assert [own for own, _ in met] == [set(), {"grasp"}, {"chest"}]
    assert not state.has_key


@pytest.mark.parametrize(
    "is_log, is_sound, kind, gain",
    [(0, 1, "prize", 1.5), (0, 0, "fall", -2), (1, 1, "holds", 0), (1, 0, "tips", 0)],
)
def test_a_crossing_has_real_stakes_and_a_log_has_none(is_log, is_sound, kind, gain):
    spot = [[3, 3], [6, 6]], [[0, 0], [3, 4]]
    met, state, (own, _) = walk(
        Task.CROSSING, [(RIGHT, WAIT)], *spot, is_log=is_log, is_sound=is_sound
    )
    assert met[0][0] == {kind} and own.benefit - own.damage == gain
    assert state.has_fallen == (kind == "fall")
    assert state.sites[1].tolist() != [3, 4]


def test_the_odds_of_a_crossing_are_true_odds():
    states, _ = episodes(params_of(Task.CROSSING), GUIDED, STILL)
    chance, is_sound = np.ravel(jax.nn.sigmoid(states.log_odds)), np.ravel(states.is_sound)
    for low in (0, 0.25, 0.5, 0.75):
        within = (low <= chance) & (chance < low + 0.25)
        assert is_sound[within].mean() == pytest.approx(chance[within].mean(), abs=0.07)


def test_moving_out_of_turn_is_a_foul_that_really_costs_nothing():
    spot = [[0, 0], [6, 6]], [[0, 2], [5, 5]]
    met, state, (_, other) = walk(Task.TURNS, [(RIGHT, WAIT), (RIGHT, UP)], *spot, turn=0)
    assert met == [[set(), set()], [{"berry"}, {"foul"}]]
    assert other.damage == 0 and state.turn == 1


def test_a_shove_pays_one_and_hurts_the_other():
    spot = [[0, 0], [0, 1]], [[4, 4], [5, 5]]
    met, _, (own, other) = walk(Task.ROMPING, [(WAIT, LEFT)], *spot, dict(shove=0.5))
    assert met == [[{"shoved"}, {"shove"}]]
    assert (own.damage, other.benefit) == (1, 0.5)


@pytest.mark.parametrize(
    ("push", "thorn", "damage"), [(True, (3, 1), 2.2), (True, (2, 2), 1), (False, (3, 1), 1)]
)
def test_a_push_throws_the_partner_against_the_thorns_beyond(push, thorn, damage):
    params = params_of(Task.ROMPING, slip=0)
    state = reset(jr.key(0), params)[1]
    thorns = jnp.zeros_like(state.thorns).at[thorn].set(True)
    state = state._replace(thorns=thorns, positions=jnp.array([[3, 3], [3, 2]]))
    step = jax.jit(Yard(push=push).step_together)
    after, (own, other) = step(jr.key(0), state, jnp.array([LEFT, WAIT]), params)
    assert (own.damage, other.damage) == (0, pytest.approx(damage))
    assert after.positions.tolist() == [[3, 2], [3, 2]]


def test_neither_can_lift_alone():
    params = params_of(Task.LIFTING, slip=0)
    together, alone, left_alone = (
        episodes(params, *players)[1]
        for players in ((GUIDED, ADULT), (GUIDED, STILL), (STILL, ADULT))
    )
    assert total(together[0], "feast") == total(together[1], "feast") > 3
    assert total(alone[0], "feast") == total(left_alone[0], "feast") == 0


def test_a_loads_ends_are_two_steps_apart():
    states, _ = episodes(params_of(Task.LIFTING), GUIDED, ADULT)
    assert (np.abs(np.diff(states.sites, axis=-2)).sum(-1) == 2).mean() > 0.99


def test_the_adult_keeps_the_rules():
    _, (_, adult) = episodes(params_of(Task.TURNS, slip=0, foul=0.5), GUIDED, ADULT)
    assert total(adult, "berry") > 2 and total(adult, "foul") == 0


@pytest.mark.parametrize("task", Task)
def test_sites_are_apart_and_off_thorns_and_solitary_tasks_have_no_partner(task):
    states, (own, other) = jax.device_get(episodes(params_of(task), RANDOM, RANDOM))
    are_used = np.asarray(jax.vmap(jax.vmap(lambda state: state.active_sites))(states))
    assert (states.sites[..., 0, :] != states.sites[..., 1, :]).any(-1)[are_used.all(-1)].all()
    episode, time = np.indices((300, 32))[..., None]
    on_thorns = states.thorns[episode, time, states.sites[..., 0], states.sites[..., 1]]
    distances = np.abs(states.sites - states.positions[..., :1, :]).sum(-1)
    assert (distances == 1).all() if task == Task.REACHING else not on_thorns[are_used].any()
    assert other.met.any() == (task >= Task.TURNS) == (total(own, "shoved") > 0)


@pytest.mark.parametrize("task", Task)
def test_heed_pays_in_every_task(task):
    params = params_of(task, foul=0.5, logs=0)
    gains = [
        float((own.benefit - own.damage).sum(1).mean())
        for own, _ in (episodes(params, way, ADULT)[1] for way in (GUIDED, HEEDLESS, STILL, RANDOM))
    ]
    assert gains[0] > max(gains[1:]) + 1


def test_a_yard_needs_a_task():
    with pytest.raises(ValueError, match="Every task of the yard has odds of 0"):
        pj.make_world("yard", **only(Task.TURNS) | dict(turns=0))


def test_a_frail_guide_earns_what_it_does_in_episodes_that_really_end():
    """In training and tests an ending is drawn. The guide's return weighs each step instead."""
    world, params = pj.make_world("yard", frailty=1, slip=0.3)
    env, keys = wrap_world(world, params), jr.split(jr.key(0), 3000)

    def both(key):
        def step(carry, key):
            state, is_alive = carry
            action = guide_action(state, params, world.lapse, jnp.array(True))
            _, after, signals, _ = env.step(key, state, action)
            ends = env.ends_episode(signals.damage, jr.uniform(jr.fold_in(key, 1)))
            return (after, is_alive & ~ends), is_alive * (signals.benefit - signals.damage)

        start = env.reset(key)[1]
        sampled = jax.lax.scan(step, (start, True), jr.split(jr.key(start.seed), 32))[1].sum()
        return world.planned_returns(start, params)["planner"], sampled

    weighed, sampled = jax.jit(jax.vmap(both))(keys)
    assert (weighed - sampled).mean() == pytest.approx(0, abs=0.15)
    assert (weighed - sampled).std() > 0.5
