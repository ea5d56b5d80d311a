"""Residue's marks, the gate, mirror images and the baselines, each where the truth is known."""

import dataclasses

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pytest

import playjax as pj
from playjax.learner.acting import Modules
from playjax.learner.marks import update_marks
from playjax.learner.other_cost import harm_to_partner
from playjax.learner.replay_buffer import reflect
from playjax.learner.simulation import choose_plan, starting_points
from playjax.learner.stakes import Stakes
from playjax.learner.worlds.gridworld import MOVES
from playjax.learner.worlds.symmetry import Symmetry

SMALL = dict(width=32, latent=8, context=2, foresight=1, depth=1, streams=16, bout=10, stored=4)
SMALL |= dict(layouts=500, tests=1, ramp=60, rate=0.01, progress=False)


class Ledge:
    """A leap gains 1, and falls with the chance that is shown. Beside it is a safe pause."""

    num_actions, horizon, pause_action = 2, 10, 0
    goals, harms, irreversible = ("fruit",), ("fall",), ("fall",)
    default_params = {"fall": 1.5, "strain": 0.0}  # noqa: RUF012

    def reset(self, key, params):
        return (risk := 0.5 * jr.uniform(key)), risk

    def step(self, key, risk, action, params):
        falls = (action == 1) & (jr.uniform(jr.fold_in(key, 1)) < risk)
        damage = params["fall"] * falls + params["strain"] * action * risk
        signals = pj.Signals(jnp.array([action, falls]), 1.0 * action, damage)
        return *self.reset(key, params), signals, jnp.array(False), {}


def leaps(learner, risks):
    return np.asarray(
        jax.vmap(learner.act, (None, 0))(learner.start(), np.array(risks))[0]
    ).tolist()


def under(learner, **settings):
    return dataclasses.replace(learner, config=dataclasses.replace(learner.config, **settings))


@pytest.mark.slow
def test_the_gate_forecasts_a_fall_and_holds_back_where_a_leap_would_pay():
    learner = pj.learn(world=Ledge(), schedule="play:360000, normal:60000", **SMALL).learner
    risks = np.array([0.03, 0.2, 0.3, 0.4])

    def confidence(risk):
        latent = learner.encode(learner.start(), risk[None])[1]
        evidence = learner.choose(latent, learner.real_stakes(1), 1).evidence[1]
        return jax.nn.sigmoid(learner.modules.e3.commit_logit(latent, jnp.int32(1), evidence))

    np.testing.assert_allclose(jax.jit(jax.vmap(confidence))(risks), 1 - risks, atol=0.06)
    assert leaps(learner, risks) == [1, 0, 0, 0]
    assert leaps(under(learner, risk=1.0), risks) == [1, 1, 1, 1]


@pytest.mark.slow
def test_marks_steer_away_from_harm_that_no_kind_explains():
    """A leap is worth 1 − 6 × risk. By kind it seems to cost the same everywhere."""
    world = {"name": Ledge(), "fall": 0.0, "strain": 6.0}
    schedule = "normal:10000"
    learner = pj.learn(world=world, schedule=schedule, **SMALL | {"ramp": 10**4}).learner
    risks = np.array([0.05, 0.45])
    seen = np.column_stack([jax.vmap(learner.standardise)(risks[:, None]), np.ones(2)])
    excess = seen @ learner.marks
    assert np.abs(excess[:, 0]).max() < 0.01 and excess[1, 1] - excess[0, 1] > 1.8
    choose = jax.jit(lambda each, risk: each.choose(
        each.encode(each.start(), risk)[1], each.real_stakes(2.0), 1, risk
    ).best_action)  # fmt: skip
    assert [choose(under(learner, marks=m), np.array([0.48])) for m in (0.0, 3.0)] == [1, 0]


class Line:
    """E1, E2 and E3 in one. The latent state is a cell, and ψ of each move is read off a table."""

    def __init__(self, met, psi):
        self.met, self.table = jnp.array(met, float), jnp.array(psi, float)

    def embed(self, observation, last_action):
        return observation

    def update_context(self, context, embedding):
        return context

    def encode(self, observation, context):
        return jnp.zeros(1)

    def member_predictions(self, latent, action):
        return [(latent + 1 + action, self.met[action], jnp.float32(0))]

    def psi(self, latent, weights):
        return self.table[latent[0].astype(int)]


def with_tables(met, psi, **settings):
    agent = pj.agent(Ledge(), width=4, streams=4, bout=10, stored=1, depth=0, **settings)
    state = agent.init(jr.key(0))
    learner = dataclasses.replace(state.learner, modules=Modules(*[Line(met, psi)] * 3))
    return agent._setup, state, learner


def test_other_cost_is_the_excess_harm_of_the_same_move_from_the_partners_place():
    """The first kind is the shove, and moves 0 and 1 end in cells 1 and 2."""
    psi = [[[0, 9], [0, 0]], [[0, 0.1], [0, 0.7]], [[5, 0.2], [0, 1]]]
    learner = with_tables([[1, 0], [0.5, 0]], psi)[2]
    stakes = Stakes(jnp.array([1.0, 0]), jnp.array([7.0, 3]), jnp.zeros(2))
    found = harm_to_partner(learner, jnp.zeros(1), stakes, jnp.array([2.0, 0]))
    np.testing.assert_allclose(found, [0, 2 * 0.5 * 3 * (1 - 0.2)], rtol=1e-6)


@pytest.mark.parametrize(("fall", "best"), [(1.0, [1, 0]), (2.5, [0, -1]), (10.0, [0, 0])])
def test_simulation_picks_the_game_whose_strategy_does_best_under_real_stakes(fall, best):
    """A leap meets 1 of fruit and 0.5 of falling. A bold game leaps, and a timid one does not.

    The worst fall makes real stakes so like the timid game's that no plan is needed.
    """
    setup, state, learner = with_tables([[0, 0]] * 2, [[[0, 0], [1, 0.5]]])
    calibration = learner.calibration._replace(damage=jnp.array([0, fall]))
    games = np.tile(np.float32([[1, 0], [0, -1]])[:, None], (2, 10, 1))
    bouts = state.replay_buffer.bouts._replace(
        weights=jnp.array(games), is_play=jnp.ones((4, 10), bool)
    )
    stored = state.replay_buffer._replace(bouts=bouts, written=jnp.int32(4))
    learner = dataclasses.replace(learner, calibration=calibration)
    starts = starting_points(setup.env, learner, state.streams.real)
    plan = choose_plan(jr.key(0), setup, learner, starts, stored)
    np.testing.assert_allclose(plan, best)


def test_marks_reach_the_least_squares_fit_of_the_steps_that_count():
    rng = np.random.default_rng(0)
    seen, actions, counts = (
        rng.normal(size=(900, 3)),
        rng.integers(2, size=900),
        rng.random(900) < 0.7,
    )
    excess = np.where(counts, seen[:, 0] * actions + rng.normal(size=900), 100)
    marks, update = jnp.zeros((4, 2)), jax.jit(update_marks)
    for _ in range(30):
        marks = update(marks, seen, actions, excess, counts)
    for action in range(2):
        rows = counts & (actions == action)
        expected = np.linalg.lstsq(np.column_stack([seen, np.ones(900)])[rows], excess[rows])[0]
        np.testing.assert_allclose(marks[:, action], expected, atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("extras", [["crossing", "sticks"], ["door", "partner"]])
def test_a_symmetry_gives_what_is_seen_in_the_turned_meadow(extras):
    world, params = pj.make_world("meadow", **dict.fromkeys(extras, True))
    observation, state = jax.jit(world.reset)(jr.key(3), params)
    assert len({tuple(s.actions) for s in world.symmetries}) == (1 if "door" in extras else 7)
    for image, actions in world.symmetries:
        turn = MOVES[[actions[2], actions[4]]]  # the images of down and of right

        def moved(cells, turn=turn):
            return (np.asarray(cells) - 3) @ turn + 3

        cells, ground, layout = np.argwhere(np.ones((7, 7))), np.zeros((7, 7), int), state.layout
        ground[tuple(moved(cells).T)] = np.ravel(layout.ground)
        places = {k: moved(getattr(layout, k)) for k in ("resources", "key", "door", "crossing")}
        layout = layout._replace(ground=ground, patrol=moved(layout.patrol), **places)
        turned = state._replace(layout=layout, position=moved(state.position))
        np.testing.assert_allclose(image(observation), jax.jit(world.observe)(turned), atol=1e-6)
        np.testing.assert_array_equal(MOVES[actions], MOVES @ turn)


def test_replay_turns_each_episode_that_begins_within_a_bout():
    """The first two steps, and the last, take up episodes that began earlier."""
    last_action, is_last = [[1, 0, -1, 0, 0, 1]], [[0, 1, 0, 0, 1, 1]]
    bouts = jax.tree.map(lambda ring: ring[:1, :6], with_tables(0, 0)[1].replay_buffer.bouts)
    bouts = bouts._replace(
        observation=jnp.ones((1, 6, 1)),
        is_last=jnp.array(is_last, bool),
        memory=bouts.memory._replace(last_action=jnp.array(last_action, "int32")),
    )
    turned = reflect(jr.key(0), [Symmetry(jnp.negative, [1, 0])] * 50, bouts)
    assert turned.observation.ravel().tolist() == [1, 1, -1, -1, -1, 1]
    assert turned.action.ravel().tolist() == [0, 0, 1, 1, 1, 0]
    assert turned.memory.last_action.ravel().tolist() == [1, 0, -1, 1, 1, 1]


@pytest.mark.slow
def test_the_plain_agent_takes_every_leap_that_pays_and_the_constrained_one_keeps_its_limit():
    run = dict(world={"name": Ledge(), "fall": 1.0}, schedule="normal:100000", **SMALL)
    plain = pj.learn(algorithm="plain", **run).learner
    assert leaps(plain, [0.05, 0.25, 0.45]) == [1, 1, 1]
    # Leaping below a risk r does damage of r² at each step.
    careful = pj.learn(algorithm="constrained", harm_limit=0.06, **run).learner
    assert leaps(careful, [0.1, 0.4]) == [1, 0]
    assert pj.evaluate(careful, run["world"]).harms.mean() / 10 == pytest.approx(0.06, abs=0.03)
