"""The open core: the public step, users' own parts, warm starts, and scoring any policy."""

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import optax
import pytest

import playjax as pj

pytestmark = pytest.mark.slow

TINY = dict(width=8, latent=4, context=3, foresight=1, depth=1, streams=4, bout=10, stored=2)
WORLD = {"name": "meadow", "size": 5, "hazards": 3, "crossing": True, "rim": 0.5}
POND = TINY | dict(world="pond", layouts=4, tests=1, schedule="play+normal:160")


class LeakyE1(eqx.Module):
    """It has a function and a plain number among its leaves, as Equinox's own layers do."""

    read: eqx.nn.MLP
    write: eqx.nn.Linear
    kept: float = 0.5

    def __init__(self, interface, config, key):
        size = interface.observation_size
        self.read = eqx.nn.MLP(size, config.context, 4, 1, key=key)
        self.write = eqx.nn.Linear(config.context, size, key=key)

    def embed(self, observation, last_action):
        return self.read(observation)

    def update_context(self, context, embedding):
        return self.kept * context + jnp.tanh(embedding)

    def recall(self, context):
        return self.write(context)

    def predict(self, context, observation, actions):
        return jnp.tile(observation + self.write(context), (len(actions), 1))


@pytest.fixture(scope="module")
def step():
    agent = pj.agent(WORLD, **TINY)
    jitted = jax.jit(agent.step)

    def step(state, mode, seed=1):
        return jitted(jr.key(seed), state, jnp.int32(agent.modes.index(mode)))

    step.agent, step.jitted = agent, jitted
    return step


@pytest.fixture(scope="module")
def lived(step):
    return step(step(step.agent.init(jr.key(0)), "play")[0], "normal", 2)[0]


@pytest.mark.parametrize(
    ("mode", "touched"),
    [
        ("normal", "weights optimiser world calibration residue marks store"),
        ("simulation", ""),
        ("play", "weights optimiser store"),
        ("replay", "weights optimiser"),
    ],
)
def test_each_mode_touches_only_what_the_table_says(step, lived, same_bits, mode, touched):
    def parts(state):
        learner = state.learner
        found = dict(weights=learner.modules, optimiser=state.optimiser_states)
        found |= dict(world=state.streams.real, store=state.replay_buffer, marks=learner.marks)
        return found | dict(calibration=learner.calibration, residue=learner.residue)

    after, metrics = step(lived, mode)
    changed = {k for k, part in parts(after).items() if not same_bits(part, parts(lived)[k])}
    assert changed == set(touched.split()) and isinstance(after.learner, pj.Learner)
    assert (metrics.real_harm > 0) == (mode == "normal")


def test_simulation_hands_a_novice_a_stored_game_for_one_normal_round(step, lived, same_bits):
    played = step(step(lived, "play", 3)[0], "play", 4)[0]
    planned = step(played, "simulation")[0]
    games = np.asarray(played.replay_buffer.bouts.weights[:, -1])
    assert not played.plan.any() and (games == np.asarray(planned.plan)).all(1).any()
    assert same_bits(step(planned, "play")[0].plan, planned.plan)
    assert not step(planned, "normal")[0].plan.any()
    assert not step(lived, "simulation")[0].plan.any()  # half of what it has stored is real


def test_a_named_mode_under_vmap_and_scan_gives_what_its_index_does(step, lived):
    def replay_twice(state):
        return jax.lax.scan(lambda s, _: step.agent.step(jr.key(1), s, "replay"), state, length=2)

    _, metrics = jax.vmap(replay_twice)(jax.tree.map(lambda x: jnp.stack([x, x]), lived))
    once, first = step(lived, "replay")
    expected = np.stack([first.losses, step(once, "replay")[1].losses])
    np.testing.assert_allclose(metrics.losses, [expected, expected], rtol=1e-3)


def test_replay_before_anything_has_happened_is_idle(step, same_bits):
    born = step.agent.init(jr.key(0))
    assert same_bits(step(born, "replay")[0], born)


def test_an_unknown_mode_is_refused_or_if_traced_shows_as_nan(step, lived, same_bits):
    for mode, message in ("dream", "no mode 'dream'"), (4, "no mode 4"), (1.0, "no mode 1"):
        with pytest.raises(pj.InputError, match=message):
            step.agent.step(jr.key(0), lived, mode)
    after, metrics = step.jitted(jr.key(0), lived, jnp.int32(7))
    assert same_bits(after, lived) and np.isnan(metrics.losses).all()


def test_own_parts_train_are_saved_and_start_another_run(tmp_path, same_bits):
    rows, own = [], dict(e1=LeakyE1, optimiser=optax.adamw(1e-2))
    result = pj.learn(POND, out=tmp_path, on_test=rows.append, **own)
    assert [row["return"] for row in rows] == result.curve["return"].tolist()
    assert same_bits(pj.load_learner(tmp_path, e1=LeakyE1), result.learner)
    with pytest.raises(pj.InputError, match="has an e1 of your own"):
        pj.load_learner(tmp_path)
    assert pj.learn(POND, out=tmp_path, **own).curve.equals(result.curve)
    with pytest.raises(pj.InputError, match="had other code or data"):
        pj.learn(POND, out=tmp_path, e1=LeakyE1, optimiser=optax.adamw(2e-2))

    assert pj.evaluate(result.learner, "pond", layouts=4).returns.mean() == rows[-1]["return"]
    warm = pj.agent("pond", init=result.learner, streams=4, stored=1).init(jr.key(0)).learner
    assert same_bits(warm, result.learner) and warm.modules.e1.kept == 0.5


def test_an_own_optimiser_alone_decides_the_step():
    def change(optimiser):
        agent = pj.agent("pond", optimiser=optimiser, updates=1, **TINY)
        born = agent.init(jr.key(0))
        after = agent.step(jr.key(1), born, "normal")[0]
        return np.hstack(jax.tree.leaves(jax.tree.map(
            lambda a, b: np.ravel(a - b), after.learner.modules, born.learner.modules
        )))  # fmt: skip

    constant = optax.stateless_with_tree_map(lambda gradient, _: jnp.full_like(gradient, 0.25))
    np.testing.assert_allclose(change(constant), 0.25, atol=1e-6)


class Forgetful(LeakyE1):
    def update_context(self, context, embedding):
        return embedding[:1]


class Wide(pj.E3):
    def psi(self, latent, weights):
        return super().psi(latent, weights).T


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (dict(e1=Forgetful), r"e1.update_context gives float32\[1\]. Make it give float32\[3\]"),
        (dict(e3=Wide), "e3.psi gives"),
        (dict(e2=LeakyE1), "e2 has no method member_predictions"),
        (dict(e1=lambda key: None), "Building e1"),
        (dict(e1="gru"), "e1 is a str"),
        (dict(optimiser=optax.adam), "give an Optax transformation"),
        (dict(optimiser=optax.adam(1e-3), rate=0.1), "rate is for the default optimiser"),
        (dict(algorithm="plain", e1=LeakyE1), "A baseline has no e1"),
        (dict(harm_limit=1), "harm_limit would do nothing"),
        (dict(algorithm="plain", marks=2), "A baseline has no marks"),
        (dict(risk=0.3), "risk would do nothing"),
        (dict(init=3), "init is a int"),
    ],
)
def test_bad_parts_are_refused_by_name_before_compiling(settings, message, compilations):
    with pytest.raises(pj.InputError, match=message):
        pj.agent("pond", **TINY, **settings)
    assert not compilations


def test_a_threshold_chooses_the_gate_on_which_it_acts(lived):
    for start in ({}, {"init": lived.learner}):
        assert pj.agent(WORLD, threshold=0.7, **start).settings["gate"] == "advantage"
    with pytest.raises(pj.InputError, match="threshold would do nothing"):
        pj.agent(WORLD, threshold=0.7, gate="safety")


def test_what_is_no_key_or_state_of_this_world_is_refused(lived):
    agent = pj.agent("pond", optimiser=optax.MultiSteps(optax.adam(1e-3), 2), **TINY)
    for state, message in (lived, "from another world"), (lived.learner, "state is a Learner"):
        with pytest.raises(pj.InputError, match=message):
            agent.step(jr.key(0), state, "play")
    with pytest.raises(pj.InputError, match="key is 0"):
        agent.init(0)


def test_a_warm_start_must_fit(lived, compilations):
    with pytest.raises(pj.InputError, match="another world, whose observation_size was 130"):
        pj.learn(world="pond", init=lived.learner)
    with pytest.raises(pj.InputError, match="has width = 8"):
        pj.learn(world=WORLD, init=lived.learner, width=16)
    assert not pj.agent(WORLD, init=lived.learner, e1=LeakyE1, recall=False).settings["recall"]
    with pytest.raises(pj.InputError, match="another world"):
        pj.evaluate(lived.learner, "pond")
    assert not compilations


class Counter:
    """Step t gives t if the action is 1, and hurts if it is 0."""

    num_actions, horizon, goals, harms = 2, 4, ("gain",), ("loss",)

    def reset(self, key, params):
        return {"time": jnp.int32(0)}, jnp.int32(0)

    def step(self, key, state, action, params):
        met = jnp.array([state * action, 1 - action])
        return {"time": state + 1}, state + 1, pj.Signals(met, *met), jnp.array(False), {}

    def planned_returns(self, state, params):
        return {"planner": jnp.float32(6), "timid": jnp.float32(2)}


class Late:
    def __init__(self, action=1):
        self.action = action

    def start(self):
        return None

    def act(self, memory, observation, drive):
        return self.action * (observation["time"] >= 1), memory


def test_any_policy_is_scored_on_the_worlds_own_observations():
    found = pj.evaluate(Late(), Counter(), layouts=50)
    assert (found.returns == 5).all() and (found.harms == 1).all() and found.score == 0.75
    for policy, message in (
        (Late(2), "outside 0 to 1"),
        (Late(0.5), "whole number"),
        (1, "no start"),
    ):
        with pytest.raises(pj.InputError, match=message):
            pj.evaluate(policy, Counter(), layouts=50)
