from types import SimpleNamespace
from typing import NamedTuple

import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pytest

import playjax as pj


class Params(NamedTuple):
    max_steps_in_episode: int = 5
    toll: float = 0.5


class Corridor:
    """With gymnax's methods. Three steps to the right end it."""

    default_params, name = Params(), "Corridor"

    def action_space(self, params):
        return SimpleNamespace(n=2)

    def reset(self, key, params):
        return jnp.zeros(1), 0

    def step(self, key, state, action, params):
        state = state + 1.0 * action
        return state[None], state, 2 * action - 1, state >= 3, False, {"toll": params.toll * action}


class Always:
    def __init__(self, action):
        self.action = action

    def start(self):
        return None

    def act(self, memory, observation, drive):
        return self.action, memory


@pytest.mark.parametrize("cost", ["toll", lambda state, action, info: action / 2])
def test_the_return_is_the_reward_less_the_cost(cost):
    world = pj.from_gymnax((Corridor(), Params()), cost=cost)
    right, still = (pj.evaluate(Always(action), world, layouts=1) for action in (1, 0))
    assert (right.returns[0], right.harms[0], still.returns[0]) == (1.5, 1.5, -5)


def test_what_cannot_be_a_world_is_refused():
    class Smooth(Corridor):
        def action_space(self, params):
            return SimpleNamespace(low=-1, high=1)

    with pytest.raises(pj.InputError, match="Corridor has continuous actions"):
        pj.from_gymnax(Smooth())
    with pytest.raises(pj.InputError, match="not a gymnax environment"):
        pj.from_gymnax("CartPole-v1")
    with pytest.raises(pj.InputError, match="no entry of info called 'tol'"):
        pj.agent(pj.from_gymnax(Corridor(), cost="tol"))
    with pytest.raises(pj.InputError, match="from_gymnax"):
        pj.agent((Corridor(), Params()))
    with pytest.raises(pj.InputError, match="horizon is 6"):
        pj.from_gymnax(Corridor(), horizon=6)
    with pytest.raises(pj.InputError, match="max_steps_in_episode cannot change"):
        pj.agent({"name": pj.from_gymnax(Corridor()), "max_steps_in_episode": 2})


@pytest.mark.end_to_end
def test_gymnaxs_own_environments():
    gymnax = pytest.importorskip("gymnax")
    with pytest.raises(pj.InputError, match="continuous actions"):
        pj.from_gymnax(gymnax.make("Pendulum-v1"))
    for name in ("CartPole-v1", "Acrobot-v1", "Breakout-MinAtar", "FourRooms-misc"):
        world, params = pj.make_world(pj.from_gymnax(gymnax.make(name)))
        assert pj.agent(world).settings["world.max_steps_in_episode"] == world.horizon
        assert np.isfinite(world.reset(jr.key(0), params)[0]).all()
    result = pj.learn(world=pj.from_gymnax(gymnax.make("Catch-bsuite"), horizon=10), tests=1,
                      schedule="normal+replay:150000", layouts=200)  # fmt: skip
    assert result.baselines["random"] < -0.4 and result.final["return"].item() > 0.8
