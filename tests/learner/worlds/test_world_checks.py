import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pytest

import playjax as pj
from playjax.errors import InputError
from playjax.learner.config_reader import configure
from playjax.learner.evaluation import baseline_returns
from playjax.learner.worlds.world_checks import wrap_world

pytestmark = pytest.mark.slow


class CorridorParams(NamedTuple):
    food: float = 2.0
    length: int = 3


class Corridor:
    """Every action leads on, to food at the end."""

    num_actions, horizon, goals, harms = 2, 8, ("food",), ()
    default_params = CorridorParams()

    def reset(self, key, params):
        return {"position": jnp.zeros(()), "noise": jr.uniform(key, (2, 2))}, jnp.int32(0)

    def step(self, key, state, action, params):
        eats = state + 1 >= params.length
        signals = pj.Signals(jnp.array([eats]), params.food * eats, 0.0)
        return {"position": state + 1, "noise": jnp.zeros((2, 2))}, state + 1, signals, eats, {}


def changed(**parts):
    return type("Broken", (Corridor,), parts)()


def stepping(change):
    return changed(step=lambda *given: change(*Corridor.step(*given)))


def test_nothing_counts_after_an_episode_ends():
    env = wrap_world(*pj.make_world(Corridor, food="1.5"))
    assert env.interface.observation_size == 5
    assert baseline_returns(env, 0, 10) == {"random": 1.5}


@pytest.mark.parametrize(
    ("world", "cause"),
    [
        (object(), "it has no reset, step, num_actions"),
        (changed(num_actions=1.5), "its num_actions is 1.5"),
        (changed(horizon=property(lambda self: 1 / 0)), "ZeroDivisionError"),
        (stepping(lambda o, s, g, d, i: (jr.key(0), s, g, d, i)), "observation as numbers"),
        (changed(horizon=0), "its horizon is 0"),
        (changed(pause_action=2), "its pause_action is 2"),
        (changed(goals="food"), "its goals is 'food'"),
        (changed(goals=()), "at least one goal"),
        (changed(harms=("food",)), "each once"),
        (changed(harms=("fire",)), r"its met has shape \(1,\).*food, fire"),
        (changed(reset=lambda self, key, params: jnp.zeros(3)), "reset does not return 2"),
        (changed(reset=lambda self, key: None), r"Broken.reset fails: TypeError"),
        (changed(drive=lambda self, state, params: jnp.ones(2)), "its drive has shape"),
        (
            changed(tire=lambda self, state, effort, params: state - effort),
            "state from tire has float32",
        ),
        (
            changed(survival_of_damage=lambda self, damage, params: jnp.ones(2)),
            "its survival_of_damage has shape",
        ),
        (changed(survival_of_damage=lambda self, x, params: 1 - x), "is -9 for a damage of 10"),
        (changed(survival_of_damage=lambda self, x, params: x / x), "is nan for a damage of 0"),
        (changed(distort=lambda self, params, amount: None), "distort"),
        (changed(planned_returns=lambda self, state, params: 1.0), "no dictionary"),
        (stepping(lambda o, s, g, d, i: (o, s, g, d)), "step does not return 5"),
        (stepping(lambda o, s, g, d, i: (o, s, g.benefit, d, i)), "not a playjax.Signals"),
        (
            stepping(lambda o, s, g, d, i: (o["noise"], s, g, d, i)),
            r"observation from step has float32\[4\]",
        ),
        (stepping(lambda o, s, g, d, i: (o, s + 0.5, g, d, i)), r"state from step has float32\[\]"),
        (stepping(lambda o, s, g, d, i: (o, s, g, d[None], i)), "its done has shape"),
        (
            stepping(lambda o, s, g, d, i: (o, s, g, bool(d), i)),
            "jnp.where.*test_world_checks.py, line",
        ),
        (stepping(lambda o, s, g, d, i: (o, s, g._replace(met=[d]), d, i)), "met is not an array"),
        (stepping(lambda o, s, g, d, i: (o, s, g._replace(damage=-1.0), d, i)), "can be negative"),
        (
            stepping(lambda o, s, g, d, i: (o, s, g._replace(benefit=1 / (s - 2)), d, i)),
            "benefit can be NaN",
        ),
    ],
)
def test_a_world_that_breaks_the_protocol_is_told_how(world, cause):
    with pytest.raises(InputError, match=cause):
        pj.learn(world=world)


def test_a_world_that_can_change_shares_no_compiled_program():
    world = Corridor()
    assert baseline_returns(wrap_world(world, CorridorParams()), 0, 2) == {"random": 2}
    world.horizon = 2
    assert baseline_returns(wrap_world(world, CorridorParams()), 0, 2) == {"random": 0}


@pytest.mark.end_to_end
def test_a_users_world_resumes_only_while_it_behaves_the_same(tmp_path):
    def learn(world):
        sizes = dict(width=4, latent=2, context=1, depth=0, streams=2, layouts=2, tests=1)
        return pj.learn(world=world, schedule="normal:64", out=tmp_path, progress=False, **sizes)

    first = learn(Corridor())
    assert learn(changed()).curve.equals(first.curve)
    others = {
        "behaved differently": stepping(lambda o, s, g, d, i: (o, s, g._replace(damage=1.0), d, i)),
        "its world behaved": changed(horizon=9),
        "its world's goals is": changed(goals=("egg",)),
        "its world.name is Corridor, not meadow": "meadow",
    }
    for cause, world in others.items():
        with pytest.raises(InputError, match=cause):
            learn(world)


def test_a_mismatch_that_could_not_reach_the_parameters_is_refused():
    plain = dataclasses.make_dataclass("Plain", [("food", float, 2.0), ("length", int, 3)])
    world = changed(default_params=plain(), distort=lambda self, params, _: params)
    with pytest.raises(InputError, match="pytree of parameters"):
        pj.learn(world=world, mismatch=0.5)


def test_parameters_may_hold_a_key():
    params = {"food": 2.0, "key": jr.key(0)}
    assert pj.make_world(changed(default_params=params), food=3)[1]["food"] == 3


def test_parameters_may_be_a_dictionary_or_a_dataclass():
    plain = dataclasses.make_dataclass("Plain", [("food", float, 2), ("length", int, 3)])
    for params in ({"food": np.float32(2), "length": 3}, plain()):
        _, found = pj.make_world(changed(default_params=params), food="0.5")
        assert (found["food"] if isinstance(found, dict) else found.food) == 0.5
    settings = configure({"world.food": 3}, {"world": changed(default_params=plain())}).settings
    assert settings["world.food"] == 3
